"""This module collects from the saved output of sacct."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from etl.documents import Json
from etl.errors import UsageError
from etl.sources.files import name_of, open_saved
from etl.sources.findings import Doubt, Findings
from etl.sources.slurm import doubts, saved_json
from etl.sources.slurm.conversion import Conversion
from etl.sources.slurm.form import Form
from etl.sources.slurm.record import Layout
from etl.sources.slurm.run import Run
from etl.sources.slurm.saved_json import SavedJson
from etl.sources.slurm.saved_text import LONGEST_LINE, SavedText
from etl.sources.slurm.values import LAST_INSTANT
from etl.spans.schema import DETAILS, WAITED
from etl.spans.span import Span, is_open
from etl.spans.store import newer_account

_HEAD = 16_384
_GPU_COLUMNS = {"allocated", "requested", "gres", "gres_per_node"}
_USE_COLUMNS = {"total_cpu", "user_cpu", "max_rss", "usage_in"}
# These come out differently from fewer columns.
_DERIVED = {"slot_type", WAITED}
_DETAILS = (*DETAILS, "qos", "gpu_type", "follows")


def spans_of_files(paths: Sequence[str], form: Form, conversion: Conversion) -> Iterator[Span]:
    """A file that cannot be read to its end is a fault, and keeps no other from loading.

    UsageError is raised only if nothing at all could be read.
    """
    findings, failures = conversion.findings, []
    for path in paths:
        try:
            with open_saved(path) as stream:
                yield from spans_of(read_saved(stream, name_of(path), form, findings), conversion)
        except UsageError as error:
            failures.append(error)
    if len(failures) == len(paths) and not findings.jobs.total():
        raise failures[0]
    findings.faults.extend(map(str, failures))


def fuller_account(stored: Json, fresh: Json) -> Json | None:
    """Choose as `newer_account`, but let a file with fewer columns take nothing from a run it agrees on."""
    added = {name: fresh[name] for name in _DETAILS if name in fresh and name not in stored}
    compared = fresh.keys() - added.keys() - _DERIVED
    agrees = all(stored.get(name) == fresh[name] for name in compared)
    # Where only some of its use is missing, that part was found to be wrong.
    has_use = any(name.startswith("used.") for name in fresh)
    omitted = (name for name in stored.keys() - fresh.keys() if not (has_use and name.startswith("used.")))
    is_poorer = agrees and not is_open(fresh) and any(omitted)
    return stored | added if is_poorer else newer_account(stored, fresh)


def read_saved(stream: TextIO, name: str, form: Form, findings: Findings) -> SavedText | SavedJson:
    head = stream.read(_HEAD)
    if before := saved_json.START.match(head):
        return SavedJson(head[before.end() :], stream, name, findings)
    return SavedText([io.StringIO(head + stream.readline(LONGEST_LINE + 1)), stream], name, form, findings)


def spans_of(saved: SavedText | SavedJson, conversion: Conversion) -> Iterator[Span]:
    contents = _Contents()
    # A file does not say when it was saved, so its pending jobs wait until the latest time in it.
    pending: list[tuple[str, Run]] = []
    latest = 0.0
    for number, run in saved.runs():
        contents.note(run)
        place = f"{saved.place(number)}: "
        if conversion.with_waits:
            latest = max(latest, _latest_time(run))
            if run.start is None and (run.is_waiting or run.job.end is None):
                pending.append((place, run))
                continue
        yield from conversion.spans(run, place, doubts.UNREADABLE)
    for place, run in pending:
        yield from conversion.spans(run, place, doubts.UNREADABLE, latest)
    for kind in contents.flaws(saved.layouts, has_pool=bool(conversion.cluster)):
        conversion.findings.doubt(kind, saved.name)


@dataclass(slots=True)
class _Contents:
    """This is what a file has shown so far. The columns that it lacks can be named from that."""

    has_jobs: bool = False
    has_running_jobs: bool = False
    has_ended_runs: bool = False
    has_use: bool = False
    lacks_cluster: bool = False

    def note(self, run: Run) -> None:
        job = run.job
        self.has_jobs = True
        if not job.cluster:
            self.lacks_cluster = True
        if job.end is None:
            self.has_running_jobs |= run.is_active
        elif not self.has_use:
            self.has_ended_runs = self.has_ended_runs or run.start is not None
            self.has_use = run.may_have_usage and bool(run.cpu_seconds or run.peak_memory)

    def flaws(self, layouts: Sequence[Layout], *, has_pool: bool) -> list[Doubt]:
        if not self.has_jobs:
            return [doubts.NO_JOBS]
        columns = [layout.positions.keys() for layout in layouts]
        is_use_missing = self.has_ended_runs and not self.has_use
        flaws = {
            doubts.NO_CLUSTER: self.lacks_cluster and not has_pool,
            doubts.NO_GPUS: any(own.isdisjoint(_GPU_COLUMNS) for own in columns),
            doubts.NO_TIME_LIMIT: self.has_running_jobs and any("time_limit" not in own for own in columns),
            doubts.NO_USE: is_use_missing and any(own & _USE_COLUMNS for own in columns),
        }
        return [kind for kind, is_flawed in flaws.items() if is_flawed]


def _latest_time(run: Run) -> float:
    job = run.job
    if job.end is None and run.start is not None:
        return min(run.start + (run.elapsed or 0) + (job.suspended or 0), LAST_INSTANT)
    return max(job.submit or 0, 0 if run.is_waiting else job.end or 0)
