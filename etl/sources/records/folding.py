"""A folder makes the records of one key from its sightings, which come in the order of time.

The records depend only on which sightings there are, and each record lists its own. So a later collection
folds the stored sightings together with the fresh ones, and it does not matter which came first.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from etl.documents import Json
from etl.metric import Kind
from etl.profile import Profile
from etl.profile.collect import STORED_END, STORED_START, Collect, Form
from etl.profile.expression import Field, Length, walk
from etl.records.collected import KEY, ORIGIN, OWN, SIGHTINGS, UNTIL
from etl.sources.findings import Findings
from etl.sources.records import doubts
from etl.sources.records.sighting import CLOSE, OPEN
from etl.sources.records.spelling import DAY, SECOND
from etl.sources.records.spool import STORED, Row
from etl.timetext import NAIVE_EPOCH

MOST_MERGED = 1000
# So many new lines of one start are compared with the stored records that no line matched.
_MOST_COMPARED = 1000

_key_of, _time_of, _tag_of = attrgetter("key"), attrgetter("time"), attrgetter("tag")


class Record(NamedTuple):
    id: str
    document: Json

    @property
    def is_note(self) -> bool:
        return STORED_START not in self.document

    def encoded(self) -> bytes:
        return encode(self.document)


def encode(document: Json) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z)


def encode_fields(fields: Json) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)


def sightings_in(document: Json) -> Iterator[Row]:
    """Yield what a stored document was made from. A sighting that lists no fields has the record's."""
    own = document[OWN]
    common = {name: value for name, value in document.items() if name not in (STORED_START, STORED_END, OWN)}
    for time, tag, *fields in own[SIGHTINGS]:
        encoded = encode_fields(fields[0] if fields else common)
        yield Row(own[KEY], time, tag, own.get(UNTIL), encoded, STORED, own.get(ORIGIN))


@dataclass(slots=True)
class _Moment:
    """A moment is an event or a sample, however many copies of it there are."""

    time: int
    fields: Json
    fresh: Row | None
    is_stored: bool


class Folder:
    def __init__(
        self, profile: Profile, collect: Collect, findings: Findings, where: Callable[[Row], str]
    ) -> None:
        self._findings = findings
        self._fates = findings.jobs
        self._where = where
        forms = {Form.LIFETIME: self._lifetimes, Form.EVENT: self._events, Form.SAMPLE: self._samples}
        self._fold = forms[collect.form]
        self._lasts = (collect.lasts or 0) * SECOND
        self._running = (profile.lifetime.running or 0) * SECOND
        self._known_at_end = _known_at_end(profile)
        self._may_merge = _may_merge(profile)
        self._has_identity = bool(profile.identity_expressions)

    def records(self, rows: Iterable[Row]) -> Iterator[Record]:
        for key, own in itertools.groupby(rows, _key_of):
            yield from self._fold(key, own)

    def _lifetimes(self, key: str, rows: Iterator[Row]) -> Iterator[Record]:
        unmatched_ends: set[int | None] = set()
        new_lines: list[Row] = []
        for tag, group in itertools.groupby(rows, _tag_of):
            accounts = list(group)
            best = max(accounts, key=_newness) if len(accounts) > 1 else accounts[0]
            copies = (
                Counter(row.source for row in accounts) if tag and len(accounts) > 1 else {best.source: 1}
            )
            # Equal lines of one file are so many records. Those of another file are the same records again.
            count = max(copies.values())
            fresh = [row for row in accounts if row.source != STORED]
            self._count_accounts(fresh, best, count)
            if tag and not fresh:
                unmatched_ends.add(best.end)
            elif tag and STORED not in copies and len(new_lines) < _MOST_COMPARED:
                new_lines.append(best)
            own: Json = {SIGHTINGS: [[best.time, tag]]}
            if best.end is None and isinstance(best.place, str):
                own[ORIGIN] = best.place
            document = _document(key, best.time, best.end, orjson.loads(best.fields), best.end, own)
            for ordinal in range(count):
                yield Record(f"{key}-{tag}-{ordinal}" if tag else key, document)
        for row in new_lines:
            if row.end in unmatched_ends or None in unmatched_ends:
                self._findings.doubt(doubts.LOOKS_STORED, self._where(row))

    def _count_accounts(self, fresh: list[Row], best: Row, records: int) -> None:
        current = [row for row in fresh if row.end == best.end]
        self._fates[doubts.USED] += min(len(current), records)
        if len(fresh) > 1 or not current:
            self._fates[doubts.REPEATED] += max(len(current) - records, 0)
            self._fates[doubts.SUPERSEDED] += len(fresh) - len(current)
            if other := next((row for row in current if row.fields != best.fields), None):
                self._findings.doubt(doubts.RIVALS, self._where(other))
        if fresh and not current:
            last = max(fresh, key=_newness)
            # An index may hold the report of a start beside that of its end, which the window lacks.
            if last.end or not (self._has_identity and isinstance(last.place, str)):
                self._findings.doubt(doubts.OUTLASTED, self._where(last))

    def _events(self, key: str, rows: Iterator[Row]) -> Iterator[Record]:
        opened: _Moment | None = None
        for time, group in itertools.groupby(rows, _time_of):
            events = {tag: self._moment(list(copies)) for tag, copies in itertools.groupby(group, _tag_of)}
            opening, closing = events.get(OPEN), events.get(CLOSE)
            # At one instant, a close goes to what was open before. If nothing was, it goes to the new open.
            if opened and closing:
                yield self._session(key, opened, closing)
                closing = None
            elif opened and opening:
                if newcomer := _newcomer(opened, opening):
                    self._findings.doubt(doubts.REOPENED, self._where(newcomer))
                yield self._session(key, opened, None, time)
            opened = opening
            if opened and closing:
                yield self._session(key, opened, closing)
                opened = None
            elif closing:
                yield self._orphan(key, closing)
        if opened:
            yield self._session(key, opened, None)

    def _session(
        self, key: str, opening: _Moment, closing: _Moment | None, reopened: int | None = None
    ) -> Record:
        sightings, fields = [[opening.time, OPEN, opening.fields]], opening.fields
        end = until = closing.time if closing else reopened
        if closing:
            sightings.append([closing.time, CLOSE, closing.fields])
            last_word = {name: closing.fields[name] for name in self._known_at_end if name in closing.fields}
            fields = dict(sorted((closing.fields | fields | last_word).items()))
        elif reopened and self._running:
            end = min(reopened, opening.time + self._running)
        document = _document(key, opening.time, end, fields, until, {SIGHTINGS: sightings})
        return Record(f"{key}{opening.time}", document)

    def _orphan(self, key: str, closing: _Moment) -> Record:
        if closing.fresh:
            self._fates[doubts.USED] -= 1
            self._fates[doubts.UNPAIRED] += 1
        if newcomer := _newcomer(closing):
            self._findings.doubt(doubts.ORPHAN, self._where(newcomer))
        own = {KEY: key, UNTIL: closing.time, SIGHTINGS: [[closing.time, CLOSE, closing.fields]]}
        return Record(f"{key}{closing.time}-{CLOSE}", {OWN: own})

    def _samples(self, key: str, rows: Iterator[Row]) -> Iterator[Record]:
        equals: list[_Moment] = []
        for _, copies in itertools.groupby(rows, _time_of):
            sample = self._moment(list(copies))
            if equals and not self._continues(equals, sample):
                yield _stretch(key, equals, min(sample.time, equals[-1].time + self._lasts))
                equals = []
            equals.append(sample)
        yield _stretch(key, equals, equals[-1].time + self._lasts)

    def _continues(self, equals: list[_Moment], sample: _Moment) -> bool:
        """A record stays within a day and MOST_MERGED samples, so that a late sample changes little."""
        last = equals[-1]
        is_near = sample.time <= last.time + self._lasts and sample.time // DAY == last.time // DAY
        return self._may_merge and is_near and len(equals) < MOST_MERGED and sample.fields == last.fields

    def _moment(self, copies: list[Row]) -> _Moment:
        first = copies[0]
        if len(copies) == 1:
            is_stored = first.source == STORED
            self._fates[doubts.USED] += not is_stored
            return _Moment(first.time, orjson.loads(first.fields), None if is_stored else first, is_stored)
        fresh = [row for row in copies if row.source != STORED]
        fields, disagree = _joined(list(map(orjson.loads, {row.fields for row in copies})))
        if fresh:
            self._fates[doubts.USED] += 1
            self._fates[doubts.REPEATED] += len(fresh) - 1
            if disagree:
                self._findings.doubt(doubts.DISAGREEING, self._where(fresh[-1]))
        return _Moment(first.time, fields, fresh[0] if fresh else None, len(fresh) < len(copies))


def _known_at_end(profile: Profile) -> set[str]:
    """Return the fields for which a closing event's value goes before the opening one's."""
    outcomes = [name for name, column in profile.columns.items() if column.kind in (Kind.TOTAL, Kind.AT_END)]
    return {field for name in (*outcomes, *profile.changing_keys) for field in profile.fields_of(name)}


def _may_merge(profile: Profile) -> bool:
    """Two samples of 100 bytes are not one of 100 bytes, nor are two starts one."""
    has_only_levels = all(column.kind in (Kind.LEVEL, Kind.PEAK) for column in profile.columns.values())
    own_times = {Length(), Field(STORED_START), Field(STORED_END)}
    return has_only_levels and all(own_times.isdisjoint(walk(tree)) for tree in profile.expressions)


def _newness(row: Row) -> tuple[object, ...]:
    """The later end wins, and any end beats none. With equal ends, a fresh account corrects the stored."""
    return row.end or 0, row.source != STORED, len(row.fields), row.fields, str(row.place)


def _newcomer(*moments: _Moment) -> Row | None:
    """A doubt is told when its event is first collected, and not by each run whose window still has it."""
    return next((moment.fresh for moment in moments if not moment.is_stored), None)


def _joined(versions: list[Json]) -> tuple[Json, bool]:
    """Join the fields of several copies whatever their order, and say whether any two disagree."""

    def size(value: Any) -> tuple[float, str]:
        return (value, "") if isinstance(value, int | float) else (0, str(value))

    if len(versions) == 1:
        return versions[0], False
    names = sorted({name for fields in versions for name in fields})
    joined = {name: max((fields[name] for fields in versions if name in fields), key=size) for name in names}
    return joined, any(joined[name] != value for fields in versions for name, value in fields.items())


def _stretch(key: str, samples: list[_Moment], end: int) -> Record:
    first, own = samples[0], {SIGHTINGS: [[sample.time, ""] for sample in samples]}
    return Record(f"{key}{first.time}", _document(key, first.time, end, first.fields, end, own))


def _document(key: str, start: int, end: int | None, fields: Json, until: int | None, own: Json) -> Json:
    """`until` is the last time at which another sighting could change the record, if there is such a time."""
    document: Json = {STORED_START: NAIVE_EPOCH + timedelta(0, 0, start)}
    own[KEY] = key
    if end is not None:
        document[STORED_END] = NAIVE_EPOCH + timedelta(0, 0, end)
        own[UNTIL] = until
    document.update(fields)
    document[OWN] = own
    return document
