"""The summary row as plain values: freshly computed, or read back from the index."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple, Self

Key = tuple[str, ...]
"""A group: one text for each of a profile's keys."""

UNKNOWN_MEMBERS = 0


class Tally(NamedTuple):
    """What one group's records add up to in one bin."""

    key: Key
    records: int
    provisional: int
    """How many of them are still running, and so may yet turn out shorter."""
    members: int
    """The sum of a 24-bit hash of each record's start, which tells one set of records from another."""
    values: tuple[float, ...]
    """One for each of the profile's columns. In a stored row, one that is not known is NaN."""


@dataclass(frozen=True)
class Tallies:
    """Tallies of one bin, at least one. They are kept as columns, because a run may have millions."""

    keys: Sequence[Key]
    records: Sequence[int]
    provisional: Sequence[int]
    members: Sequence[int]
    columns: Sequence[Sequence[float]]

    @classmethod
    def of(cls, tallies: Iterable[Tally]) -> Self:
        keys, records, provisional, members, values = zip(*tallies, strict=True)
        return cls(keys, records, provisional, members, list(zip(*values, strict=True)))

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Tally]:
        values = zip(*self.columns, strict=True) if self.columns else repeat((), len(self))
        return map(
            _new_tally, zip(self.keys, self.records, self.provisional, self.members, values, strict=True)
        )


def add_up(tallies: Sequence[Tally], columns: int) -> Tally:
    """Several groups as one, with no key. The sum of peaks means nothing."""
    if not tallies:
        return Tally((), 0, 0, UNKNOWN_MEMBERS, (0.0,) * columns)
    _, records, provisional, members, values = zip(*tallies, strict=True)
    return Tally(
        (),
        sum(records),
        sum(provisional),
        UNKNOWN_MEMBERS if UNKNOWN_MEMBERS in members else sum(members),
        tuple(map(sum, zip(*values, strict=True))),
    )


class Row(NamedTuple):
    id: str
    start: int
    tally: Tally
    digest: int
    """A 40-bit hash of the whole document, so an equal one means that there is nothing to write."""


@dataclass(frozen=True)
class Rows:
    """Rows of one bin, as columns."""

    ids: Sequence[str]
    start: int
    tallies: Tallies
    digests: Sequence[int]

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        ids, starts, tallies, digests = zip(*rows, strict=True)
        return cls(ids, starts[0], Tallies.of(tallies), digests)

    def __iter__(self) -> Iterator[Row]:
        return map(_new_row, zip(self.ids, repeat(self.start), self.tallies, self.digests))


# Three times as quick as calling the classes.
_new_tally = partial(tuple.__new__, Tally)
_new_row = partial(tuple.__new__, Row)


class StoredRow(NamedTuple):
    id: str
    start: float
    interval: int | None
    """None in the predecessor's rows."""
    tally: Tally
    lacking_keys: tuple[int, ...] = ()
    """The places of the keys that the profile has gained since."""
    is_complete: bool = True
    has_origin: bool = True
    """False in the predecessor's rows, whose values are only approximate."""
    settling: Tally | None = None
    """What the whole bin was to add up to, left by a run that was cut off while it moved records."""


class BinSums(NamedTuple):
    """Sums over a bin's rows, which the engine gives for stored ones without reading them."""

    rows: int = 0
    records: int = 0
    digests: float = 0.0

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "BinSums":
        return cls(len(rows), sum([row.tally.records for row in rows]), sum([row.digest for row in rows]))

    def matches(self, other: "BinSums") -> bool:
        # Exact up to 8,192 rows; beyond that the engine's sum is rounded.
        is_same_sum = math.isclose(self.digests, other.digests, rel_tol=2**-52)
        return is_same_sum and (self.rows, self.records) == (other.rows, other.records)


class Comparison(NamedTuple):
    """A bin's stored rows, sorted by whether a fresh row says the same."""

    equal_ids: set[str]
    differing: list[StoredRow]

    @property
    def rows(self) -> int:
        return len(self.equal_ids) + len(self.differing)
