"""A survey finds which bins of a range have rows, and how long those bins are."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import NamedTuple

from etl.errors import OccupancyError, UsageError
from etl.metric import key_text
from etl.ranges import Range, holes, intersect, merge, touching
from etl.report.totalling.sharing import Sharing, sharing_of
from etl.summaries.intervals import Misfit, misfit_of, stored_zone
from etl.summaries.names import COARSENED_FROM, COMPLETE, INDEX_NAME, INTERVAL, SETTLING_COUNT, SOURCE
from etl.summaries.schema import Schema
from etl.summaries.selection import (
    HALF_DONE,
    INCOMPLETE,
    Above,
    Either,
    Selection,
    Starting,
    key_in,
    with_value,
)
from etl.summaries.store import Store
from etl.timetext import format_duration, format_instant
from etl.window import LONGEST_INTERVAL, Ruler

MOST_GRIDS = 100
_BINS_PER_REQUEST = 5000
_DAY = 86400


@dataclass(frozen=True)
class Grid:
    """A grid is the rows of one source at one interval."""

    source: str | None
    interval: int
    misfit: Misfit | None
    """The rows record no interval, and may not have the assumed one."""
    rows: Selection
    filled: list[Range]
    """These runs of bins have rows."""
    open: list[Range]
    """These runs of bins had not ended when they were summarized."""
    half_done: list[Range]
    """A run began to rewrite these runs of bins, and did not finish."""
    index: str | None
    """This is the concrete index. It is told only where indices may hold the same records."""
    zone: tzinfo | None = None
    """The bins are days of this zone, and so not all `interval` long."""

    @property
    def ruler(self) -> Ruler:
        return Ruler(self.interval, self.zone)

    @property
    def hull(self) -> Range:
        return Range(self.filled[0].start, self.filled[-1].end)

    def without(self, runs: list[Range]) -> "Grid":
        """Return the grid without some `runs`, which must be merged and lie on it."""
        if not runs or not self.filled:
            return self
        kept = list(touching(holes(self.hull, list(touching(runs, [self.hull]))), self.filled))
        return replace(
            self,
            rows=self.rows & Either([Starting(*run) for run in kept]),
            filled=intersect(self.filled, kept),
            open=intersect(self.open, kept),
            half_done=intersect(self.half_done, kept),
        )


class _Sort(NamedTuple):
    """A sort is what the rows of a grid have in common."""

    source: str | None
    interval: int | None
    concrete_index: str | None


def survey(
    store: Store, schema: Schema, span: Range, rows: Selection, assumed_interval: int, now: int
) -> list[Grid]:
    """Find the grids that have rows in `span`."""
    sorts = _sorts_of_row(store, schema, span, rows, assumed_interval)
    return list(filter(None, (_grid(store, span, sort, assumed_interval, now) for sort in sorts)))


def _grid(store: Store, span: Range, sort: _Sort, assumed_interval: int, now: int) -> Grid | None:
    interval, own = sort.interval or assumed_interval, with_value(INTERVAL, sort.interval)
    if sort.source is not None:
        own &= key_in(SOURCE, [sort.source])
    if sort.concrete_index is not None:
        own &= with_value(INDEX_NAME, sort.concrete_index)
    ruler = Ruler(interval, stored_zone(store, own))

    def starts(rows: Selection) -> list[int]:
        return list(_bin_starts(store, rows, Range(ruler.floor(span.start), span.end), interval))

    def runs(starts: list[int]) -> list[Range]:
        return merge(Range(start, ruler.end_of(start)) for start in starts)

    if not (every_start := starts(own)):
        return None
    if ruler.zone:
        strays = (start for start in every_start if start != ruler.floor(start))
        misfit = next((Misfit(interval, interval, start, is_certain=True) for start in strays), None)
    else:
        misfit = misfit_of(every_start, interval, enough=max(2, len(every_start)))
    if misfit and misfit.is_certain:
        raise _off_grid_error(store, misfit, sort)
    filled = runs(every_start)
    still_open = runs(starts(own & INCOMPLETE)) if store.fields.types(COMPLETE) == {"boolean"} else []
    if filled[-1].end > now:
        still_open = merge([*still_open, Range(ruler.floor(filled[-1].end - 1), filled[-1].end)])
    half_done = runs(starts(own & HALF_DONE)) if store.maps(SETTLING_COUNT) else []
    return Grid(
        sort.source,
        interval,
        None if sort.interval else misfit,
        own,
        filled,
        still_open,
        half_done,
        sort.concrete_index,
        ruler.zone,
    )


def common_ruler(grids: Collection[Grid]) -> Ruler:
    """Return the shortest bins that hold those of every grid whole, as far as their zones allow."""
    zone = next((grid.zone for grid in grids if grid.zone), None)
    return Ruler(math.lcm(*(grid.interval for grid in grids)), zone)


def filled_time(grids: Iterable[Grid]) -> list[Range]:
    return merge(sorted(run for grid in grids for run in grid.filled))


def _sorts_of_row(
    store: Store, schema: Schema, span: Range, rows: Selection, assumed_interval: int
) -> list[_Sort]:
    # A bin that starts before the range can reach into it, and a local day may have 25 hours.
    usual_reach = max(2 * _DAY, assumed_interval)
    long_bins = Above(INTERVAL, usual_reach) & Starting(span.start - LONGEST_INTERVAL, span.end)
    nearby = Starting(span.start - usual_reach, span.end) | long_bins
    telling = {
        INTERVAL: store.maps(INTERVAL),
        INDEX_NAME: store.maps(COARSENED_FROM) or _may_share_records(store, schema),
        SOURCE: schema.has_sources,
    }
    if not (by := [name for name, tells in telling.items() if tells]):
        return [_Sort(None, None, None)]
    sorts: dict[_Sort, None] = {}
    for bucket in store.buckets(rows & nearby, by):
        found = dict(zip(by, bucket.values, strict=True))
        interval = found.get(INTERVAL)
        if interval is not None and (interval < 1 or interval % 1):
            raise OccupancyError(
                f'{store} has rows whose "interval" is {interval}, not a whole number of seconds.',
                "Summarize that range again, with --force.",
            )
        source = key_text(found[SOURCE]) if SOURCE in found else None
        sorts[_Sort(source, None if interval is None else int(interval), found.get(INDEX_NAME))] = None
        if len({(sort.source, sort.interval) for sort in sorts}) > MOST_GRIDS:
            raise UsageError(
                f"the range has more than {MOST_GRIDS} combinations of source and interval.",
                "Choose with --where source=NAME.",
            )
    return list(sorts)


def _may_share_records(store: Store, schema: Schema) -> bool:
    pairs = itertools.combinations((own.derivation for own in store.coverages.values()), 2)
    return any(sharing_of(one, other, schema.metrics) is not Sharing.NOTHING for one, other in pairs)


def _bin_starts(store: Store, rows: Selection, span: Range, interval: int) -> Iterator[int]:
    """Ask for one range after another, since each page of one long search would scan all of it again."""
    start, is_in_gap = span.start, True
    while start < span.end:
        if is_in_gap:
            if not (ahead := store.extent(rows & Starting(start, span.end))):
                return
            start, span = ahead[0], Range(span.start, ahead[1] + 1)
        end = min(span.end, start + _BINS_PER_REQUEST * interval)
        found = list(store.timestamps(rows & Starting(start, end), _BINS_PER_REQUEST + 1))
        yield from map(int, found)
        start, is_in_gap = end, not found


def _off_grid_error(store: Store, misfit: Misfit, sort: _Sort) -> OccupancyError:
    cause = (
        f"{store} has a row at {format_instant(misfit.first)} UTC, "
        f"which is not the start of a {format_duration(misfit.assumed)} bin."
    )
    if sort.interval:
        return OccupancyError(cause, "Summarize that range again, with --force.")
    likely = format_duration(misfit.likely)
    return UsageError(
        cause, f"Give the --interval that these rows were written with; it looks like {likely}."
    )
