"""One run of a job: its own line, which decides its state, and the lines of its steps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from etl.sources.slurm.record import Record
from etl.sources.slurm.values import Tres

ACTIVE_STATES = frozenset(
    ["RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING", "STOPPED", "SIGNALING", "STAGE_OUT"]
)
_WAITING_STATES = frozenset(["PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"])
_WRAPPER_STEPS = ("batch", "extern", "interactive")
_NOTHING = Tres()


@dataclass(slots=True)
class Run:
    job: Record
    steps: list[Record] = field(default_factory=list)

    @property
    def is_waiting(self) -> bool:
        return self.job.state.name in _WAITING_STATES

    @property
    def is_active(self) -> bool:
        return self.job.state.name in ACTIVE_STATES and self.job.end is None

    @property
    def start(self) -> float | None:
        """None if it never ran, though Slurm may give such a job a start."""
        job = self.job
        if job.start is None or self.is_waiting or job.node_list == "None assigned":
            return None
        # The record that follows a resize repeats the job's first start, and its Submit is the resize.
        if job.submit and job.start < job.submit <= (job.end or math.inf):
            return job.submit
        return job.start

    @property
    def elapsed(self) -> float | None:
        """Seconds on its CPUs, so without suspensions."""
        job, start = self.job, self.start
        if start is None or job.start is None:
            return None
        if job.elapsed is not None:
            return max(0, job.elapsed - (start - job.start))
        return None if job.end is None else max(0, job.end - start - (job.suspended or 0))

    @property
    def resources(self) -> Tres:
        """What it holds, or else what it asks for."""
        job = self.job
        given, asked = job.allocated or _NOTHING, job.requested or _NOTHING
        # Without --noconvert the plain columns are rounded above 1K, while these lists are not.
        cpus = given.cpus or job.cpu_count or asked.cpus
        nodes = given.nodes or job.node_count or asked.nodes
        memory = (
            given.memory or (job.memory_request and job.memory_request.total(cpus, nodes)) or asked.memory
        )
        return Tres(cpus, memory, (job.allocated or asked).gpus, nodes)

    @property
    def cpu_seconds(self) -> float | None:
        """None if nothing was measured: `sacct -X` shows a zero then."""
        of_steps = sum(max(step.total_cpu or 0, step.usage_in.cpu or 0) for step in self.steps)
        seconds = max(of_steps, self.job.total_cpu or 0, self.job.usage_in.cpu or 0)
        return seconds if seconds or any(step.usage_in.cpu is not None for step in self.steps) else None

    @property
    def peak_memory(self) -> float | None:
        """The batch script, or the steps that ran side by side: whichever held more."""
        wrappers = [step_memory(step) or 0 for step in self.steps if step.id.step in _WRAPPER_STEPS]
        launched = [step for step in self.steps if step.id.step not in _WRAPPER_STEPS]
        return max(joint_memory(launched), step_memory(self.job) or 0, *wrappers) or None


def step_memory(step: Record) -> float | None:
    """MaxRSS is one task's, so it stands for the step only where the total is missing."""
    if step.usage_in.memory:
        return max(step.usage_in.memory, step.max_rss or 0)
    return step.max_rss and step.max_rss * (step.task_count or 1)


def joint_memory(steps: Iterable[Record]) -> float:
    """The highest sum of the peaks of steps that overlap in time."""
    highest, changes = 0.0, []
    for step in steps:
        if memory := step_memory(step):
            highest = max(highest, memory)
            if step.start is not None and step.start != step.end:
                changes += [(step.start, memory), (step.end or math.inf, -memory)]
    level = 0.0
    for _, change in sorted(changes):
        level += change
        highest = max(highest, level)
    return highest


def group_runs(records: Iterable[Record]) -> Iterator[Run]:
    """sacct prints each job's steps right after it."""
    run = None
    for record in records:
        if not record.id.step:
            if run:
                yield run
            run = Run(record)
        elif run and run.job.id.job == record.id.job:
            run.steps.append(record)
    if run:
        yield run
