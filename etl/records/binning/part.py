"""A part is the bins, groups and instants that one bucket is asked for.

One that proves too much is divided.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from etl.cluster.queries import Query, all_of, any_of, has, none_of, one_of
from etl.fields import INTEGER_TYPES
from etl.profile.expression import Field
from etl.records.mapped import MappedIndex
from etl.summaries.row import Horizon, Key
from etl.window import Window

ALL_HASHES = range(2**32)
_NANOSECONDS = 10**9


class StoredKey(NamedTuple):
    """A stored key is one that the index holds ready, so that a composite can take it as a source."""

    place: int
    field: str
    is_keyword: bool


def stored_keys(source: MappedIndex) -> list[StoredKey]:
    found, fields = [], source.fields
    for place, key in enumerate(source.profile.key_expressions.values()):
        if isinstance(key, Field) and (field := fields.groupable(key.name)) and fields.is_searchable(field):
            types = fields.types(field)
            # An index that lacks a field takes it for a keyword, and would refuse another `after_key`.
            is_everywhere = fields.indices_with(field) == set(fields.indices)
            if types == {"keyword"} or (is_everywhere and types <= {"boolean", "ip", *INTEGER_TYPES}):
                found.append(StoredKey(place, field, types == {"keyword"}))
    return found


class Choice(NamedTuple):
    """A choice is one value of a key. `unknown` is two stored values: that text, and None for no value."""

    key: StoredKey
    values: list[object]

    @property
    def query(self) -> Query:
        lacking = [none_of(has(self.key.field))] if None in self.values else []
        return any_of(one_of(self.key.field, [value for value in self.values if value is not None]), *lacking)


@dataclass(frozen=True)
class Part:
    window: Window
    stretch: range
    """Peaks are sought among these instants, in nanoseconds into the window."""
    searched: Window
    """Its records are the ones that are read. Where it is less than `window`, only the peaks are of use."""
    choices: tuple[Choice, ...] = ()
    hashes: range = ALL_HASHES
    """The map script takes a hash of each group's key, which divides what no stored key can."""
    horizons: Mapping[Key, Horizon] | None = None
    """If there are any, only the records beyond their group's are wanted."""

    @classmethod
    def whole(cls, window: Window) -> Self:
        return cls(window, range((window.before - window.after) * _NANOSECONDS), window)

    @property
    def has_every_group(self) -> bool:
        return not self.choices and self.hashes == ALL_HASHES

    @property
    def chosen(self) -> Query:
        return all_of(*(choice.query for choice in self.choices))

    def within(self, choice: Choice) -> Self:
        return replace(self, choices=(*self.choices, choice))

    def by_hash(self, parts: int) -> list[Self]:
        return [replace(self, hashes=hashes) for hashes in _divide(self.hashes, parts)]

    def by_stretch(self, parts: int) -> list[Self]:
        """Return parts that between them find the peaks, each from the records of its own seconds."""
        return [
            replace(self, stretch=stretch, searched=self._seconds_around(stretch))
            for stretch in _divide(self.stretch, parts)
        ]

    def without_peaks(self) -> Self:
        return replace(self, stretch=range(0))

    def _seconds_around(self, stretch: range) -> Window:
        after = self.window.after
        return Window(after + stretch.start // _NANOSECONDS, after + stretch[-1] // _NANOSECONDS + 1, 1)


def _divide(whole: range, parts: int) -> list[range]:
    cuts = [whole.start + len(whole) * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(cuts) if start < stop]
