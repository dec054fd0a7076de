"""Which bins of a range have rows, and how long those bins are."""

import bisect
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from etl.cluster.client import Index, Json
from etl.cluster.queries import key_text
from etl.errors import OccupancyError, UsageError
from etl.report.periods import Range
from etl.report.totalling import queries
from etl.summaries.names import COARSENED_FROM, COMPLETE, INTERVAL, SETTLING_COUNT, SOURCE, TIMESTAMP
from etl.summaries.schema import Schema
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
    half_done: list[Range]
    """Runs of bins that a run began to rewrite, and did not finish."""
    index: str | None
    """The concrete index. It is told only where there are tiers."""

    @property
    def hull(self) -> Range:
        return Range(self.filled[0].start, self.filled[-1].end)

    def without(self, runs: list[Range]) -> "Grid":
        """`runs` are merged, and lie on this grid."""
        if not runs or not self.filled:
            return self
        kept = list(touching(holes(self.hull, list(touching(runs, [self.hull]))), self.filled))
        return replace(
            self,
            filters=[*self.filters, queries.either(*map(queries.starting_in, kept))],
            filled=intersect(self.filled, kept),
            open=intersect(self.open, kept),
            half_done=intersect(self.half_done, kept),
        )


class _Sort(NamedTuple):
    """What the rows of a grid have in common."""

    source: str | None
    interval: int | None
    concrete_index: str | None


def survey(
    index: Index, schema: Schema, span: Range, filters: list[Json], assumed_interval: int, now: int
) -> list[Grid]:
    """The grids that have rows in `span`."""
    sorts = _sorts_of_row(index, schema, span, filters, assumed_interval)
    grids = (_grid(index, schema, span, sort, assumed_interval, now) for sort in sorts)
    return [grid for grid in grids if grid]


def _grid(
    index: Index, schema: Schema, span: Range, sort: _Sort, assumed_interval: int, now: int
) -> Grid | None:
    is_assumed, interval = sort.interval is None, sort.interval or assumed_interval
    own = [queries.lacking(INTERVAL) if is_assumed else {"term": {INTERVAL: interval}}]
    if sort.source is not None:
        own.append(queries.key_in(schema.keys[SOURCE], [sort.source]))
    if sort.concrete_index is not None:
        own.append({"term": {queries.INDEX_NAME: sort.concrete_index}})

    def runs(*conditions: Json) -> list[Range]:
        starts = _bin_starts(
            index, [*own, *conditions], Range(snap(span.start, interval), span.end), interval
        )
        return merge(
            Range(start, start + interval) for start in _on_grid(starts, interval, index, is_assumed)
        )

    if not (filled := runs()):
        return None
    still_open = runs({"term": {COMPLETE: False}}) if schema.fields.types(COMPLETE) == {"boolean"} else []
    if filled[-1].end > now:
        still_open = merge([*still_open, Range(filled[-1].end - interval, filled[-1].end)])
    half_done = runs({"exists": {"field": SETTLING_COUNT}}) if schema.fields.types(SETTLING_COUNT) else []
    return Grid(sort.source, interval, is_assumed, own, filled, still_open, half_done, sort.concrete_index)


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


def touching(ranges: Iterable[Range], runs: list[Range]) -> Iterator[Range]:
    """Those of `ranges` that overlap one of `runs`, which are merged."""
    ends = [run.end for run in runs]
    for candidate in ranges:
        position = bisect.bisect_right(ends, candidate.start)
        if position < len(runs) and runs[position].start < candidate.end:
            yield candidate


def intersect(runs: list[Range], others: list[Range]) -> list[Range]:
    return [
        Range(max(run.start, other.start), min(run.end, other.end))
        for other in others
        for run in touching(runs, [other])
    ]


def widened(span: Range, interval: int) -> Range:
    """The whole bins that `span` touches."""
    return Range(snap(span.start, interval), -snap(-span.end, interval))


def _sorts_of_row(
    index: Index, schema: Schema, span: Range, filters: list[Json], assumed_interval: int
) -> list[_Sort]:
    # A bin that starts before the range can reach into it.
    usual_reach = max(_DAY, assumed_interval)
    long_bins = [
        {"range": {INTERVAL: {"gt": usual_reach}}},
        queries.starting_in(Range(span.start - LONGEST_INTERVAL, span.end)),
    ]
    nearby = queries.either(
        queries.starting_in(Range(span.start - usual_reach, span.end)), queries.every(*long_bins)
    )
    fields = {INTERVAL: INTERVAL} if schema.fields.types(INTERVAL) else {}
    fields |= {queries.INDEX_NAME: queries.INDEX_NAME} if schema.fields.types(COARSENED_FROM) else {}
    fields |= {SOURCE: schema.keys[SOURCE]} if SOURCE in schema.keys else {}
    if not fields:
        return [_Sort(None, None, None)]
    sorts: dict[_Sort, None] = {}
    for values, _ in queries.groups(index, [*filters, nearby], list(fields.values()), {}):
        found = dict(zip(fields, values, strict=True))
        interval = cast("float | None", found.get(INTERVAL))
        if interval is not None and (interval < 1 or interval % 1):
            raise OccupancyError(
                f'{index} has rows whose "interval" is {interval}, not a whole number of seconds.',
                "Summarize that range again, with --force.",
            )
        source = key_text(found[SOURCE]) if SOURCE in found else None
        concrete = cast("str | None", found.get(queries.INDEX_NAME))
        sorts[_Sort(source, None if interval is None else int(interval), concrete)] = None
        if len({(sort.source, sort.interval) for sort in sorts}) > MOST_GRIDS:
            raise UsageError(
                f"the range has more than {MOST_GRIDS} combinations of source and interval.",
                "Choose with --where source=NAME.",
            )
    return list(sorts)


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
        for (millis,), _ in queries.groups(index, within, [TIMESTAMP], {}, _BINS_PER_REQUEST + 1):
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
