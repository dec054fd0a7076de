"""This kind of store keeps summaries in a cluster. It works without scripts, which clusters may ban."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from etl.cluster import bulk, indices, queries, searching
from etl.cluster.client import Index
from etl.cluster.errors import ClusterError, MissingIndexError, TransientError
from etl.documents import Json
from etl.fields import DATE_TYPES, Fields
from etl.log import log
from etl.summaries import coverage, names
from etl.summaries.aggregating import Aggregator
from etl.summaries.grouping import Bucket, Counted, Dimension, Series, Summed
from etl.summaries.mapping import mapping, settings
from etl.summaries.selection import Has, Selection
from etl.summaries.series import KEY_TYPES, Gatherer
from etl.summaries.shape import Shape
from etl.summaries.store import Hit, Note, Store
from etl.window import Window

T = TypeVar("T")

# A stored timestamp may be in any format that its mapping takes; this is the engine's reading of it.
_READ_TIMESTAMP = [{"field": names.TIMESTAMP, "format": "epoch_second"}]
_NO_FIELDS = Fields((), {})
_MOST_DOCUMENTS = 10_000
_PASSING_ID = "occupancy-note-fields"


class ClusterStore(Store):
    def __init__(self, index: Index, read_fields: Callable[[Index], Fields] = indices.read_fields) -> None:
        """Open summaries that must exist. Nothing is sent before something is asked."""
        self.index = index
        self.name = index.name
        self._read_fields = functools.cache(lambda: read_fields(index))
        self._aggregator = Aggregator(
            index, functools.cache(lambda name: self.fields.groupable(name) or name)
        )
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
        if self.maps(names.TIMESTAMP):
            yield from self._aggregator.buckets(rows, by, figures, page)

    def series(
        self, rows: Selection, keys: Sequence[str], metrics: Sequence[str], bins: Window
    ) -> Iterator[Series]:
        scripted = Gatherer(self._aggregator, rows, keys, bins).sums(metrics)
        return self._by_script(keys, scripted, super().series(rows, keys, metrics, bins))

    def counts(
        self, rows: Selection, keys: Sequence[str], distribution: str, fields: Mapping[int, str], bins: Window
    ) -> Iterator[Counted]:
        scripted = Gatherer(self._aggregator, rows, keys, bins).counts(distribution, fields)
        return self._by_script(keys, scripted, super().counts(rows, keys, distribution, fields, bins))

    def read(self, rows: Selection, fold: Callable[[Iterator[Hit]], T], *, ids_only: bool = False) -> T:
        if not self.maps(names.TIMESTAMP):
            return fold(iter(()))
        wanted = {"docvalue_fields": _READ_TIMESTAMP, "_source": not ids_only}
        return searching.read_hits(
            self.index, self._aggregator.query(rows), lambda hits: fold(map(_hit, hits)), **wanted
        )

    def any_row(self, rows: Selection) -> Hit | None:
        if not self.maps(names.TIMESTAMP):
            return None
        query = self._aggregator.query(rows & Has(names.TIMESTAMP))
        return next(
            map(_hit, searching.first_hits(self.index, query, 1, docvalue_fields=_READ_TIMESTAMP)), None
        )

    def notes(self) -> list[Note]:
        if not (self.exists or self._is_created):
            return []
        hits = searching.first_hits(
            self.index, queries.with_ids(coverage.NOTE_IDS), _MOST_DOCUMENTS, seq_no_primary_term=True
        )
        return [Note(hit["_index"], hit["_id"], hit["_source"], bulk.version_of(hit)) for hit in hits]

    def rewrite_note(self, id: str, rewritten: Callable[[list[Note]], Json]) -> None:
        def attempt() -> None:
            notes = self.notes()
            version = next((note.version for note in notes if note.id == id), None)
            rejected = bulk.send(self.index, [bulk.put_if(id, rewritten(notes), version)]).rejected
            if bulk.CONFLICT in rejected.get(id, ""):
                self.refresh()
                raise TransientError(f"another run keeps changing the coverage of {self.index}.")
            self.require_none_rejected(rejected)

        self.index.cluster.retrying(attempt)

    def create(self, shape: Shape) -> None:
        if not (self.exists or self._is_created):
            indices.create(self.index, mapping(shape), settings(shape))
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

    def _by_script(self, keys: Sequence[str], scripted: Iterator[T], plain: Iterator[T]) -> Iterator[T]:
        """Yield what a script finds or, where none can be used, the same from plain aggregations."""
        are_readable = all(self.fields.types(self._aggregator.field_of(key)) <= KEY_TYPES for key in keys)
        if are_readable and self.maps(names.TIMESTAMP) and not self._refuses_scripts:
            try:
                first = list(itertools.islice(scripted, 1))
            except TransientError:
                raise
            except ClusterError as error:
                log.debug("%s Going on without a script, which takes longer.", error.cause)
                self._refuses_scripts = True
            else:
                yield from itertools.chain(first, scripted)
                return
        yield from plain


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
