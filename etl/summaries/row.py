"""These plain values are a summary row, as it is computed and as it is read back from the index."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple, Self, TypeVar

T = TypeVar("T")

Key = tuple[str, ...]
"""A key names a group, with one text for each of a shape's keys."""

UNKNOWN_MEMBERS = 0


class Tally(NamedTuple):
    """A tally is what one group's records add up to in one bin."""

    key: Key
    records: int
    provisional: int
    """So many of the records are still running, and may yet turn out shorter."""
    members: int
    """This sum of a 24-bit hash of each record's start tells one set of records from another."""
    values: tuple[float, ...]
    """There is one for each metric. One that is not known is NaN."""


@dataclass(frozen=True)
class Tallies:
    """The tallies of one bin are kept as columns, because a run may have millions."""

    keys: Sequence[Key]
    records: Sequence[int]
    provisional: Sequence[int]
    members: Sequence[int]
    columns: Sequence[Sequence[float]]

    @classmethod
    def of(cls, tallies: Iterable[Tally]) -> Self:
        """Gather at least one tally."""
        keys, records, provisional, members, values = zip(*tallies, strict=True)
        return cls(keys, records, provisional, members, list(zip(*values, strict=True)))

    def only(self, places: Sequence[int]) -> "Tallies":
        return Tallies(
            _picked(self.keys, places),
            _picked(self.records, places),
            _picked(self.provisional, places),
            _picked(self.members, places),
            [_picked(column, places) for column in self.columns],
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Tally]:
        values = zip(*self.columns, strict=True) if self.columns else repeat((), len(self))
        return map(Tally, self.keys, self.records, self.provisional, self.members, values)


def _picked(column: Sequence[T], places: Sequence[int]) -> list[T]:
    return [column[place] for place in places]


def as_one_group(tallies: Sequence[Tally], metrics: int) -> Tally:
    """Add tallies up into one that has no key. The sum of their peaks means nothing."""
    if not tallies:
        return Tally((), 0, 0, UNKNOWN_MEMBERS, (0.0,) * metrics)
    _, records, provisional, members, values = zip(*tallies, strict=True)
    return Tally(
        (),
        sum(records),
        sum(provisional),
        UNKNOWN_MEMBERS if UNKNOWN_MEMBERS in members else sum(members),
        tuple(map(sum, zip(*values, strict=True))),
    )


class BinSums(NamedTuple):
    """The engine gives these sums over a bin's stored rows without reading the rows."""

    rows: int = 0
    records: int = 0
    digests: float = 0.0

    def matches(self, other: "BinSums") -> bool:
        # Exact up to 8,192 rows; beyond that the engine's sum is rounded.
        is_same_sum = math.isclose(self.digests, other.digests, rel_tol=2**-52)
        return is_same_sum and (self.rows, self.records) == (other.rows, other.records)


@dataclass(frozen=True)
class Rows:
    """The fresh rows of one bin are kept as columns too."""

    start: int
    is_complete: bool
    tallies: Tallies
    ids: Sequence[str]
    digests: Sequence[int]
    """Each is a 40-bit hash of the whole document, so an equal one means that there is nothing to write."""
    templates: Sequence[bytes]
    """Each is the JSON that its group's rows share."""

    def only(self, places: Sequence[int]) -> "Rows":
        if len(places) == len(self):
            return self
        return replace(
            self,
            tallies=self.tallies.only(places),
            ids=_picked(self.ids, places),
            digests=_picked(self.digests, places),
            templates=_picked(self.templates, places),
        )

    @property
    def sums(self) -> BinSums:
        return BinSums(len(self), sum(self.tallies.records), sum(self.digests))

    def __len__(self) -> int:
        return len(self.ids)


class StoredRow(NamedTuple):
    id: str
    start: float
    interval: int | None
    """The predecessor's rows record none."""
    tally: Tally
    lacking_keys: tuple[int, ...] = ()
    """These are the places of the keys that the shape has gained since."""
    is_complete: bool = True
    has_origin: bool = True
    """The predecessor's rows have none, and their values are only approximate."""
    settling: Tally | None = None
    """A run that was cut off while it moved records left this: what the whole bin was to add up to."""


class Comparison(NamedTuple):
    """A comparison sorts a bin's stored rows by whether a fresh row says the same."""

    equal_ids: set[str]
    differing: list[StoredRow]

    @property
    def rows(self) -> int:
        return len(self.equal_ids) + len(self.differing)
