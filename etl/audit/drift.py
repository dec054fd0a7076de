"""Drift is what living records have changed since the last run, and what the next one will simply write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from etl.audit.recompute import Expected
from etl.rollup.history.loss import Rules, identity_of
from etl.summaries.row import Key, Tally


class Stored(NamedTuple):
    tally: Tally
    """It leaves out what --keep has accepted as lost."""
    is_edited: bool
    """The row is not as a run wrote it."""


@dataclass(frozen=True)
class BothSides:
    """This is one bin, as the source gives it and as it is stored."""

    start: float
    expected: Mapping[Key, Expected]
    stored: Mapping[Key, Sequence[Stored]]
    """A group has one row, unless it is stored twice."""


class Drift:
    def __init__(self, rules: Rules, now: float, tolerances: Sequence[float]) -> None:
        self.living_since = now - rules.shape.mutability.living_for
        self._rules = rules
        self._tolerances = tolerances

    def explained(self, keys: Sequence[Key], bin: BothSides) -> set[Key]:
        """Return those of the groups whose rows may have been right when they were last written."""
        changing = self._rules.shape.changing_places
        living = {identity_of(key, changing) for key, row in bin.expected.items() if row.living}
        is_recent = bin.start + self._rules.interval > self.living_since

        def is_explained(key: Key) -> bool:
            row, copies = bin.expected.get(key) or Expected(), bin.stored.get(key, ())
            has_living = identity_of(key, changing) in living
            if len(copies) != 1:
                return not copies and has_living and row.records == row.living
            ((stored, is_edited),) = copies
            if is_edited or not (has_living or (stored.provisional and is_recent)):
                return False
            # A record that has changed a key leaves its group, and is no loss.
            return self._has_the_settled(stored, row) and bool(changing or not self._is_loss(stored, row))

        return set(filter(is_explained, keys))

    def _has_the_settled(self, stored: Tally, row: Expected) -> bool:
        """Say whether the row holds the part of the records that are no longer living."""
        return stored.records >= row.records - row.living and all(
            stored.values[column]
            >= total - row.living_sums.get(column, 0) - self._tolerances[column] * row.magnitude(column)
            for column, total in row.sums.items()
            if column not in row.negative_sums
        )

    def _is_loss(self, stored: Tally, row: Expected) -> bool:
        values = tuple(map(row.value, range(self._rules.width)))
        fresh = stored._replace(records=row.records, provisional=min(row.living, stored.provisional))
        return self._rules.loss(stored, fresh._replace(values=values)) is not None
