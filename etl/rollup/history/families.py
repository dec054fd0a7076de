"""A family is the groups of one bin that are judged as one, because records move between them.

Most families are one group. Groups join where they differ only in keys that change, and where one has lost
exactly the records that another has gained, as when a site is renamed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from etl.metric import UNKNOWN
from etl.rollup.history.loss import Identity, Rules, has_fallen, have_same_records, identity_of
from etl.summaries.row import (
    UNKNOWN_LIVES,
    UNKNOWN_MEMBERS,
    Horizon,
    Kept,
    Key,
    StoredRow,
    Tally,
    as_one_group,
    without,
)


@dataclass
class Group:
    """A group has its stored rows, of which there is usually one, and its fresh tally if it has records."""

    key: Key
    width: int
    rows: list[StoredRow] = field(default_factory=list)
    fresh: Tally | None = None

    @cached_property
    def kept(self) -> Kept | None:
        return joined([row.kept for row in self.rows if row.kept], self.width)

    @cached_property
    def live(self) -> Tally:
        """This is what the stored rows hold of the records that the source had when they were written."""
        parts = (without(row.tally, row.kept.tally) if row.kept else row.tally for row in self.rows)
        return as_one_group(parts, self.width, self.key)


@dataclass(eq=False)
class Family:
    groups: list[Group]

    @cached_property
    def rows(self) -> list[StoredRow]:
        return [row for group in self.groups for row in group.rows]

    @cached_property
    def whole(self) -> Tally:
        return self._comparable(self.sum(row.tally for row in self.rows))

    @cached_property
    def live(self) -> Tally:
        return self._comparable(self.sum(group.live for group in self.groups))

    @cached_property
    def fresh(self) -> Tally:
        return self.sum(group.fresh for group in self.groups if group.fresh)

    @cached_property
    def kept(self) -> Kept | None:
        return joined([group.kept for group in self.groups if group.kept], self.groups[0].width)

    def horizon(self, may_all_live: bool) -> Horizon | None:
        """No record that the rows hold is beyond it. It is None where they do not say."""
        live, of_kept = self.live, [self.kept.horizon] if self.kept else []
        if not live.records:
            return furthest(of_kept) if of_kept else Horizon(0, 0)
        if live.lives == UNKNOWN_LIVES:
            return None
        return Horizon.at(live.lives.horizon, may_all_live or bool(live.provisional))

    def sum(self, tallies: Iterable[Tally]) -> Tally:
        return as_one_group(tallies, self.groups[0].width)

    def _comparable(self, tally: Tally) -> Tally:
        is_exact = all(row.is_exact for row in self.rows)
        return tally if is_exact else tally._replace(values=(math.nan,) * len(tally.values))


def furthest(horizons: Sequence[Horizon | None]) -> Horizon | None:
    """Return a horizon that only the records beyond all of these are beyond."""
    known = list(filter(None, horizons))
    if len(known) < len(horizons):
        return None
    return Horizon(*map(max, zip(*known, strict=True)))


def joined(parts: Sequence[Kept], width: int) -> Kept | None:
    if len(parts) < 2:
        return next(iter(parts), None)
    lives = UNKNOWN_LIVES._replace(first_start=max(part.tally.lives.first_start for part in parts))
    tally = as_one_group((part.tally for part in parts), width)._replace(lives=lives)
    return Kept(tally, furthest([part.horizon for part in parts]), all(part.is_accepted for part in parts))


class Kinship:
    """Kinship remembers which groups have traded records, to explain bins that also gained others."""

    def __init__(self, rules: Rules) -> None:
        self.moved_to: dict[Identity, Identity] = {}
        self._rules = rules
        self._strangers: set[frozenset[Identity]] = set()
        """What one of these lost and another gained has the same starts, but other amounts."""

    def families(self, stored: Sequence[StoredRow], fresh: Iterable[Tally], is_growing: bool) -> list[Family]:
        """`is_growing` says that living records may still be adding time to the bin."""
        groups = {tally.key: Group(tally.key, self._rules.width, fresh=tally) for tally in fresh}
        for row in stored:
            groups.setdefault(row.tally.key, Group(row.tally.key, self._rules.width)).rows.append(row)
        ignored = self._rules.ignored_places(stored)
        alike = _families((identity_of(key, ignored), group) for key, group in groups.items())
        # Provisional records move too.
        losers = [
            name
            for name, one in alike.items()
            if self._rules.loss(one.whole._replace(provisional=0), one.fresh)
        ]
        if not losers:
            return list(alike.values())
        self._learn_moves(losers, alike, is_growing)
        return list(
            _families(
                (self._root(name), group) for name, one in alike.items() for group in one.groups
            ).values()
        )

    def _learn_moves(self, losers: list[Identity], alike: dict[Identity, Family], is_growing: bool) -> None:
        def trade_records(names: Sequence[Identity]) -> bool:
            both = Family([group for name in names for group in alike[name].groups])
            old, new, steady = both.whole, both.fresh, self._rules.only_growing
            if old.provisional or not have_same_records(old, new):
                return have_same_records(old, new)
            may_grow = is_growing and self._rules.shape.mutability.may_all_live
            if has_fallen(old, new, steady) or (has_fallen(new, old, steady) and not may_grow):
                self._strangers.add(frozenset(names))
            return frozenset(names) not in self._strangers

        changes = {name: _change(family.whole, family.fresh) for name, family in alike.items()}
        changed = [name for name, change in changes.items() if change != (0, 0) or name in losers]
        if trade_records(changed):
            self._join(changed)
            return
        by_change = {changes[name]: name for name in changed}
        for loser in losers:
            records, members = changes[loser]
            gainer = by_change.get((-records, -members))
            if gainer is not None and gainer != loser and trade_records([loser, gainer]):
                self._join([loser, gainer])

    def _join(self, names: Sequence[Identity]) -> None:
        root = self._root(names[0])
        for other in {self._root(name) for name in names} - {root}:
            self.moved_to[other] = root

    def _root(self, name: Identity) -> Identity:
        while name in self.moved_to:
            name = self.moved_to[name]
        return name


def loses_labels(family: Family, ignored: Iterable[int]) -> bool:
    """Say whether records have moved to `unknown`, which is no relabelling."""
    gains: Counter[tuple[int, bool]] = Counter()
    for group in family.groups:
        for place, value in enumerate(group.key):
            gains[place, value == UNKNOWN] += (group.fresh.records if group.fresh else 0) - group.live.records
    return any(gains[place, True] > 0 > gains[place, False] for place, _ in gains if place not in ignored)


def _families(named: Iterable[tuple[Identity, Group]]) -> dict[Identity, Family]:
    parts = defaultdict(list)
    for name, group in named:
        parts[name].append(group)
    return {name: Family(groups) for name, groups in parts.items()}


def _change(old: Tally, new: Tally) -> tuple[int, int]:
    """Return the change in a family's count, and in its members."""
    is_known = old.members != UNKNOWN_MEMBERS or not old.records
    return new.records - old.records, new.members - old.members if is_known else 0
