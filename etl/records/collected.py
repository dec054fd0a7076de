"""A collected index holds the records that `collect records` makes.

Beside it stands an index of notes. That holds the closing events whose opening has not come, and for each
source the time up to which it has been read. A record is written on condition that the stored one is still
the one that it was compared with.
"""

import hashlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from etl.cluster import bulk, indices, queries, searching
from etl.cluster.client import Index
from etl.cluster.errors import TransientError
from etl.documents import Json
from etl.errors import OccupancyError
from etl.fields import Fields
from etl.profile.collect import STORED_END, STORED_START

T = TypeVar("T")

OWN = "occupancy_record"
"""This field of a record holds what the next collection needs to mend it."""
KEY, UNTIL, SIGHTINGS, ORIGIN = "key", "until", "sightings", "origin"
MOST_OPEN = 100_000

_NOTES_SUFFIX = "_notes"


class Stored(NamedTuple):
    id: str
    is_note: bool
    version: tuple[int, int]
    document: Json


class Change(NamedTuple):
    id: str
    document: bytes | None
    """None deletes."""
    version: tuple[int, int] | None = None
    """This is the version that it replaces."""


class CollectedIndex:
    def __init__(self, index: Index, settings: Mapping[str, str]) -> None:
        """`settings` are those that decide the records' ids. Under others, each would be stored again.

        One that is left out stays as it was stored. A field's `meta` holds at most five.
        """
        self.index = index
        self.notes = Index(index.cluster, index.name + _NOTES_SUFFIX)
        self.fields: Fields | None = None
        """These are the fields that the index had at `inspect`, if it was there."""
        self.had_records = False
        self._has_notes = False
        self._is_redefined = False
        self._digests = {name: _digest(value) for name, value in settings.items()}

    def inspect(self, *, accepts_other_settings: bool = False) -> None:
        """Refuse an index that holds anything else, and make what earlier runs wrote searchable."""
        self.fields, notes = indices.inspect_output(self.index), indices.inspect_output(self.notes)
        self._has_notes = notes is not None
        for index, fields in ((self.index, self.fields), (self.notes, notes)):
            if fields and not fields.types(f"{OWN}.{KEY}"):
                raise OccupancyError(
                    f"{index} was not made by `collect records`, which writes only to indices of its own.",
                    "Name a new index as the profile's `input`. It is created with the right mapping.",
                )
        if self.fields:
            stored = self.fields.capabilities[f"{OWN}.{KEY}"]["keyword"].get("meta", {})
            stored = {name: digest for name, (digest,) in stored.items()}
            changed = [name for name, digest in self._digests.items() if stored.get(name, digest) != digest]
            if changed and not accepts_other_settings:
                raise self.misfit(
                    f"with another {changed[0]}, so its records would stay beside the new ones",
                    "If the stored records are right under the new profile too, give --redefine.\n",
                )
            self._digests = stored | self._digests
            self._is_redefined = self._digests != stored
            self.refresh()
            self.had_records = searching.has_any(self.index, queries.EVERYTHING)

    def misfit(self, how: str, other_way: str = "") -> OccupancyError:
        return OccupancyError(
            f"{self.index} was collected {how}. Nothing was written.",
            f"{other_way}To start again, name a new index as the profile's `input`. Or, if the source "
            f"still has everything, delete this one: curl -X DELETE {self.index}",
        )

    def prepare(self, types: Mapping[str, str], keys: Collection[str]) -> None:
        """Create the index, or map the fields that it lacks."""
        properties: Json = {
            name: {"type": kind}
            | ({"fields": indices.KEY_MAPPING["fields"]} if name in keys and kind == "double" else {})
            for name, kind in types.items()
            if not (self.fields and self.fields.types(name))
        }
        if self.fields:
            if properties or self._is_redefined:
                indices.add_fields(self.index, self._mapping("records", properties)["properties"])
            return
        if self._has_notes:
            # They are left from an index that has been deleted.
            stale = searching.read_hits(self.notes, queries.EVERYTHING, _ids_of, _source=False)
            bulk.send_all(self.notes, map(bulk.delete, stale))
            indices.refresh(self.notes)
        times = {name: {"type": "date_nanos"} for name in (STORED_START, STORED_END)}
        indices.create(self.index, self._mapping("records", times | properties))

    def refresh(self) -> None:
        indices.refresh(self._both)

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt` while `apply` finds that another collection has come between."""
        return self.index.cluster.retrying(attempt)

    def read(self, keys: Collection[str], since: int, take: Callable[[Iterator[Stored]], None]) -> None:
        """Give `take` what a sighting from `since` on could change. After a fault it starts again."""
        query = queries.all_of(
            queries.one_of(f"{OWN}.{KEY}", keys),
            queries.none_of(queries.in_range(f"{OWN}.{UNTIL}", lt=since)),
        )

        def stored(hit: Json) -> Stored:
            return Stored(
                hit["_id"], STORED_START not in hit["_source"], bulk.version_of(hit), hit["_source"]
            )

        searching.read_hits(self._both, query, lambda hits: take(map(stored, hits)), seq_no_primary_term=True)

    def apply(self, changes: Iterable[Change], *, to_notes: bool = False) -> None:
        actions = (
            bulk.delete(id) if document is None else bulk.put_encoded_if(id, document, version)
            for id, document, version in changes
        )
        if (first := next(actions, None)) is None:
            return
        index = self._existing_notes() if to_notes else self.index
        rejected = bulk.send_overlapping(index, itertools.chain([first], actions)).rejected
        if faults := {id: reason for id, reason in rejected.items() if bulk.CONFLICT not in reason}:
            raise bulk.rejection_error(index, faults)
        if rejected:
            self.refresh()
            raise TransientError(f"{len(rejected):,} records in {index} changed while being stored.")

    def origins_of_open(self) -> set[str]:
        """Return the ids of the source's documents whose records are open."""

        def origins(hits: Iterator[Json]) -> set[str]:
            return {hit["_source"][OWN][ORIGIN] for hit in itertools.islice(hits, MOST_OPEN)}

        field = f"{OWN}.{ORIGIN}"
        return (
            searching.read_hits(self.index, queries.has(field), origins, _source=[field])
            if self.fields
            else set()
        )

    def bookmark(self, source: str) -> float | None:
        """Return the time up to which a source has been collected, in epoch seconds."""
        if not (self.fields and self._has_notes):
            return None
        hits = searching.first_hits(self.notes, queries.with_ids([_digest(source)]), 1)
        return float(hits[0]["_source"]["collected_until"]) if hits else None

    def set_bookmark(self, source: str, until: float) -> None:
        note = {"source": source, "collected_until": until}
        bulk.send_all(self._existing_notes(), [bulk.put(_digest(source), note)])

    @property
    def _both(self) -> Index:
        return (
            Index(self.index.cluster, f"{self.index.name},{self.notes.name}")
            if self._has_notes
            else self.index
        )

    def _existing_notes(self) -> Index:
        if not self._has_notes:
            indices.create(self.notes, self._mapping("record notes", {}))
            self._has_notes = True
        return self.notes

    def _mapping(self, kind: str, properties: Json) -> Json:
        own = {
            # A field's `meta`, unlike the index's, can be seen with the right to read.
            KEY: {"type": "keyword", "doc_values": False, "meta": self._digests},
            UNTIL: {"type": "long", "doc_values": False},
            ORIGIN: {"type": "keyword", "doc_values": False},
            SIGHTINGS: {"type": "object", "enabled": False},
        }
        return {
            "_meta": {"occupancy": {"kind": kind, "format": 1}},
            "dynamic": False,
            "properties": {**properties, OWN: {"properties": own}},
        }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _ids_of(hits: Iterator[Json]) -> list[str]:
    return [hit["_id"] for hit in hits]
