"""This module asks Prometheus for a job's GPU use."""

import base64
import json
import math
import threading
import time
from http.client import HTTPException
from statistics import fmean
from string import Template
from urllib.error import HTTPError
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

from etl.jobinfo.settings import GpuSettings
from etl.log import hide, scrub

STEP = 60
LARGEST_ANSWER = 50_000_000
# Prometheus refuses more than 11,000 points for one series.
_STEPS_PER_QUERY = 10_000
_WORKERS = 8


class GpuError(Exception):
    pass


def mean_use(
    settings: GpuSettings, nodes: list[str], job: str, start: float, end: float
) -> dict[str, float | None]:
    """Return each node's mean use, or None where it has no samples. The timeout is for all nodes together."""
    means: dict[str, float | None] = {}
    failures: list[str] = []

    def work(share: list[str]) -> None:
        try:
            for node in share:
                means[node] = _mean(settings, node, job, start, end)
        except HTTPError as error:
            failures.append(f"Prometheus answered HTTP {error.code}: {_explain(error)}")
        except OSError as error:
            failures.append(f"cannot reach Prometheus: {getattr(error, 'reason', error)}")
        except (HTTPException, ValueError, LookupError, TypeError, RecursionError):
            failures.append("gpu.url did not answer like Prometheus")

    # Daemon threads, since neither a name look-up nor a trickling answer obeys a socket's timeout.
    threads = [threading.Thread(target=work, args=[nodes[n::_WORKERS]], daemon=True) for n in range(_WORKERS)]
    deadline = time.monotonic() + settings.timeout_seconds
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if len(means) < len(nodes):
        late = f"Prometheus did not answer within {settings.timeout_seconds:g} s"
        raise GpuError(scrub(failures[0]) if failures else late)
    return {node: means[node] for node in nodes}


def _mean(settings: GpuSettings, node: str, job: str, start: float, end: float) -> float | None:
    # JSON's escapes are PromQL's, so a name stays within its quotes.
    query = Template(settings.query).safe_substitute(node=json.dumps(node)[1:-1], job=job)
    samples: list[float] = []
    for first in range(int(start), int(end) + 1, STEP * _STEPS_PER_QUERY):
        last = min(int(end), first + STEP * (_STEPS_PER_QUERY - 1))
        request = _request(settings.url, {"query": query, "start": first, "end": last, "step": STEP})
        with urlopen(request, timeout=settings.timeout_seconds + 1) as answer:
            found = json.loads(answer.read(LARGEST_ANSWER))["data"]["result"]
        samples += [float(value) for series in found for _, value in series["values"]]
    numbers = [sample for sample in samples if math.isfinite(sample)]
    return fmean(numbers) if numbers else None


def _request(url: str, parameters: dict[str, object]) -> Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    path = parts.path.rstrip("/").removesuffix("/api/v1/query_range")
    request = Request(f"{parts.scheme}://{host}{path}/api/v1/query_range?{urlencode(parameters)}")
    if login:
        hide(unquote(parts.password or ""))
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
        )
    return request


def _explain(error: HTTPError) -> str:
    try:
        return str(json.loads(error.read(10_000))["error"])[:200]
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return str(error.reason)
