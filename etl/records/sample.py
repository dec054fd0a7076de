"""A sample is some documents, drawn at random, with the values that a rollup or a collection would see."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from elasticsearch.dsl import Q

from etl.cluster.client import Index
from etl.cluster.errors import ClusterError
from etl.cluster.indices import read_fields
from etl.cluster.queries import EVERYTHING, Query, all_of, any_of, equal, one_of, with_ids
from etl.cluster.searching import count, first_hits
from etl.documents import Json, Sent, flatten
from etl.errors import OccupancyError
from etl.fields import COARSE_TYPES, DATE_TYPES, FLAT_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields
from etl.profile.parser import check_name

SAMPLE_SIZE = 2000
MOST_FIELDS = 1000
"""So many of the fields that have values are read, the dates first."""
# The default of index.max_docvalue_fields_search.
_FIELDS_PER_SEARCH = 100

Value = float | str | bool
Column = list[tuple[Value, ...]]


@dataclass(frozen=True)
class Sample:
    size: int
    total: int
    """It was drawn from this many documents."""
    columns: Mapping[str, Column]
    """Each field that has any has the values of each document in turn. Dates are in epoch seconds."""
    types: Mapping[str, Collection[str]]
    """Each field is mapped as these types, or would be."""
    only_sent: frozenset[str] = frozenset()
    """A rollup cannot read these fields, though a collection can."""
    truncated: frozenset[str] = frozenset()
    """These fields are mapped as integers, though some document holds a fraction."""
    without_offset: frozenset[str] = frozenset()
    """These dates were sent with no offset, and so the index took them as UTC."""
    unnameable: frozenset[str] = frozenset()
    """A profile cannot name these columns of a file, so they were not read."""

    def firsts(self, name: str) -> list[Value | None]:
        return [values[0] if values else None for values in self.columns.get(name, [()] * self.size)]

    def has_several(self, name: str) -> bool:
        return any(len(values) > 1 for values in self.columns[name])

    def is_of(self, name: str, types: frozenset[str]) -> bool:
        return name in self.columns and types.issuperset(self.types[name])

    def of_types(self, types: frozenset[str]) -> list[str]:
        return [name for name in self.columns if self.is_of(name, types)]


@dataclass(frozen=True)
class Unprofiled:
    """This is an index of documents for which there is no profile yet."""

    index: Index

    @property
    def name(self) -> str:
        return self.index.name

    @cached_property
    def fields(self) -> Fields:
        return read_fields(self.index)

    @cached_property
    def sample(self) -> Sample:
        if not (hits := _drawn(self.index)):
            raise OccupancyError(f"{self.index} has no records to draft a profile from.", "Check -i.")
        return self._read(hits, count(self.index, EVERYTHING))

    def having(self, name: str, values: Collection[Value], time: str) -> Sample:
        """Return the documents in which a field has one of the values. Of many, take the latest."""
        field = self.fields.groupable(name)
        if self.sample.size == self.sample.total or not (field and self.fields.is_searchable(field)):
            return self.sample
        is_sorted = self.sample.is_of(time, DATE_TYPES | NUMBER_TYPES) and time not in self.sample.only_sent
        order = (
            [{time: {"order": "desc", "unmapped_type": min(self.sample.types[time])}}]
            if is_sorted
            else ["_doc"]
        )
        hits = first_hits(self.index, one_of(field, values), SAMPLE_SIZE, sort=order)
        return self._read(hits, self.sample.total, self.sample.columns)

    def repeat(self, names: Sequence[str]) -> bool | None:
        if self.sample.size < self.sample.total:
            return None
        return any_repeated(zip(*(self.sample.columns[name] for name in names), strict=True))

    def _read(self, hits: list[Json], total: int, among: Collection[str] | None = None) -> Sample:
        fields = self.fields
        sent = [flatten(hit.get("_source", {})) for hit in hits]
        filled = {name for document in sent for name in document}
        names = self._usable(filled) if among is None else list(among)
        stored = {name: field for name in names if (field := _with_doc_values(name, fields))}
        columns = self._doc_values(hits, stored)
        truncated = {
            name for name in stored if fields.types(name) & INTEGER_TYPES and _has_fraction(name, sent)
        }
        only_sent = {name for name in names if name in filled and name not in stored}
        coarse = {name for name in stored if name in filled and fields.types(name) & COARSE_TYPES}
        for name in only_sent | truncated | coarse:
            columns[name] = [tuple(document.get(name, ())) for document in sent]
        columns = {name: columns[name] for name in names if any(columns.get(name, ()))}
        types = {name: {"text"} if name in only_sent else fields.types(name) for name in columns}
        dates = (name for name in columns if types[name] <= DATE_TYPES)
        local = (name for name in dates if any(_lacks_offset(document.get(name, ())) for document in sent))
        return Sample(len(hits), total, columns, types, *map(frozenset, (only_sent, truncated, local)))

    def _usable(self, filled: set[str]) -> list[str]:
        """A template may map thousands of fields that nothing fills. One that is not sent may be an alias."""
        fields = self.fields
        names = [
            name
            for name in filled | fields.capabilities.keys()
            if can_be_written(name)
            and not fields.parent_of_type(name, ["nested"])
            and (name in filled or not fields.types(name.rpartition(".")[0]) - {"object"})
        ]
        names.sort(key=lambda name: (name not in filled, not fields.types(name) & DATE_TYPES, name))
        return sorted(names[:MOST_FIELDS])

    def _doc_values(self, hits: list[Json], stored: dict[str, str]) -> dict[str, Column]:
        query, names, columns = _the_same_documents(hits), list(stored), {}
        for first in range(0, len(names), _FIELDS_PER_SEARCH):
            batch = names[first : first + _FIELDS_PER_SEARCH]
            dates = {name for name in batch if self.fields.types(name) <= DATE_TYPES}
            wanted = [
                {"field": stored[name]} | ({"format": "epoch_millis"} if name in dates else {})
                for name in batch
            ]
            again = first_hits(self.index, query, len(hits), docvalue_fields=wanted, _source=False)
            found = {(hit["_index"], hit["_id"]): hit.get("fields", {}) for hit in again}
            documents = [found.get((hit["_index"], hit["_id"]), {}) for hit in hits]
            for name in batch:
                columns[name] = [
                    _values(document.get(stored[name], []), name in dates) for document in documents
                ]
        return columns


def any_repeated(documents: Iterable[tuple[tuple[Value, ...], ...]]) -> bool:
    """Say whether two documents have the same cells, and none of them empty."""
    whole = list(filter(all, documents))
    return len(set(whole)) < len(whole)


def can_be_written(name: str) -> bool:
    """Say whether a profile can name a field."""
    try:
        return check_name(name) == name and not name.startswith("_") and "`" not in name
    except ValueError:
        return False


def _drawn(index: Index) -> list[Json]:
    """Draw the same documents each time or, from an index that keeps no `_seq_no`, other ones each time."""

    def draw(**seed: object) -> list[Json]:
        return first_hits(index, Q({"function_score": {"random_score": seed}}), SAMPLE_SIZE)

    try:
        return draw(seed=1, field="_seq_no")
    except ClusterError:
        return draw()


def _the_same_documents(hits: list[Json]) -> Query:
    """Match by index too, since the indices of a pattern may share ids."""
    ids_by_index: dict[str, list[str]] = {}
    for hit in hits:
        ids_by_index.setdefault(hit["_index"], []).append(hit["_id"])
    return any_of(*(all_of(equal("_index", name), with_ids(ids)) for name, ids in ids_by_index.items()))


def _with_doc_values(name: str, fields: Fields) -> str | None:
    """Return the field from which a rollup would read a name's values, if there is one."""
    types = fields.types(name)
    if not types or fields.parent_of_type(name, FLAT_TYPES):
        return None
    is_measure = types <= NUMBER_TYPES or types <= DATE_TYPES
    return name if is_measure and fields.has_doc_values(name) else fields.groupable(name)


def _values(found: list[Value], is_date: bool) -> tuple[Value, ...]:
    return tuple(float(value) / 1000 for value in found) if is_date else tuple(found)


def _has_fraction(name: str, documents: Sequence[Sent]) -> bool:
    values = (value for document in documents for value in document.get(name, ()))
    return any(isinstance(value, float) and not value.is_integer() for value in values)


def _lacks_offset(values: Iterable[object]) -> bool:
    clocks = (value.partition(":")[2] for value in values if isinstance(value, str))
    return any(clock and not set(clock) & set("+-Z") for clock in clocks)
