"""These rules say whether replacing a bin's stored rows would lose history. They do no I/O.

A stored figure may fall only when the run can tell why:

- the group has the same records, and the source has restated them;
- the records were provisional, and turned out shorter;
- the same records are now in another group of the bin;
- or the metric is one that drifts.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from etl.metric import UNKNOWN, Kind
from etl.rollup.history.risks import Risk
from etl.summaries.row import UNKNOWN_MEMBERS, StoredRow, Tallies, Tally, as_one_group
from etl.summaries.shape import LIVING_FOR, Shape

_TOLERANCE = 1e-9

Identity = tuple[str | None, ...]
"""An identity is a group's key, with None in the places that loss is judged without."""
Groups = dict[Identity, Tally]


@dataclass(frozen=True)
class Evidence:
    """Evidence is what is known of the source, besides its tallies."""

    earliest_start: float | None
    """None if it is empty. A provisional record that was cut short is still there, and began no later."""
    truncated_metrics: Collection[str] = ()
    lacking: Callable[[], Collection[str]] = tuple
    """It gives the keys and metrics whose fields no record near the bin has, and is seldom called."""
    thinned_before: float = -math.inf
    """Before this, another record in the place of a stored one is a loss, however large it is."""


class History:
    """A history remembers which groups have traded records, which explains other bins."""

    def __init__(self, shape: Shape, interval: int, now: float) -> None:
        self._shape = shape
        self._interval = interval
        self._now = now
        self._width = len(shape.metrics)
        self._steady = shape.places_of(shape.mutability.steady)
        self._kinds = list(shape.kinds.values())
        self._moved_to: dict[Identity, Identity] = {}

    def risks(
        self,
        start: int,
        stored: Sequence[StoredRow],
        fresh: Sequence[Tally],
        whole_bin: Tallies | tuple[()],
        evidence: Evidence,
    ) -> set[Risk]:
        """`stored` and `fresh` leave out the rows on which they agree; `whole_bin` is every fresh tally."""
        risks = self._judge(start, stored, fresh, evidence)
        marks = [row.settling for row in stored if row.settling]
        if risks and marks:
            total = as_one_group(list(whole_bin), self._width)
            if not all(self.loss(mark, total) for mark in marks):
                # A run accepted what these rows lose, and nothing has left the bin since.
                risks = self._judge(start, self._unjudged(stored), fresh, evidence)
        if risks and not whole_bin:
            return {Risk.EMPTIED}
        return risks

    def loses_across_intervals(self, stored: Sequence[StoredRow], fresh: Sequence[Tally]) -> bool:
        """Judge the rows of another interval, whose resource-seconds carry over while counts do not."""
        settled = [r for r in stored if r.is_complete and not (r.tally.provisional or r.settling)]
        before, after = self._in_amounts(settled, fresh)
        judged = self._steady or [c for c, kind in enumerate(self._kinds) if kind is not Kind.PEAK]
        ignored = self._ignored_places(settled)
        return any(
            row.tally.records > self._of(after, _identity(row.tally, ignored)).records for row in settled
        ) or any(_has_fallen(old, self._of(after, group), judged) for group, old in before.items())

    def removed(self, stored: Sequence[StoredRow], fresh: Sequence[Tally]) -> dict[str, float]:
        """Say by metric how much the groups would lose: levels in resource-hours, the others as they are."""
        before, after = self._in_amounts(stored, fresh)
        removed: dict[str, float] = defaultdict(float)
        for group, old in before.items():
            new = self._of(after, group)
            for column, name in enumerate(self._shape.metrics):
                if self._kinds[column] is not Kind.PEAK and _is_less(new.values[column], old.values[column]):
                    removed[name] += old.values[column] - new.values[column]
        return removed

    def loss(self, old: Tally, new: Tally) -> Risk | None:
        """Say whether records have left one group, as far as its two tallies show."""
        if old.provisional:
            has_fewer_settled = new.records - new.provisional < old.records - old.provisional
            return Risk.FEWER_RECORDS if new.records < old.records and has_fewer_settled else None
        if new.records < old.records:
            return Risk.FEWER_RECORDS
        if not _has_same_records(old, new) and _has_fallen(old, new, self._steady):
            return Risk.REPLACED_RECORDS
        return None

    def _judge(
        self, start: int, stored: Sequence[StoredRow], fresh: Sequence[Tally], evidence: Evidence
    ) -> set[Risk]:
        ignored = self._ignored_places(stored)
        began = evidence.earliest_start
        may_shrink = began is not None and began < start + self._interval
        before = self._grouped((_comparable(row, may_shrink) for row in stored), ignored)
        after = self._grouped(fresh, ignored)
        risks: set[Risk] = set()
        if losers := [group for group, old in before.items() if self.loss(old, self._of(after, group))]:
            is_growing = start + self._interval > self._now - LIVING_FOR or not all(
                row.is_complete for row in stored
            )
            self._learn_moves(losers, before, after, is_growing)
            if self._moves_to_unknown(losers, before, after):
                risks.add(Risk.MISSING_FIELD)
            before, after = self._merged(before), self._merged(after)
        for group, old in before.items():
            new = self._of(after, group)
            if risk := self.loss(old, new) or self._degradation(old, new, evidence):
                risks.add(risk)
            elif start < evidence.thinned_before and _is_swapped(old, new):
                risks.add(Risk.REPLACED_RECORDS)
        if not risks and self._has_field_vanished(stored, fresh, evidence):
            risks.add(Risk.MISSING_FIELD)
        return risks

    def _degradation(self, old: Tally, new: Tally, evidence: Evidence) -> Risk | None:
        """The records are there, but say less than they did."""
        if evidence.truncated_metrics and _has_fallen(
            old, new, self._shape.places_of(evidence.truncated_metrics)
        ):
            return Risk.TRUNCATED
        if not old.provisional and any(old.values[c] > 0 == new.values[c] for c in self._steady):
            return Risk.MISSING_FIELD
        return None

    def _has_field_vanished(
        self, stored: Sequence[StoredRow], fresh: Sequence[Tally], evidence: Evidence
    ) -> bool:
        """A metric that drifts may reach zero, and a key may change, but not for want of their fields."""
        settled = [row for row in stored if not row.tally.provisional]
        if not (settled and fresh):
            return False
        zeroed = _columns_in_use(row.tally for row in settled) - _columns_in_use(fresh)
        if any(self._shape.metrics[column] in evidence.lacking() for column in zeroed):
            return True
        for place, name in enumerate(self._shape.keys):
            values = {row.tally.key[place] for row in settled if place not in row.lacking_keys}
            is_gone = values - {UNKNOWN} - {tally.key[place] for tally in fresh}
            if is_gone and name in evidence.lacking():
                return True
        return False

    def _learn_moves(self, losers: list[Identity], before: Groups, after: Groups, is_growing: bool) -> None:
        def trade_records(groups: Sequence[Identity]) -> bool:
            old = as_one_group([before[group] for group in groups if group in before], self._width)
            new = as_one_group([after[group] for group in groups if group in after], self._width)
            if not _has_same_records(old, new):
                return False
            return bool(old.provisional) or not (
                _has_fallen(old, new, self._steady)
                or (_has_fallen(new, old, self._steady) and not is_growing)
            )

        changes = {group: _change(before.get(group), after.get(group)) for group in before | after}
        changed = [group for group, change in changes.items() if change != (0, 0) or group in losers]
        if trade_records(changed):
            self._join(changed)
            return
        by_change = {changes[group]: group for group in changed}
        for loser in losers:
            records, members = changes[loser]
            gainer = by_change.get((-records, -members))
            if gainer not in (None, loser) and gainer and trade_records([loser, gainer]):
                self._join([loser, gainer])

    def _moves_to_unknown(self, losers: list[Identity], before: Groups, after: Groups) -> bool:
        """Records that lose their label were not relabelled."""
        trading = {self._root(group) for group in losers}
        gains: Counter[tuple[Identity, int, bool]] = Counter()
        for sign, groups in ((-1, before), (1, after)):
            for group, tally in groups.items():
                if (root := self._root(group)) in trading:
                    for place, value in enumerate(group):
                        gains[root, place, value == UNKNOWN] += sign * tally.records
        return any(gains[root, place, True] > 0 > gains[root, place, False] for root, place, _ in gains)

    def _join(self, groups: Sequence[Identity]) -> None:
        root = self._root(groups[0])
        for other in {self._root(group) for group in groups} - {root}:
            self._moved_to[other] = root

    def _root(self, group: Identity) -> Identity:
        while group in self._moved_to:
            group = self._moved_to[group]
        return group

    def _merged(self, groups: Groups) -> Groups:
        return self._added_up((self._root(group), tally) for group, tally in groups.items())

    def _grouped(self, tallies: Iterable[Tally], ignored: Collection[int]) -> Groups:
        return self._added_up((_identity(tally, ignored), tally) for tally in tallies)

    def _added_up(self, tallies: Iterable[tuple[Identity, Tally]]) -> Groups:
        parts = defaultdict(list)
        for group, tally in tallies:
            parts[group].append(tally)
        return {
            group: as_one_group(some, self._width) if some[1:] else some[0] for group, some in parts.items()
        }

    def _of(self, groups: Groups, group: Identity) -> Tally:
        return groups.get(group) or as_one_group([], self._width)

    def _ignored_places(self, stored: Sequence[StoredRow]) -> set[int]:
        return set(self._shape.changing_places).union(*(row.lacking_keys for row in stored))

    def _in_amounts(self, stored: Sequence[StoredRow], fresh: Sequence[Tally]) -> tuple[Groups, Groups]:
        """Give both sides by group, with levels as resource-hours, so that any intervals can be compared."""

        def scaled(tally: Tally, interval: int | None) -> Tally:
            hours = (interval or math.nan) / 3600
            pairs = zip(tally.values, self._kinds, strict=True)
            return tally._replace(values=tuple(v * hours if kind is Kind.LEVEL else v for v, kind in pairs))

        ours, ignored = self._interval, self._ignored_places(stored)
        old = (scaled(row.tally, row.interval or (None if row.start % ours else ours)) for row in stored)
        return self._grouped(old, ignored), self._grouped((scaled(tally, ours) for tally in fresh), ignored)

    def _unjudged(self, stored: Sequence[StoredRow]) -> list[StoredRow]:
        # Format 1 marked one row for its whole bin, and noted no members.
        if any(row.settling and row.settling.members == UNKNOWN_MEMBERS for row in stored):
            return []
        return [row for row in stored if not row.settling]


def _identity(tally: Tally, ignored: Collection[int]) -> Identity:
    if not ignored:
        return tally.key
    return tuple(None if place in ignored else value for place, value in enumerate(tally.key))


def _comparable(row: StoredRow, may_shrink: bool) -> Tally:
    tally = row.tally
    if not row.has_origin:
        tally = tally._replace(values=(math.nan,) * len(tally.values))
    return tally._replace(provisional=0) if tally.provisional and not may_shrink else tally


def _change(old: Tally | None, new: Tally | None) -> tuple[int, int]:
    """Return the change in a group's count, and in its members."""
    records = (new.records if new else 0) - (old.records if old else 0)
    if old and old.members == UNKNOWN_MEMBERS:
        return records, 0
    return records, (new.members if new else 0) - (old.members if old else 0)


def _has_same_records(old: Tally, new: Tally) -> bool:
    return new.records == old.records and old.members in (UNKNOWN_MEMBERS, new.members)


def _is_swapped(old: Tally, new: Tally) -> bool:
    return new.records == old.records and not old.provisional and not _has_same_records(old, new)


def _has_fallen(old: Tally, new: Tally, columns: Iterable[int]) -> bool:
    return any(_is_less(new.values[column], old.values[column]) for column in columns)


def _is_less(new: float, old: float) -> bool:
    """Compare two figures, and say no where either is not known."""
    return new < old - _TOLERANCE * abs(old)


def _columns_in_use(tallies: Iterable[Tally]) -> set[int]:
    columns = zip(*(tally.values for tally in tallies), strict=True)
    return {column for column, values in enumerate(columns) if any(abs(value) > 0 for value in values)}
