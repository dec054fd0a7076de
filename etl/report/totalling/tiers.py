"""Counts each moment once where the indices include a coarser tier of one another.

A coarse bin goes whole to one side: to the finer rows if there are any, unless some of those are gone.
Indices that are not tiers of one another, such as two pools', are left alone, and add up.
"""

from collections.abc import Iterator

from etl.metric import Kind
from etl.ranges import Range, intersect, merge, touching, widened
from etl.report.totalling.coverage import Grid, filled_time
from etl.report.totalling.totals import Selected
from etl.summaries.agreement import Agreement
from etl.summaries.names import ORIGIN
from etl.summaries.rebinning import Rebinner
from etl.summaries.row import Tallies
from etl.summaries.schema import Schema
from etl.summaries.selection import Either, rows_in
from etl.summaries.store import Store
from etl.window import Window


def count_once(rows: Selected, schema: Schema) -> list[Grid]:
    """The grids of `rows`, without the bins that another tier answers for."""
    grids = sorted(rows.grids, key=lambda grid: grid.interval)
    for position, coarse in enumerate(grids):
        origins = _finer_indices(rows.store, coarse)
        finer = {
            place: grid
            for place, grid in enumerate(grids)
            if grid.index in origins and grid.source == coarse.source and grid.filled
            if coarse.interval % grid.interval == 0
        }
        if not finer or not coarse.filled:
            continue
        thinned = merge(_thinned_bins(rows.store, list(finer.values()), coarse, schema))
        for place, grid in finer.items():
            grids[place] = grid.without(thinned)
        held = filled_time(grids[place] for place in finer)
        grids[position] = coarse.without(merge(widened(run, coarse.interval) for run in held))
    return [grid for grid in grids if grid.filled]


def _finer_indices(store: Store, grid: Grid) -> set[str]:
    """Name the concrete indices that the rows of `grid` were made from, directly or not."""
    found: set[str] = set()
    for name in store.finer_indices(grid.rows):
        # Another name is an alias, or an index that is gone, and so not in this report.
        found.update([name] if name in store.fields.indices else store.neighbour(name).fields.indices)
    return found - {grid.index}


def _thinned_bins(store: Store, finer: list[Grid], coarse: Grid, schema: Schema) -> Iterator[Range]:
    """Yield the coarse bins that hold more than is left in the finer rows.

    Only bins that `prune` has reached are suspect, and the one that the finer rows begin in, which
    retention may have cut. Elsewhere, finer rows that hold less were corrected after coarsening.
    """
    fine_store = store.neighbour(",".join(sorted({grid.index for grid in finer if grid.index})))
    stored, pruned = fine_store.extent(), max(own.pruned_until for own in fine_store.coverages.values())
    suspect = widened(Range(0, max(stored[0] if stored else 0, pruned)), coarse.interval)
    metrics = {name: kind for name, kind in schema.kinds.items() if kind is not Kind.PEAK}
    bins = (
        Range(start, start + coarse.interval)
        for run in intersect(coarse.filled, [suspect])
        for start in range(*run, coarse.interval)
    )
    for run in merge(touching(bins, filled_time(finer))):
        window = Window(*run, coarse.interval)
        sample = store.any_row(coarse.rows & rows_in(window))
        keys = [key for key in schema.keys if key != ORIGIN and sample and key in sample.document]
        agreement = Agreement.within(schema.fields, keys, list(metrics))
        sides = (Either([grid.rows for grid in finer]), coarse.rows)
        left, kept = (
            _bins_of(Rebinner(store, keys, metrics, finer[0].interval, rows), window) for rows in sides
        )
        thinned = (
            start for start, tallies in kept.items() if agreement.is_thinned(left.get(start, ()), tallies)
        )
        yield from (Range(start, start + coarse.interval) for start in thinned)


def _bins_of(rebinner: Rebinner, window: Window) -> dict[int, Tallies]:
    return rebinner.chunk(window)[0].bins
