"""These errors sort what can go wrong with a request by what the caller can do about it."""

import re
from collections.abc import Iterator
from typing import Any

from etl.errors import OccupancyError
from etl.log import scrub

_LONGEST_REASON = 300
# Where a proxy, or Amazon's front end in either spelling, says why it refused.
_PLAIN_REASONS = ("error", "message", "Message")


class ClusterError(OccupancyError):
    """`body` is the engine's answer, if it gave one."""

    def __init__(self, cause: str, fix: str = "", *, status: int | None = None, body: Any = None) -> None:
        super().__init__(cause, fix)
        self.status = status
        self.causes = tuple(causes(body))
        """These are the engine's exceptions, outermost first."""
        self.kinds = frozenset(entry["type"] for entry in self.causes)


class TransientError(ClusterError):
    """The same request may succeed later. `patience` caps the seconds worth spending on it."""

    patience = float("inf")


class UnreachableError(TransientError):
    """No connection could be opened."""


class TimedOutError(TransientError):
    """We, a proxy or the engine gave up waiting."""


class PartialAnswerError(TransientError):
    patience = 5.0


class CutShortError(PartialAnswerError, TimedOutError):
    """The engine ran out of time, and answered with what it had."""


class DiskFullError(TransientError):
    patience = 10.0


class TooLargeError(ClusterError):
    """A smaller request may succeed."""


class BreakerError(TooLargeError):
    """A node is short of memory."""


class TooSlowError(TooLargeError):
    """A search ran out of time again when it was repeated. A smaller one may succeed."""


class MissingIndexError(ClusterError):
    pass


class DeniedError(ClusterError):
    pass


def causes(error: Any) -> Iterator[dict[str, Any]]:
    """Yield each exception in an engine's error body, outermost first."""
    if isinstance(error, list):
        for entry in error:
            yield from causes(entry)
    elif isinstance(error, dict):
        if isinstance(error.get("type"), str):
            yield error
        for key in ("error", "root_cause", "failed_shards", "reason", "caused_by"):
            yield from causes(error.get(key))


def describe(error: Any) -> str:
    """Return the innermost reason, which is the one that says what to change."""
    reasons = [f"{cause['type']}: {cause['reason']}" for cause in causes(error) if cause.get("reason")]
    if not reasons and isinstance(error, dict):
        reasons = [error[key] for key in _PLAIN_REASONS if isinstance(error.get(key), str)]
    # Secrets are masked before the cut, which could leave half of one.
    return scrub(" ".join(reasons[-1].split()))[:_LONGEST_REASON] if reasons else ""


_TIMEOUT_STATUSES = {408, 504}
# How `search.default_search_timeout` and OpenSearch's `search.cancel_after_time_interval` end a search.
_SEARCH_TIMEOUT = re.compile(r"Time exceeded|Cancellation timeout")
_TRANSIENT_STATUSES = {429, 502, 503}
# A node that leaves in mid-request surfaces as one of these, under status 500.
_TRANSIENT_KINDS = {
    "connect_transport_exception",
    "illegal_index_shard_state_exception",
    "no_shard_available_action_exception",
    "node_closed_exception",
    "node_disconnected_exception",
    "node_not_connected_exception",
    "search_context_missing_exception",
    "shard_not_found_exception",
    "task_cancelled_exception",
}
BLOCKED_FIX = "Free disk space on the cluster, or lift the index's write block, then run again."
_SCRIPTS_FIX = (
    "If the cluster bans inline scripts, run `occupancy scripts install` once, then pass --stored-scripts."
)
_SERVERLESS = (
    "Elastic Serverless lets no client use scripted_metric. `occupancy collect records` can copy the records "
    "into a cluster that does."
)
_ALLOW_LIST_FIX = (
    "The cluster sets search.aggs.only_allowed_metric_scripts. Run `occupancy scripts install`, have the ids "
    "that it prints added to search.aggs.allowed_stored_metric_scripts, then pass --stored-scripts.\n"
    + _SERVERLESS
)
_NOT_OFFERED = re.compile(r"unknown|not supported|unsupported|not available", re.IGNORECASE)
_NO_SCRIPTED_METRIC_FIX = (
    f"Summaries are computed by that aggregation, which this service lacks.\n{_SERVERLESS}"
)
_AMAZON_REFUSAL = re.compile(r"es:ESHttp|signature|security token|Credential should be scoped", re.IGNORECASE)
_AMAZON_FIX = (
    "Amazon refused the request. Under IAM, give the domain's region with --aws-region (--output-aws-region "
    "for an output elsewhere), and check the AWS credentials, this host's clock and the access policy."
)


def _is_search_timeout(body: Any) -> bool:
    return any(_SEARCH_TIMEOUT.search(str(cause.get("reason"))) for cause in causes(body))


def classify(status: int, body: Any, attempted: str, login_fix: str) -> ClusterError:
    """`attempted` reads like "searching x at URL"."""
    kinds = frozenset(cause["type"] for cause in causes(body))
    reason = describe(body)
    kind: type[ClusterError] = ClusterError
    fix = ""
    if "circuit_breaking_exception" in kinds:
        kind = BreakerError
    elif status == 413 or "too_many_buckets_exception" in kinds:
        kind = TooLargeError
    elif "cluster_block_exception" in kinds and status != 503:
        kind, fix = DiskFullError if status == 429 else ClusterError, BLOCKED_FIX
    elif status in _TIMEOUT_STATUSES or _is_search_timeout(body):
        kind, fix = TimedOutError, "Check the cluster's load, and any time limit that it or a proxy sets."
    elif status in _TRANSIENT_STATUSES or kinds & _TRANSIENT_KINDS:
        kind, fix = TransientError, "Check the cluster's health; --retry-for sets how long to keep trying."
    elif "index_not_found_exception" in kinds:
        kind, fix = MissingIndexError, "Check the index's name, and that this is the right cluster."
    elif status == 401:
        kind, fix = DeniedError, login_fix
    elif status == 403 and not kinds and _AMAZON_REFUSAL.search(reason):
        kind, fix = DeniedError, _AMAZON_FIX
    elif status == 403:
        kind, fix = DeniedError, "These credentials lack a privilege; docs/clusters.md lists the roles."
    elif 300 <= status < 400:
        fix = "This is a redirect, perhaps to a login page. Give the cluster's own address, and credentials."
    elif "contains not allowed script" in reason:
        fix = _ALLOW_LIST_FIX
    elif "scripted_metric" in reason and _NOT_OFFERED.search(reason):
        fix = _NO_SCRIPTED_METRIC_FIX
    elif "script" in reason and any(
        word in reason for word in ("cannot execute", "allowed", "unable to find")
    ):
        fix = _SCRIPTS_FIX
    elif not kinds:
        fix = "Check the address, and any path prefix: this answer did not come from a search engine."
    cause = f"{attempted} failed with HTTP {status}" + (f" ({reason})." if reason else ".")
    return kind(cause, fix, status=status, body=body)
