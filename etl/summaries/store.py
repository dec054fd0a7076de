"""What a summaries index holds. An index that does not exist is an empty store."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from etl.cluster import bulk, indices
from etl.cluster.client import Index, Json
from etl.cluster.errors import ClusterError
from etl.cluster.fields import DATE_TYPES, Fields
from etl.cluster.paging import composite_buckets, read_hits
from etl.cluster.queries import time_extent, time_range
from etl.summaries import names
from etl.summaries.layout import Document
from etl.summaries.row import BinSums
from etl.window import Window

T = TypeVar("T")

RESUME = "resume"
"""A catch-up over the note's range was begun and not finished."""
PRUNED = "pruned"
"""The rows before the note's `before` were deleted on purpose, and a coarser tier has them."""

_NOTE_ID = "occupancy-note-{}"
# A stored timestamp may be in any format that its mapping takes; this is the engine's reading of it.
_READ_TIMESTAMP = {"docvalue_fields": [{"field": names.TIMESTAMP, "format": "epoch_second"}]}
_SUMMED = (names.COUNT, names.FINE_COUNT, names.DIGEST)


class Note(NamedTuple):
    """A range in epoch seconds. It is stored as a document with no timestamp, so it is never a row."""

    after: int
    before: int


class Hit(NamedTuple):
    start: float
    id: str
    document: Document
    """Flat: every value is under its dotted name."""


def rows_in(window: Window) -> Json:
    return time_range(names.TIMESTAMP, gte=window.after, lt=window.before)


def rows_in_any(windows: Iterable[Window]) -> Json:
    return {"bool": {"should": [rows_in(window) for window in windows], "minimum_should_match": 1}}


@dataclass(frozen=True)
class Store:
    index: Index
    fields: Fields | None
    """None if the index does not exist."""

    @classmethod
    def open(cls, index: Index) -> "Store":
        """Refuses what cannot hold summaries: a data stream, or an alias over several indices."""
        fields = indices.inspect_output(index)
        if fields and not fields.types(names.TIMESTAMP) <= DATE_TYPES:
            raise ClusterError(
                f'{index} has no date field "timestamp" (found: {fields.describe(names.TIMESTAMP)}).',
                "Name a new index with -o; it is created with the right mapping.",
            )
        return cls(index, fields)

    @property
    def exists(self) -> bool:
        return self.fields is not None

    @property
    def has_rows(self) -> bool:
        return self.maps(names.TIMESTAMP)

    def maps(self, name: str) -> bool:
        return bool(self.fields and self.fields.types(name))

    def extent(self, now: float) -> tuple[int, int] | None:
        """The first and the newest timestamp. A row in the future says nothing about past runs."""
        found = time_extent(self.index, names.TIMESTAMP) if self.has_rows else None
        if found and found[1] > now:
            return time_extent(self.index, names.TIMESTAMP, time_range(names.TIMESTAMP, lte=now))
        return found

    def bins(self, window: Window) -> dict[int, BinSums]:
        """By start, for the bins that have rows. A row off the grid belongs to the bin that holds it."""
        return {key["start"] // 1000: sums for key, sums in self._sums(rows_in(window), window.interval)}

    def digest_ranges(self, windows: Sequence[Window], width: int) -> dict[tuple[int, int], BinSums]:
        """The sums of the rows whose `digest // width` is the same, by their bin's start and that number."""
        ranges = {"range": {"histogram": {"field": names.DIGEST, "interval": width}}}
        return {
            (key["start"] // 1000, int(key["range"]) // width): sums
            for key, sums in self._sums(rows_in_any(windows), windows[0].interval, ranges)
        }

    def half_done(self, window: Window) -> list[int]:
        """The bins that a run was cut off in, whose records may be counted twice."""
        marked = {"bool": {"filter": [rows_in(window), {"exists": {"field": names.SETTLING_COUNT}}]}}
        return [key["start"] // 1000 for key, _ in self._sums(marked, window.interval)]

    def read(self, query: Json, fold: Callable[[Iterator[Hit]], T]) -> T:
        """What `fold`, such as `list`, makes of the matching rows. It starts afresh after a fault."""
        if not self.has_rows:
            return fold(iter(()))
        return read_hits(self.index, {"query": query, **_READ_TIMESTAMP}, lambda hits: fold(map(_hit, hits)))

    def has_any(self, *filters: Json) -> bool:
        body = {"query": {"bool": {"filter": filters}}, "size": 1, "_source": False}
        return self.has_rows and bool(self.index.search(body)["hits"]["hits"])

    def variants(self, query: Json) -> list[Hit]:
        """The newest matching row of each origin, interval and set of definitions."""
        if not (self.fields and self.has_rows):
            return []
        fields = filter(None, map(self.fields.groupable, (names.ORIGIN, names.INTERVAL, names.DEFINITIONS)))
        sources = [{f: {"terms": {"field": f, "missing_bucket": True}}} for f in fields]
        newest = {"size": 1, "sort": [{names.TIMESTAMP: "desc"}], **_READ_TIMESTAMP}
        if not sources:
            return [_hit(hit) for hit in self.index.search({"query": query, **newest})["hits"]["hits"]]
        variants = {"composite": {"sources": sources}, "aggs": {"newest": {"top_hits": newest}}}
        buckets = composite_buckets(self.index, {"size": 0, "query": query, "aggs": {"variants": variants}})
        return [_hit(bucket["newest"]["hits"]["hits"][0]) for bucket in buckets]

    def timestamps(self, query: Json) -> Iterator[float]:
        """The distinct timestamps of the matching rows, oldest first."""
        times = {"composite": {"sources": [{"time": {"terms": {"field": names.TIMESTAMP}}}]}}
        for bucket in composite_buckets(self.index, {"size": 0, "query": query, "aggs": {"times": times}}):
            yield bucket["key"]["time"] / 1000

    def totals(self, query: Json, metrics: Sequence[str]) -> dict[str, float]:
        sums = {str(place): {"sum": {"field": name}} for place, name in enumerate(metrics)}
        found = self.index.search({"size": 0, "query": query, "aggs": sums})["aggregations"] if sums else {}
        return {name: found[str(place)]["value"] for place, name in enumerate(metrics)}

    def note(self, name: str) -> Note | None:
        return self._notes[name]

    def set_note(self, name: str, note: Note) -> None:
        document = {"_note_after": note.after, "_note_before": note.before}
        bulk.send_all(self.index, [bulk.put(_NOTE_ID.format(name), document)])
        indices.refresh(self.index)
        self._notes[name] = note

    def clear_note(self, name: str) -> None:
        bulk.send_all(self.index, [bulk.delete(_NOTE_ID.format(name))])
        indices.refresh(self.index)
        self._notes[name] = None

    @cached_property
    def _notes(self) -> dict[str, Note | None]:
        return read_notes(self.index) if self.exists else defaultdict(lambda: None)

    def _sums(self, query: Json, interval: int, *more_keys: Json) -> Iterator[tuple[Json, BinSums]]:
        if not self.has_rows:
            return
        grid = {"start": {"date_histogram": {"field": names.TIMESTAMP, "fixed_interval": f"{interval}s"}}}
        sums = {f"sum of {name}": {"sum": {"field": name}} for name in _SUMMED}
        bins = {"composite": {"sources": [grid, *more_keys]}, "aggs": sums}
        for bucket in composite_buckets(self.index, {"size": 0, "query": query, "aggs": {"bins": bins}}):
            count, fine_count, digests = (bucket[name]["value"] for name in sums)
            yield bucket["key"], BinSums(bucket["doc_count"], round(count + fine_count), digests)


def read_notes(index: Index) -> dict[str, Note | None]:
    """Of several indices that have the same note, the one that reaches furthest counts."""
    names_by_id = {_NOTE_ID.format(name): name for name in (RESUME, PRUNED)}
    hits = index.search({"query": {"ids": {"values": list(names_by_id)}}, "size": 1000})["hits"]["hits"]
    notes: dict[str, Note | None] = dict.fromkeys(names_by_id.values())
    for hit in sorted(hits, key=lambda hit: hit["_source"]["_note_before"]):
        notes[names_by_id[hit["_id"]]] = Note(hit["_source"]["_note_after"], hit["_source"]["_note_before"])
    return notes


def _hit(hit: Json) -> Hit:
    return Hit(float(hit["fields"][names.TIMESTAMP][0]), hit["_id"], _flat(hit.get("_source", {})))


def _flat(document: Document) -> Document:
    """Rows are written flat, but a reindex or a pipeline may have nested their dotted names."""
    if dict not in map(type, document.values()):
        return document
    flat: Document = {}
    for name, value in document.items():
        inner = _flat(value) if isinstance(value, dict) else None
        flat |= {name: value} if inner is None else {f"{name}.{rest}": leaf for rest, leaf in inner.items()}
    return flat
