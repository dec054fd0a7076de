"""A record is one line of sacct, sstat or squeue, with its cells typed."""

import itertools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

from etl.sources.slurm import values
from etl.sources.slurm.dates import DateOrder
from etl.sources.slurm.names import JobId, job_id
from etl.sources.slurm.values import MemoryRequest, State, Tres, Usage

_LONGEST_QUOTE = 60
_SHORTEST_CLOCK_CHANGE = 1800


@dataclass(slots=True)
class Record:
    """Sizes are in bytes, and times in seconds. None, or empty text, is unknown."""

    id: JobId
    raw_id: JobId | None = None
    name: str = ""
    comment: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""
    cluster: str = ""
    qos: str = ""
    state: State = State("RUNNING")  # noqa: RUF009  (sstat has no such column, and lists only running steps)
    reason: str = ""
    dependency: str = ""
    exit_code: str = ""
    node_list: str = ""
    node_count: int | None = None
    cpu_count: int | None = None
    task_count: int | None = None
    submit: float | None = None
    eligible: float | None = None
    """It is infinity if the job has not been free to start."""
    start: float | None = None
    end: float | None = None
    time_limit: float | None = None
    elapsed: float | None = None
    suspended: float | None = None
    total_cpu: float | None = None
    user_cpu: float | None = None
    system_cpu: float | None = None
    memory_request: MemoryRequest | None = None
    requested: Tres | None = None
    allocated: Tres | None = None
    gres: int | None = None
    gres_per_node: int | None = None
    """These two count GPUs, from the columns that versions before 20.11 had for them."""
    energy: float | None = None
    max_rss: float | None = None
    max_rss_node: str = ""
    usage_in: Usage = Usage()  # noqa: RUF009
    usage_out: Usage = Usage()  # noqa: RUF009


# By attribute: its reader, and the columns that hold it, best first.
_FIELDS: dict[str, tuple[Callable[..., Any], str]] = {
    "id": (job_id, "JobID JobArrayID JobIDRaw"),
    "raw_id": (job_id, "JobIDRaw"),
    "name": (str, "JobName Name"),
    "comment": (values.optional_text, "Comment"),
    "user": (str, "User UserName"),
    "account": (values.optional_text, "Account"),
    "partition": (str, "Partition"),
    "cluster": (str.lower, "Cluster"),
    "qos": (values.optional_text, "QOS"),
    "state": (values.state, "State"),
    "reason": (values.optional_text, "Reason"),
    "dependency": (values.optional_text, "Dependency"),
    "exit_code": (str, "ExitCode"),
    "node_list": (str, "NodeList"),
    "node_count": (values.count, "NNodes AllocNodes NumNodes"),
    "cpu_count": (values.count, "NCPUS AllocCPUS NumCPUs"),
    "task_count": (values.count, "NTasks NumTasks"),
    "submit": (values.instant, "Submit SubmitTime"),
    "eligible": (values.eligible_instant, "Eligible"),
    "start": (values.instant, "Start StartTime"),
    "end": (values.instant, "End EndTime"),
    "time_limit": (values.duration, "Timelimit TimelimitRaw"),
    "elapsed": (values.duration, "ElapsedRaw Elapsed TimeUsed"),
    "suspended": (values.duration, "Suspended"),
    "total_cpu": (values.duration, "TotalCPU"),
    "user_cpu": (values.duration, "UserCPU"),
    "system_cpu": (values.duration, "SystemCPU"),
    "memory_request": (values.memory_request, "ReqMem"),
    "requested": (values.tres, "ReqTRES"),
    "allocated": (values.tres, "AllocTRES tres-alloc"),
    "gres": (values.gres_gpus, "AllocGRES"),
    "gres_per_node": (values.gres_gpus, "ReqGRES"),
    "energy": (values.joules, "ConsumedEnergyRaw ConsumedEnergy"),
    "max_rss": (values.measured_size, "MaxRSS"),
    "max_rss_node": (str, "MaxRSSNode"),
    "usage_in": (values.usage, "TRESUsageInTot"),
    "usage_out": (values.usage, "TRESUsageOutTot"),
}
_RAW_READERS: dict[str, Callable[..., Any]] = {"elapsedraw": values.count, "timelimitraw": values.minutes}
# A record is built from a list, which is quicker than from keywords.
_PLACES = {field.name: place for place, field in enumerate(fields(Record))}
_DEFAULTS: list[Any] = [field.default for field in fields(Record)]
_TIMES = ("submit", "start", "end")
_ESSENTIAL = ("id", "state")
STEP_USAGE = {
    *(*_ESSENTIAL, "start", "end", "node_list", "task_count"),
    *("total_cpu", "user_cpu", "system_cpu", "max_rss", "usage_in"),
}
_Reader = tuple[int, int, Callable[[str], Any], bool]
"""A reader has a cell's position, its place in a Record, its parser, and whether it is read when empty."""


class UnreadableError(ValueError):
    """A line cannot be read. Where one cell is at fault, the message names the column and its value."""


def column_key(title: str) -> str:
    return re.sub(r'[\s_"\ufeff-]', "", title).lower()


KNOWN_COLUMNS = {column_key(title): title for _, titles in _FIELDS.values() for title in titles.split()}


class Layout:
    """A layout reads lines that have the given columns, in any order and letter case."""

    def __init__(
        self,
        titles: Sequence[str],
        zone: tzinfo = UTC,
        dates: DateOrder | None = None,
        *,
        brief_steps: bool = False,
    ) -> None:
        """With `brief_steps`, only what adds to its job's CPU time and memory is read of a step."""
        self.titles = list(titles)
        self._zone, self._dates = zone, dates or DateOrder()
        keys = [column_key(title) for title in titles]
        self.positions: dict[str, int] = {}
        self._readers: list[_Reader] = []
        self._step_readers: list[_Reader] = []
        for attribute, (read, names) in _FIELDS.items():
            if key := next((key for key in map(column_key, names.split()) if key in keys), None):
                if attribute in _TIMES:
                    read = partial(read, zone, self._dates, 0)
                elif attribute == "eligible":
                    read = partial(read, zone, self._dates)
                elif key in _RAW_READERS:
                    read = _RAW_READERS[key]
                self.positions[attribute] = keys.index(key)
                reader = (keys.index(key), _PLACES[attribute], read, attribute in _ESSENTIAL)
                self._readers.append(reader)
                if attribute in STEP_USAGE or not brief_steps:
                    self._step_readers.append(reader)
        self.time_positions = [self.positions[name] for name in _TIMES if name in self.positions]

    def read(self, cells: Sequence[str]) -> Record:
        found = _DEFAULTS.copy()
        is_step = "." in cells[self.positions["id"]]
        for position, place, read, is_essential in self._step_readers if is_step else self._readers:
            text = cells[position].strip()
            if text or is_essential:
                try:
                    found[place] = read(text)
                except ValueError as error:
                    raise UnreadableError(
                        f'{self.titles[position]} "{text[:_LONGEST_QUOTE]}" {error}'
                    ) from None
        record = Record(*found)
        if self._zone is not UTC and _disagreement(record) >= _SHORTEST_CLOCK_CHANGE:
            # A step's Submit is first read here, and may be no time.
            with suppress(ValueError):
                self._settle_repeated_hour(record, cells)
        return record

    def _settle_repeated_hour(self, record: Record, cells: Sequence[str]) -> None:
        """When clocks go back, a local time has two readings: take those that agree with each other."""
        texts = [cells[self.positions[name]].strip() if name in self.positions else "" for name in _TIMES]

        def apply(times: tuple[float | None, ...]) -> float:
            record.submit, record.start, record.end = times
            return _disagreement(record)

        readings = [
            [values.instant(self._zone, self._dates, fold, text) for fold in (0, 1)] for text in texts
        ]
        apply(min(itertools.product(*readings), key=apply))


def _disagreement(record: Record) -> float:
    if record.start is None:
        return 0
    seconds = _SHORTEST_CLOCK_CHANGE * ((record.submit or 0) > record.start)
    if record.end is None:
        return seconds
    if record.elapsed is None:
        return seconds + _SHORTEST_CLOCK_CHANGE * (record.end < record.start)
    return seconds + abs(record.end - record.start - record.elapsed - (record.suspended or 0))
