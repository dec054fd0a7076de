"""A random sample of an index's records, with the values that a rollup would see."""

from collections.abc import Iterator
from dataclasses import dataclass

from etl.cluster.client import Index, Json
from etl.cluster.fields import DATE_TYPES, FLAT_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields
from etl.errors import OccupancyError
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
    """How many records the index has."""
    size: int
    columns: dict[str, list[tuple[Value, ...]]]
    """By field, the values of each record in turn. Dates are in epoch seconds."""
    truncated: frozenset[str] = frozenset()
    """The fields that are mapped as integers, though some document holds a fraction."""

    def firsts(self, name: str) -> list[Value | None]:
        return [values[0] if values else None for values in self.columns[name]]

    def numbers(self, name: str) -> list[float | None]:
        return [None if value is None else float(value) for value in self.firsts(name)]

    def has_several(self, name: str) -> bool:
        return any(len(values) > 1 for values in self.columns[name])

    def of_types(self, types: frozenset[str]) -> list[str]:
        return [name for name in self.columns if self.fields.types(name) <= types]


def read_sample(index: Index, fields: Fields) -> Sample:
    at_random = {"function_score": {"random_score": {"seed": 1, "field": "_seq_no"}}}
    drawn = index.search(
        {"size": SAMPLE_SIZE, "track_total_hits": True, "_source": False, "query": at_random}
    )
    if not (hits := drawn["hits"]["hits"]):
        raise OccupancyError(f"{index} has no records to draft a profile from.", "Check -i.")
    query = _the_same_records(hits)
    readable = list(_readable(fields))[:MOST_FIELDS]
    columns: dict[str, list[tuple[Value, ...]]] = {}
    truncated: set[str] = set()
    for first in range(0, len(readable), _FIELDS_PER_SEARCH):
        batch = dict(readable[first : first + _FIELDS_PER_SEARCH])
        integers = [name for name in batch if fields.types(name) & INTEGER_TYPES]
        wanted = [_request_for(field, fields) for field in batch.values()]
        body = {"size": len(hits), "query": query, "docvalue_fields": wanted, "_source": integers or False}
        found = {(hit["_index"], hit["_id"]): hit for hit in index.search(body)["hits"]["hits"]}
        records = [found.get((hit["_index"], hit["_id"]), {}) for hit in hits]
        for name, field in batch.items():
            is_date = fields.types(field) <= DATE_TYPES
            column = [_values(record.get("fields", {}).get(field, []), is_date) for record in records]
            if any(column):
                columns[name] = column
        truncated.update(name for record in records for name in _fractions_in(record.get("_source", {})))
    return Sample(fields, drawn["hits"]["total"]["value"], len(hits), columns, frozenset(truncated))


def _the_same_records(hits: list[Json]) -> Json:
    """The indices of a pattern may share ids."""
    ids_by_index: dict[str, list[str]] = {}
    for hit in hits:
        ids_by_index.setdefault(hit["_index"], []).append(hit["_id"])
    each = [
        {"bool": {"filter": [{"term": {"_index": name}}, {"ids": {"values": ids}}]}}
        for name, ids in ids_by_index.items()
    ]
    return {"bool": {"should": each}}


def _readable(fields: Fields) -> Iterator[tuple[str, str]]:
    """Each name that a profile can use, with the field that has its doc values."""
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
