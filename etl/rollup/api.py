"""`summarize` for Python programs. Nothing here prints, exits or handles a signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike, fspath
from typing import Any, Unpack

import orjson

from etl.cluster.opening import InputOutputKeywords
from etl.errors import ExitCode, OccupancyError
from etl.rollup.concerns import concerns
from etl.rollup.job import Job, Manner, define_job
from etl.rollup.result import Result
from etl.rollup.risks import Overrides
from etl.rollup.run import Run
from etl.summaries.row import Rows
from etl.timetext import format_instant
from etl.window import Window


@dataclass(frozen=True)
class Summary:
    """What `summarize` did or, with `plan`, would do. `bins` and `held` count bins."""

    bins: int
    records: int
    skipped: int
    rows: int
    written: int
    unchanged: int
    deleted: int
    held: int
    changes: list[dict[str, Any]]
    """Each range of bins that was changed or held, as `--plan` prints it."""


class NeedsAttentionError(OccupancyError):
    """The run finished, but something needs a person, as when the command exits 3."""

    exit_code = ExitCode.NEEDS_ATTENTION

    def __init__(self, found: list[str], summary: Summary) -> None:
        super().__init__("\n".join(found))
        self.summary = summary


def summarize(
    *,
    after: str | date = "2d",
    before: str | date = "0d",
    interval: str | None = None,
    input_index: str | None = None,
    output_index: str | None = None,
    profile: str | PathLike[str] = "glidein",
    origin: str | None = None,
    filter: str | None = None,
    plan: bool = False,
    catch_up: bool = False,
    max_silence: str | None = None,
    rewrite: bool = False,
    no_cache: bool = False,
    force: bool = False,
    allow_empty: bool = False,
    allow_loss: bool = False,
    allow_missing_fields: bool = False,
    allow_truncated: bool = False,
    redefine: bool = False,
    stored_scripts: bool = False,
    chunk_bins: int | None = None,
    page_size: int | None = None,
    **connection: Unpack[InputOutputKeywords],
) -> Summary:
    """Roll records up into time bins, and make the output index agree with them.

    The keywords are the options of `occupancy summarize`. A time with no zone is UTC.
    """
    overrides = Overrides(force, allow_empty, allow_loss, allow_missing_fields, allow_truncated, redefine)
    manner = Manner(
        plan=plan,
        catch_up=catch_up,
        max_silence=max_silence,
        rewrite=rewrite,
        no_cache=no_cache,
        stored_scripts=stored_scripts,
        chunk_bins=chunk_bins,
        page_size=page_size,
        overrides=overrides,
    )
    job = define_job(
        after=str(after),
        before=str(before),
        interval=interval,
        input_index=input_index,
        output_index=output_index,
        profile=fspath(profile),
        origin=origin,
        filter=filter,
        needs_output=True,
        **connection,
    )
    job = manner.applied_to(job)
    return _judged(job, Run(job).execute())


def rows(
    *,
    after: str | date = "2d",
    before: str | date = "0d",
    interval: str | None = None,
    input_index: str | None = None,
    profile: str | PathLike[str] = "glidein",
    origin: str | None = None,
    filter: str | None = None,
    stored_scripts: bool = False,
    chunk_bins: int | None = None,
    page_size: int | None = None,
    **connection: Unpack[InputOutputKeywords],
) -> list[dict[str, Any]]:
    """The rows that `summarize` would store, each with its `_id`, by time and then key. Writes nothing."""
    manner = Manner(dry_run=True, stored_scripts=stored_scripts, chunk_bins=chunk_bins, page_size=page_size)
    job = define_job(
        after=str(after),
        before=str(before),
        interval=interval,
        input_index=input_index,
        output_index=None,
        profile=fspath(profile),
        origin=origin,
        filter=filter,
        needs_output=False,
        **connection,
    )
    job = manner.applied_to(job)
    documents: list[dict[str, Any]] = []

    def collect(bin_rows: Rows) -> None:
        encoded = zip(bin_rows.ids, job.layout.documents(bin_rows), strict=True)
        documents.extend({"_id": id, **orjson.loads(document)} for id, document in encoded)

    _judged(job, Run(job, collect).execute())
    return documents


def _judged(job: Job, result: Result) -> Summary:
    summary = Summary(**result.figures(), changes=[change.document() for change in result.changes])
    if found := concerns(job, result, _call_for):
        raise NeedsAttentionError(found, summary)
    return summary


def _call_for(window: Window, flags: Sequence[str]) -> str:
    edges = [f'after="{format_instant(window.after)}"', f'before="{format_instant(window.before)}"']
    switches = [f"{flag[2:].replace('-', '_')}=True" for flag in flags]
    return f"summarize(..., {', '.join([*edges, *switches])})"
