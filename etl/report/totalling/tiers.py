"""Counts each moment once where the indices include a coarser tier of one another.

A coarse bin goes whole to one side: to the finer rows if there are any, unless some of those are gone.
Indices that are not tiers of one another, such as two pools', are left alone, and add up.
"""

import contextlib
import math
from dataclasses import replace

from etl.cluster.client import Index
from etl.cluster.errors import MissingIndexError
from etl.cluster.fields import read_fields
from etl.metric import UNKNOWN, Kind
from etl.report.periods import Range
from etl.report.totalling import queries
from etl.report.totalling.coverage import Grid, filled_time, intersect, merge, touching, widened
from etl.report.totalling.sums import Measure
from etl.report.totalling.totals import UNGROUPED, Rows
from etl.summaries.names import COARSENED_FROM
from etl.summaries.schema import Schema
from etl.summaries.store import PRUNED, read_notes

# The predecessor's rows are in single precision.
_ROUNDING = 1e-6


def count_once(rows: Rows, schema: Schema) -> list[Grid]:
    """The grids of `rows`, without the bins that another tier answers for."""
    grids = sorted(rows.grids, key=lambda grid: grid.interval)
    for position, coarse in enumerate(grids):
        origins = _finer_indices(rows.index, schema, coarse)
        finer = {
            place: grid
            for place, grid in enumerate(grids)
            if grid.index in origins and grid.source == coarse.source and grid.filled
            if coarse.interval % grid.interval == 0
        }
        if not finer or not coarse.filled:
            continue
        thinned = _thinned_bins(replace(rows, grids=list(finer.values())), coarse, schema)
        for place, grid in finer.items():
            grids[place] = grid.without(thinned)
        held = filled_time(grids[place] for place in finer)
        grids[position] = coarse.without(merge(widened(run, coarse.interval) for run in held))
    return [grid for grid in grids if grid.filled]


def _finer_indices(index: Index, schema: Schema, grid: Grid) -> set[str]:
    """The concrete indices that the rows of `grid` were made from, directly or not."""
    field = schema.fields.groupable(COARSENED_FROM)
    names = {name for (name,) in queries.distinct(index, grid.filters, [field])} if field else set()
    found: set[str] = set()
    for name in names - {UNKNOWN}:
        if name in schema.fields.indices:
            found.add(name)
            continue
        # An alias or a pattern; or an index that is gone, and so not in this report.
        with contextlib.suppress(MissingIndexError):
            found.update(read_fields(Index(index.cluster, name), [COARSENED_FROM]).indices)
    return found - {grid.index}


def _thinned_bins(finer: Rows, coarse: Grid, schema: Schema) -> list[Range]:
    """The coarse bins that hold more than is left in the finer rows.

    Only bins that `prune` has reached are suspect, and the one that the finer rows begin in, which
    retention may have cut. Elsewhere, finer rows that hold less were corrected after coarsening.
    """
    names = {grid.index for grid in finer.grids if grid.index}
    stored = queries.extent(finer.index, [{"terms": {queries.INDEX_NAME: sorted(names)}}])
    pruned = read_notes(Index(finer.index.cluster, ",".join(sorted(names))))[PRUNED]
    suspect = widened(
        Range(0, max(stored.start if stored else 0, pruned.before if pruned else 0)), coarse.interval
    )
    bins = [
        Range(start, start + coarse.interval)
        for run in intersect(coarse.filled, [suspect])
        for start in range(run.start, run.end, coarse.interval)
    ]
    bins = list(touching(bins, filled_time(finer.grids)))
    measures = [Measure(name, name, kind) for name, kind in schema.kinds.items() if kind is not Kind.PEAK]
    # These bins are compared whole, even one that has not ended.
    fine_rows = replace(finer, now=suspect.end)
    left = {period: sums.amounts for period, _, sums in fine_rows.totals(bins, UNGROUPED, measures)}
    return merge(
        period
        for period, _, sums in replace(fine_rows, grids=[coarse]).totals(bins, UNGROUPED, measures)
        if _holds_more(sums.amounts, left.get(period, {}))
    )


def _holds_more(coarse: dict[str, float], fine: dict[str, float]) -> bool:
    pairs = [(abs(amount), abs(fine.get(name, 0.0))) for name, amount in coarse.items()]
    differing = [one > other for one, other in pairs if not math.isclose(one, other, rel_tol=_ROUNDING)]
    # Deleting rows raises nothing; a job that went from running to finished does.
    return bool(differing) and all(differing)
