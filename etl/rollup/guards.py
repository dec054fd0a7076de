"""An output holds one source, at one interval, under one set of definitions.

These refusals come before anything is written.
"""

import math
import shlex

from etl.cluster.client import Json
from etl.cluster.fields import NUMBER_TYPES
from etl.cluster.queries import time_range
from etl.errors import OccupancyError
from etl.metric import Kind
from etl.rollup.concerns import amount_text
from etl.rollup.job import Job
from etl.rollup.source import Source
from etl.summaries import names
from etl.summaries.layout import Document, Layout
from etl.summaries.store import Hit, Store, rows_in
from etl.timetext import format_duration, format_instant
from etl.window import LONGEST_INTERVAL, Window

_NAMES_SHOWN = 4
_OTHER_INTERVAL_FIX = (
    "Use another index with -o, give the stored --interval, or replace the rows with --force."
)


def check_output(job: Job, source: Source, store: Store, window: Window) -> int:
    """Returns the fewest seconds that hold whole bins of both the job's and the stored intervals."""
    _check_is_not_input(source, store)
    if not (store.has_rows and window.bins):
        return window.interval
    samples = store.variants(rows_in(window))
    for sample in samples:
        _check_origin(store, sample.document, job.origin)
    intervals = _check_intervals(job, store, window, samples)
    if not job.overrides.redefine:
        for sample in samples:
            _check_definitions(store, job.layout, sample.document, window)
    return math.lcm(window.interval, *intervals)


def foreign_rows_end(store: Store, layout: Layout, window: Window) -> int:
    """The first edge after the window's last row of another origin, interval or meaning; else 0."""
    ends = [
        hit.start + hit.document.get(names.INTERVAL, layout.interval)
        for hit in (store.variants(rows_in(window)) if window.bins else ())
        if hit.document.get(names.ORIGIN, layout.origin) != layout.origin
        or hit.document.get(names.INTERVAL, layout.interval) != layout.interval
        or hit.start % layout.interval
        or _is_redefined(store, layout, hit.document)
    ]
    return math.ceil(max(ends, default=0) / layout.interval) * layout.interval


def _check_is_not_input(source: Source, store: Store) -> None:
    if not store.fields or store.index.cluster.address != source.index.cluster.address:
        return
    times = source.profile.lifetime.time_fields
    if any(set(store.fields.indices) & source.fields.indices_with(time) for time in times):
        raise OccupancyError(f"{store.index} is the input itself.", "Name another index with -o.")


def _check_origin(store: Store, row: Document, origin: str) -> None:
    other = str(row.get(names.ORIGIN, origin))
    if other != origin:
        raise OccupancyError(
            f'{store.index} has rows of the origin "{other}" in this window, not "{origin}".',
            "Use another index with -o or, if the source was only renamed, "
            f"pass --origin {shlex.quote(other)}",
        )


def _check_intervals(job: Job, store: Store, window: Window, samples: list[Hit]) -> set[int]:
    """Returns the other intervals whose rows are to be replaced."""
    ours = format_duration(window.interval)
    replaced = set()
    for interval in _other_intervals(store, window):
        theirs, length = {"term": {names.INTERVAL: interval}}, format_duration(interval)
        if not store.has_any(
            theirs, time_range(names.TIMESTAMP, gt=window.after - interval, lt=window.before)
        ):
            continue
        if not job.overrides.force:
            raise OccupancyError(
                f"{store.index} has rows at another interval in this window: {length}, not {ours}.",
                _OTHER_INTERVAL_FIX,
            )
        # Half a replaced row would be counted twice, or lost.
        for edge in (window.after, window.before):
            across = time_range(names.TIMESTAMP, gt=edge - interval, lt=edge)
            if edge <= job.now and store.has_any(theirs, across):
                raise OccupancyError(
                    f"{store.index} has rows at an interval of {length} that reach across "
                    f"{format_instant(edge)}, where this window ends.",
                    "Choose --after and --before on edges of both intervals.",
                )
        replaced.add(interval)
    if not job.overrides.force and any(names.INTERVAL not in sample.document for sample in samples):
        unstated = {"bool": {"filter": rows_in(window), "must_not": {"exists": {"field": names.INTERVAL}}}}
        if start := next((time for time in store.timestamps(unstated) if time % window.interval), None):
            raise OccupancyError(
                f"{store.index} has rows at another interval in this window: "
                f"{format_instant(start)} is not a multiple of {ours}.",
                _OTHER_INTERVAL_FIX,
            )
    return replaced


def _other_intervals(store: Store, window: Window) -> set[int]:
    """A row of a longer interval may begin before the window, and still reach into it."""
    if not store.maps(names.INTERVAL):
        return set()
    nearby = time_range(names.TIMESTAMP, gt=window.after - LONGEST_INTERVAL, lt=window.before)
    others: Json = {
        "filter": [nearby, {"exists": {"field": names.INTERVAL}}],
        "must_not": {"term": {names.INTERVAL: window.interval}},
    }
    return {int(sample.document[names.INTERVAL]) for sample in store.variants({"bool": others})}


def _is_redefined(store: Store, layout: Layout, row: Document) -> bool:
    if names.DEFINITIONS in row:
        return not layout.has_same_meaning(row)
    return bool(_dropped(store, layout, row))


def _dropped(store: Store, layout: Layout, row: Document) -> list[str]:
    """The row's keys and metrics that the profile does not have. A pipeline may add times of its own."""
    return [
        name
        for name in row
        if name not in (*layout.keys, *layout.columns)
        and not names.is_bookkeeping(name)
        and not (store.fields and store.fields.types(name) & {"date", "date_nanos"})
    ]


def _check_definitions(store: Store, layout: Layout, row: Document, window: Window) -> None:
    if not _is_redefined(store, layout, row):
        return
    if dropped := _dropped(store, layout, row):
        listed = ", ".join(dropped[:_NAMES_SHOWN]) + (" and others" if dropped[_NAMES_SHOWN:] else "")
        cause = f"have {listed}, which this profile lacks"
    else:
        cause = "were made with another lifetime, or another definition of a key or a metric"
    at_stake = _amounts_at_stake(store, row, dropped or [n for n in layout.columns if n in row], window)
    raise OccupancyError(
        f"the rows of {store.index} in this window {cause}.",
        "Use another index with -o, or correct the profile.\n"
        f"To replace the rows{f', which hold {at_stake},' if at_stake else ''} pass --redefine",
    )


def _amounts_at_stake(store: Store, row: Document, candidates: list[str], window: Window) -> str:
    kinds = {name: kind for kind, _, name in (entry.partition(":") for entry in row.get(names.KINDS, ()))}
    metrics = [
        name
        for name in candidates
        if store.fields and store.fields.types(name) & NUMBER_TYPES and kinds.get(name) != Kind.PEAK
    ]
    hours = row.get(names.INTERVAL, window.interval) / 3600
    amounts = [
        amount_text(name, total, Kind.TOTAL)
        if name in kinds
        else amount_text(name, total * hours, Kind.LEVEL)
        for name, total in store.totals(rows_in(window), metrics).items()
        if total
    ]
    return ", ".join(amounts[:_NAMES_SHOWN])
