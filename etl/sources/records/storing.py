"""Storing folds a collection together with the stored records that it bears on, and writes what differs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from etl.documents import Json
from etl.profile.collect import STORED_END, STORED_START
from etl.records.collected import OWN, SIGHTINGS, Change, CollectedIndex
from etl.sources.records.folding import Record, encode, sightings_in
from etl.sources.records.spool import Spool, Step
from etl.timetext import NAIVE_EPOCH


@dataclass
class Saved:
    records: int = 0
    """The index now holds these, whether or not they had to be written."""
    open: int = 0
    unchanged: int = 0
    deleted: int = 0
    """Other records have taken over the sightings of these."""
    first: datetime = NAIVE_EPOCH.max
    last: datetime = NAIVE_EPOCH
    """These are the earliest and the latest time of the records, in UTC."""

    def count(self, record: Record) -> None:
        start, end = record.document[STORED_START], record.document.get(STORED_END)
        self.records += 1
        self.open += end is None
        self.first, self.last = min(self.first, start), max(self.last, end or start)

    def figures(self) -> dict[str, int]:
        written = self.records - self.unchanged
        return {
            "records": self.records,
            "written": written,
            "unchanged": self.unchanged,
            "deleted": self.deleted,
        }


def store(spool: Spool, output: CollectedIndex, fold: Callable[[], Iterator[Record]]) -> Saved:
    """`fold` makes records of what is in the spool. It is called again if another collection interferes."""
    may_have_records = output.fields is not None

    def attempt() -> Saved:
        nonlocal may_have_records
        if may_have_records:
            spool.forget_stored()
            for keys, since in spool.key_batches():
                output.read(keys, since, spool.add_stored)
            spool.add(row for stored in spool.stored() for row in sightings_in(stored.document))
        may_have_records = True
        saved = Saved()
        output.apply(_additions(fold(), spool, saved))
        for stale in spool.stored():
            saved.deleted += not stale.is_note
            spool.postpone(Step.DELETE_NOTES if stale.is_note else Step.DELETE, Change(stale.id, None))
        for step in Step:
            output.apply(spool.postponed(step), to_notes=step in (Step.ADD_NOTES, Step.DELETE_NOTES))
        return saved

    return output.retrying(attempt)


def _additions(records: Iterator[Record], spool: Spool, saved: Saved) -> Iterator[Change]:
    """Yield the writes of records that take nothing away, and postpone the other writes."""
    for record in records:
        stored, encoded, is_note = spool.take_stored(record.id), record.encoded(), record.is_note
        if not is_note:
            saved.count(record)
        if stored and encode(stored.document) == encoded:
            saved.unchanged += not is_note
            continue
        change = Change(record.id, encoded, stored.version if stored else None)
        if is_note:
            spool.postpone(Step.ADD_NOTES, change)
        elif stored and not _moments(stored.document) <= _moments(record.document):
            spool.postpone(Step.SHORTEN, change)
        else:
            yield change


def _moments(document: Json) -> set[tuple[int, str]]:
    return {(time, tag) for time, tag, *_ in document[OWN][SIGHTINGS]}
