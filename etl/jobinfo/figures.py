"""The figures are what a report says. These fields, by these names, are the `--json` output."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from etl.jobinfo.lookup import Job
from etl.sources.slurm.record import Record
from etl.sources.slurm.run import Run, is_possible

STEP_KILLED = "step-killed"
_STEP_OUT_OF_MEMORY = "step-out-of-memory"
_OUT_OF_MEMORY = "OUT_OF_MEMORY"
_MOST_STEPS_NAMED = 10


@dataclass
class EarlierRun:
    state: str
    start: float | None
    end: float | None
    elapsed_seconds: float | None
    cpu_seconds: float | None
    nodes: str


@dataclass
class Hint:
    code: str
    text: str


@dataclass
class Suggestion:
    mem: str | None = None
    time: str | None = None
    cpus_per_task: int | None = None


@dataclass
class Figures:
    job_id: str
    jobs: int
    """It is more than 1 for an array's waiting tasks."""
    name: str
    user: str
    account: str
    partition: str
    comment: str
    nodes: str
    node_count: int | None
    cores: int | None
    tasks: int | None
    gpus: int
    state: str
    cancelled_by: str | None
    reason: str
    dependency: str
    exit_code: str
    submit: float | None
    start: float | None
    expected_start: float | None
    end: float | None
    time_limit_seconds: float | None
    elapsed_seconds: float | None
    suspended_seconds: float | None
    core_seconds: float
    cpu_seconds: float | None
    cpu_efficiency_percent: float | None
    user_percent: float | None
    system_percent: float | None
    memory_reserved_bytes: float | None
    memory_used_bytes: float | None
    memory_efficiency_percent: float | None
    max_rss_bytes: float | None
    max_rss_node: str
    max_rss_step: str | None
    disk_read_bytes: float | None
    disk_write_bytes: float | None
    partial: bool
    """The usage lacks a step: one that still runs and is hidden from this user, or one that was lost."""
    earlier_runs: list[EarlierRun]
    warnings: list[Hint]
    gpu_percent: dict[str, float | None] = field(default_factory=dict)
    gpu_error: str | None = None
    hints: list[Hint] = field(default_factory=list)
    suggestion: Suggestion | None = None

    @property
    def ran_out_of_memory(self) -> bool:
        """The job or one of its steps ran out. After a step has, a script may carry on and complete."""
        return self.state == _OUT_OF_MEMORY or self.has_warning(_STEP_OUT_OF_MEMORY)

    def has_warning(self, code: str) -> bool:
        return any(warning.code == code for warning in self.warnings)


@dataclass
class Summary:
    jobs: int
    states: dict[str, int]
    core_seconds: float
    cpu_seconds: float | None
    cpu_efficiency_percent: float | None
    shortest_seconds: float | None
    longest_seconds: float | None
    memory_used_bytes: float | None
    """This is the highest of any one job, as is the efficiency."""
    memory_efficiency_percent: float | None


def last_attempt(job: Job) -> list[Run]:
    """Return the job's last run, which Slurm splits into several records if the job was resized."""
    first = len(job.runs) - 1
    while first and job.runs[first - 1].job.state.name == "RESIZING":
        first -= 1
    return job.runs[first:]


def measure(job: Job) -> Figures:
    parts, run = last_attempt(job), job.last
    record, resources = run.job, run.resources
    steps = [step for part in parts for step in part.steps]
    has_run = run.start is not None
    partial = (run.is_active and not job.is_live) or any(part.has_lost_step for part in parts)
    core_seconds = sum((part.elapsed or 0) * (part.resources.cpus or 0) for part in parts)
    cpu_seconds = _total(part.cpu_seconds for part in parts)
    # Only finished steps say how their time divides.
    user = 0 if run.is_active else sum(part.job.user_cpu or 0 for part in parts)
    system = 0 if run.is_active else sum(part.job.system_cpu or 0 for part in parts)
    fullest = max(reversed(parts), key=lambda part: part.peak_memory or 0)
    largest = max((step for step in steps if step.max_rss), key=lambda step: step.max_rss or 0, default=None)
    elapsed = _total(part.elapsed for part in parts)
    most_cores = max(part.resources.cpus or 0 for part in parts)
    impossible = _impossible_cpu_time(cpu_seconds, most_cores, elapsed or 0)
    return Figures(
        job_id=str(record.id),
        jobs=record.id.size,
        name=record.name,
        user=record.user,
        account=record.account,
        partition=record.partition,
        comment=record.comment,
        nodes=record.node_list if has_run else "",
        node_count=resources.nodes,
        cores=resources.cpus,
        tasks=max(step.task_count or 0 for step in [record, *steps]) or None,
        gpus=resources.gpus,
        state=record.state.name,
        cancelled_by=record.state.cancelled_by,
        reason=record.reason if run.is_waiting else "",
        dependency=record.dependency,
        exit_code=record.exit_code if has_run and not run.is_active else "",
        submit=job.runs[0].job.submit,
        start=parts[0].start,
        expected_start=record.start if run.is_waiting else None,
        end=record.end,
        time_limit_seconds=record.time_limit,
        elapsed_seconds=elapsed,
        suspended_seconds=_total(part.job.suspended for part in parts),
        core_seconds=core_seconds,
        cpu_seconds=cpu_seconds,
        cpu_efficiency_percent=None if partial or impossible else _percent(cpu_seconds, core_seconds),
        user_percent=_percent(user, user + system),
        system_percent=_percent(system, user + system),
        memory_reserved_bytes=fullest.resources.memory,
        memory_used_bytes=fullest.peak_memory,
        memory_efficiency_percent=None
        if partial
        else _percent(fullest.peak_memory, fullest.resources.memory),
        max_rss_bytes=largest.max_rss if largest else None,
        max_rss_node=largest.max_rss_node if largest else "",
        max_rss_step=largest.id.step if largest else None,
        disk_read_bytes=_total(step.usage_in.disk for step in steps),
        disk_write_bytes=_total(step.usage_out.disk for step in steps),
        partial=partial,
        earlier_runs=[
            EarlierRun(
                old.job.state.name, old.start, old.job.end, old.elapsed, old.cpu_seconds, old.job.node_list
            )
            for old in job.runs[: -len(parts)]
        ],
        warnings=[*_step_warnings(record, steps), *filter(None, [impossible])],
    )


def summarize(members: list[Figures]) -> Summary:
    states: Counter[str] = Counter()
    for member in members:
        states[member.state] += member.jobs
    measured = [member for member in members if member.cpu_efficiency_percent is not None]
    lengths = [member.elapsed_seconds for member in members if member.elapsed_seconds is not None]
    return Summary(
        jobs=states.total(),
        states=dict(states.most_common()),
        core_seconds=sum(member.core_seconds for member in members),
        cpu_seconds=_total(member.cpu_seconds for member in members),
        cpu_efficiency_percent=_percent(
            _total(member.cpu_seconds for member in measured), sum(member.core_seconds for member in measured)
        ),
        shortest_seconds=min(lengths, default=None),
        longest_seconds=max(lengths, default=None),
        memory_used_bytes=max(member.memory_used_bytes or 0 for member in members) or None,
        memory_efficiency_percent=max(member.memory_efficiency_percent or 0 for member in members) or None,
    )


def _step_warnings(job: Record, steps: list[Record]) -> Iterator[Hint]:
    """Yield what the job's own state hides: a script can carry on after a step is killed."""
    if names := [step.id.step or "" for step in steps if step.state.name == _OUT_OF_MEMORY]:
        yield Hint(_STEP_OUT_OF_MEMORY, f"{_named(names)} ran out of memory, and needed more than is shown.")
    # Without cgroups (OverMemoryKill), this is all that accounting shows of a step over its memory.
    names = [step.id.step or "" for step in steps if step.state.cancelled_by == "0"]
    if names and job.state.name == "COMPLETED":
        yield Hint(STEP_KILLED, f"Slurm or root killed {_named(names).lower()}, perhaps for lack of memory.")


def _named(steps: list[str]) -> str:
    more = f" and {len(steps) - _MOST_STEPS_NAMED:,} more" if len(steps) > _MOST_STEPS_NAMED else ""
    return f"{'Steps' if len(steps) > 1 else 'Step'} {', '.join(steps[:_MOST_STEPS_NAMED])}{more}"


def _impossible_cpu_time(cpu_seconds: float | None, cores: int, seconds: float) -> Hint | None:
    if not (cpu_seconds and cores) or is_possible(cpu_seconds, cores, seconds):
        return None
    return Hint(
        "impossible-cpu-time",
        f"The job cannot have used {cpu_seconds / max(seconds, 1):,.0f} CPUs, since it had {cores:,}. "
        "Either Slurm's count of CPU time is wrong, or the job was not confined to its cores.",
    )


def _total(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 3) if known else None


def _percent(part: float | None, whole: float | None) -> float | None:
    return 100 * part / whole if part is not None and whole else None
