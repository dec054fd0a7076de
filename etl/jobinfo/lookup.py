"""These functions find a job in sacct, squeue and sstat, and merge what they say."""

import time
from dataclasses import dataclass, field, replace

from etl.log import log
from etl.sources.slurm.commands import REPORT_COLUMNS, Slurm, SlurmError
from etl.sources.slurm.names import JobId
from etl.sources.slurm.record import Record
from etl.sources.slurm.run import Run
from etl.sources.slurm.values import ACTIVE_STATES

MOST_LIVE_JOBS = 200
"""sstat calls on every node of each job."""
# A requeue follows its run at once, and no cluster goes through all its ids in a day.
_SAME_JOB_WITHIN = 86400
_MAY_RUN_AGAIN = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING")


@dataclass
class Job:
    """This is a plain job, an array's task (or its waiting tasks), or a component of a heterogeneous job."""

    runs: list[Run]
    """The oldest comes first."""
    is_live: bool = False
    """This says whether sstat's figures are in its last run."""

    @property
    def last(self) -> Run:
        return self.runs[-1]


@dataclass
class Submission:
    """A submission is what one sbatch, srun or salloc made."""

    jobs: list[Job] = field(default_factory=list)


def find(slurm: Slurm, asked: JobId) -> list[Submission]:
    """Find an id's submissions, oldest first. There are several where the cluster has reused the id."""
    failure = None
    try:
        runs = _accounted(slurm, asked)
    except SlurmError as error:
        failure, runs = error, []
    submissions = _group(runs)
    newest = submissions[-1].jobs if submissions else []
    if not newest or any(_may_be_queued(job.last) for job in newest):
        try:
            queued = [found for record in slurm.queued(asked.number) if (found := _narrow(record, asked))]
        except SlurmError as error:
            if not submissions:
                raise failure or error from None
            log.warning("%s\nThe report shows only what accounting knows.", error.cause)
        else:
            submissions = _group(_with_queue(runs, queued))
    if failure:
        if not submissions:
            raise failure
        log.warning("%s\nThe report shows only what the queue knows.", failure.cause)
    if submissions:
        _add_live_figures(slurm, submissions[-1].jobs)
    return _only_step(submissions, asked.step) if asked.step else submissions


def _accounted(slurm: Slurm, asked: JobId) -> list[Run]:
    runs = list(slurm.runs_of([asked.job], REPORT_COLUMNS)) if "[" not in asked.job else []
    if asked.tasks and not runs:
        # Tasks that wait have one line for them all, which sacct finds only under the array's own id.
        runs = list(slurm.runs_of([str(asked.number)], REPORT_COLUMNS))
    return [Run(record, run.steps) for run in runs if (record := _narrow(run.job, asked))]


def _narrow(record: Record, asked: JobId) -> Record | None:
    own = record.id
    if own.number != asked.number:
        # Each task and component also has a plain id of its own.
        is_plain = not asked.tasks and asked.component is None
        return record if is_plain and record.raw_id and record.raw_id.number == asked.number else None
    if asked.tasks:
        shared = own.among(asked)
        return shared and replace(record, id=shared)
    return record if asked.component in (None, own.component) else None


def _may_be_queued(run: Run) -> bool:
    return run.is_waiting or run.is_active or run.job.state.name in _MAY_RUN_AGAIN


def _with_queue(runs: list[Run], queued: list[Record]) -> list[Run]:
    """The queue is seconds ahead of accounting, and alone knows why a job waits."""
    if not queued:
        return runs
    merged = [run for run in runs if not run.is_waiting]
    last = {run.job.id.job: run for run in sorted(merged, key=_submit)}
    # The two commands spell one range of cancelled tasks in different ways.
    has_ended_range = any(run.job.id.size > 1 for run in merged)
    for record in queued:
        record.node_list = record.node_list or "None assigned"
        fresh, known = Run(record), last.get(record.id.job)
        is_active = record.state.name in ACTIVE_STATES
        if fresh.is_waiting or is_active:
            # For these, the queue's end is a forecast.
            record.end = None
        elif record.id.size > 1 and has_ended_range:
            continue
        if known is None or _submit(fresh) > _submit(known):
            merged.append(fresh)
        elif known.is_active:
            known.job.state, known.job.end = record.state, record.end
    return merged


def _submit(run: Run) -> float:
    return run.job.submit or 0


def _group(runs: list[Run]) -> list[Submission]:
    submissions: list[Submission] = []
    jobs: dict[str, Job] = {}
    first, active_until = None, 0.0
    for run in sorted(runs, key=_submit):
        record = run.job
        is_same = first and (record.id.number, record.user) == (first.id.number, first.user)
        if not is_same or _submit(run) > active_until + _SAME_JOB_WITHIN:
            submissions.append(Submission())
            jobs, first, active_until = {}, record, 0.0
        active_until = max(active_until, _submit(run), record.end or 0)
        if record.id.job not in jobs:
            jobs[record.id.job] = Job([])
            submissions[-1].jobs.append(jobs[record.id.job])
        jobs[record.id.job].runs.append(run)
    for submission in submissions:
        submission.jobs.sort(key=lambda job: job.last.job.id.order)
    return submissions


def _add_live_figures(slurm: Slurm, jobs: list[Job]) -> None:
    active = [job for job in jobs if job.last.is_active][:MOST_LIVE_JOBS]
    by_raw_id = {str(job.last.job.raw_id or job.last.job.id): job for job in active}
    by_any_id = by_raw_id | {job.last.job.id.job: job for job in active}
    try:
        live_steps = slurm.live_steps(by_raw_id) if active else []
    except SlurmError as error:
        log.warning("%s\nThe report lacks the steps that still run.", error.cause)
        return
    for live in live_steps:
        if job := by_any_id.get(live.id.job):
            job.is_live = True
            steps = job.last.steps
            known = next((step for step in steps if step.id.step == live.id.step), None)
            if known is None:
                steps.append(replace(live, start=time.time()))
            elif known.end is None:
                known.max_rss, known.max_rss_node = live.max_rss, live.max_rss_node
                known.usage_in, known.usage_out = live.usage_in, live.usage_out


def _only_step(submissions: list[Submission], name: str) -> list[Submission]:
    """Each job becomes that step of its last run, under the job's user and partition."""
    for submission in submissions:
        submission.jobs = [
            Job([Run(replace(step, user=run.job.user, partition=run.job.partition), [step])], job.is_live)
            for job in submission.jobs
            for run in [job.last]
            for step in run.steps
            if step.id.step == name
        ]
    return [submission for submission in submissions if submission.jobs]
