"""A cluster wraps every request in a login, in retries, and in the refusal of partial answers."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

import orjson

from etl.cluster.auth import Login
from etl.cluster.errors import (
    BreakerError,
    ClusterError,
    CutShortError,
    PartialAnswerError,
    TimedOutError,
    TooLargeError,
    TooSlowError,
    TransientError,
    UnreachableError,
    classify,
    describe,
)
from etl.cluster.target import Address, index_path
from etl.cluster.tls import Tls
from etl.documents import Json
from etl.log import log

if TYPE_CHECKING:
    import tenacity
    from elasticsearch.dsl import Search

T = TypeVar("T")

# Until a cluster has answered once, a fault is more likely a typo than an outage. Seconds.
_FIRST_CONTACT_LIMIT = 12.0
_FIRST_CONTACT_RETRIES = 8.0
_FIRST_CONTACT_UNREACHABLE = 2.0
# Once may be a node's bad moment. Twice, the search itself is the likelier cause.
_SLOW_TRIES = 2


@dataclass(frozen=True)
class Access:
    """Access says how a cluster is logged in to, and for how many seconds it is waited for."""

    login: Login = field(default_factory=Login)
    tls: Tls = field(default_factory=Tls)
    retry_for: float = 300.0
    timeout: float = 120.0
    compress: bool = False
    login_fix: str = "Give or correct --user and --password, --api-key, --token, or --client-id."


class Cluster:
    def __init__(self, address: Address, access: Access | None = None) -> None:
        # The client takes a fifth of a second to import, which a command that opens no cluster is spared.
        from etl.cluster.transport import Transport

        self.address = address
        self.access = access = access or Access()
        self._transport = Transport(address, access.tls, access.login.headers, access.compress)
        self.search_params = {
            "allow_partial_search_results": "false",
            "allow_no_indices": "false",
            # Elasticsearch 7 and 8 otherwise leave frozen indices out, without a word.
            "ignore_throttled": "false",
            # Replicas refresh at different moments, so two searches agree only on the same copies.
            "preference": f"occupancy-{secrets.token_hex(8)}",
        }
        """Every search sends these, also the one that opens a scroll."""
        self.has_scroll = True
        """This is false once the cluster has refused a scroll, as Amazon's Serverless does."""
        self._has_answered = False
        self._is_closed = False

    def close(self) -> None:
        """End the work of other threads at their next request."""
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
        """Send a request, through transient faults.

        `doing` reads like "creating x". Bytes are sent as JSON lines. `check` may refuse an answer.
        """
        started = time.monotonic()

        def attempt() -> Json:
            timeout = self._timeout(started)
            answer = self.request_once(method, path, body, doing=doing, params=params, timeout=timeout)
            if check:
                check(answer)
            return answer

        return self.retrying(attempt)

    def search(self, index: str, body: Json, params: dict[str, str], can_shrink: bool) -> Json:
        path, doing = index_path(index, "_search"), f"searching {index}"
        all_params = self.search_params | params
        started = time.monotonic()
        slow_tries = 0

        def attempt() -> Json:
            nonlocal slow_tries
            sent = time.monotonic()
            try:
                answer = self.request_once(
                    "POST", path, body, doing=doing, params=all_params, timeout=self._timeout(started)
                )
                self.require_whole(answer, doing, "aggregations" if "aggs" in body else "hits")
            except (TimedOutError, PartialAnswerError) as error:
                if isinstance(error, TimedOutError) or time.monotonic() - sent > error.patience:
                    slow_tries += 1
                if can_shrink and self._has_answered and slow_tries >= _SLOW_TRIES:
                    raise TooSlowError(error.cause, error.fix, status=error.status) from None
                raise
            return answer

        return self.retrying(attempt)

    def _timeout(self, started: float) -> float:
        """Return the seconds to wait for one answer to a request that was first sent at `started`."""
        if self._has_answered:
            return self.access.timeout
        left = _FIRST_CONTACT_LIMIT - (time.monotonic() - started)
        # A node that hangs must leave time to ask another.
        return min(self.access.timeout, max(left / min(len(self.address.nodes), 2), 1))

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
        raise (CutShortError if answer.get("timed_out") else PartialAnswerError)(
            f"{doing} at {self.address} gave a partial answer: {flaw}.",
            "Nothing from that answer was used. Check the cluster's health, then run again.",
        )

    def retrying(self, attempt: Callable[[], T], through: type[ClusterError] = TransientError) -> T:
        """Repeat `attempt` through faults of one kind, with jitter."""
        import tenacity

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(through),
            wait=tenacity.wait_random_exponential(multiplier=0.1, min=0.05, max=10),
            stop=self._is_out_of_patience,
            before_sleep=_log_retry,
            reraise=True,
        )(attempt)

    def _is_out_of_patience(self, state: "tenacity.RetryCallState") -> bool:
        error = state.outcome.exception() if state.outcome else None
        patience = min(self.access.retry_for, getattr(error, "patience", float("inf")))
        if state.attempt_number < len(self.address.nodes):
            # The transport turns to another node after a fault, and each is owed a try.
            return False
        if not self._has_answered:
            is_unreachable = isinstance(error, UnreachableError)
            patience = min(patience, _FIRST_CONTACT_UNREACHABLE if is_unreachable else _FIRST_CONTACT_RETRIES)
        elif state.attempt_number == 1 and patience > 0:
            # However long the first attempt took, it is owed a second.
            return False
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
        """Send a request once, for a caller that repeats a larger piece of work through `retrying`."""
        if self._is_closed:
            raise ClusterError(f"{doing} at {self.address} was given up.")
        started = time.monotonic()
        # A space goes as %20, because signers and servers disagree about +.
        target = f"{path}?{urlencode(params, quote_via=quote)}" if params else path
        status, answer = self._send(method, target, body, timeout or self.access.timeout)
        log.debug("%s %s%s: %d in %.3f s", method, self.address, path, status, time.monotonic() - started)
        if status >= 300:
            error = classify(status, answer, f"{doing} at {self.address}", self.access.login_fix)
            self._has_answered |= not isinstance(error, TransientError | TooLargeError)
            raise error
        if not isinstance(answer, dict):
            raise ClusterError(
                f"{doing} at {self.address} failed: the answer is not JSON, and may be a login page.",
                "Give the cluster's own address, and credentials that its proxy accepts.",
            )
        self._has_answered = True
        return answer

    def _send(self, method: str, target: str, body: Json | bytes | None, timeout: float) -> tuple[int, Any]:
        content_type = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        data = orjson.dumps(body) if isinstance(body, dict) else body
        sent = time.monotonic()
        status, answer = self._transport.send(method, target, data, content_type, timeout)
        if status == 401 and self.access.login.renew(sent):
            return self._transport.send(method, target, data, content_type, timeout)
        return status, answer


@dataclass(frozen=True)
class Index:
    """An Index is any name that a cluster can search: an index, an alias, a pattern or a list."""

    cluster: Cluster
    name: str

    def search(
        self,
        search: "Search[Any]",
        *,
        params: dict[str, str] | None = None,
        can_shrink: bool = False,
        is_smallest: bool = False,
    ) -> Json:
        """Get a whole answer to a search, through transient faults.

        A caller that `can_shrink` its search gets TooSlowError once it has twice run out of time.
        """

        def attempt() -> Json:
            return self.cluster.search(self.name, search.to_dict(), params or {}, can_shrink)

        if is_smallest and not can_shrink:
            # Less cannot be asked for, so the node is short of memory for reasons of its own, which may pass.
            return self.cluster.retrying(attempt, BreakerError)
        return attempt()

    def is_beside(self, other: "Index") -> bool:
        """Say whether both are on one cluster, as far as their addresses show."""
        return not self.cluster.address.nodes.isdisjoint(other.cluster.address.nodes)

    def __str__(self) -> str:
        return f"{self.cluster.address}/{self.name}"


def _log_retry(state: "tenacity.RetryCallState") -> None:
    error = state.outcome.exception() if state.outcome else None
    # A first contact that fails gets one message, not one per attempt.
    is_long = (state.seconds_since_start or 0) > _FIRST_CONTACT_LIMIT
    (log.warning if is_long else log.debug)("%s Trying again.", getattr(error, "cause", error))
