"""A selection says which summary rows are meant. Selections combine with &, | and ~."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from etl.metric import UNKNOWN
from etl.summaries import names
from etl.window import Window


class Selection:
    def __and__(self, other: "Selection") -> "Selection":
        return Every((self, other))

    def __or__(self, other: "Selection") -> "Selection":
        return Either((self, other))

    def __invert__(self) -> "Selection":
        return Not(self)


@dataclass(frozen=True)
class Starting(Selection):
    """The row's bin starts from `after` up to but not including `before`, in epoch seconds."""

    after: float = 0
    before: float | None = None


@dataclass(frozen=True)
class Among(Selection):
    name: str
    values: Collection[object]


@dataclass(frozen=True)
class Has(Selection):
    name: str


@dataclass(frozen=True)
class Above(Selection):
    name: str
    bound: float


@dataclass(frozen=True)
class Every(Selection):
    parts: Collection[Selection]


@dataclass(frozen=True)
class Either(Selection):
    parts: Collection[Selection]


@dataclass(frozen=True)
class Not(Selection):
    part: Selection


EVERY_DOCUMENT: Selection = Every(())
ANY_ROW = Has(names.TIMESTAMP)
"""An index also holds notes, which have no timestamp."""
INCOMPLETE = Among(names.COMPLETE, [False])
HALF_DONE = Has(names.SETTLING_COUNT)


def rows_in(*windows: Window) -> Selection:
    return Either([Starting(window.after, window.before) for window in windows])


def with_value(name: str, value: object) -> Selection:
    """Select the rows that have a value, where None stands for those that lack the field."""
    return ~Has(name) if value is None else Among(name, [value])


def key_in(key: str, values: Iterable[str]) -> Selection:
    """Select by a key's values as reports show them, where a row that lacks the key is unknown."""
    wanted = Among(key, sorted(set(values)))
    return wanted | ~Has(key) if UNKNOWN in wanted.values else wanted


def groups_in(keys: list[str], groups: Iterable[tuple[str, ...]]) -> Selection:
    """Select the rows whose values of `keys` are exactly those of one of the groups."""
    endings: dict[tuple[str, ...], list[str]] = {}
    for group in groups:
        endings.setdefault(group[:-1], []).append(group[-1])
    return Either(
        [
            Every(list(map(key_in, keys, [*([value] for value in beginning), lasts])))
            for beginning, lasts in endings.items()
        ]
    )
