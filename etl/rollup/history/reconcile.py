"""The reconciler decides what to write, delete and hold. It takes fresh and stored rows, and does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from etl.rollup.history.loss import Evidence, History
from etl.rollup.history.risks import Risk
from etl.rollup.options import Manner
from etl.summaries.changes import Changes, Mark
from etl.summaries.comparison import Fresh
from etl.summaries.row import Comparison, Rows, StoredRow, Tally, as_one_group
from etl.summaries.shape import Shape
from etl.window import Window, snap

Stored = Mapping[int, Comparison]


@dataclass
class Plan:
    """A plan is for one block."""

    window: Window
    changes: Changes = field(default_factory=Changes)
    unchanged: int = 0
    holds: tuple[Risk, ...] = ()
    """If there are any, nothing is changed."""
    removed: dict[str, float] = field(default_factory=dict)
    """Overriding the holds would take this much from each metric."""


class Reconciler:
    def __init__(self, shape: Shape, interval: int, now: float, manner: Manner) -> None:
        self._width = len(shape.metrics)
        self._interval = interval
        self._flags = manner.overrides.flags
        self._rewrite = manner.rewrite
        self._history = History(shape, interval, now)

    def plans(self, blocks: Sequence[Window], fresh: Fresh, stored: Stored, evidence: Evidence) -> list[Plan]:
        """Plan each block. A bin that `stored` leaves out has no rows."""
        first_pass = [self._plan(window, fresh, stored, evidence) for window in blocks]
        # A later bin may have shown where an earlier one's records went.
        return [self._plan(p.window, fresh, stored, evidence) if p.holds else p for p in first_pass]

    def _plan(self, window: Window, fresh: Fresh, stored: Stored, evidence: Evidence) -> Plan:
        comparisons = [stored[start] for start in window.starts if start in stored]
        old = [row for comparison in comparisons for row in comparison.differing]
        equal_ids = set().union(*(comparison.equal_ids for comparison in comparisons))
        bins = [fresh[start] for start in window.starts if start in fresh]
        new = [rows.only([p for p, id in enumerate(rows.ids) if id not in equal_ids]) for rows in bins]
        risks = self._risks(old, new, bins, evidence) if old else set()
        if holds := tuple(risk for risk in Risk if risk in risks and not risk.is_accepted_by(self._flags)):
            replacements = new if all(map(self._is_on_grid, old)) else bins
            return Plan(window, holds=holds, removed=self._history.removed(old, _tallies(replacements)))
        writes = bins if self._rewrite else new
        return Plan(window, self._changes(old, writes, bins), sum(map(len, bins)) - sum(map(len, writes)))

    def _risks(
        self, old: list[StoredRow], new: list[Rows], bins: list[Rows], evidence: Evidence
    ) -> set[Risk]:
        risks: set[Risk] = set()
        on_grid: dict[int, list[StoredRow]] = {}
        others: list[StoredRow] = []
        for row in old:
            (on_grid.setdefault(int(row.start), []) if self._is_on_grid(row) else others).append(row)
        for start, rows in on_grid.items():
            whole_bin = next((own.tallies for own in bins if own.start == start), ())
            risks |= self._history.risks(start, rows, _tallies(new, start), whole_bin, evidence)
        if others and self._history.loses_across_intervals(others, _tallies(bins)):
            risks.add(Risk.LOST_IN_NEW_INTERVAL)
        kept_ids = {id for rows in new for id in rows.ids}
        if bins and any(not row.has_origin and row.id not in kept_ids for row in old):
            risks.add(Risk.PREDECESSORS_ROW)
        return risks

    def _changes(self, old: list[StoredRow], writes: list[Rows], bins: list[Rows]) -> Changes:
        if not old:
            return Changes(gains=writes)
        changes = Changes()
        remaining = {row.id: row for row in old}
        giving = []
        for rows in writes:
            gains, reductions = [], []
            for place, (id, tally) in enumerate(zip(rows.ids, rows.tallies, strict=True)):
                if (replaced := remaining.pop(id, None)) and self._gives_up_records(replaced, tally):
                    giving.append(replaced)
                    reductions.append(place)
                else:
                    gains.append(place)
            changes.gains.append(rows.only(gains))
            changes.reductions.append(rows.only(reductions))
        changes.deletions = list(remaining)
        # A lone step, or nothing but deletions, leaves no state that a rerun could misjudge.
        if changes.writes and changes.writes + len(remaining) > 1:
            changes.marks = self._marks([*giving, *remaining.values()], bins)
        return changes

    def _marks(self, giving: list[StoredRow], bins: list[Rows]) -> list[Mark]:
        starts = [snap(row.start, self._interval) for row in giving]
        totals = {start: as_one_group(_tallies(bins, start), self._width) for start in set(starts)}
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
        return row.interval in (None, self._interval) and row.start % self._interval == 0


def _tallies(bins: Sequence[Rows], start: int | None = None) -> list[Tally]:
    return [tally for rows in bins if start in (None, rows.start) for tally in rows.tallies]
