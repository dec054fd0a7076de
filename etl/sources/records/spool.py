"""The spool is a temporary SQLite file that sorts a collection, so that memory does not grow with it."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import IntEnum
from typing import NamedTuple

import orjson

from etl.errors import OccupancyError
from etl.records.collected import Change, Stored

STORED = -1
"""This is the source of a sighting that a stored record was made from."""

_KEYS_PER_SEARCH = 5000
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE sightings (key TEXT, time INT, tag TEXT, end INT, fields BLOB, source INT, place);
    CREATE TABLE stored (id TEXT PRIMARY KEY, is_note INTEGER, number INTEGER, term INTEGER, document BLOB);
    CREATE TABLE postponed (step INTEGER, id TEXT, document BLOB, number INTEGER, term INTEGER);
"""


class Row(NamedTuple):
    """A row is a sighting, with its fields as JSON, and where it was read."""

    key: str
    time: int
    tag: str
    end: int | None
    fields: bytes
    source: int
    """The files are numbered from 0."""
    place: int | str | None
    """This is a line's number, or a document's id."""


class Step(IntEnum):
    """These follow the writes that take nothing away. So a kill never leaves a sighting in no document."""

    ADD_NOTES = 1
    SHORTEN = 2
    DELETE = 3
    DELETE_NOTES = 4


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._has_stored = False
        database.executescript(_TABLES)

    def add(self, rows: Iterable[Row]) -> None:
        self._database.executemany("INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def forget(self, source: int) -> None:
        self._database.execute("DELETE FROM sightings WHERE source = ?", [source])

    def forget_stored(self) -> None:
        self.forget(STORED)
        self._database.executescript("DELETE FROM stored; DELETE FROM postponed;")

    def key_batches(self) -> Iterator[tuple[list[str], int]]:
        """Yield the keys in batches, each with its earliest time."""
        found = self._database.execute("SELECT key, min(time) FROM sightings GROUP BY key")
        while batch := found.fetchmany(_KEYS_PER_SEARCH):
            yield [key for key, _ in batch], min(time for _, time in batch)

    def in_order(self) -> Iterator[Row]:
        return itertools.starmap(
            Row, self._database.execute("SELECT * FROM sightings ORDER BY key, time, tag")
        )

    def add_stored(self, documents: Iterable[Stored]) -> None:
        rows = (
            (id, is_note, *version, orjson.dumps(document)) for id, is_note, version, document in documents
        )
        added = self._database.executemany("INSERT OR REPLACE INTO stored VALUES (?, ?, ?, ?, ?)", rows)
        self._has_stored |= added.rowcount > 0

    def stored(self) -> Iterator[Stored]:
        return itertools.starmap(_stored, self._database.execute("SELECT * FROM stored"))

    def take_stored(self, id: str) -> Stored | None:
        """Take a stored document out. Those that stay in are no longer needed."""
        if self._has_stored and (
            row := self._database.execute("SELECT * FROM stored WHERE id = ?", [id]).fetchone()
        ):
            self._database.execute("DELETE FROM stored WHERE id = ?", [id])
            return _stored(*row)
        return None

    def postpone(self, step: Step, change: Change) -> None:
        row = (step, change.id, change.document, *(change.version or (None, None)))
        self._database.execute("INSERT INTO postponed VALUES (?, ?, ?, ?, ?)", row)

    def postponed(self, step: Step) -> Iterator[Change]:
        for _, id, document, number, term in self._database.execute(
            "SELECT * FROM postponed WHERE step = ?", [step]
        ):
            yield Change(id, document, None if number is None else (number, term))


@contextmanager
def temporary_spool() -> Iterator[Spool]:
    """SQLite unlinks a nameless database as it opens it, so not even a kill leaves a file behind."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield Spool(database)
    except sqlite3.OperationalError as error:
        raise OccupancyError(
            f"cannot sort the documents in a temporary file: {error}.",
            "Set TMPDIR to a folder with more room, or collect less at a time.",
        ) from None


def _stored(id: str, is_note: int, number: int, term: int, document: bytes) -> Stored:
    return Stored(id, bool(is_note), (number, term), orjson.loads(document))
