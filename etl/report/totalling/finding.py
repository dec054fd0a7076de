"""This module finds the rows of a range."""

from dataclasses import dataclass, replace

from etl.ranges import Range, difference, holes, union, widened
from etl.report.totalling.coverage import Grid, common_ruler, survey
from etl.report.totalling.tiers import count_once
from etl.report.totalling.totals import Selected
from etl.summaries.coverage import QUIET_START
from etl.summaries.schema import Schema
from etl.summaries.selection import EVERY_DOCUMENT, Selection
from etl.summaries.store import Store


@dataclass(frozen=True)
class Summaries:
    """The summaries are the index, alias, pattern or list that is being reported on."""

    store: Store
    schema: Schema
    assumed_interval: int
    """This is the bin length of rows that record none."""
    now: int
    of_sources: Selection = EVERY_DOCUMENT

    def rows_in(self, span: Range) -> Selected:
        rows = Selected(self.store, self._survey(span), EVERY_DOCUMENT, self.now)
        if len(self.schema.fields.indices) == 1 or all(grid.index is None for grid in rows.grids):
            return rows
        # Which tier answers for a coarse bin must not depend on how much of that bin was asked for.
        reach = widened(span, common_ruler(rows.grids))
        for grid in rows.grids:
            reach = widened(reach, grid.ruler)
        grids = count_once(rows if reach == span else replace(rows, grids=self._survey(reach)), self.schema)
        inside = [grid.without(holes(grid.hull, [widened(span, grid.ruler)])) for grid in grids]
        return replace(rows, grids=[grid for grid in inside if grid.filled])

    def summarized(self) -> list[Range]:
        """Return the time that was summarized and not pruned. Where it has no rows, nothing ran."""
        coverages = self.store.coverages.values()
        runs = union(*(difference(own.summarized, [Range(0, own.pruned_until)]) for own in coverages))
        if not runs:
            return runs
        # Long before the first row, the rows may have been deleted, or this source was not yet collected.
        first, _ = self.store.extent(self.of_sources) or (self.now, 0)
        return difference(runs, [Range(0, first - QUIET_START)])

    def _survey(self, span: Range) -> list[Grid]:
        return survey(self.store, self.schema, span, self.of_sources, self.assumed_interval, self.now)
