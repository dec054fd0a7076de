"""Tells drift, which living records cause between two runs, from a real difference. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from etl.audit.recompute import Expected
from etl.summaries.row import Key, Tally
from etl.summaries.shape import Shape


@dataclass(frozen=True)
class BothSides:
    """One bin, as the source gives it and as it is stored."""

    start: float
    expected: Mapping[Key, Expected]
    stored: Mapping[Key, Sequence[Tally]]
    """A group has one tally, unless it is stored twice."""

    def counts_every_record(self, key: Key) -> bool:
        row = self.expected.get(key)
        return row is not None and [tally.records for tally in self.stored.get(key, ())] == [row.records]


class Drift:
    def __init__(self, shape: Shape, interval: int, now: float, tolerances: Sequence[float]) -> None:
        self.living_since = now - shape.mutability.living_for
        self._interval = interval
        self._tolerances = tolerances
        self._changing = shape.changing_places
        self._only_growing = shape.places_of(shape.mutability.only_growing)

    def explained(self, keys: Sequence[Key], this: BothSides, following: BothSides | None) -> set[Key]:
        """Those of the groups whose rows may have been right when they were last written."""
        living = {self._lifelong(key) for key, row in this.expected.items() if row.living}
        is_recent = this.start + self._interval > self.living_since
        if is_recent or (following and following.start != this.start + self._interval):
            following = None

        def is_explained(key: Key) -> bool:
            row, copies = this.expected.get(key) or Expected(), this.stored.get(key, ())
            has_living = self._lifelong(key) in living
            if len(copies) != 1:
                return not copies and has_living and row.records == row.living
            (stored,) = copies
            if not (
                (has_living or (stored.provisional and is_recent)) and self._has_the_settled(stored, row)
            ):
                return False
            if stored.provisional or self._changing:
                return True
            # The last run saw every living record outlive this bin, so none has since added time to it.
            is_final = bool(following and following.counts_every_record(key)) and this.counts_every_record(
                key
            )
            return self._has_only_grown(stored, row, is_final)

        return set(filter(is_explained, keys))

    def _lifelong(self, key: Key) -> Key:
        return tuple(value for place, value in enumerate(key) if place not in self._changing)

    def _has_the_settled(self, stored: Tally, row: Expected) -> bool:
        """Whatever the living do, the others' part of the row must be there."""
        return stored.records >= row.records - row.living and all(
            stored.values[column] >= total - row.living_sums.get(column, 0) - self._slack(row, column)
            for column, total in row.sums.items()
            if column not in row.negative_sums
        )

    def _has_only_grown(self, stored: Tally, row: Expected, is_final: bool) -> bool:
        """Living on only adds to a row's count and to its steady metrics."""
        for column in self._only_growing:
            growth, slack = row.value(column) - stored.values[column], self._slack(row, column)
            if column not in row.negative_sums and (growth < -slack or (is_final and growth > slack)):
                return False
        return stored.records <= row.records

    def _slack(self, row: Expected, column: int) -> float:
        return self._tolerances[column] * row.magnitude(column)
