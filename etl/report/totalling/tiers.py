"""Each moment counts once where several indices hold the same records: tiers, or a copy that was restored.

A coarse bin goes whole to one side: to the finer rows if there are any, unless some of those are gone.
Indices of other records, such as two pools', are left alone, and add up.
"""

import itertools
from collections.abc import Iterator

from etl.errors import UsageError
from etl.metric import Kind
from etl.ranges import Range, difference, intersect, merge, touching, union, widened
from etl.report.totalling.coverage import Grid, filled_time
from etl.report.totalling.sharing import Sharing, sharing_of
from etl.report.totalling.totals import Selected
from etl.summaries.agreement import Agreement
from etl.summaries.names import COARSENED_FROM, INDEX_NAME, ORIGIN, is_bookkeeping
from etl.summaries.rebinning import Rebinner
from etl.summaries.row import Tallies
from etl.summaries.schema import Schema
from etl.summaries.selection import Either, Starting, rows_in, with_value
from etl.summaries.store import Store
from etl.window import Window


def count_once(rows: Selected, schema: Schema) -> list[Grid]:
    """Return the grids of `rows`, without the bins that another index answers for."""
    store = rows.store
    grids = sorted(rows.grids, key=lambda grid: _precedence(store, grid))
    lineages = [_lineage(store, grid) for grid in grids]
    for local, earlier in itertools.permutations(range(len(grids)), 2):
        if lineages[local] & lineages[earlier] and _supersedes(grids[local], grids[earlier]):
            grids[earlier] = _given_way(store, grids[earlier], grids[local], lineages[local])
    for position, coarse in enumerate(grids):
        finer = {
            place: grid
            for place, grid in enumerate(grids[:position])
            if grid.filled and grid.source == coarse.source and grid.index != coarse.index
            if lineages[place] & lineages[position]
            or sharing(store, schema, grid, coarse) is Sharing.EVERYTHING
            if _nests(grid, coarse)
        }
        if not finer or not coarse.filled:
            continue
        thinned = merge(_thinned_bins(store, list(finer.values()), coarse, schema, lineages[position]))
        for place, grid in finer.items():
            grids[place] = grid.without(thinned)
        held = filled_time(grids[place] for place in finer)
        grids[position] = coarse.without(merge(widened(run, coarse.ruler) for run in held))
    grids = [grid for grid in grids if grid.filled]
    for one, other in overlapping(grids):
        if sharing(store, schema, one, other) in (Sharing.EVERYTHING, Sharing.SOME):
            raise UsageError(
                f"{one.index} and {other.index} summarize the same records, which would count twice.",
                "Name only one of them.",
            )
    return grids


def overlapping(grids: list[Grid]) -> Iterator[tuple[Grid, Grid]]:
    """Yield each two grids of one source that have rows for the same time."""
    for one, other in itertools.combinations(grids, 2):
        if one.source == other.source and any(touching(one.filled, other.filled)):
            yield one, other


def sharing(store: Store, schema: Schema, one: Grid, other: Grid) -> Sharing:
    if not (one.index and other.index) or one.index == other.index:
        return Sharing.NOTHING
    coverages = store.coverages
    return sharing_of(coverages[one.index].derivation, coverages[other.index].derivation, schema.metrics)


def _nests(fine: Grid, coarse: Grid) -> bool:
    """Say whether each fine bin lies wholly within a coarse one."""
    if coarse.interval % fine.interval or fine.zone not in (None, coarse.zone):
        return False
    if fine.zone == coarse.zone or not coarse.filled:
        return True
    return not any(edge % fine.interval for edge in (*coarse.ruler.starts(*coarse.hull), coarse.hull.end))


def _supersedes(local: Grid, other: Grid) -> bool:
    """Say whether one tier has local days, and the other has bins of UTC that lie across their edges."""
    is_pair = local.zone and not other.zone and local.source == other.source
    return bool(is_pair and local.filled and other.filled) and not (
        _nests(other, local) or _nests(local, other)
    )


def _given_way(store: Store, earlier: Grid, local: Grid, lineage: set[str]) -> Grid:
    """Leave a tier only the bins that a tier of local days does not touch. Finer rows must join the two."""
    first, last = store.extent(with_value(INDEX_NAME, local.index)) or local.hull
    held = Range(first, local.ruler.end_of(last))
    given_up = widened(held, earlier.ruler)
    for seam in touching(difference([given_up], [held]), earlier.filled):
        has_seam = (
            store.coverages[index].pruned_until <= seam.start
            or store.has_any(with_value(INDEX_NAME, index) & Starting(*seam))
            for index in lineage.intersection(store.coverages) - {local.index, earlier.index}
        )
        if not any(has_seam):
            raise UsageError(
                f"the days of {earlier.index} and of {local.index} begin at different hours, and overlap.",
                "Also name the finer index, which has the hours between them, or name only one of the two.",
            )
    return earlier.without([given_up])


def _precedence(store: Store, grid: Grid) -> tuple[int, ...]:
    """Put first the finest grid, then the one with the most keys and metrics, then the most recent."""
    sample = store.any_row(grid.rows)
    width = sum(not is_bookkeeping(name) for name in sample.document) if sample else 0
    ancestors = len(sample.document.get(COARSENED_FROM, ())) if sample else 0
    summarized = store.coverages[grid.index].summarized if grid.index else []
    return grid.interval, -width, -(summarized[-1].end if summarized else 0), ancestors


def _lineage(store: Store, grid: Grid) -> set[str]:
    """Name the grid's index, and those that its rows were made from, directly or not."""
    found = {grid.index or ""}
    for name in store.finer_indices(grid.rows):
        # Another name is an alias, or an index that is not in this report.
        found.update([name], store.own_indices_named(name))
    return found


def _thinned_bins(
    store: Store, finer: list[Grid], coarse: Grid, schema: Schema, lineage: set[str]
) -> Iterator[Range]:
    """Yield the coarse bins that hold more than is left in the finer rows.

    Only bins that `prune` has reached are suspect, the one that the finer rows begin in, which retention
    may have cut, and the one that a copy ends in. Elsewhere, finer rows that hold less were corrected
    after coarsening.
    """
    suspect = []
    for index in {grid.index for grid in finer if grid.index}:
        first, last = store.extent(with_value(INDEX_NAME, index)) or (0, 0)
        suspect.append(Range(0, max(first, store.coverages[index].pruned_until)))
        if index not in lineage:
            suspect.append(Range(last, last + 1))
    metrics = {name: kind for name, kind in schema.kinds.items() if kind is not Kind.PEAK}
    bins = (
        Range(start, coarse.ruler.end_of(start))
        for run in intersect(coarse.filled, union(widened(run, coarse.ruler) for run in suspect))
        for start in coarse.ruler.starts(*run)
    )
    for run in merge(touching(bins, filled_time(finer))):
        window = coarse.ruler.window(*run)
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
        yield from (Range(start, coarse.ruler.end_of(start)) for start in thinned)


def _bins_of(rebinner: Rebinner, window: Window) -> dict[int, Tallies]:
    return rebinner.chunk(window)[0].bins
