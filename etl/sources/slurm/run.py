"""A run of a job has its own line, which decides its state, and the lines of its steps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from etl.sources.slurm.names import hosts
from etl.sources.slurm.record import Record
from etl.sources.slurm.values import ACTIVE_STATES, WAITING_STATES, Tres

# As prefixes, since a narrow column shows 1234567.ext+.
_WRAPPER_STEPS = ("b", "e", "i")
"""They are batch, extern and interactive. The steps that a job launches have numbers."""
# Twice Slurm's default time between samples, in seconds.
_SURELY_MEASURED_AFTER = 60
# A core may have two threads that Slurm does not count, and the clock may miss a short job's first seconds.
_MOST_CPU_PER_CORE, _CPU_SLACK_SECONDS = 2, 60
_NOTHING = Tres()


@dataclass(slots=True)
class Run:
    job: Record
    steps: list[Record] = field(default_factory=list)

    @property
    def is_waiting(self) -> bool:
        return self.job.state.name in WAITING_STATES

    @property
    def is_active(self) -> bool:
        return self.job.state.name in ACTIVE_STATES and self.job.end is None

    @property
    def start(self) -> float | None:
        """It is None if it never ran, though Slurm may give such a job a start."""
        job = self.job
        if job.start is None or self.is_waiting or job.node_list == "None assigned":
            return None
        # The record that follows a resize repeats the job's first start, and its Submit is the resize.
        if job.submit and job.start < job.submit <= (job.end or math.inf):
            return job.submit
        return job.start

    @property
    def elapsed(self) -> float | None:
        """It spent so many seconds on its CPUs, which leaves out suspensions."""
        job, start = self.job, self.start
        if start is None or job.start is None:
            return None
        if job.elapsed is not None:
            return max(0, job.elapsed - (start - job.start))
        return None if job.end is None else max(0, job.end - start - (job.suspended or 0))

    @property
    def resources(self) -> Tres:
        """This is what it holds, or else what it asks for."""
        job = self.job
        given, asked = job.allocated or _NOTHING, job.requested or _NOTHING
        # Without --noconvert the plain columns are rounded above 1K, while these lists are not.
        cpus = given.cpus or job.cpu_count or asked.cpus
        nodes = given.nodes or job.node_count or asked.nodes
        memory = (
            given.memory or (job.memory_request and job.memory_request.total(cpus, nodes)) or asked.memory
        )
        gpus = (job.allocated or asked).gpus or job.gres or (job.gres_per_node or 0) * (nodes or 0)
        # The billing of a request is Slurm's guess at what the job will be given.
        return Tres(cpus, memory, gpus, nodes, given.billing, given.gpu_type, given.energy or job.energy)

    @property
    def is_resized(self) -> bool:
        """Say whether this is the part of a job after it changed its size."""
        return self.start is not None and self.start != self.job.start

    @property
    def waited(self) -> float | None:
        """The job was free to start for so many seconds before it did."""
        since = self.job.eligible or self.job.submit
        if since is None or self.start is None or self.is_resized:
            return None
        return max(0, self.start - since)

    @property
    def may_have_usage(self) -> bool:
        """This quick test spares the sums over steps where there are none."""
        job = self.job
        return bool(self.steps or job.total_cpu or job.user_cpu or job.max_rss or job.usage_in.cpu)

    @property
    def cpu_seconds(self) -> float | None:
        """It is None if nothing was measured: `sacct -X` shows a zero then."""
        seconds = max(sum(map(_cpu_seconds, self.steps)), _cpu_seconds(self.job))
        return seconds if seconds or any(step.usage_in.cpu is not None for step in self.steps) else None

    @property
    def has_lost_step(self) -> bool:
        """A step reports its usage as it ends, which it cannot if its node fails."""
        return any(map(_is_lost, self.steps))

    @property
    def peak_memory(self) -> float | None:
        """This is the peak of steps side by side, or of the batch script with the steps on other nodes.

        The higher counts. On the script's own node, nothing says that its peak and a step's coincided.
        """
        peak = step_memory(self.job) or 0
        launched = [step for step in self.steps if not is_wrapper(step)]
        for wrapper in filter(is_wrapper, self.steps):
            if memory := step_memory(wrapper):
                elsewhere = [step for step in launched if self._are_apart(wrapper, step)]
                peak = max(peak, memory + joint_memory(elsewhere) if elsewhere else memory)
        return max(peak, joint_memory(launched) if launched else 0) or None

    @property
    def lacks_task_count(self) -> bool:
        """Say whether one task's MaxRSS would have to stand for a step that may have had several."""
        return any(
            step.max_rss and not (step.task_count or step.usage_in.memory or is_wrapper(step))
            for step in (self.job, *self.steps)
        )

    def _are_apart(self, one: Record, other: Record) -> bool:
        lists = (one.node_list, other.node_list)
        if not all(lists) or self.job.node_list in lists or lists[0] == lists[1]:
            return False
        try:
            return set(hosts(lists[0])).isdisjoint(hosts(lists[1]))
        except ValueError:
            return False


def is_possible(cpu_seconds: float, cores: int, seconds: float) -> bool:
    """Say whether that many cores can give so much CPU time in that long."""
    return cpu_seconds <= _MOST_CPU_PER_CORE * cores * (seconds + _CPU_SLACK_SECONDS)


def is_wrapper(step: Record) -> bool:
    return (step.id.step or "").startswith(_WRAPPER_STEPS)


def _is_extern(step: Record) -> bool:
    return (step.id.step or "").startswith("e")


def _cpu_seconds(record: Record) -> float:
    """Return the larger of what the kernel counted at the end, and what Slurm sampled on the way."""
    counted = record.total_cpu or (record.user_cpu or 0) + (record.system_cpu or 0)
    return max(counted, record.usage_in.cpu or 0)


def _is_lost(step: Record) -> bool:
    if step.max_rss or _cpu_seconds(step) or step.usage_in.cpu is not None or _is_extern(step):
        return False
    return (step.end or 0) - (step.start or math.inf) >= _SURELY_MEASURED_AFTER


def step_memory(step: Record) -> float | None:
    """MaxRSS is one task's, so it stands for the step only where the total is missing."""
    if step.usage_in.memory:
        return max(step.usage_in.memory, step.max_rss or 0)
    return step.max_rss and step.max_rss * (step.task_count or 1)


def joint_memory(steps: Iterable[Record]) -> float:
    """Return the highest sum of the peaks of steps that overlap in time."""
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
