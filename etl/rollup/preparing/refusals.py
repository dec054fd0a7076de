"""An output holds one source, at one interval, under one set of definitions.

These refusals come before anything is written.
"""

import shlex
from collections.abc import Collection

from etl.documents import Json
from etl.errors import OccupancyError
from etl.fields import DATE_TYPES, NUMBER_TYPES
from etl.metric import Kind, amount_text
from etl.rollup.job import AnyJob
from etl.summaries import names
from etl.summaries.grouping import Summed
from etl.summaries.intervals import PREDECESSOR_INTERVAL, find_misfit, stored_intervals, stored_zone
from etl.summaries.selection import ANY_ROW, Has, Selection, Starting, rows_in, with_value
from etl.timetext import format_duration, format_instant
from etl.window import LONGEST_INTERVAL, Ruler, Window
from etl.zones import zone_name

_NAMES_SHOWN = 4
_OTHER_INTERVAL_FIX = (
    "Use another index with -o, give the stored --interval, or replace the rows with --force."
)


def other_intervals(job: AnyJob, window: Window) -> set[int]:
    """Return the other intervals that rows in the window have. A long row may begin before it."""
    if not (window.bins and job.store.maps(names.INTERVAL)):
        return set()
    nearby = Starting(window.after - LONGEST_INTERVAL, window.before)
    others = nearby & Has(names.INTERVAL) & ~with_value(names.INTERVAL, window.interval)
    return {
        interval
        for interval in stored_intervals(job.store, others)
        if interval and job.store.has_any(_reaching(interval, window.after, window.before))
    }


def check_output(job: AnyJob, window: Window, intervals: Collection[int]) -> None:
    """Refuse an output that was not made as this job makes it. `intervals` are the `other_intervals`."""
    if job.source.is_in(job.store):
        raise OccupancyError(f"{job.store} is the input itself.", "Name another index with -o.")
    _check_zone(job)
    samples = [hit.document for hit in job.store.variants(rows_in(window))]
    for row in samples:
        _check_origin(job, row)
    for interval in intervals:
        _check_may_replace(job, window, interval)
    if not job.manner.overrides.force and any(names.INTERVAL not in row for row in samples):
        _check_unstated_rows(job, window)
    if not job.manner.overrides.redefine:
        for row in samples:
            _check_definitions(job, row, window)


def foreign_rows_end(job: AnyJob, window: Window) -> int:
    """Return the first edge after the window's last row of another origin, interval or meaning, or else 0."""
    ends = [
        start + row.get(names.INTERVAL, window.interval)
        for start, _, row in (job.store.variants(rows_in(window)) if window.bins else ())
        if row.get(names.ORIGIN, job.origin) != job.origin
        or row.get(names.INTERVAL, window.interval) != window.interval
        or start != window.ruler.floor(start)
        or _is_redefined(job, row)
    ]
    return window.ruler.ceil(max(ends)) if ends else 0


def _reaching(interval: int, after: int, before: int) -> Selection:
    return with_value(names.INTERVAL, interval) & Starting(after - interval + 1, before)


def _check_zone(job: AnyJob) -> None:
    """No flag replaces local days by other bins, or the reverse, since they may share no edge at all."""
    ours, theirs = job.window.zone, stored_zone(job.store)
    if not (ours or theirs) or not (row := job.store.any_row(ANY_ROW)):
        return
    interval = row.document.get(names.INTERVAL, PREDECESSOR_INTERVAL)
    if Ruler(interval, theirs) != job.window.ruler:
        raise OccupancyError(
            f"{job.store} has bins of {format_duration(interval)} in {zone_name(theirs)}, "
            f"not of {format_duration(job.window.interval)} in {zone_name(ours)}.",
            'A tier keeps its bins. Name a new index with -o; see "Local days" in docs/years.md.',
        )


def _check_origin(job: AnyJob, row: Json) -> None:
    if (other := str(row.get(names.ORIGIN, job.origin))) != job.origin:
        raise OccupancyError(
            f'{job.store} has rows of the origin "{other}" in this window, not "{job.origin}".',
            "Use another index with -o or, if the source was only renamed, "
            f"pass --origin {shlex.quote(other)}",
        )


def _check_may_replace(job: AnyJob, window: Window, interval: int) -> None:
    ours, theirs = format_duration(window.interval), format_duration(interval)
    if not job.manner.overrides.force:
        raise OccupancyError(
            f"{job.store} has rows at another interval in this window: {theirs}, not {ours}.",
            _OTHER_INTERVAL_FIX,
        )
    # Half a replaced row would be counted twice, or lost.
    for edge in (window.after, window.before):
        if edge <= job.now and job.store.has_any(_reaching(interval, edge, edge)):
            raise OccupancyError(
                f"{job.store} has rows at an interval of {theirs} that reach across "
                f"{format_instant(edge)}, where this window ends.",
                "Choose --after and --before on edges of both intervals.",
            )


def _check_unstated_rows(job: AnyJob, window: Window) -> None:
    if (misfit := find_misfit(job.store, window.interval, rows_in(window))) and misfit.is_certain:
        raise OccupancyError(
            f"{job.store} has rows at another interval in this window: "
            f"{format_instant(misfit.first)} is not a multiple of {format_duration(window.interval)}.",
            _OTHER_INTERVAL_FIX,
        )


def _is_redefined(job: AnyJob, row: Json) -> bool:
    return not job.decoder.has_same_meaning(row) if names.DEFINITIONS in row else bool(_dropped(job, row))


def _dropped(job: AnyJob, row: Json) -> list[str]:
    """Return the row's keys and metrics that the profile lacks. A pipeline may add times of its own."""
    return [
        name
        for name in row
        if name not in job.source.shape.definitions
        and not names.is_bookkeeping(name)
        and not job.store.fields.types(name) & DATE_TYPES
    ]


def _check_definitions(job: AnyJob, row: Json, window: Window) -> None:
    if not _is_redefined(job, row):
        return
    if dropped := _dropped(job, row):
        cause = f"have {_listed(dropped)}, which this profile lacks"
    elif changed := _changed(job):
        cause = f"were made with another definition of {_listed(changed)}"
    else:
        cause = "were made with another lifetime, or another definition of a key or a metric"
    at_stake = _amounts_at_stake(
        job, row, dropped or [n for n in job.source.shape.metrics if n in row], window
    )
    raise OccupancyError(
        f"the rows of {job.store} in this window {cause}.",
        "Use another index with -o, or correct the profile.\n"
        f"To replace the rows{f', which hold {at_stake},' if at_stake else ''} pass --redefine",
    )


def _changed(job: AnyJob) -> list[str]:
    """Name what the profile defines otherwise than the last one that was stored with, if that is known."""
    stored = job.store.coverage.derivation
    meanings = job.source.shape.meanings.items() if stored else ()
    return [
        name or "the lifetime"
        for name, ours in meanings
        if stored and stored.meanings.get(name, ours) != ours
    ]


def _listed(some: list[str]) -> str:
    return ", ".join(some[:_NAMES_SHOWN]) + (" and others" if some[_NAMES_SHOWN:] else "")


def _amounts_at_stake(job: AnyJob, row: Json, candidates: list[str], window: Window) -> str:
    kinds = {name: kind for kind, _, name in (entry.partition(":") for entry in row.get(names.KINDS, ()))}
    metrics = [
        n for n in candidates if job.store.fields.types(n) & NUMBER_TYPES and kinds.get(n) != Kind.PEAK
    ]
    hours = row.get(names.INTERVAL, window.interval) / 3600
    totals = job.store.figures(rows_in(window), list(map(Summed, metrics))).figures
    amounts = [
        amount_text(name, total, Kind.DISTRIBUTION if kinds[name] == Kind.DISTRIBUTION else Kind.TOTAL)
        if name in kinds
        else amount_text(name, total * hours, Kind.LEVEL)
        for name, total in zip(metrics, totals, strict=True)
        if total
    ]
    return ", ".join(amounts[:_NAMES_SHOWN])
