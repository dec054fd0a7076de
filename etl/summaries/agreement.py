"""An agreement judges whether a coarse bin holds what its fine rows hold, for `prune` and for reports."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from etl.distribution import counts_of
from etl.fields import Fields
from etl.summaries.row import Key, Tally
from etl.text import printable

_TOLERANCE = 1e-9
# An index that maps its metrics as `float` keeps only 24 bits of each.
_FLOAT_TOLERANCE = 1e-6


class Lack(Enum):
    IN_COARSE = auto()
    """The fine rows have something that the coarse ones do not."""
    IN_FINE = auto()
    """The coarse rows have all that the fine ones have, and more."""


class Difference(NamedTuple):
    lack: Lack
    example: str


@dataclass(frozen=True)
class Agreement:
    """Both tiers give their tallies by these keys and metrics."""

    keys: Sequence[str]
    metrics: Sequence[str]
    tolerance: float

    @classmethod
    def within(cls, fields: Fields, keys: Sequence[str], metrics: Sequence[str]) -> "Agreement":
        """Allow for the precision with which the coarse tier's `fields` keep the metrics."""
        types = set().union(*map(fields.types, metrics))
        return cls(keys, metrics, _TOLERANCE if types <= {"double"} else _FLOAT_TOLERANCE)

    def is_thinned(self, fine: Iterable[Tally], coarse: Iterable[Tally]) -> bool:
        """Say whether the fine rows are only some of those that the coarse ones were made from."""
        is_part = not self.difference(fine, coarse, is_remainder=True)
        return is_part and bool(self.difference(fine, coarse, is_remainder=False))

    def difference(
        self, fine: Iterable[Tally], coarse: Iterable[Tally], *, is_remainder: bool
    ) -> Difference | None:
        """Compare a bin. One that `is_remainder` once agreed, and some of its fine rows may be deleted."""
        ours, theirs = ({tally.key: tally for tally in tallies} for tallies in (fine, coarse))
        examples = {
            key: example
            for key in ours | theirs
            if (example := self._example(key, ours.get(key), theirs.get(key)))
        }
        for key, example in examples.items():
            if key in ours and not self._is_part(ours[key], theirs.get(key), is_remainder):
                return Difference(Lack.IN_COARSE, example)
        if examples and not is_remainder:
            return Difference(Lack.IN_FINE, next(iter(examples.values())))
        return None

    def _example(self, key: Key, fine: Tally | None, coarse: Tally | None) -> str | None:
        group = printable(", ".join(f"{name}={value}" for name, value in zip(self.keys, key, strict=True)))
        if coarse is None:
            return f"the coarse tier has no row for {group or 'it'}"
        for name, ours, theirs in zip(self.metrics, self._values(fine), self._values(coarse), strict=True):
            if not math.isclose(ours, theirs, rel_tol=self.tolerance):
                figures = f"{ours:.10g} by the fine rows, and {theirs:.10g} by the coarse"
                return f"{name} of {group or 'the bin'} is {figures}"
            if counts_of(ours) != counts_of(theirs):
                return f"{name} of {group or 'the bin'} is distributed otherwise in the coarse row"
        return None

    def _is_part(self, fine: Tally, coarse: Tally | None, is_remainder: bool) -> bool:
        """Say whether the fine rows could be some of those that the coarse row was made from."""
        if coarse is None:
            return False
        # Where amounts can be negative, what is left can exceed the whole; it still counts fewer records.
        if is_remainder and fine.records < coarse.records:
            return True
        pairs = zip(self._values(fine), self._values(coarse), strict=True)
        return all(
            ours <= theirs + self.tolerance * abs(theirs)
            and Counter(counts_of(ours)) <= Counter(counts_of(theirs))
            for ours, theirs in pairs
        )

    def _values(self, tally: Tally | None) -> list[float]:
        if tally is None:
            return [0.0] * len(self.metrics)
        return [0.0 if math.isnan(value) else value for value in tally.values]
