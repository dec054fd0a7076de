"""A job's time in the queue becomes a waiting span."""

from collections.abc import Iterator

from etl.sources.slurm import doubts
from etl.sources.slurm.claims import SOURCE, Note, levels
from etl.sources.slurm.run import Run
from etl.spans import span
from etl.spans.schema import PENDING, STARTED, WAIT, WITHDRAWN
from etl.spans.span import Span


def waits(run: Run, pool: str, site: str | None, note: Note, now: float) -> Iterator[Span]:
    """Yield spans from when the job was free to start until it did, was cancelled, or `now`.

    Slurm keeps an array's waiting tasks in one record, and moves each out as it starts. Each task has a span
    of its own from the first, so that its id never changes.
    """
    job = run.job
    since = job.eligible or job.submit
    if since is None:
        note(doubts.NO_SUBMIT_TIME, "")
        return
    if run.start is not None:
        if run.is_resized:
            # The part of a job after a resize did not wait.
            return
        outcome, until = STARTED, run.start
        since = min(since, until)
    elif run.is_waiting or job.end is None:
        outcome, until = PENDING, now
    else:
        outcome, until = WITHDRAWN, job.end
    if since > until:
        return
    if job.id.is_cut_short:
        note(doubts.CUT_TASK_LIST, "")
    # What it asked for, which does not change when it starts.
    held = run.resources
    asked = job.requested or held
    amounts = span.waiting(
        levels(asked._replace(memory=asked.memory or held.memory), asked.cpus or held.cpus)
    )
    for member in job.id.members():
        yield Span(
            SOURCE,
            pool,
            f"wait/{member}@{job.submit or since:.0f}",
            since,
            until,
            amounts,
            span.slot_type(asked.gpus),
            site or pool,
            job.partition,
            job.account,
            {WAIT: outcome, "job": member} | ({"user": job.user} if job.user else {}),
        )
