"""The advice has hints about a finished job, and says what to ask for next time."""

import math
from collections.abc import Callable

from etl.jobinfo.figures import STEP_KILLED, Figures, Hint, Suggestion, last_attempt
from etl.jobinfo.lookup import Job
from etl.jobinfo.settings import HintSettings, Settings
from etl.jobinfo.units import format_clock
from etl.sources.slurm.run import joint_memory
from etl.sources.slurm.values import GIB, MIB

_MEMORY_STEP = 100 * MIB
_ROUND_TO_GIB_ABOVE = 4 * GIB
_MPI_HELPERS = {"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy"}

_TEXTS = {
    "check-io": "The job's one core was often idle. Check whether it waits for files or the network.",
    "not-parallel": (
        "The job did at most one core's work, so it does not seem to run in parallel. "
        "Turn on the program's threads or MPI, or ask for one core."
    ),
    "idle-cores": (
        "Some of the job's cores sat idle. Ask for fewer, or check that the program is told to use them all."
    ),
    "unused-memory": "The job reserved far more memory than it used. With less, jobs start sooner.",
}


def hints(job: Figures, rules: HintSettings, has_whole_nodes: Callable[[Figures], bool]) -> list[Hint]:
    is_judged = job.end and job.cpu_seconds and (job.elapsed_seconds or 0) >= rules.min_seconds
    if not is_judged or not job.cores or job.partition in rules.ignored_partitions:
        return []
    codes = []
    if job.cpu_efficiency_percent is not None and job.cpu_efficiency_percent < rules.cpu_percent:
        is_serial = job.cpu_efficiency_percent <= 100 / job.cores
        codes.append("check-io" if job.cores == 1 else "not-parallel" if is_serial else "idle-cores")
    # The spike that ends a step falls between two samples, so its memory looks unused.
    memory_percent = (
        None if job.ran_out_of_memory or job.has_warning(STEP_KILLED) else job.memory_efficiency_percent
    )
    if memory_percent is not None and memory_percent < rules.memory_percent:
        unused = (job.memory_reserved_bytes or 0) - (job.memory_used_bytes or 0)
        if unused / job.cores > rules.unused_gib_per_core * GIB and not has_whole_nodes(job):
            codes.append("unused-memory")
    return [Hint(code, _TEXTS[code]) for code in codes]


def suggest(jobs: list[tuple[Job, Figures]], settings: Settings) -> Suggestion | None:
    """Suggest a request that fits all `jobs`. Only one that ran to its end, or a limit, shows its needs."""
    headroom = 1 + settings.suggestions.headroom_percent / 100
    memory, seconds, cores = [], [], []
    for job, figures in jobs:
        nodes, elapsed = figures.node_count or 1, figures.elapsed_seconds or 0
        if figures.ran_out_of_memory:
            # Without the request, no amount is known to be more than it had.
            memory.append(2 * (figures.memory_reserved_bytes or math.inf) / nodes)
            continue
        if figures.state not in ("COMPLETED", "TIMEOUT") or figures.has_warning(STEP_KILLED):
            continue
        ran_out = figures.state == "TIMEOUT"
        seconds.append(2 * (figures.time_limit_seconds or elapsed) if ran_out else max(1, headroom * elapsed))
        if figures.partial:
            continue
        memory.append(headroom * _memory_per_node(job, figures))
        if per_task := _cores_per_task(job, figures, settings.hints):
            cores.append(per_task)
    suggestion = Suggestion(
        _format_memory(max(memory)) if 0 < max(memory, default=0) < math.inf else None,
        _format_time(max(seconds)) if seconds else None,
        max(cores, default=None),
    )
    return None if suggestion == Suggestion() else suggestion


def _cores_per_task(job: Job, figures: Figures, rules: HintSettings) -> int | None:
    """Return None where Slurm did not count tasks: mpirun starts one helper a node, and the ranks itself."""
    tasks = figures.tasks or 1
    has_own_launcher = any(step.name in _MPI_HELPERS for part in last_attempt(job) for step in part.steps)
    if has_own_launcher or tasks < (figures.node_count or 1) or figures.cpu_efficiency_percent is None:
        return None
    had = max(1, (figures.cores or 1) // tasks)
    if figures.cpu_efficiency_percent >= rules.cpu_percent:
        return had
    busy = (figures.cpu_seconds or 0) / (figures.elapsed_seconds or 1) / tasks
    return min(had, max(1, math.ceil(busy)))


def _memory_per_node(job: Job, figures: Figures) -> float:
    """--mem is per node, and covers the batch script and its steps together."""
    nodes = figures.node_count or 1
    steps = [step for part in last_attempt(job) for step in part.steps]
    if nodes == 1:
        return joint_memory(steps)
    # Accounting does not say how a step's memory was spread, so each task of a node may be the largest.
    fullest = max(
        (
            (step.max_rss or 0) * math.ceil((step.task_count or 1) / (step.node_count or nodes))
            for step in steps
        ),
        default=0,
    )
    return max(joint_memory(steps) / nodes, fullest)


def _format_memory(amount: float) -> str:
    if amount > _ROUND_TO_GIB_ABOVE:
        return f"{math.ceil(amount / GIB)}G"
    return f"{math.ceil(amount / _MEMORY_STEP) * _MEMORY_STEP // MIB}M"


def _format_time(seconds: float) -> str:
    step = 300 if seconds <= 3600 else 900 if seconds <= 86400 else 3600
    return format_clock(math.ceil(seconds / step) * step)
