"""Queries on the fields of a lifetime, in seconds whatever their mapping and unit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from etl.cluster.client import Json
from etl.cluster.queries import time_range

_NANOSECONDS = 10**9
# A range with a bound that the field's type cannot hold is an error.
_LARGEST_VALUE = {"byte": 2**7 - 1, "short": 2**15 - 1, "half_float": 65504, "integer": 2**31 - 1}


def all_of(*queries: Json) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"filter": list(queries)}}


def any_of(queries: Iterable[Json]) -> Json:
    should = list(queries)
    if len(should) < 2:
        return should[0] if should else {"match_none": {}}
    return {"bool": {"should": should, "minimum_should_match": 1}}


def none_of(queries: Iterable[Json]) -> Json:
    return {"bool": {"must_not": list(queries)}}


@dataclass(frozen=True)
class TimeField:
    """A mapped field that holds a start, an end or a duration."""

    name: str
    role: str
    types: frozenset[str]
    nanoseconds_per_unit: int | None
    """None for a date."""

    def is_set(self) -> Json:
        if self.role == "duration":
            return {"exists": {"field": self.name}}
        return self.between(0, None)

    def between(self, low: int, high: int | None) -> Json:
        """Has a value from `low` up to but not including `high`. The epoch and earlier never match."""
        bounds = {"gte": low} if low > 0 else {"gt": 0}
        if high is not None:
            bounds["lt"] = max(high, 0)
        if self.nanoseconds_per_unit is None:
            return time_range(self.name, **bounds)
        values = {
            name: seconds * _NANOSECONDS // self.nanoseconds_per_unit for name, seconds in bounds.items()
        }
        largest = min(_LARGEST_VALUE.get(kind, 2**63 - 1) for kind in self.types)
        if values.get("lt", 0) > largest:
            del values["lt"]
        return {"range": {self.name: {name: min(value, largest) for name, value in values.items()}}}

    def seconds(self, value: float) -> float:
        """Of a value as an aggregation gives it, which for a date is in milliseconds."""
        return value / (_NANOSECONDS // (self.nanoseconds_per_unit or 10**6))

    def histogram(self, seconds: int) -> Json:
        options = {"field": self.name, "min_doc_count": 1}
        if self.nanoseconds_per_unit is None:
            return {"date_histogram": {**options, "fixed_interval": f"{seconds}s", "format": "epoch_millis"}}
        return {"histogram": {**options, "interval": seconds * _NANOSECONDS // self.nanoseconds_per_unit}}

    def sort(self, order: str) -> Json:
        """Its sort values are in the units that `seconds` takes."""
        common = "date" if self.nanoseconds_per_unit is None else "double"
        if len(self.types) > 1 or "date_nanos" in self.types:
            return {self.name: {"order": order, "unmapped_type": common, "numeric_type": common}}
        (kind,) = self.types
        return {self.name: {"order": order, "unmapped_type": common if kind == "scaled_float" else kind}}


@dataclass(frozen=True)
class Fallbacks:
    """The fields of one role, of which the first that is set counts. Empty if the profile lacks the role."""

    fields: tuple[TimeField, ...]

    def __bool__(self) -> bool:
        return bool(self.fields)

    def choices(self) -> Iterator[tuple[TimeField, Json]]:
        """Each field, with the records for which it is the one that counts."""
        for place, field in enumerate(self.fields):
            yield field, all_of(field.is_set(), *self._unset_before(place))

    def between(self, low: int, high: int | None) -> Json:
        return any_of(
            all_of(field.between(low, high), *self._unset_before(place))
            for place, field in enumerate(self.fields)
        )

    def is_unset(self) -> Json:
        return none_of(field.is_set() for field in self.fields)

    def _unset_before(self, place: int) -> list[Json]:
        return [none_of(map(_hides_later_fields, self.fields[:place]))] if place else []


def _hides_later_fields(field: TimeField) -> Json:
    if field.role != "start":
        return field.is_set()
    # Of several starts the earliest counts, and that may be the epoch.
    at_epoch = time_range(field.name, lte=0) if field.nanoseconds_per_unit is None else None
    return all_of(field.is_set(), none_of([at_epoch or {"range": {field.name: {"lte": 0}}}]))
