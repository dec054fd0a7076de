"""A run as a span."""

from collections.abc import Iterator

from etl.log import log
from etl.sources.slurm.run import ACTIVE_STATES, Run
from etl.sources.slurm.saved import SavedOutput
from etl.sources.slurm.values import MIB
from etl.spans import span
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


def identity(run: Run) -> str:
    """A run of no length is kept apart, since the job's next run can start in the same second."""
    start = run.start or 0
    return f"{run.job.id.job}@{start:.0f}{'+0' if run.job.end == start else ''}"


def claim(run: Run, pool: str, site: str | None, latest: float = float("inf")) -> Span | None:
    """None if it never ran. One that still runs ends where Slurm's record does, or at `latest`."""
    job, start, elapsed, resources = run.job, run.start, run.elapsed, run.resources
    if start is None:
        return None
    if elapsed is None:
        raise ValueError(f"job {job.id} has neither an End nor an Elapsed, so its length is unknown")
    end = start + elapsed + (job.suspended or 0) if job.end is None else job.end
    if end < start:
        raise ValueError(f"job {job.id} ends before it starts")
    if not resources.cpus:
        if end == start:
            return None
        raise ValueError(f"job {job.id} ran, but has no number of CPUs")
    length = end - start
    # A suspended job gives up its CPUs alone. Slurm says for how long, but not when.
    cpus = resources.cpus * elapsed / length if elapsed < length else resources.cpus
    levels = {
        "Cpus": cpus,
        "Memory": resources.memory and resources.memory / MIB,
        "GPUs": resources.gpus or None,
    }
    amounts = span.claimed(_STATUSES.get(job.state.name, "failed"), levels)
    if job.end is None:
        end = max(start, min(end, latest))
    elif length and (run.steps or job.total_cpu or job.max_rss or job.usage_in.cpu):
        seconds, memory = run.cpu_seconds, run.peak_memory
        amounts |= span.used({"Cpus": seconds and seconds / length, "Memory": memory and memory / MIB})
    labels = {"job": job.id.job, "state": job.state.name, "user": job.user, "host": job.node_list}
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
    )


def saved_claims(
    saved: SavedOutput, cluster: str | None, site: str | None, after: float, before: float
) -> Iterator[Span]:
    if not cluster and "cluster" not in saved.layout.positions:
        log.warning('%s has no Cluster column, so its pool is "unknown". Name it with --cluster.', saved.name)
    for number, run in saved.runs():
        try:
            found = claim(run, cluster or run.job.cluster or "unknown", site)
        except ValueError as error:
            saved.report(number, str(error))
        else:
            if found and found.end >= after and found.start < before:
                yield found
