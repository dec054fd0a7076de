"""These rules say whether records have left a group, as far as two of its tallies show.

Runs and `verify` both judge by them.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from etl.metric import Kind
from etl.rollup.history.risks import Risk
from etl.summaries.row import TOLERANCE, UNKNOWN_LIVES, UNKNOWN_MEMBERS, Key, StoredRow, Tally, as_one_group
from etl.summaries.shape import Shape

Identity = tuple[str | None, ...]
"""An identity is a group's key, with None in the places that loss is judged without."""


class Rules:
    def __init__(self, shape: Shape, interval: int) -> None:
        self.shape = shape
        self.interval = interval
        self.width = len(shape.metrics)
        self.only_growing = shape.places_of(shape.mutability.only_growing)
        self._steady = shape.places_of(shape.mutability.steady)
        self._kinds = list(shape.kinds.values())

    def loss(self, old: Tally, new: Tally) -> Risk | None:
        if old.provisional:
            has_fewer_settled = new.records - new.provisional < old.records - old.provisional
            return Risk.FEWER_RECORDS if new.records < old.records and has_fewer_settled else None
        if new.records < old.records:
            return Risk.FEWER_RECORDS
        if not have_same_records(old, new) and has_fallen(old, new, self.only_growing):
            return Risk.REPLACED_RECORDS
        return None

    def degradation(self, old: Tally, new: Tally, truncated: Collection[str]) -> Risk | None:
        """Say whether the records are there, but tell less than they did."""
        if truncated and has_fallen(old, new, self.shape.places_of(truncated)):
            return Risk.TRUNCATED
        is_zeroed = any(old.values[place] > 0 == new.values[place] for place in self._steady)
        return Risk.MISSING_FIELD if is_zeroed and not (old.provisional or has_end_moved(old, new)) else None

    def loses_across_intervals(self, stored: Sequence[StoredRow], fresh: Sequence[Tally]) -> bool:
        """Judge the rows of another interval, whose resource-seconds carry over while counts do not."""
        settled = [row for row in stored if row.is_complete and not (row.tally.provisional or row.settling)]
        before, after = self._in_amounts(settled, fresh)
        judged = self._steady or [place for place, kind in enumerate(self._kinds) if kind is not Kind.PEAK]
        ignored = self.ignored_places(settled)
        return any(
            row.tally.records > after[identity_of(row.tally.key, ignored)].records for row in settled
        ) or any(has_fallen(old, after[group], judged) for group, old in before.items())

    def removed(self, stored: Sequence[StoredRow], fresh: Sequence[Tally]) -> dict[str, float]:
        """Say by metric how much the groups would lose: levels in resource-hours, the others as they are."""
        before, after = self._in_amounts(stored, fresh)
        return self._differences((old, after[group]) for group, old in before.items())

    def excess(self, more: Tally, less: Tally) -> dict[str, float]:
        """Say by metric, as `removed` does, how much more one tally of a bin has than another."""
        return self._differences([(self._scaled(more, self.interval), self._scaled(less, self.interval))])

    def ignored_places(self, stored: Iterable[StoredRow]) -> frozenset[int]:
        return self.shape.changing_places.union(*(row.lacking_keys for row in stored))

    def _differences(self, pairs: Iterable[tuple[Tally, Tally]]) -> dict[str, float]:
        differences: dict[str, float] = defaultdict(float)
        for more, less in pairs:
            for place, name in enumerate(self.shape.metrics):
                if self._kinds[place] is not Kind.PEAK and has_fallen(more, less, [place]):
                    differences[name] += more.values[place] - less.values[place]
        return differences

    def _in_amounts(
        self, stored: Sequence[StoredRow], fresh: Sequence[Tally]
    ) -> tuple[dict[Identity, Tally], dict[Identity, Tally]]:
        """Give both sides by group, with levels as resource-hours, so that any intervals can be compared."""
        ours, ignored = self.interval, self.ignored_places(stored)

        def grouped(tallies: Iterable[Tally]) -> dict[Identity, Tally]:
            parts = defaultdict(list)
            for tally in tallies:
                parts[identity_of(tally.key, ignored)].append(tally)
            whole = {group: as_one_group(own, self.width) for group, own in parts.items()}
            return defaultdict(lambda: as_one_group([], self.width), whole)

        old = (
            self._scaled(row.tally, row.interval or (None if row.start % ours else ours)) for row in stored
        )
        return grouped(old), grouped(self._scaled(tally, ours) for tally in fresh)

    def _scaled(self, tally: Tally, interval: int | None) -> Tally:
        hours = (interval or math.nan) / 3600
        pairs = zip(tally.values, self._kinds, strict=True)
        return tally._replace(
            values=tuple(value * hours if kind is Kind.LEVEL else value for value, kind in pairs)
        )


def identity_of(key: Key, ignored: Collection[int]) -> Identity:
    return tuple(None if place in ignored else value for place, value in enumerate(key)) if ignored else key


def have_same_records(old: Tally, new: Tally) -> bool:
    return new.records == old.records and old.members in (UNKNOWN_MEMBERS, new.members)


def has_end_moved(old: Tally, new: Tally) -> bool:
    """Say whether an end has moved into the bin or out of it, which may make a figure zero."""
    return UNKNOWN_LIVES not in (old.lives, new.lives) and old.lives.ended != new.lives.ended


def has_fallen(old: Tally, new: Tally, places: Iterable[int]) -> bool:
    """Compare some figures. One that is not known on either side has not fallen."""
    return any(new.values[place] < old.values[place] - TOLERANCE * abs(old.values[place]) for place in places)
