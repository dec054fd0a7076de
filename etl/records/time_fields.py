"""These classes make queries on the fields of a lifetime, in seconds whatever their mapping and unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from elasticsearch.dsl.aggs import Agg, DateHistogram, Histogram

from etl.cluster.queries import Aggs, Query, all_of, any_of, has, in_range, none_of, time_range
from etl.documents import Json

_NANOSECONDS = 10**9
# A range with a bound that the field's type cannot hold is an error.
_LARGEST_VALUE = {"byte": 2**7 - 1, "short": 2**15 - 1, "half_float": 65504, "integer": 2**31 - 1}


@dataclass(frozen=True)
class TimeField:
    """A time field is a mapped field that holds a start, an end or a duration."""

    name: str
    role: str
    types: frozenset[str]
    nanoseconds_per_unit: int | None
    """A date has none."""
    still_open: int | None = None
    """An end is not set if it lies in this second or later."""

    def is_set(self) -> Query:
        return has(self.name) if self.role == "duration" else self.between(0, None)

    def between(self, low: int, high: int | None) -> Query:
        """Match a value from `low` up to but not including `high`. The epoch and earlier never match."""
        bounds = {"gte": low} if low > 0 else {"gt": 0}
        if highs := [second for second in (high, self.still_open) if second is not None]:
            bounds["lt"] = max(min(highs), 0)
        if self.nanoseconds_per_unit is None:
            return time_range(self.name, **bounds)
        values = {
            name: seconds * _NANOSECONDS // self.nanoseconds_per_unit for name, seconds in bounds.items()
        }
        largest = min(_LARGEST_VALUE.get(kind, 2**63 - 1) for kind in self.types)
        if values.get("lt", 0) > largest:
            del values["lt"]
        return in_range(self.name, **{name: min(value, largest) for name, value in values.items()})

    def is_ancient(self) -> Query:
        """Match a value at or before the epoch."""
        return (time_range if self.nanoseconds_per_unit is None else in_range)(self.name, lte=0)

    def seconds(self, value: float) -> float:
        """Convert a value as an aggregation gives it, which for a date is in milliseconds."""
        return value / (_NANOSECONDS // (self.nanoseconds_per_unit or 10**6))

    def histogram(self, seconds: int, inner: Aggs) -> Agg[Any]:
        common: Json = {"field": self.name, "min_doc_count": 1, "aggs": dict(inner)}
        if self.nanoseconds_per_unit is None:
            return DateHistogram(fixed_interval=f"{seconds}s", format="epoch_millis", **common)
        return Histogram(interval=seconds * _NANOSECONDS // self.nanoseconds_per_unit, **common)

    def sort(self, order: str) -> Json:
        """Sort by this field, with sort values in the units that `seconds` takes."""
        common = "date" if self.nanoseconds_per_unit is None else "double"
        if len(self.types) > 1 or "date_nanos" in self.types:
            return {self.name: {"order": order, "unmapped_type": common, "numeric_type": common}}
        (kind,) = self.types
        return {self.name: {"order": order, "unmapped_type": common if kind == "scaled_float" else kind}}


@dataclass(frozen=True)
class Fallbacks:
    """Of the fields of one role, the first that is set counts. A profile that lacks the role has none."""

    fields: tuple[TimeField, ...]

    def __bool__(self) -> bool:
        return bool(self.fields)

    def choices(self) -> Iterator[tuple[TimeField, Query]]:
        """Yield each field, with the records for which it is the one that counts."""
        for place, field in enumerate(self.fields):
            yield field, all_of(field.is_set(), *self._unset_before(place))

    def between(self, low: int, high: int | None) -> Query:
        within = (
            all_of(field.between(low, high), *self._unset_before(place))
            for place, field in enumerate(self.fields)
        )
        return any_of(*within)

    def is_unset(self) -> Query:
        return none_of(*(field.is_set() for field in self.fields))

    def is_ancient(self) -> Query:
        """Match the records that have a start, but none that is later than the epoch."""
        ancient = any_of(*(field.is_ancient() for field in self.fields))
        return all_of(ancient, *self._unset_before(len(self.fields)))

    def _unset_before(self, place: int) -> list[Query]:
        return [none_of(*map(_hides_later_fields, self.fields[:place]))] if place else []


def _hides_later_fields(field: TimeField) -> Query:
    if field.role != "start":
        return field.is_set()
    # Of several starts the earliest counts, and that may be the epoch.
    return all_of(field.is_set(), none_of(field.is_ancient()))
