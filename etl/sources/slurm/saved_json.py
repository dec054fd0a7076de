"""Saved `sacct --json` is read a job at a time. Each job and step is respelled as sacct's text first."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, TextIO

from etl.errors import MissingExtraError, UsageError
from etl.sources.findings import Findings
from etl.sources.slurm import doubts
from etl.sources.slurm.record import Layout
from etl.sources.slurm.run import Run
from etl.sources.slurm.values import STATES

START = re.compile(r'(?:[^\n|{]*\n){0,100}?[ \t]*(?=\{\s*"(?:meta|jobs|errors|warnings)")')
"""This matches what stands before the JSON, such as sacct's own warnings."""

_JOB_COLUMNS = (
    "JobID,Cluster,User,Account,Partition,NodeList,NNodes,State,Submit,Eligible,Start,End,TimelimitRaw,"
    "ElapsedRaw,Suspended,ReqTRES,AllocTRES,QOS"
)
_STEP_COLUMNS = "JobID,NodeList,NTasks,State,Start,End,TotalCPU,MaxRSS,TRESUsageInTot"
_NO_VALUE = (2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1)


class SavedJson:
    def __init__(self, head: str, rest: TextIO, name: str, findings: Findings) -> None:
        self.name = name
        self._content = _Bytes(head, rest)
        self._findings = findings
        self._jobs, self._steps = (Layout(titles.split(",")) for titles in (_JOB_COLUMNS, _STEP_COLUMNS))
        self.layouts = [self._jobs]

    def runs(self) -> Iterator[tuple[int, Run]]:
        """Yield each run, with its place in the list of jobs."""
        for number, job in enumerate(self._items(), 1):
            try:
                record = self._jobs.read(_job_cells(job))
                steps = [
                    self._steps.read(_step_cells(record.id.job, step)) for step in job.get("steps") or ()
                ]
            except KeyError as error:
                self._report(number, f"it has no {error}, so it is not from sacct --json")
            except (TypeError, AttributeError, IndexError, ArithmeticError):
                self._report(number, "its fields are not of the types that sacct --json gives them")
            except ValueError as error:
                self._report(number, str(error))
            else:
                yield number, Run(record, steps)

    def place(self, number: int) -> str:
        return f"{self.name} entry {number}"

    def _report(self, number: int, problem: str) -> None:
        self._findings.doubt(doubts.UNREADABLE, f"{self.place(number)}: {problem}.")

    def _items(self) -> Iterator[Any]:
        try:
            import ijson
        except ImportError:
            raise MissingExtraError("reading sacct --json", "json") from None
        try:
            yield from ijson.items(self._content, "jobs.item", multiple_values=True)
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            reason = str(error).partition("\n")[0][:100]
            raise UsageError(
                f"{self.name} is cut short, or is not valid JSON ({reason}).",
                "The jobs before that were read. Load an intact copy: nothing is counted twice.",
            ) from None


class _Bytes:
    """The parser reads bytes, and the file's start has been read already."""

    def __init__(self, head: str, rest: TextIO) -> None:
        self._head, self._rest = head, rest

    def read(self, size: int) -> bytes:
        text, self._head = self._head[:size], self._head[size:]
        return (text or self._rest.read(size)).encode(errors="replace")


def _job_cells(job: Any) -> list[str]:
    time, tres = job["time"], job["tres"]
    cells = [
        *(_job_id(job), job.get("cluster"), job.get("user"), job.get("account"), job.get("partition")),
        *(job.get("nodes"), _number(job.get("allocation_nodes")), _state(job["state"]["current"])),
        *(_number(time.get(name)) or 0 for name in ("submission", "eligible", "start", "end")),
        *(_number(time.get("limit")), _number(time["elapsed"]), _clock(_number(time.get("suspended")) or 0)),
        *(_tres(tres.get("requested")), _tres(tres["allocated"]), job.get("qos")),
    ]
    return _as_text(cells)


def _step_cells(job: str, step: Any) -> list[str]:
    time, name = step["time"], step["step"]["id"]
    # Slurm's name for what sacct's text calls TRESUsageIn.
    usage = step["tres"].get("requested") or {}
    total, largest = _amounts(usage.get("total")), _amounts(usage.get("max"))
    used = [f"cpu={_clock(total['cpu'] / 1000)}"] if "cpu" in total else []
    used += [f"mem={total['mem']}"] if "mem" in total else []
    cells = [
        f"{job}.{str(name['step_id'] if isinstance(name, dict) else name).rpartition('.')[2]}",
        *(step["nodes"].get("range"), _number(step["tasks"]["count"]), _state(step["state"])),
        *(_number(time[edge]) or 0 for edge in ("start", "end")),
        _clock(time["total"]["seconds"] + time["total"]["microseconds"] / 1e6),
        *(largest.get("mem"), ",".join(used)),
    ]
    return _as_text(cells)


def _job_id(job: Any) -> str:
    array, parts = job.get("array") or {}, job.get("het") or {}
    if first := _number(array.get("job_id")):
        task = _number(array.get("task_id"))
        return f"{first}_[{_tasks(array['task'])}]" if task is None else f"{first}_{task}"
    if first := _number(parts.get("job_id")):
        return f"{first}+{_number(parts['job_offset']) or 0}"
    return str(job["job_id"])


def _tasks(text: str) -> str:
    """Spell the waiting tasks as a list, since some versions give them as a bit mask."""
    if not text.startswith("0x"):
        return text
    ranges, first = [], 0
    for bit, same in itertools.groupby(reversed(f"{int(text, 16):b}")):
        after = first + len(list(same))
        if bit == "1":
            ranges.append(f"{first}-{after - 1}")
        first = after
    return ",".join(ranges)


def _number(value: Any) -> int | None:
    """From 23.02, a number that may be unset is an object."""
    if isinstance(value, dict):
        value = value["number"] if value.get("set") and not value.get("infinite") else None
    return None if value is None or value in _NO_VALUE or value < 0 else value


def _state(value: Any) -> str:
    """From 23.11 it is a list, in which a flag such as REQUEUED follows the state that it overrides."""
    names = [value] if isinstance(value, str) else value
    return str(next((name for name in reversed(names) if name in STATES), names[0]))


def _amounts(items: Any) -> dict[str, int]:
    named = {
        "/".join(filter(None, (item["type"], item.get("name")))): item.get("count") for item in items or ()
    }
    return {name: amount for name, count in named.items() if (amount := _number(count)) is not None}


def _tres(items: Any) -> str:
    """Memory is in MiB, as sacct's text takes a bare number to be."""
    return ",".join(f"{name}={amount}" for name, amount in _amounts(items).items())


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(int(seconds * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _as_text(cells: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells]
