"""The reconciler turns the keeper's decisions into a plan: the rows to write and delete, in a safe order."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from etl.rollup.history.evidence import Evidence
from etl.rollup.history.families import Family
from etl.rollup.history.keeping import Composed, Decision, Keeper
from etl.rollup.history.loss import Rules
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.summaries.changes import Changes, Mark
from etl.summaries.comparison import Fresh
from etl.summaries.factory import RowFactory
from etl.summaries.row import UNKNOWN_MEMBERS, BinSums, Comparison, Key, Rows, StoredRow, Tally, as_one_group
from etl.window import Window

Stored = Mapping[int, Comparison]


@dataclass
class Plan:
    """A plan is for one block."""

    window: Window
    changes: Changes = field(default_factory=Changes)
    unchanged: int = 0
    holds: tuple[Risk, ...] = ()
    """These need a person."""
    groups: set[Key] = field(default_factory=set)
    """These are the groups that are held."""
    removed: Mapping[str, float] = field(default_factory=dict)
    """Overriding the holds would take this much from each metric."""
    at_edge: list["Plan"] = field(default_factory=list)
    """Each is what would be held for one family, if retention did not explain its loss."""
    withheld: Counter[str] = field(default_factory=Counter)
    is_short: bool = False
    is_lowered: bool = False
    keeping: BinSums | None = None
    """The bin's rows will add up to this, if some of them keep what the source has lost."""


class Reconciler:
    def __init__(self, job: AnyJob) -> None:
        self._job = job
        self._ruler = job.window.ruler
        self._rules = Rules(job.source.shape, job.window.interval)
        self._keeper = Keeper(self._rules, job.manner)
        self._factory = RowFactory(job.source.shape, job.encoder)

    def plans(self, blocks: Sequence[Window], fresh: Fresh, stored: Stored, evidence: Evidence) -> list[Plan]:
        """Plan each block. A bin that `stored` leaves out has no rows."""
        moves = self._keeper.examiner.kinship.moved_to
        known, plans = len(moves), [self._plan(window, fresh, stored, evidence) for window in blocks]
        if len(moves) > known and any(plan.keeping for plan in plans):
            # A later bin has shown where an earlier one's records may have gone.
            return [self._plan(window, fresh, stored, evidence) for window in blocks]
        return plans

    def _plan(self, window: Window, fresh: Fresh, stored: Stored, evidence: Evidence) -> Plan:
        comparisons = [stored[start] for start in window.starts if start in stored]
        old = [row for comparison in comparisons for row in comparison.differing]
        equal_ids = set().union(*(comparison.equal_ids for comparison in comparisons))
        bins = [fresh[start] for start in window.starts if start in fresh]
        new = [rows.only([p for p, id in enumerate(rows.ids) if id not in equal_ids]) for rows in bins]
        on_grid = [row for row in old if self._is_on_grid(row)]
        decisions = [
            self._decision(start, on_grid, new, bins, evidence)
            for start in sorted({int(r.start) for r in on_grid})
        ]
        if window.bins > 1 or len(on_grid) < len(old):
            if holds := self._holds_of_block(old, bins, decisions, evidence.is_asked_for(window.after)):
                plan = Plan(window, holds=holds, removed=self._rules.removed(old, _tallies(bins)))
                return plan if evidence.is_asked_for(window.after) else Plan(window)
        elif decisions and decisions[0].composed:
            return self._plan_around(window, decisions[0], old, bins, equal_ids)
        writes = bins if self._job.manner.rewrite else new
        changes, is_lowered = self._changes(old, writes, bins, any(one.is_shortened for one in decisions))
        return Plan(window, changes, sum(map(len, bins)) - sum(map(len, writes)), is_lowered=is_lowered)

    def _decision(
        self, start: int, old: list[StoredRow], new: list[Rows], bins: list[Rows], evidence: Evidence
    ) -> Decision:
        rows = [row for row in old if row.start == start]
        ids = {id for own in bins if own.start == start for id in own.ids}
        if marks := [row.settling for row in rows if row.settling]:
            total = as_one_group(_tallies(bins, start), self._rules.width)
            if not all(self._rules.loss(mark, total) for mark in marks):
                # A run has accepted what these rows lose, and nothing has left the bin since.
                # Format 1 marked one row for its whole bin, and noted no members.
                is_for_all = any(mark.records and mark.members == UNKNOWN_MEMBERS for mark in marks)
                rows = [_excused(row) if row.settling or is_for_all else row for row in rows]
        return self._keeper.decide(start, rows, _tallies(new, start), ids, evidence)

    def _holds_of_block(
        self, old: list[StoredRow], bins: list[Rows], decisions: list[Decision], is_asked_for: bool
    ) -> tuple[Risk, ...]:
        """While the interval is changed, a block is replaced whole or not at all."""
        flags = self._job.manner.overrides.flags if is_asked_for else []
        risks = {risk for one in decisions for risk, _ in one.alarms}
        if not risks and any(one.composed for one in decisions):
            risks.add(Risk.FEWER_RECORDS)
        others = [row for row in old if not self._is_on_grid(row)]
        if others and self._rules.loses_across_intervals(others, _tallies(bins)):
            risks |= {Risk.LOST_IN_NEW_INTERVAL} - {risk for risk in Risk if risk.is_accepted_by(flags)}
        if bins and any(not row.has_origin for row in others) and "--force" not in flags:
            risks.add(Risk.PREDECESSORS_ROW)
        return tuple(risk for risk in Risk if risk in risks)

    def _plan_around(
        self, window: Window, decision: Decision, old: list[StoredRow], bins: list[Rows], equal_ids: set[str]
    ) -> Plan:
        """Plan a bin in which some groups' rows are not simply the fresh ones."""
        special = {one.group.key for one in decision.composed}
        plain = [
            rows.only([p for p, key in enumerate(rows.tallies.keys) if key not in special]) for rows in bins
        ]
        fresh_ids = {key: id for rows in bins for key, id in zip(rows.tallies.keys, rows.ids, strict=True)}
        made, untouched = self._rows_of(window.after, decision.composed, fresh_ids, old)
        stored = {row.id: (row.digest, row.tally.records) for row in old}
        equal_ids = equal_ids | {
            one.ids[0] for one in made if stored.get(one.ids[0]) == (one.digests[0], one.sums.records)
        }
        final = [*plain, *made]
        if not self._job.manner.rewrite:
            writes = [
                rows.only([p for p, id in enumerate(rows.ids) if id not in equal_ids]) for rows in final
            ]
        else:
            writes, equal_ids = final, set()
        staying = equal_ids | {row.id for row in untouched}
        changes, is_lowered = self._changes(
            [row for row in old if row.id not in staying], writes, bins, decision.is_shortened
        )
        sums = [
            *(rows.sums for rows in final),
            *(BinSums(1, row.tally.records, row.digest or 0) for row in untouched),
        ]
        return replace(
            self._held(window, decision.alarms),
            changes=changes,
            at_edge=[self._held(window, [loss]) for loss in decision.at_edge],
            unchanged=sum(map(len, final)) - sum(map(len, writes)),
            withheld=decision.withheld,
            is_short=decision.is_short,
            is_lowered=is_lowered,
            keeping=BinSums(*map(sum, zip(*sums, strict=True))),
        )

    def _held(self, window: Window, alarms: list[tuple[Risk, Family]]) -> Plan:
        held = [family for _, family in alarms]
        return Plan(
            window,
            holds=tuple(risk for risk in Risk if any(risk is found for found, _ in alarms)),
            groups={group.key for family in held for group in family.groups if group.rows},
            removed=self._rules.removed(
                [row for one in held for row in one.rows],
                [group.fresh for one in held for group in one.groups if group.fresh],
            ),
        )

    def _rows_of(
        self, start: int, composed: list[Composed], fresh_ids: dict[Key, str], old: list[StoredRow]
    ) -> tuple[list[Rows], list[StoredRow]]:
        """Make the composed rows, and list the stored rows that stay as they are."""
        resting = {one.group.key for one in composed if one.is_needless}
        claimed = {id for key, id in fresh_ids.items() if key not in resting}
        by_id = {row.id: row for row in old}
        made: list[Rows] = []
        untouched: list[StoredRow] = []
        for one in composed:
            ids = [row.id for row in one.group.rows]
            if one.is_needless and claimed.isdisjoint(ids):
                untouched += map(by_id.__getitem__, ids)
                continue
            # A row whose id another group now has moves to the id that is its own alone.
            id = (
                None
                if one.is_needless
                else fresh_ids.get(one.group.key) or next((i for i in ids if i not in claimed), None)
            )
            made.append(self._factory.row(start, one.tally, one.kept, self._job.is_complete(start), id))
        return made, untouched

    def _changes(
        self, old: list[StoredRow], writes: list[Rows], bins: list[Rows], must_mark: bool
    ) -> tuple[Changes, bool]:
        """Return the changes, and whether they take settled records out of a row."""
        if not old:
            return Changes(gains=writes), False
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
            changes.reductions += [rows.only(reductions)] if reductions else []
        changes.deletions = list(remaining)
        giving += remaining.values()
        # A lone step, or nothing but deletions, leaves no state that a rerun could misjudge. But the sign
        # that a record was cut short is in an earlier bin, and is gone once that is written.
        if must_mark or (changes.writes and changes.writes + len(remaining) > 1):
            changes.marks = self._marks(giving, bins)
        # An override may take a settled record out of a row that counts provisional ones too.
        is_overridden = any(flag != "--keep" for flag in self._job.manner.overrides.flags)
        return changes, any(is_overridden or not row.tally.provisional for row in giving)

    def _marks(self, giving: list[StoredRow], bins: list[Rows]) -> list[Mark]:
        starts = [self._ruler.floor(row.start) for row in giving]
        totals = {start: as_one_group(_tallies(bins, start), self._rules.width) for start in set(starts)}
        return [Mark(row.id, totals[start]) for row, start in zip(giving, starts, strict=True)]

    def _gives_up_records(self, old: StoredRow, new: Tally) -> bool:
        return (
            old.settling is not None
            or not self._is_on_grid(old)
            or old.tally.key != new.key
            or old.tally.records > new.records
            or (
                old.tally.members != new.members
                and self._rules.loss(old.tally._replace(provisional=0), new) is not None
            )
        )

    def _is_on_grid(self, row: StoredRow) -> bool:
        return row.interval in (None, self._ruler.interval) and row.start == self._ruler.floor(row.start)


def _excused(row: StoredRow) -> StoredRow:
    """Leave a row nothing to lose but what it keeps."""
    nothing = as_one_group([row.kept.tally] if row.kept else [], len(row.tally.values), row.tally.key)
    return row._replace(tally=nothing, has_origin=True, is_exact=True)


def _tallies(bins: Sequence[Rows], start: int | None = None) -> list[Tally]:
    return [tally for rows in bins if start in (None, rows.start) for tally in rows.tallies]
