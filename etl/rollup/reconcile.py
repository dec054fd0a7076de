"""Decides what to write, delete and hold. Pure: fresh and stored rows in, plans out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from etl.rollup.history import Evidence, History
from etl.rollup.risks import Overrides, Risk
from etl.summaries.changes import Changes, Deletion, Mark
from etl.summaries.layout import Layout
from etl.summaries.row import Comparison, Row, StoredRow, Tally, add_up
from etl.window import Window, snap

Fresh = Mapping[int, Sequence[Row]]
"""By the start of their bin."""
Stored = Mapping[int, Comparison]


@dataclass
class Plan:
    """For one bin or, while the interval is changed, for a stretch that holds whole bins of both."""

    window: Window
    changes: Changes = field(default_factory=Changes)
    unchanged: int = 0
    holds: tuple[Risk, ...] = ()
    """If there are any, nothing is changed."""
    removed: dict[str, float] = field(default_factory=dict)
    """What overriding the holds would take from each metric."""


class Reconciler:
    def __init__(self, layout: Layout, overrides: Overrides, rewrite: bool = False) -> None:
        self._layout = layout
        self._overrides = overrides
        self._rewrite = rewrite
        self._history = History(layout)

    def plans(
        self, stretches: Sequence[Window], fresh: Fresh, stored: Stored, evidence: Evidence
    ) -> list[Plan]:
        """A bin that `stored` leaves out has no rows."""
        first_pass = [self._plan(window, fresh, stored, evidence) for window in stretches]
        # A later bin may have shown where an earlier one's records went.
        return [self._plan(p.window, fresh, stored, evidence) if p.holds else p for p in first_pass]

    def _plan(self, window: Window, fresh: Fresh, stored: Stored, evidence: Evidence) -> Plan:
        comparisons = [stored[start] for start in window.starts if start in stored]
        old = [row for comparison in comparisons for row in comparison.differing]
        equal_ids = {id for comparison in comparisons for id in comparison.equal_ids}
        rows = [row for start in window.starts for row in fresh.get(start, ())]
        new = [row for row in rows if row.id not in equal_ids]
        risks = self._risks(window, old, new, fresh, evidence) if old else set()
        if holds := tuple(risk for risk in Risk if risk in risks and not self._overrides.accepts(risk)):
            replacements = new if all(map(self._is_on_grid, old)) else rows
            return Plan(window, holds=holds, removed=self._history.removed(old, _tallies(replacements)))
        writes = rows if self._rewrite else new
        return Plan(window, self._changes(old, writes, fresh), unchanged=len(rows) - len(writes))

    def _risks(
        self, window: Window, old: list[StoredRow], new: list[Row], fresh: Fresh, evidence: Evidence
    ) -> set[Risk]:
        risks: set[Risk] = set()
        on_grid: dict[int, list[StoredRow]] = {}
        others: list[StoredRow] = []
        for row in old:
            (on_grid.setdefault(int(row.start), []) if self._is_on_grid(row) else others).append(row)
        for start, rows in on_grid.items():
            changed = [row.tally for row in new if row.start == start]
            risks |= self._history.risks(start, rows, changed, _tallies(fresh.get(start, ())), evidence)
        everything = [row.tally for start in window.starts for row in fresh.get(start, ())]
        if others and self._history.loses_across_intervals(others, everything):
            risks.add(Risk.LOST_IN_NEW_INTERVAL)
        kept_ids = {row.id for row in new}
        if everything and any(not row.has_origin and row.id not in kept_ids for row in old):
            risks.add(Risk.PREDECESSORS_ROW)
        return risks

    def _changes(self, old: list[StoredRow], writes: list[Row], fresh: Fresh) -> Changes:
        if not old:
            return Changes(gains=writes)
        changes = Changes()
        remaining = {row.id: row for row in old}
        giving = []
        for row in writes:
            replaced = remaining.pop(row.id, None)
            if replaced and self._gives_up_records(replaced, row.tally):
                giving.append(replaced)
                changes.reductions.append(row)
            else:
                changes.gains.append(row)
        changes.deletions = [Deletion(id) for id in remaining]
        # A lone step, or nothing but deletions, leaves no state that a rerun could misjudge.
        if changes.writes and changes.writes + len(remaining) > 1:
            changes.marks = self._marks([*giving, *remaining.values()], fresh)
        return changes

    def _marks(self, giving: list[StoredRow], fresh: Fresh) -> list[Mark]:
        starts = [snap(row.start, self._layout.interval) for row in giving]
        width = len(self._layout.columns)
        totals = {start: add_up(_tallies(fresh.get(start, ())), width) for start in set(starts)}
        return [Mark(row.id, totals[start]) for row, start in zip(giving, starts, strict=True)]

    def _gives_up_records(self, old: StoredRow, new: Tally) -> bool:
        return (
            old.settling is not None
            or not self._is_on_grid(old)
            or old.tally.key != new.key
            or old.tally.records > new.records
            or self._history.loss(old.tally._replace(provisional=0), new) is not None
        )

    def _is_on_grid(self, row: StoredRow) -> bool:
        return row.interval in (None, self._layout.interval) and row.start % self._layout.interval == 0


def _tallies(rows: Sequence[Row]) -> list[Tally]:
    return [row.tally for row in rows]
