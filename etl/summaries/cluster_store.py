"""This kind of store keeps summaries in a cluster. It works without scripts, which clusters may ban."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from elasticsearch.dsl import aggs

from etl.cluster import bulk, indices, queries, searching
from etl.cluster.client import Index
from etl.cluster.errors import ClusterError, MissingIndexError, TransientError
from etl.cluster.indices import KEY_MAPPING
from etl.cluster.queries import Query
from etl.distribution import BUCKETS, MOST_DISTRIBUTIONS
from etl.documents import Json
from etl.fields import DATE_TYPES, Fields
from etl.log import log
from etl.summaries import coverage, names, series
from etl.summaries.grouping import Bucket, Dimension, How, Segments, Series, Steps, Summed
from etl.summaries.selection import Above, Among, Either, Every, Has, Not, Selection, Starting, rows_in
from etl.summaries.shape import Shape
from etl.summaries.store import Hit, Note, Store
from etl.window import Window

T = TypeVar("T")

FORMAT = 3
# A stored timestamp may be in any format that its mapping takes; this is the engine's reading of it.
_READ_TIMESTAMP = [{"field": names.TIMESTAMP, "format": "epoch_second"}]
_NO_FIELDS = Fields((), {})
_AGGREGATIONS = {How.SUM: aggs.Sum, How.KNOWN_SUM: aggs.Stats, How.LOWEST: aggs.Min, How.HIGHEST: aggs.Max}
_MOST_DOCUMENTS = 10_000
_USUAL_MOST_FIELDS = 1000
_PASSING_ID = "occupancy-note-fields"


class ClusterStore(Store):
    def __init__(self, index: Index, read_fields: Callable[[Index], Fields] = indices.read_fields) -> None:
        """Open summaries that must exist. Nothing is sent before something is asked."""
        self.index = index
        self.name = index.name
        self._read_fields = functools.cache(lambda: read_fields(index))
        self._field = functools.cache(lambda name: self.fields.groupable(name) or name)
        self._is_created = False
        self._expected: set[str] = set()
        self._refuses_scripts = False

    @classmethod
    def as_output(cls, index: Index) -> "ClusterStore":
        """Open an index that will be written to, and need not exist."""
        return cls(index, _fields_of_output)

    def __str__(self) -> str:
        return str(self.index)

    @property
    def fields(self) -> Fields:
        return self._read_fields()

    def buckets(
        self, rows: Selection, by: Sequence[Dimension], figures: Sequence[Summed] = (), page: int = 5000
    ) -> Iterator[Bucket]:
        if not self.maps(names.TIMESTAMP):
            return
        inner: dict[str, Any] = {str(place): self._aggregation(one) for place, one in enumerate(figures)}
        if not (by and isinstance(segments := by[-1], Segments)):
            for values, found in self._grouped(rows, by, inner, page):
                yield Bucket(values, found["doc_count"], _figures(found, figures))
            return
        ranges = [
            {"key": str(place), "from": str(after * 1000), "to": str(before * 1000)}
            for place, (after, before) in enumerate(segments.ranges)
        ]
        by_time = aggs.A(
            {"date_range": {"field": names.TIMESTAMP, "format": "epoch_millis", "ranges": ranges}}
        )
        by_time.aggs = inner
        for values, found in self._grouped(rows, by[:-1], {"segments": by_time}, page):
            for part in found["segments"]["buckets"]:
                if part["doc_count"]:
                    yield Bucket((*values, int(part["key"])), part["doc_count"], _figures(part, figures))

    def series(
        self, rows: Selection, keys: Sequence[str], metrics: Sequence[str], bins: Window
    ) -> Iterator[Series]:
        fields = list(map(self._field, keys))
        is_plain = all(self.fields.types(field) <= series.KEY_TYPES for field in fields)
        if is_plain and self.maps(names.TIMESTAMP) and not self._refuses_scripts:
            found = series.gather(
                self.index, lambda own: self._query(rows & rows_in(own)), fields, metrics, bins
            )
            try:
                first = list(itertools.islice(found, 1))
            except TransientError:
                raise
            except ClusterError as error:
                log.debug("%s Going on without a script, which takes longer.", error.cause)
                self._refuses_scripts = True
            else:
                yield from itertools.chain(first, found)
                return
        yield from super().series(rows, keys, metrics, bins)

    def read(self, rows: Selection, fold: Callable[[Iterator[Hit]], T], *, ids_only: bool = False) -> T:
        if not self.maps(names.TIMESTAMP):
            return fold(iter(()))
        wanted = {"docvalue_fields": _READ_TIMESTAMP, "_source": not ids_only}
        return searching.read_hits(
            self.index, self._query(rows), lambda hits: fold(map(_hit, hits)), **wanted
        )

    def any_row(self, rows: Selection) -> Hit | None:
        if not self.maps(names.TIMESTAMP):
            return None
        query = self._query(rows & Has(names.TIMESTAMP))
        return next(
            map(_hit, searching.first_hits(self.index, query, 1, docvalue_fields=_READ_TIMESTAMP)), None
        )

    def notes(self, ids: Iterable[str]) -> list[Note]:
        if not (self.exists or self._is_created):
            return []
        hits = searching.first_hits(
            self.index, queries.with_ids(ids), _MOST_DOCUMENTS, seq_no_primary_term=True
        )
        return [Note(hit["_index"], hit["_id"], hit["_source"], bulk.version_of(hit)) for hit in hits]

    def rewrite_note(
        self, id: str, rewritten: Callable[[list[Note]], Json], read: Callable[[], list[Note]]
    ) -> None:
        def attempt() -> None:
            notes = read()
            version = next((note.version for note in notes if note.id == id), None)
            rejected = bulk.send(self.index, [bulk.put_if(id, rewritten(notes), version)]).rejected
            if bulk.CONFLICT in rejected.get(id, ""):
                self.refresh()
                raise TransientError(f"another run keeps changing the coverage of {self.index}.")
            self.require_none_rejected(rejected)

        self.index.cluster.retrying(attempt)

    def create(self, shape: Shape) -> None:
        if not (self.exists or self._is_created):
            # It saves over a quarter of the bytes, but rows take seven times as long to read back.
            codec = "default" if shape.mutability.is_restless else "best_compression"
            settings: Json = {"codec": codec}
            if shape.distributions:
                settings["mapping.total_fields.limit"] = _USUAL_MOST_FIELDS + MOST_DISTRIBUTIONS * len(
                    BUCKETS
                )
            indices.create(self.index, mapping(shape), settings)
            self._is_created = True

    def expect_counts(self, fields: set[str]) -> None:
        """Have one passing document map all the new fields, since each change of a mapping stalls a write.

        That needs no right beyond what the rows need. If it is rejected, they will say why.
        """
        if new := {name for name in fields - self._expected if not self.maps(name)}:
            bulk.send(self.index, [bulk.put(_PASSING_ID, dict.fromkeys(new, 0)), bulk.delete(_PASSING_ID)])
            self._expected |= new

    def put(self, documents: Iterable[tuple[str, bytes]]) -> bulk.Applied:
        return bulk.send_overlapping(self.index, (bulk.put_encoded(*entry) for entry in documents))

    def amend(self, changes: Iterable[tuple[str, Json]]) -> bulk.Applied:
        return bulk.send_overlapping(self.index, (bulk.amend(*entry) for entry in changes))

    def delete(self, ids: Iterable[str]) -> bulk.Applied:
        return bulk.send_overlapping(self.index, map(bulk.delete, ids))

    def refresh(self) -> None:
        if self.exists or self._is_created:
            indices.refresh(self.index)

    def require_none_rejected(self, rejected: dict[str, str]) -> None:
        if rejected:
            raise bulk.rejection_error(self.index, rejected)

    def neighbour(self, name: str) -> "ClusterStore":
        return ClusterStore(Index(self.index.cluster, name), _fields_if_any)

    def is_beside(self, other: Store) -> bool:
        return isinstance(other, ClusterStore) and self.index.is_beside(other.index)

    def close(self) -> None:
        self.index.cluster.close()

    def check_rights(self) -> None:
        """Raise unless the index may be written to, or else created. Nothing is changed."""
        (indices.check_may_write if self.exists else indices.check_may_create)(self.index)

    def shards(self) -> int:
        return int(self.index.search(queries.search_for(queries.EVERYTHING))["_shards"]["total"])

    def _grouped(
        self, rows: Selection, by: Sequence[Dimension], inner: queries.Aggs, page: int
    ) -> Iterator[tuple[tuple[Any, ...], Json]]:
        if not by:
            answer = self.index.search(queries.search_for(self._query(rows), inner, track_total_hits=True))
            if count := answer["hits"]["total"]["value"]:
                yield (), answer.get("aggregations", {}) | {"doc_count": count}
            return
        sources = {f"by {place}": self._source(dimension) for place, dimension in enumerate(by)}
        for found in searching.composite_pages(
            self.index, self._query(rows), sources, inner, searching.Paging(page)
        ):
            for bucket in found.buckets:
                yield tuple(map(_value, by, map(bucket["key"].get, sources))), bucket

    def _source(self, dimension: Dimension) -> aggs.Agg[Any]:
        match dimension:
            case Steps(names.TIMESTAMP, width, offset):
                shift: Json = {"offset": f"+{offset}s"} if offset else {}
                return aggs.DateHistogram(field=names.TIMESTAMP, fixed_interval=f"{width}s", **shift)
            case Steps(name, width):
                return aggs.Histogram(field=name, interval=width)
            case names.TIMESTAMP:
                return aggs.Terms(field=names.TIMESTAMP)
        return searching.values_of(self._field(dimension))

    def _aggregation(self, figure: Summed) -> aggs.Agg[Any]:
        plain: aggs.Agg[Any] = _AGGREGATIONS[figure.how](field=figure.name)
        return aggs.Filter(self._query(figure.only), aggs={"only": plain}) if figure.only else plain

    def _query(self, rows: Selection) -> Query:
        match rows:
            case Starting(after, before):
                bounds = {"gte": max(after, 0)} | ({} if before is None else {"lt": max(before, 0)})
                return queries.time_range(names.TIMESTAMP, **bounds)
            case Among(name, values):
                return queries.one_of(self._field(name), values)
            case Has(name):
                return queries.has(self._field(name))
            case Above(name, bound):
                return queries.in_range(name, gt=bound)
            case Every(parts):
                return queries.all_of(*map(self._query, parts))
            case Either(parts):
                return queries.any_of(*map(self._query, parts))
            case Not(part):
                return queries.none_of(self._query(part))
        raise TypeError(rows)


def mapping(shape: Shape) -> Json:
    unsearched = {"index": False, "doc_values": False}
    summed = {"type": "long", "index": False}
    whole_numbers = [names.COUNT, names.INTERVAL, names.DIGEST, names.SETTLING_COUNT]
    return {
        "_meta": {"occupancy": {"kind": "summaries", "format": FORMAT}},
        # For the keys and metrics that a profile gains later.
        "date_detection": False,
        "dynamic_templates": [
            {"keys": {"match_mapping_type": "string", "mapping": KEY_MAPPING}},
            {"metrics": {"match_mapping_type": "double", "mapping": {"type": "double"}}},
            # Only the buckets that are in use are mapped, so that a reader need sum no others.
            {
                "buckets": {
                    "path_match": f"{names.BUCKETS}.*",
                    "match_mapping_type": "long",
                    "mapping": summed,
                }
            },
        ],
        "properties": {
            names.TIMESTAMP: {"type": "date"},
            **dict.fromkeys([*shape.keys, names.ORIGIN], KEY_MAPPING),
            **{name: {"type": "double"} for name in shape.metrics},
            **{name: {"type": "long"} for name in whole_numbers},
            names.COMPLETE: {"type": "boolean"},
            names.DEFINITIONS: {"type": "keyword"},
            # Only ever read from the document.
            names.MEMBERS: {"type": "long", **unsearched},
            names.LIVES: {"type": "long", **unsearched},
            names.KEPT: {"type": "keyword", **unsearched},
            coverage.FIELD: {"type": "keyword", **unsearched},
        },
    }


def _fields_of_output(index: Index) -> Fields:
    fields = indices.inspect_output(index) or _NO_FIELDS
    if not fields.types(names.TIMESTAMP) <= DATE_TYPES:
        raise ClusterError(
            f'{index} has no date field "timestamp" (found: {fields.describe(names.TIMESTAMP)}).',
            "Name a new index with -o; it is created with the right mapping.",
        )
    return fields


def _fields_if_any(index: Index) -> Fields:
    try:
        return indices.read_fields(index)
    except MissingIndexError:
        return _NO_FIELDS


def _value(dimension: Dimension, found: Any) -> Any:
    match dimension:
        case Steps(name):
            return int(found) // 1000 if name == names.TIMESTAMP else int(found)
    return found / 1000 if dimension == names.TIMESTAMP else found


def _figures(bucket: Json, figures: Sequence[Summed]) -> list[float | None]:
    found = []
    for place, (name, how, only) in enumerate(figures):
        result = bucket[str(place)]["only"] if only else bucket[str(place)]
        value = (result["sum"] if result["count"] else None) if how is How.KNOWN_SUM else result["value"]
        found.append(value / 1000 if name == names.TIMESTAMP and value else value)
    return found


def _hit(hit: Json) -> Hit:
    return Hit(float(hit["fields"][names.TIMESTAMP][0]), hit["_id"], _flat(hit.get("_source", {})))


def _flat(document: Json) -> Json:
    """Undo the nesting of dotted names that a reindex or a pipeline may have brought in."""
    if dict not in map(type, document.values()):
        return document
    flat: Json = {}
    for name, value in document.items():
        inner = _flat(value) if isinstance(value, dict) else None
        flat |= {name: value} if inner is None else {f"{name}.{rest}": leaf for rest, leaf in inner.items()}
    return flat
