"""This module asks a live pool, through HTCondor's Python bindings."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from etl.errors import MissingExtraError, OccupancyError, UsageError
from etl.log import log
from etl.sources.htcondor import jobs, machines, outcome
from etl.sources.htcondor.ads import Ad

try:
    import classad2
    import htcondor2

    from etl.sources.htcondor.classads import plain
except ImportError:
    raise MissingExtraError("Asking a pool (without --file)", "htcondor") from None

_FAULTS = (htcondor2.HTCondorException, OSError, RuntimeError, ValueError)
_NOT_KEPT = "undefined in remote configuration"
_TAKES_A_SLOT = " && ".join(f"JobUniverse =!= {universe}" for universe in jobs.SLOTLESS_UNIVERSES)
# Shadows append to a history side by side, so it is only roughly in order of time.
_DISORDER_SECONDS = 3600


class DaemonError(OccupancyError):
    """A collector or a schedd did not answer."""


class Schedd:
    def __init__(self, location: Any, attributes: list[str]) -> None:
        self.name = str(location["Name"])
        self._location = location
        self._projection = attributes

    def queue(self, since: int, *, with_waiting: bool) -> Iterator[Ad]:
        """Return the jobs that run, or have stopped since `since`. `with_waiting` does the same for waits."""
        statuses = [*outcome.HOLDS_A_SLOT, *([outcome.IDLE] if with_waiting else [])]
        is_active = " || ".join(f"JobStatus == {status}" for status in statuses)
        has_changed = f"EnteredCurrentStatus >= {since}"
        has_stopped = has_changed if with_waiting else f"JobCurrentStartDate > 0 && {has_changed}"
        found = self._ask("query", f"({is_active} || {has_stopped})")
        now = int(time.time())
        return ({"servertime": now} | ad for ad in found or ())

    def epochs(self, since: int) -> Iterator[Ad] | None:
        """Return every run that has ended since `since`, or None if the schedd keeps no such history."""
        stop = f"EpochWriteDate < {since - _DISORDER_SECONDS}"
        return self._ask("jobEpochHistory", f"EpochWriteDate >= {since}", since=classad2.ExprTree(stop))

    def history(self, since: int) -> Iterator[Ad] | None:
        """Return the jobs that have left the queue since `since`, or None if the schedd keeps no history."""
        # A job with leave_in_queue is written days after its last change, so its age must not end the scan.
        stop = f'EnteredCurrentStatus < {since - _DISORDER_SECONDS} && unparse(LeaveJobInQueue) == "false"'
        return self._ask("history", f"EnteredCurrentStatus >= {since}", since=classad2.ExprTree(stop))

    def _ask(self, method: str, constraint: str, **more: Any) -> Iterator[Ad] | None:
        def question() -> Any:
            ask = getattr(htcondor2.Schedd(self._location), method)
            return ask(f"{constraint} && {_TAKES_A_SLOT}", self._projection, **more)

        try:
            return _drain(_answer(f"the schedd {self.name}", question))
        except DaemonError as error:
            if _NOT_KEPT in error.cause:
                return None
            raise


class Collector:
    def __init__(self, address: str | None, site_attribute: str) -> None:
        """With no address, it is the one in this host's HTCondor configuration."""
        self._address = address or htcondor2.param.get("COLLECTOR_HOST")
        self._site_attribute = site_attribute
        if not self._address:
            raise UsageError(
                "no collector is known: this host's HTCondor configuration has no COLLECTOR_HOST.",
                "Name the central manager with --collector HOST, or read saved output with --file.",
            )

    def machines(self) -> Iterator[Ad]:
        projection = [*machines.ATTRIBUTES, self._site_attribute]
        return _drain(self._ask(htcondor2.AdType.Startd, "DynamicSlot =!= true", projection))

    def schedds(self, job_attributes: list[str]) -> list[Schedd]:
        found = self._ask(htcondor2.AdType.Schedd, "isString(Name)", ["Name", "MyAddress", "CondorVersion"])
        return [Schedd(location, job_attributes) for location in found]

    def _ask(self, *query: Any) -> list[Any]:
        return _answer(
            f"the collector {self._address}", lambda: htcondor2.Collector(self._address).query(*query)
        )


def _answer(daemon: str, question: Callable[[], list[Any]]) -> list[Any]:
    started = time.monotonic()
    try:
        found = question()
    except (*_FAULTS, KeyError) as error:
        why = f"its ad has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise DaemonError(
            f"{daemon} did not answer: {why.rstrip('.')}.",
            "Check that it is up, and that this host and user have READ access to it.",
        ) from None
    log.debug("%s: %d ads in %.3f s", daemon, len(found), time.monotonic() - started)
    return found


def _drain(found: list[Any]) -> Iterator[Ad]:
    """The bindings return a whole answer at once; each ad is freed as soon as it is converted."""
    while found:
        yield plain(found.pop())
