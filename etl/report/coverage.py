"""Which bins of a range have rows, and how long those bins are."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

from etl.cluster.client import Index, Json
from etl.cluster.queries import key_text
from etl.errors import OccupancyError, UsageError
from etl.report import queries
from etl.report.periods import Range
from etl.report.schema import SOURCE, Schema
from etl.timetext import format_duration, format_instant
from etl.window import LONGEST_INTERVAL, snap

MOST_GRIDS = 100
_BINS_PER_REQUEST = 5000
_DAY = 86400


@dataclass(frozen=True)
class Grid:
    """The rows of one source at one interval."""

    source: str | None
    interval: int
    is_assumed: bool
    """The rows have no `interval`, as the predecessor's."""
    filters: list[Json]
    filled: list[Range]
    """Runs of bins that have rows."""
    open: list[Range]
    """Runs of bins that had not ended when they were summarized."""


def survey(
    index: Index, schema: Schema, span: Range, filters: list[Json], assumed_interval: int, now: int
) -> list[Grid]:
    """The grids that have rows in `span`."""
    grids = []
    for source, stored in _kinds_of_row(index, schema, span, filters, assumed_interval):
        interval = assumed_interval if stored is None else stored
        own = [queries.lacking("interval") if stored is None else {"term": {"interval": stored}}]
        if source is not None:
            own.append(queries.key_in(schema.keys[SOURCE], [source]))
        bins = Range(snap(span.start, interval), span.end)
        starts = _on_grid(_bin_starts(index, own, bins, interval), interval, index, stored is None)
        if not (filled := merge(Range(start, start + interval) for start in starts)):
            continue
        unfinished = []
        if schema.fields.types("complete") == {"boolean"}:
            unfinished = list(_bin_starts(index, [*own, {"term": {"complete": False}}], bins, interval))
        if filled[-1].end > now:
            unfinished.append(filled[-1].end - interval)
        still_open = merge(Range(start, start + interval) for start in unfinished)
        grids.append(Grid(source, interval, stored is None, own, filled, still_open))
    return grids


def merge(ranges: Iterable[Range]) -> list[Range]:
    """`ranges` come in order of their starts."""
    runs: list[Range] = []
    for found in ranges:
        if runs and found.start <= runs[-1].end:
            runs[-1] = Range(runs[-1].start, max(runs[-1].end, found.end))
        else:
            runs.append(found)
    return runs


def filled_time(grids: Iterable[Grid]) -> list[Range]:
    return merge(sorted(run for grid in grids for run in grid.filled))


def holes(span: Range, filled: list[Range]) -> list[Range]:
    starts = [span.start, *(run.end for run in filled)]
    ends = [*(run.start for run in filled), span.end]
    return [Range(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


def _kinds_of_row(
    index: Index, schema: Schema, span: Range, filters: list[Json], assumed_interval: int
) -> list[tuple[str | None, int | None]]:
    # A bin that starts before the range can reach into it.
    usual_reach = max(_DAY, assumed_interval)
    long_bins = [
        {"range": {"interval": {"gt": usual_reach}}},
        queries.starting_in(Range(span.start - LONGEST_INTERVAL, span.end)),
    ]
    nearby = queries.either(
        queries.starting_in(Range(span.start - usual_reach, span.end)), {"bool": {"filter": long_bins}}
    )
    fields = {"interval": "interval"} if schema.fields.types("interval") else {}
    fields |= {SOURCE: schema.keys[SOURCE]} if SOURCE in schema.keys else {}
    if not fields:
        return [(None, None)]
    kinds: dict[tuple[str | None, int | None], None] = {}
    for values, _ in queries.groups(index, [*filters, nearby], list(fields.values()), {}):
        found = dict(zip(fields, values, strict=True))
        interval = cast("float | None", found.get("interval"))
        if interval is not None and (interval < 1 or interval % 1):
            raise OccupancyError(
                f'{index} has rows whose "interval" is {interval}, not a whole number of seconds.',
                "Summarize that range again, with --force.",
            )
        source = key_text(found[SOURCE]) if SOURCE in found else None
        kinds[source, None if interval is None else int(interval)] = None
        if len(kinds) > MOST_GRIDS:
            raise UsageError(
                f"the range has more than {MOST_GRIDS} combinations of source and interval.",
                "Choose with --where source=NAME.",
            )
    return list(kinds)


def _bin_starts(index: Index, filters: list[Json], span: Range, interval: int) -> Iterator[int]:
    """In stretches of time, since each page of one long search would scan the whole range again."""
    start, is_in_gap = span.start, True
    while start < span.end:
        if is_in_gap:
            ahead = queries.extent(index, [*filters, queries.starting_in(Range(start, span.end))])
            if not ahead:
                return
            start, span = ahead.start, Range(span.start, ahead.end + 1)
        stretch = Range(start, min(span.end, start + _BINS_PER_REQUEST * interval))
        within = [*filters, queries.starting_in(stretch)]
        is_in_gap = True
        for (millis,), _ in queries.groups(index, within, ["timestamp"], {}, _BINS_PER_REQUEST + 1):
            is_in_gap = False
            yield cast("int", millis) // 1000
        start = stretch.end


def _on_grid(starts: Iterator[int], interval: int, index: Index, is_assumed: bool) -> Iterator[int]:
    for start in starts:
        if start % interval:
            cause = (
                f"{index} has a row at {format_instant(start)} UTC, "
                f"which is not the start of a {format_duration(interval)} bin."
            )
            if not is_assumed:
                raise OccupancyError(cause, "Summarize that range again, with --force.")
            step = start
            for later in starts:
                step = math.gcd(step, later)
            likely = format_duration(step if step <= _DAY else math.gcd(step, interval))
            raise UsageError(
                cause, f"Give the --interval that these rows were written with; it looks like {likely}."
            )
        yield start
