"""These values ask a store to divide rows into buckets, and to work out figures for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from etl.summaries.selection import Selection


@dataclass(frozen=True)
class Steps:
    """Steps divide rows by a number or by their time.

    A bucket's value is the multiple of `width` below it. For times, `offset` shifts those edges.
    """

    name: str
    width: int
    offset: int = 0


@dataclass(frozen=True)
class Segments:
    """Segments divide rows by ranges of time, and must come last. A bucket's value is its range's place."""

    ranges: Sequence[tuple[int, int]]


Dimension = str | Steps | Segments
"""A name divides rows by that field's value, which is None where they lack it."""


class How(Enum):
    SUM = auto()
    KNOWN_SUM = auto()
    """Like the two below, it is None where no row has the field."""
    LOWEST = auto()
    HIGHEST = auto()


class Summed(NamedTuple):
    """This is one figure of each bucket."""

    name: str
    how: How = How.SUM
    only: Selection | None = None


class Bucket(NamedTuple):
    values: tuple[Any, ...]
    """There is one for each dimension. Times are in epoch seconds, here and among the figures."""
    rows: int
    figures: list[Any]


class Series(NamedTuple):
    """A series holds the sums of some bins of a group. A group may come in several, which add up."""

    values: tuple[Any, ...]
    places: Sequence[int]
    """These count the bins from the first of the window. One may come twice."""
    sums: list[Sequence[float]]
    """Each metric has one sum for each place."""


class Counted(NamedTuple):
    """A count has some of one group's records by bin and bucket. A pair that comes twice adds up."""

    values: tuple[Any, ...]
    places: Sequence[int]
    buckets: Sequence[int]
    records: Sequence[int]
