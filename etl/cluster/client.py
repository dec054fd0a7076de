"""The one wrapper around every call to a cluster: credentials, retries, and refusing partial answers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlencode

import orjson
import tenacity

from etl import __version__
from etl.cluster.auth import Login
from etl.cluster.errors import (
    ClusterError,
    PartialAnswerError,
    TooLargeError,
    TransientError,
    UnreachableError,
    classify,
    describe,
)
from etl.cluster.http import Connection, Tls
from etl.cluster.target import Address, index_path
from etl.log import log

Json = dict[str, Any]
T = TypeVar("T")

# Until a cluster has answered once, a fault is more likely a typo than an outage. Seconds.
_FIRST_CONTACT_LIMIT = 12.0
_FIRST_CONTACT_RETRIES = 8.0
_FIRST_CONTACT_UNREACHABLE = 2.0


@dataclass(frozen=True)
class Settings:
    login: Login = field(default_factory=Login)
    tls: Tls = field(default_factory=Tls)
    retry_for: float = 300.0
    timeout: float = 120.0
    login_fix: str = "Give or correct --user and --password, --api-key, --token, or --client-id."


class Cluster:
    def __init__(self, address: Address, settings: Settings | None = None) -> None:
        self.address = address
        self.settings = settings or Settings()
        self._connection = Connection(address, self.settings.tls)
        self._has_answered = False
        self._is_closed = False

    def close(self) -> None:
        """Ends the work of other threads at their next request."""
        self._is_closed = True

    def request(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        doing: str,
        params: dict[str, str] | None = None,
        check: Callable[[Json], None] | None = None,
    ) -> Json:
        """`doing` reads like "searching x". Bytes are sent as JSON lines. `check` may refuse an answer."""
        started = time.monotonic()

        def attempt() -> Json:
            left = _FIRST_CONTACT_LIMIT - (time.monotonic() - started)
            timeout = (
                self.settings.timeout if self._has_answered else min(self.settings.timeout, max(left, 1))
            )
            answer = self.request_once(method, path, body, doing=doing, params=params, timeout=timeout)
            if check:
                check(answer)
            return answer

        return self.retrying(attempt)

    def search(self, index: str, body: Json, *, params: dict[str, str] | None = None) -> Json:
        doing = f"searching {index}"
        return self.request(
            "POST",
            index_path(index, "_search"),
            body,
            doing=doing,
            params={"allow_partial_search_results": "false", "allow_no_indices": "false", **(params or {})},
            check=lambda answer: self.require_whole(
                answer, doing, "aggregations" if "aggs" in body else "hits"
            ),
        )

    def require_whole(self, answer: Json, doing: str, section: str) -> None:
        shards, clusters = answer.get("_shards", {}), answer.get("_clusters", {})
        if answer.get("timed_out"):
            flaw = "it timed out"
        elif shards.get("failed"):
            flaw = f"{shards['failed']} of its shards failed ({describe(shards.get('failures'))})"
        elif not shards.get("total"):
            flaw = "no shard was searched"
        elif shards.get("successful", shards["total"]) < shards["total"]:
            flaw = "a shard did not answer"
        elif any(clusters.get(state) for state in ("skipped", "partial", "failed")):
            flaw = "a remote cluster did not answer in full"
        elif section not in answer:
            flaw = f'it has no "{section}"'
        else:
            return
        raise PartialAnswerError(
            f"{doing} at {self.address} gave a partial answer: {flaw}.",
            "Nothing from that answer was used. Check the cluster's health, then run again.",
        )

    def retrying(self, attempt: Callable[[], T], also: tuple[type[ClusterError], ...] = ()) -> T:
        """Repeat `attempt` through transient faults, and those in `also`, with jitter."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((TransientError, *also)),
            wait=tenacity.wait_random_exponential(multiplier=0.1, min=0.05, max=10),
            stop=self._is_out_of_patience,
            before_sleep=_log_retry,
            reraise=True,
        )(attempt)

    def _is_out_of_patience(self, state: tenacity.RetryCallState) -> bool:
        error = state.outcome.exception() if state.outcome else None
        patience = min(self.settings.retry_for, getattr(error, "patience", float("inf")))
        if not self._has_answered:
            is_unreachable = isinstance(error, UnreachableError)
            patience = min(patience, _FIRST_CONTACT_UNREACHABLE if is_unreachable else _FIRST_CONTACT_RETRIES)
        left = patience - (state.seconds_since_start or 0)
        state.upcoming_sleep = min(state.upcoming_sleep, max(left, 0))
        return left <= 0

    def request_once(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        doing: str,
        params: dict[str, str] | None = None,
        timeout: float | None = None,
    ) -> Json:
        """For callers that retry a larger unit of work themselves, through `retrying`."""
        if self._is_closed:
            raise ClusterError(f"{doing} at {self.address} was given up.")
        started = time.monotonic()
        target = f"{path}?{urlencode(params)}" if params else path
        status, data = self._send(method, target, body, timeout or self.settings.timeout)
        log.debug("%s %s%s: %d in %.3f s", method, self.address, path, status, time.monotonic() - started)
        try:
            answer = orjson.loads(data)
        except orjson.JSONDecodeError:
            answer = None
        if status >= 300:
            error = classify(status, answer, f"{doing} at {self.address}", self.settings.login_fix)
            self._has_answered |= not isinstance(error, TransientError | TooLargeError)
            raise error
        if not isinstance(answer, dict):
            raise ClusterError(
                f"{doing} at {self.address} failed: the answer is not JSON, and may be a login page.",
                "Give the cluster's own address, and credentials that its proxy accepts.",
            )
        self._has_answered = True
        return answer

    def _send(self, method: str, target: str, body: Json | bytes | None, timeout: float) -> tuple[int, bytes]:
        headers = {"accept": "application/json", "user-agent": f"occupancy/{__version__}"}
        if body is not None:
            headers["content-type"] = (
                "application/x-ndjson" if isinstance(body, bytes) else "application/json"
            )
        data = orjson.dumps(body) if isinstance(body, dict) else body
        login = self.settings.login
        for is_last_try in (False, True):
            if authorization := login.header(timeout):
                headers["authorization"] = authorization
            status, answer = self._connection.send(method, target, data, headers, timeout)
            if status != 401 or is_last_try or not login.renew(authorization):
                break
        return status, answer


@dataclass(frozen=True)
class Index:
    """An index, alias, pattern or list on a cluster."""

    cluster: Cluster
    name: str

    def search(self, body: Json, *, params: dict[str, str] | None = None) -> Json:
        return self.cluster.search(self.name, body, params=params)

    def __str__(self) -> str:
        return f"{self.cluster.address}/{self.name}"


def _log_retry(state: tenacity.RetryCallState) -> None:
    error = state.outcome.exception() if state.outcome else None
    # A first contact that fails gets one message, not one per attempt.
    is_long = (state.seconds_since_start or 0) > _FIRST_CONTACT_LIMIT
    (log.warning if is_long else log.debug)("%s Trying again.", getattr(error, "cause", error))
