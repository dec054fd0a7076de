"""A sample is some of an index's records, drawn at random, with the values that a rollup would see."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from elasticsearch.dsl import Q

from etl.cluster.client import Index
from etl.cluster.errors import ClusterError
from etl.cluster.indices import read_fields
from etl.cluster.queries import EVERYTHING, Query, all_of, any_of, equal, with_ids
from etl.cluster.searching import count, first_hits
from etl.documents import Json
from etl.errors import OccupancyError
from etl.fields import DATE_TYPES, FLAT_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields
from etl.profile.parser import check_name
from etl.profile.settings import as_list, entries_of

SAMPLE_SIZE = 2000
MOST_FIELDS = 1000
# The default of index.max_docvalue_fields_search.
_FIELDS_PER_SEARCH = 100

Value = float | str | bool


@dataclass(frozen=True)
class Sample:
    fields: Fields
    total: int
    """The index has this many records."""
    size: int
    columns: dict[str, list[tuple[Value, ...]]]
    """Each field has the values of each record in turn. Dates are in epoch seconds."""
    truncated: frozenset[str] = frozenset()
    """These fields are mapped as integers, though some document holds a fraction."""

    def firsts(self, name: str) -> list[Value | None]:
        return [values[0] if values else None for values in self.columns[name]]

    def numbers(self, name: str) -> list[float | None]:
        return [None if value is None else float(value) for value in self.firsts(name)]

    def has_several(self, name: str) -> bool:
        return any(len(values) > 1 for values in self.columns[name])

    def of_types(self, types: frozenset[str]) -> list[str]:
        return [name for name in self.columns if self.fields.types(name) <= types]


@dataclass(frozen=True)
class Unprofiled:
    """This is an index of records for which there is no profile yet."""

    index: Index

    @property
    def name(self) -> str:
        return self.index.name

    @cached_property
    def fields(self) -> Fields:
        return read_fields(self.index)

    def sample(self) -> Sample:
        return _read_sample(self.index, self.fields)


def _read_sample(index: Index, fields: Fields) -> Sample:
    if not (hits := _drawn(index)):
        raise OccupancyError(f"{index} has no records to draft a profile from.", "Check -i.")
    query = _the_same_records(hits)
    readable = list(_readable(fields))[:MOST_FIELDS]
    columns: dict[str, list[tuple[Value, ...]]] = {}
    truncated: set[str] = set()
    for first in range(0, len(readable), _FIELDS_PER_SEARCH):
        batch = dict(readable[first : first + _FIELDS_PER_SEARCH])
        integers = [name for name in batch if fields.types(name) & INTEGER_TYPES]
        wanted = [_request_for(field, fields) for field in batch.values()]
        again = first_hits(index, query, len(hits), docvalue_fields=wanted, _source=integers or False)
        found = {(hit["_index"], hit["_id"]): hit for hit in again}
        records = [found.get((hit["_index"], hit["_id"]), {}) for hit in hits]
        for name, field in batch.items():
            is_date = fields.types(field) <= DATE_TYPES
            column = [_values(record.get("fields", {}).get(field, []), is_date) for record in records]
            if any(column):
                columns[name] = column
        truncated.update(name for record in records for name in _fractions_in(record.get("_source", {})))
    return Sample(fields, count(index, EVERYTHING), len(hits), columns, frozenset(truncated))


def _drawn(index: Index) -> list[Json]:
    """Draw the same records each time or, from an index that keeps no `_seq_no`, other ones each time."""

    def draw(**seed: object) -> list[Json]:
        return first_hits(index, Q({"function_score": {"random_score": seed}}), SAMPLE_SIZE, _source=False)

    try:
        return draw(seed=1, field="_seq_no")
    except ClusterError:
        return draw()


def _the_same_records(hits: list[Json]) -> Query:
    """Match by index too, since the indices of a pattern may share ids."""
    ids_by_index: dict[str, list[str]] = {}
    for hit in hits:
        ids_by_index.setdefault(hit["_index"], []).append(hit["_id"])
    return any_of(*(all_of(equal("_index", name), with_ids(ids)) for name, ids in ids_by_index.items()))


def _readable(fields: Fields) -> Iterator[tuple[str, str]]:
    """Yield each name that a profile can use, with the field that has its doc values."""
    for name in sorted(fields.capabilities):
        is_sub_field = fields.types(name.rpartition(".")[0]) - {"object"}
        if is_sub_field or fields.parent_of_type(name, {"nested", *FLAT_TYPES}) or not _can_be_written(name):
            continue
        types = fields.types(name)
        if types and (types <= NUMBER_TYPES or types <= DATE_TYPES) and fields.has_doc_values(name):
            yield name, name
        elif field := fields.groupable(name):
            yield name, field


def _can_be_written(name: str) -> bool:
    try:
        return check_name(name) == name and not name.startswith("_") and "`" not in name
    except ValueError:
        return False


def _request_for(field: str, fields: Fields) -> Json:
    return (
        {"field": field, "format": "epoch_millis"} if fields.types(field) <= DATE_TYPES else {"field": field}
    )


def _values(found: list[Value], is_date: bool) -> tuple[Value, ...]:
    return tuple(float(value) / 1000 for value in found) if is_date else tuple(found)


def _fractions_in(document: Json) -> Iterator[str]:
    for name, values in entries_of(document):
        if any(isinstance(value, float) and not value.is_integer() for value in as_list(values)):
            yield name
