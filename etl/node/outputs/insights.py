"""This output goes to Application Insights, with the metric names that Batch Explorer queries."""

import http.client
import time
import urllib.request
from collections.abc import Iterator
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import orjson

from etl import __version__
from etl.errors import OccupancyError
from etl.node.delivery import Delivery, Limits, Receipt
from etl.node.faults import Faults
from etl.node.outputs import Output
from etl.node.outputs.insights_target import Target, may_follow
from etl.node.sample import Host, Sample

LIMITS = Limits(queue=20_000, batch=500)

_RETRYABLE = (408, 429, 500, 502, 503, 504)
_REDIRECTS = (307, 308)
_MOST_REDIRECTS = 3
_TIMEOUT = 30.0
_LONGEST_RETRY_AFTER = 3600.0
_LARGEST_ANSWER = 2**20


class Point(NamedTuple):
    time: datetime
    name: str
    value: float
    property: tuple[str, str] | None


class Insights(Output):
    name = "app-insights"

    def __init__(self, target: Target, pool: str, node: str, faults: Faults, limits: Limits = LIMITS) -> None:
        self._target = target
        self._tags = {"ai.cloud.role": pool, "ai.cloud.roleInstance": node}
        # With only these handlers, urllib neither raises on a status nor turns a redirect into a GET.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())
        if urlsplit(target.url).hostname not in ("localhost", "127.0.0.1", "::1"):
            self._opener.add_handler(urllib.request.ProxyHandler())
        self.delivery: Delivery[Point] = Delivery(self.name, self._send, limits, faults)

    def emit(self, sample: Sample) -> None:
        self.delivery.put(
            Point(sample.time, name, value, property)
            for name, value, property in _metrics(sample.host)
            if value is not None
        )

    def _send(self, points: list[Point]) -> Receipt[Point]:
        envelopes = [self._envelope(point) for point in points]
        answer, body = self._post(orjson.dumps(envelopes, option=orjson.OPT_UTC_Z))
        retry_after = _seconds_until(answer.headers.get("Retry-After", ""))
        said = f"{self._target.url} answered HTTP {answer.status}"
        if answer.status in _RETRYABLE:
            return Receipt(points, 0, f"{said}. Trying again.", retry_after)
        errors = _item_errors(body, len(points))
        reason = next((f" ({str(error.get('message'))[:200]})" for error in errors.values()), "")
        if answer.status == 206 and errors:
            again = [
                points[index] for index in sorted(errors) if errors[index].get("statusCode") in _RETRYABLE
            ]
            rejected = len(errors) - len(again)
            problem = f"{said}: {len(again)} points will be sent again, and {rejected} were refused{reason}."
            return Receipt(again, rejected, problem, retry_after)
        if 200 <= answer.status < 300:
            return Receipt()
        problem = (
            f"{said}{reason}, so the points are dropped.\nCheck the connection string and the daily cap."
        )
        return Receipt((), len(points), problem)

    def _envelope(self, point: Point) -> dict[str, Any]:
        data = {
            "ver": 2,
            "metrics": [{"name": point.name, "value": point.value}],
            "properties": dict([point.property] if point.property else []),
        }
        return {
            "ver": 1,
            "name": "Microsoft.ApplicationInsights.Metric",
            "time": point.time,
            "iKey": self._target.key,
            "tags": self._tags,
            "data": {"baseType": "MetricData", "baseData": data},
        }

    def _post(self, body: bytes) -> tuple[http.client.HTTPResponse, bytes]:
        headers = {"Content-Type": "application/json", "User-Agent": f"occupancy/{__version__}"}
        url = self._target.url
        for _ in range(1 + _MOST_REDIRECTS):
            try:
                with self._opener.open(
                    urllib.request.Request(url, body, headers), timeout=_TIMEOUT
                ) as answer:
                    content = answer.read(_LARGEST_ANSWER)
            except (OSError, http.client.HTTPException) as error:
                raise OccupancyError(
                    f"cannot reach {url}: {getattr(error, 'reason', error)}. Trying again."
                ) from None
            redirect = urljoin(url, answer.headers.get("Location", ""))
            if answer.status not in _REDIRECTS or not may_follow(url, redirect):
                break
            url = redirect
        return answer, content


def _metrics(host: Host) -> Iterator[tuple[str, float | None, tuple[str, str] | None]]:
    for index, percent in enumerate(host.cpu.core_percent if host.cpu else ()):
        yield "Cpu usage", percent, ("Cpu #", str(index))
    for disk in {disk.path: disk for disk in host.disks}.values():
        yield "Disk usage", disk.used_bytes, ("Disk", disk.path)
        yield "Disk free", disk.available_bytes, ("Disk", disk.path)
    if host.memory:
        yield "Memory used", host.memory.used_bytes, None
        yield "Memory available", host.memory.available_bytes, None
    for name, rates in (("Disk", host.disk_io), ("Network", host.network_io)):
        if rates:
            yield f"{name} read", rates.read_bytes_per_second, None
            yield f"{name} write", rates.write_bytes_per_second, None


def _item_errors(body: bytes, count: int) -> dict[int, dict[str, Any]]:
    """Return the answer's errors, by their position in the batch."""
    try:
        errors = orjson.loads(body)["errors"]
        return {int(error["index"]): error for error in errors if error["index"] in range(count)}
    except (ValueError, KeyError, TypeError):
        return {}


def _seconds_until(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.strip().isdecimal():
        return min(float(retry_after), _LONGEST_RETRY_AFTER)
    moment = parsedate_tz(retry_after)
    return min(max(mktime_tz(moment) - time.time(), 0.0), _LONGEST_RETRY_AFTER) if moment else 0.0
