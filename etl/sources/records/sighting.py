"""A sighting is what one document says of a lifetime. A sighter makes them by the profile's rules."""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from etl.documents import Json
from etl.profile import Profile
from etl.profile.collect import Collect, Form
from etl.profile.expression import Call, Expression, Field, Op, Text, field_names, walk
from etl.sources.findings import Doubt
from etl.sources.records import doubts
from etl.sources.records.doubts import UnusedError, shown
from etl.sources.records.readers import Readers
from etl.sources.records.spelling import SECOND, Spelling
from etl.sources.records.values import stored_demands

OPEN, CLOSE = "open", "close"

# An index keeps nanoseconds up to April 2262.
_LAST_TIME = 9_200_000_000 * SECOND
_LONGEST_KEY = 200


class Sighting(NamedTuple):
    key: str
    """Only sightings of one key bear on each other."""
    time: int
    tag: str
    """An event has OPEN or CLOSE, and a line with no identity has a digest of its cells."""
    end: int | None
    """A lifetime has one, unless it is open."""
    fields: Json


def fields_read(profile: Profile, collect: Collect) -> list[str]:
    names = [*field_names(*collect.expressions, *profile.identity_expressions), *stored_demands(profile)]
    return list(dict.fromkeys(names))


class Sighter:
    """A sighter reads the documents of one file or index. `names` says what each field is called there."""

    def __init__(
        self, profile: Profile, collect: Collect, names: Mapping[str, str], spelling: Spelling
    ) -> None:
        self.kinds_seen: dict[str, set[type]] = defaultdict(set)
        self.remarks: list[tuple[Doubt, str]] = []
        """These doubts are about the last document, which was used in spite of them."""
        self._form = collect.form
        self._spelling = spelling
        self._still_open = min(_LAST_TIME, (profile.lifetime.still_open or _LAST_TIME) * SECOND)
        readers, demands = Readers(names, spelling), stored_demands(profile)
        self._stored = [(name, readers.field(name, demand)) for name, demand in demands.items()]
        self._identity = [readers.label(part, demands) for part in profile.identity_expressions]
        tests = (collect.where, collect.opens, collect.closes)
        self._where, self._opens, self._closes = (test and readers.test(test) for test in tests)
        start, time_unit = collect.start or collect.time, collect.time_unit or "s"
        self._start = start and readers.time(start, time_unit, min)
        self._end = collect.end and readers.time(collect.end, time_unit, max)
        self._duration = collect.duration and readers.duration(collect.duration, collect.duration_unit)
        self._amounts = [name for name in _plain_amounts(profile) if name in demands]
        self._words = [
            (name, readers.label(Field(name), {}), word)
            for name, word in _words_in(collect.opens, collect.closes)
        ]
        timing = field_names(*filter(None, (collect.start, collect.end, collect.duration)))
        self._timing_columns = {names.get(name) for name in timing}

    def sight(self, document: Json, id: str | None = None) -> Sighting:
        """Raise UnusedError, or AmbiguousError for a document that must wait until its file is settled."""
        self._spelling.repeated_times.clear()
        self.remarks.clear()
        if self._where and not self._where(document):
            raise UnusedError(doubts.PASSED_OVER)
        if self._form is Form.LIFETIME:
            sighting = self._lifetime(document, id)
        else:
            tag = self._role(document)
            time = _usable(self.times(document)[0])
            if (key := self._key(document)) is None:
                raise UnusedError(doubts.NO_IDENTITY)
            sighting = Sighting(key, time, tag, None, self._fields(document))
        if id is None and (sighting.end or self._form is Form.SAMPLE):
            self.remarks += [
                (doubts.NO_AMOUNT, name) for name in self._amounts if name not in sighting.fields
            ]
        if self._spelling.repeated_times:
            self.remarks.append((doubts.REPEATED_HOUR, ""))
        return sighting

    def _role(self, document: Json) -> str:
        if not (self._opens and self._closes):
            return ""
        opens, closes = self._opens(document), self._closes(document)
        if bool(opens) != bool(closes):
            return OPEN if opens else CLOSE
        if opens:
            raise UnusedError(doubts.BOTH)
        for name, read, word in self._words:
            if (text := read(document)) and text != word and _loosely(text) == _loosely(word):
                raise UnusedError(doubts.NEARLY, shown(name, text))
        raise UnusedError(doubts.NEITHER)

    def times(self, document: Json) -> tuple[int | None, int | None]:
        """Return a lifetime's start and end, or else the document's time twice."""
        start = self._start(document) if self._start else None
        if self._form is not Form.LIFETIME:
            return start, start
        end = self._end(document) if self._end else None
        if self._duration and (duration := self._duration(document)) is not None:
            return (start, start + duration) if start else (end and end - duration, end)
        return start, end

    def _lifetime(self, document: Json, id: str | None) -> Sighting:
        start, end = self.times(document)
        start = _usable(start)
        if end is not None and end < start:
            end = self._spelling.repeated_times.get(end, end)
            if end < start:
                raise UnusedError(doubts.BACKWARDS, f"by {(start - end) / SECOND:,g} s")
        if end is not None and end >= self._still_open:
            end = None
        fields = self._fields(document)
        if identity := (self._identity and self._key(document)) or (id and _key_of([id])):
            return Sighting(f"{start}{identity}", start, "", end, fields)
        return Sighting(str(start), start, self._digest(document, end), end, fields)

    def _digest(self, line: Json, end: int | None) -> str:
        """Digest a line whatever the order and names of its columns, and the spelling of its times."""
        cells = [
            value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
            for name, value in line.items()
            if name and value not in ("", None) and name not in self._timing_columns
        ]
        cells.sort()
        return hashlib.blake2b(f"{end}\0{chr(0).join(cells)}".encode(), digest_size=8).hexdigest()

    def _key(self, document: Json) -> str | None:
        parts = [part(document) for part in self._identity]
        return None if None in parts else _key_of(parts)

    def _fields(self, document: Json) -> Json:
        fields = {}
        for name, read in self._stored:
            try:
                value = read(document)
            except UnusedError as fault:
                if self._form is not Form.EVENT:
                    raise
                # Without the event, its whole lifetime would be wrong.
                self.remarks.append((doubts.BAD_EVENT_VALUE, fault.detail))
                continue
            if value is not None:
                fields[name] = value
                kind = type(value)
                if kind is list:
                    self.kinds_seen[name].update(map(type, value))
                else:
                    self.kinds_seen[name].add(kind)
                    if kind is str and "\ufffd" in value:
                        self.remarks.append((doubts.NOT_UTF8, shown(name, value)))
        return fields


def _plain_amounts(profile: Profile) -> list[str]:
    """Return the fields that a metric is, or is a product of. Nothing stands in for one that is absent."""
    plain = [
        column.expression
        for column in profile.columns.values()
        if all(node.op == Op.MULTIPLY for node in walk(column.expression) if isinstance(node, Call))
    ]
    return [name for name in field_names(*plain) if not profile.is_optional(name)]


def _words_in(*tests: Expression | None) -> Iterator[tuple[str, str]]:
    """Yield each field that is compared with some text, and that text."""
    for node in (node for test in tests if test for node in walk(test)):
        match node:
            case Call(Op.EQUAL, (Field(name), Text(word)) | (Text(word), Field(name))):
                yield name, word


@lru_cache(maxsize=1024)
def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip(" .!")


def _usable(time: int | None) -> int:
    if not time:
        raise UnusedError(doubts.NO_TIME)
    if not 0 < time < _LAST_TIME:
        raise UnusedError(doubts.BAD_TIME, "it is not between 1970 and 2260")
    return time


def _key_of(parts: list[Any]) -> str:
    text = orjson.dumps(parts)
    return text.decode() if len(text) <= _LONGEST_KEY else f"[{hashlib.sha256(text).hexdigest()}]"
