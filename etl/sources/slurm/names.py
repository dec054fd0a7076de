"""This module reads job ids and host lists."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

MOST_TASKS = 4_000_001
"""This is Slurm's own ceiling on an array."""
MOST_HOSTS = 100_000

_JOB_ID = re.compile(r"(\d{1,10})(?:_(\d{1,7}|\[[\d,:%.-]+\]?)|\+(\d{1,4}))?(?:\.([\w+]{1,20}))?", re.A)
_TASK_RANGE = re.compile(r"(\d{1,7})(?:-(\d{1,7})(?::([1-9]\d{0,6}))?)?", re.A)
_HOST_RANGE = re.compile(r"(?<=[\[,])(\d+)-(\d+)")
_LONGEST_HOST_LIST = 100_000
_NOT_AN_ID = "is not a job id such as 123, 123_4, 123+1 or 123.0"


class JobId(NamedTuple):
    job: str
    """It is as Slurm prints it, without the step: 7, 7_4, 7_[3-6%2] or 40+1."""
    number: int
    tasks: tuple[range, ...] = ()
    component: int | None = None
    step: str | None = None

    def __str__(self) -> str:
        return f"{self.job}.{self.step}" if self.step else self.job

    @property
    def size(self) -> int:
        """It stands for so many jobs."""
        return sum(map(len, self.tasks)) or 1

    @property
    def is_cut_short(self) -> bool:
        return "[" in self.job and (not self.job.endswith("]") or "..." in self.job)

    def members(self) -> Iterator[str]:
        """Yield the id of each job that it stands for."""
        if "[" not in self.job:
            return iter([self.job])
        return (f"{self.number}_{task}" for part in self.tasks for task in part)

    @property
    def order(self) -> tuple[int, int]:
        return self.number, self.tasks[0].start if self.tasks else self.component or 0

    def among(self, asked: "JobId") -> "JobId | None":
        """Return the id of the tasks that both have, or None if there are none."""
        fewer, more = sorted((self, asked), key=lambda id: id.size)
        shared = sorted({task for part in fewer.tasks for task in part if any(task in p for p in more.tasks)})
        if not shared or len(shared) == self.size:
            return self if shared else None
        runs: list[list[int]] = []
        for task in shared:
            if runs and runs[-1][1] == task - 1:
                runs[-1][1] = task
            else:
                runs.append([task, task])
        text = ",".join(f"{first}-{last}" if last > first else str(first) for first, last in runs)
        return job_id(f"{self.number}_[{text}]" if len(shared) > 1 else f"{self.number}_{text}")


@lru_cache(maxsize=16)
def job_id(text: str) -> JobId:
    number, _, step = text.partition(".")
    if text.isascii() and number.isdigit() and len(number) <= 10 and (number == text or step == "batch"):
        # Most ids are this plain.
        return JobId(number, int(number), (), None, step or None)
    found = _JOB_ID.fullmatch(text)
    if not found:
        raise ValueError(_NOT_AN_ID)
    number, tasks, component, step = found.groups()
    return JobId(
        text[: found.start(4) - 1] if step else text,
        int(number),
        _tasks(tasks) if tasks else (),
        int(component) if component else None,
        step,
    )


def _tasks(text: str) -> tuple[range, ...]:
    if text.isdecimal():
        return (range(int(text), int(text) + 1),)
    items = text.strip("[]").partition("%")[0].split(",")
    if len(items) > 1 and (items[-1].endswith("...") or not text.endswith("]")):
        # By default Slurm cuts a long list short, even within a number.
        items.pop()
    ranges = []
    for item in items:
        found = _TASK_RANGE.fullmatch(item)
        if not found:
            raise ValueError(_NOT_AN_ID)
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)))
    if not all(ranges) or sum(map(len, ranges)) > MOST_TASKS:
        raise ValueError(f"is not a list of 1 to {MOST_TASKS:,} array tasks")
    return tuple(ranges)


def hosts(host_list: str) -> list[str]:
    """Return every host of a list such as gpu[01-03,7],x9."""
    from ClusterShell import NodeSet  # type: ignore[import-untyped]

    # The library expands a range before it can be asked how large that is.
    ranges = _HOST_RANGE.findall(host_list)
    if len(host_list) > _LONGEST_HOST_LIST or sum(abs(float(b) - float(a)) for a, b in ranges) > MOST_HOSTS:
        raise ValueError(f"the job has more than {MOST_HOSTS:,} hosts")
    try:
        found = NodeSet.NodeSet(host_list, resolver=NodeSet.RESOLVER_NOGROUP)
    except NodeSet.NodeSetException:
        raise ValueError(f'"{host_list}" is not a list of hosts') from None
    if len(found) > MOST_HOSTS:
        raise ValueError(f"the job has more than {MOST_HOSTS:,} hosts")
    return list(found)
