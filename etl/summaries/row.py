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
TOLERANCE = 1e-9


class Lives(NamedTuple):
    """These numbers say when a tally's records lived. Times are epoch milliseconds."""

    first_start: int
    horizon: int
    """No record ends later, and no living one starts later. So a record beyond it is not among them."""
    begun: int
    ended: int
    """So many of the records start in the bin, and so many end in it."""


UNKNOWN_LIVES = Lives(0, 0, 0, 0)
"""Rows before format 3 say nothing of their records' lives, and nor do coarse ones."""


_ENDLESS = 2**52


class Horizon(NamedTuple):
    """A record is beyond a horizon if it starts after its last start, or ends after its last end."""

    last_start: int
    last_end: int = _ENDLESS

    @classmethod
    def at(cls, instant: int, is_living: bool) -> Self:
        """Make the horizon of records that have ended by an instant or, if they live on, have begun by it."""
        return cls(instant) if is_living else cls(instant, instant)

    @property
    def is_living(self) -> bool:
        return self.last_end == _ENDLESS


class Tally(NamedTuple):
    """A tally is what one group's records add up to in one bin."""

    key: Key
    records: int
    provisional: int
    """So many of the records are still running, and may yet turn out shorter."""
    members: int
    """This sum of a 24-bit hash of each record's start tells one set of records from another."""
    values: tuple[float, ...]
    """There is one for each metric: NaN if it is not known, and a `Distribution` for one of that kind."""
    lives: Lives = UNKNOWN_LIVES


class Kept(NamedTuple):
    """This is the part of a row that comes from records which the source no longer has."""

    tally: Tally
    horizon: Horizon | None
    """None of those records is beyond it. It is None if that is not known."""
    is_accepted: bool = False
    """A person has said, with --keep, that they are gone for good."""


@dataclass(frozen=True)
class Tallies:
    """The tallies of one bin are kept as columns, because a run may have millions."""

    keys: Sequence[Key]
    records: Sequence[int]
    provisional: Sequence[int]
    members: Sequence[int]
    columns: Sequence[Sequence[float]]
    lives: Sequence[Sequence[int]]

    @classmethod
    def of(cls, tallies: Iterable[Tally]) -> Self:
        """Gather at least one tally."""
        keys, records, provisional, members, values, lives = zip(*tallies, strict=True)
        return cls(
            keys, records, provisional, members, *(list(zip(*own, strict=True)) for own in (values, lives))
        )

    def only(self, places: Sequence[int]) -> "Tallies":
        return Tallies(
            _picked(self.keys, places),
            _picked(self.records, places),
            _picked(self.provisional, places),
            _picked(self.members, places),
            [_picked(column, places) for column in self.columns],
            [_picked(column, places) for column in self.lives],
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Tally]:
        values = zip(*self.columns, strict=True) if self.columns else repeat((), len(self))
        return map(
            Tally, self.keys, self.records, self.provisional, self.members, values, map(Lives, *self.lives)
        )


def _picked(column: Sequence[T], places: Sequence[int]) -> list[T]:
    return [column[place] for place in places]


def as_one_group(tallies: Iterable[Tally], metrics: int, key: Key = ()) -> Tally:
    """Add tallies up into one. The sum of their peaks is only a bound."""
    some = [tally for tally in tallies if tally.records or any(tally.values)]
    if len(some) < 2:
        return some[0]._replace(key=key) if some else Tally(key, 0, 0, UNKNOWN_MEMBERS, (0.0,) * metrics)
    _, records, provisional, members, values, lives = zip(*some, strict=True)
    first_starts, horizons, begun, ended = zip(*lives, strict=True)
    return Tally(
        key,
        sum(records),
        sum(provisional),
        UNKNOWN_MEMBERS if UNKNOWN_MEMBERS in members else sum(members),
        tuple(map(sum, zip(*values, strict=True))),
        UNKNOWN_LIVES if 0 in horizons else Lives(min(first_starts), max(horizons), sum(begun), sum(ended)),
    )


def without(whole: Tally, part: Tally) -> Tally:
    """Take a part out of a tally. Nothing falls below zero by that, and the lives' times stay as they are."""
    if not (part.records or any(part.values)):
        return whole
    records, lives = max(0, whole.records - part.records), whole.lives
    is_known = records and UNKNOWN_MEMBERS not in (whole.members, part.members)
    return Tally(
        whole.key,
        records,
        min(records, max(0, whole.provisional - part.provisional)),
        whole.members - part.members if is_known else UNKNOWN_MEMBERS,
        tuple(map(_left_over, whole.values, part.values)),
        lives._replace(
            begun=max(0, lives.begun - part.lives.begun), ended=max(0, lives.ended - part.lives.ended)
        ),
    )


def _left_over(whole: float, part: float) -> float:
    if math.isnan(part):
        return 0.0
    return 0.0 if math.isclose(whole, part, rel_tol=TOLERANCE) or 0 <= whole < part else whole - part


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
    extras: Sequence[bytes]
    """Each is the JSON of a row's lives, of its distributions' buckets, and of what it keeps."""

    def only(self, places: Sequence[int]) -> "Rows":
        if len(places) == len(self):
            return self
        return replace(
            self,
            tallies=self.tallies.only(places),
            ids=_picked(self.ids, places),
            digests=_picked(self.digests, places),
            templates=_picked(self.templates, places),
            extras=_picked(self.extras, places),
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
    """The predecessor's rows have none."""
    settling: Tally | None = None
    """A run that was cut off while it moved records left this: what the whole bin was to add up to."""
    kept: Kept | None = None
    digest: int | None = None
    is_exact: bool = True
    """Its values are those that today's shape gives for its records. The predecessor's are approximate."""


class Comparison(NamedTuple):
    """A comparison sorts a bin's stored rows by whether a fresh row says the same."""

    equal_ids: set[str]
    differing: list[StoredRow]

    @property
    def rows(self) -> int:
        return len(self.equal_ids) + len(self.differing)
