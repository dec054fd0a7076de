"""A run becomes a claimed span. Live records and saved ones pass the same checks here."""

import math
from collections.abc import Callable

from etl.sources.findings import Doubt
from etl.sources.slurm import doubts
from etl.sources.slurm.run import Run, is_possible
from etl.sources.slurm.values import ACTIVE_STATES, LAST_INSTANT, MIB, STATES, Tres
from etl.spans import span
from etl.spans.schema import ALLOCATED_CPUS, BILLING, ENERGY, WAITED
from etl.spans.span import Span

SOURCE = "slurm"
_STATUSES = {
    "COMPLETED": "finished",
    # The part of a job before it shrank did its work, and the job goes on.
    "RESIZING": "finished",
    "CANCELLED": "removed",
    "PREEMPTED": "evicted",
    "REQUEUED": "evicted",
    "NODE_FAIL": "evicted",
    **dict.fromkeys(ACTIVE_STATES, "running"),
}
# Sites may let jobs overrun their limit, but not by this much.
_RUNAWAY_AFTER = 86400
# A spreadsheet may drop the seconds from Start and End.
_CLOCK_TOLERANCE = 60
_CLOCK_CHANGES = (1800, 3600)
# Without --noconvert, sacct rounds counts above 1K.
_COUNT_TOLERANCE = 0.01

Note = Callable[[Doubt, str], None]
"""A note takes a doubt about the run, and any detail."""


class SenselessError(ValueError):
    """No span can be made from the record."""


def identity(run: Run) -> str:
    """A run of no length is kept apart, since the job's next run can start in the same second."""
    start = run.start or 0
    return f"{run.job.id.job}@{start:.0f}{'+0' if run.job.end == start else ''}"


def claim(run: Run, pool: str, site: str | None, note: Note, latest: float = math.inf) -> Span | None:
    """Return a run's span, or None if it never ran. An open one ends with its record, or at `latest`."""
    job, start, elapsed, resources = run.job, run.start, run.elapsed, run.resources
    if start is None:
        return None
    if elapsed is None:
        raise SenselessError(f"job {job.id} has neither an End nor an Elapsed, so its length is unknown")
    end = start + elapsed + (job.suspended or 0) if job.end is None else job.end
    if end < start:
        raise SenselessError(f"job {job.id} ends before it starts")
    if min(end, latest) > LAST_INSTANT:
        raise SenselessError(f"job {job.id} has an Elapsed that reaches past the year 2106")
    if not resources.cpus:
        if end == start:
            return None
        raise SenselessError(f"job {job.id} ran, but has no number of CPUs")
    _check_columns(run, resources, note)
    if surplus := elapsed + (job.suspended or 0) - (end - start):
        end += _correction(run, surplus, note)
    length = end - start
    # A suspended job gives up its CPUs alone. Slurm says for how long, but not when.
    cpus = resources.cpus * elapsed / length if elapsed < length else resources.cpus
    held = levels(resources, cpus) | {BILLING: resources.billing}
    amounts = span.claimed(_STATUSES.get(job.state.name, "failed"), held) | span.details(
        {
            WAITED: run.waited,
            ALLOCATED_CPUS: resources.cpus if cpus != resources.cpus else None,
            ENERGY: resources.energy,
        }
    )
    seen = None
    if job.end is None:
        end = max(start, min(end, latest))
        if run.is_active and job.time_limit and (job.elapsed or 0) > job.time_limit + _RUNAWAY_AFTER:
            note(doubts.RUNAWAY, "")
            seen, end = end, max(start, min(end, (job.start or 0) + job.time_limit + (job.suspended or 0)))
    elif length and run.may_have_usage:
        amounts |= _used(run, resources.cpus, length, note)
    labels = {
        "job": job.id.job,
        "state": job.state.name,
        "user": job.user,
        "host": job.node_list,
        "qos": job.qos,
        "gpu_type": resources.gpu_type,
        "follows": "resize" if run.is_resized else "",
    }
    return Span(
        SOURCE,
        pool,
        identity(run),
        start,
        end,
        amounts,
        span.slot_type(resources.gpus),
        site or pool,
        job.partition,
        job.account,
        {name: text for name, text in labels.items() if text},
        seen,
    )


def levels(resources: Tres, cpus: float | None) -> dict[str, float | None]:
    return {
        "Cpus": cpus,
        "Memory": resources.memory and resources.memory / MIB,
        "GPUs": resources.gpus or None,
    }


def _check_columns(run: Run, resources: Tres, note: Note) -> None:
    job, state = run.job, run.job.state.name
    if state not in STATES:
        note(doubts.UNKNOWN_STATE, f" is {state}")
    elif state not in ACTIVE_STATES if job.end is None else state == "RUNNING":
        note(doubts.STATE_DISAGREES, f" is {state}")
    counted, listed = job.cpu_count, resources.cpus
    if counted != listed and counted and listed and abs(counted - listed) > _COUNT_TOLERANCE * listed:
        note(doubts.CPUS_DISAGREE, f" has {counted} and {listed}")
    if not (resources.memory or job.memory_request):
        note(doubts.NO_MEMORY, "")
    if (job.memory_request and not resources.memory) or (job.gres_per_node and not resources.gpus):
        note(doubts.NO_NODE_COUNT, "")


def _correction(run: Run, surplus: float, note: Note) -> float:
    """Return the seconds to add to the End of a run whose Elapsed is `surplus` more than its times allow."""
    if abs(surplus) <= _CLOCK_TOLERANCE:
        lost_seconds = not ((run.start or 0) % 60 or (run.job.end or 0) % 60)
        return surplus if lost_seconds else 0
    if any(abs(abs(surplus) - change) <= _CLOCK_TOLERANCE for change in _CLOCK_CHANGES):
        note(doubts.CLOCK_CHANGE, "")
        return max(0, surplus)
    # With no column for it, a shorter Elapsed is the only sign of a suspension.
    if surplus > 0 or run.job.suspended is not None:
        note(doubts.ELAPSED_DISAGREES, f" is off by {abs(surplus):,.0f} s")
    return 0


def _used(run: Run, cores: int, length: float, note: Note) -> dict[str, float]:
    """Return only the use that was measured for the whole run, since efficiency counts no other."""
    if run.has_lost_step:
        return {}
    seconds, memory = run.cpu_seconds, run.peak_memory
    if seconds and not is_possible(seconds, cores, length):
        note(doubts.IMPOSSIBLE_CPU_TIME, f": {cores:,} cores cannot use {seconds / length:,.0f} CPUs")
        seconds = None
    if memory and cores > 1 and run.lacks_task_count:
        note(doubts.ONE_TASKS_MEMORY, "")
        memory = None
    return span.used({"Cpus": seconds and seconds / length, "Memory": memory and memory / MIB})
