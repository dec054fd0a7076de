"""A sighting is what one document says of a lifetime. A sighter makes them by the profile's rules."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import orjson

from etl.documents import Json, pick
from etl.profile import Profile
from etl.profile.collect import Collect, Form
from etl.profile.evaluation import Facts, Value, computed_key, evaluator
from etl.profile.expression import Call, Expression, Field, Op, field_names
from etl.profile.lifetime import NANOSECONDS_IN
from etl.profile.value_types import ValueType
from etl.sheets import AmbiguousError
from etl.sources.findings import Doubt
from etl.sources.records import doubts
from etl.sources.records.spelling import DAY, SECOND, Spelling
from etl.sources.records.values import Demands, as_it_looks, as_text, demands_of, stored_demands
from etl.text import printable

OPEN, CLOSE = "open", "close"

# An index keeps nanoseconds up to April 2262.
_LAST_TIME = 9_200_000_000 * SECOND
_LONGEST_KEY = 200

Reading = Callable[[Any], Any]


class Sighting(NamedTuple):
    key: str
    """Only sightings of one key bear on each other."""
    time: int
    tag: str
    """An event has OPEN or CLOSE, and a line with no identity has a digest of its cells."""
    end: int | None
    """A lifetime has one, unless it is open."""
    fields: Json


class UnusedError(Exception):
    """A document makes no sighting. `why` is its fate, or else the doubt that makes it unusable."""

    def __init__(self, why: str | Doubt, detail: str = "") -> None:
        self.why = why
        self.detail = detail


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
        """These doubts are about documents that were used. The caller takes them away."""
        self._form = collect.form
        self._names = names
        self._spelling = spelling
        self._still_open = min(_LAST_TIME, (profile.lifetime.still_open or _LAST_TIME) * SECOND)
        demands = stored_demands(profile)
        self._stored = [(name, self._reader(name, self._reading(demand))) for name, demand in demands.items()]
        self._identity = [self._label(part, demands) for part in profile.identity_expressions]
        self._where, self._opens, self._closes = (
            test and self._computed(test, demands_of([], [test]))
            for test in (collect.where, collect.opens, collect.closes)
        )
        time_unit = collect.time_unit or "s"
        self._start = (start := collect.start or collect.time) and self._timing(start, time_unit, min)
        self._end = collect.end and self._timing(collect.end, time_unit, max)
        self._duration = collect.duration and self._timing(collect.duration, collect.duration_unit, None)
        timing = field_names(*filter(None, (collect.start, collect.end, collect.duration)))
        self._timing_columns = {names.get(name) for name in timing}

    def sight(self, document: Json, id: str | None = None) -> Sighting:
        """Raise UnusedError, or AmbiguousError for a document that must wait until its file is settled."""
        self._spelling.repeated_times.clear()
        if self._where and not self._where(document):
            raise UnusedError(doubts.PASSED_OVER)
        if self._form is Form.LIFETIME:
            sighting = self._lifetime(document, id)
        else:
            tag = self._role(document)
            time = _usable(self._start(document) if self._start else None)
            if (key := self._key(document)) is None:
                raise UnusedError(doubts.NO_IDENTITY)
            sighting = Sighting(key, time, tag, None, self._fields(document))
        if self._spelling.repeated_times:
            self.remarks.append((doubts.REPEATED_HOUR, ""))
        return sighting

    def _role(self, document: Json) -> str:
        if not (self._opens and self._closes):
            return ""
        opens, closes = self._opens(document), self._closes(document)
        if bool(opens) == bool(closes):
            raise UnusedError(doubts.BOTH if opens else doubts.NEITHER)
        return OPEN if opens else CLOSE

    def _lifetime(self, document: Json, id: str | None) -> Sighting:
        start = self._start(document) if self._start else None
        end = self._end(document) if self._end else None
        if self._duration and (duration := self._duration(document)) is not None:
            start, end = (start, start + duration) if start else (end and end - duration, end)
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
                        self.remarks.append((doubts.NOT_UTF8, _shown(name, value)))
        return fields

    def _reading(self, demand: ValueType | None) -> Reading:
        return self._spelling.amount if demand == ValueType.NUMBER else as_text if demand else as_it_looks

    def _reader(self, field: str, reading: Reading, doubt: Doubt = doubts.BAD_VALUE) -> Callable[[Json], Any]:
        """Make the function that reads one field of a document. Several values come as a list."""
        if (name := self._names.get(field)) is None:
            return lambda _: None
        is_nested = "." in name

        def read(document: Json) -> Any:
            value = pick(document, name) if is_nested else document.get(name)
            try:
                if not isinstance(value, list):
                    return None if value is None else reading(value)
                values = [item for item in map(reading, filter(_is_set, value)) if item is not None]
                return values if len(values) > 1 else next(iter(values), None)
            except AmbiguousError as error:
                raise AmbiguousError(f"{_shown(name, value)} {error}") from None
            except (ValueError, OverflowError) as error:
                raise UnusedError(doubt, f"{_shown(name, value)} {error}") from None

        return read

    def _computed(
        self, expression: Expression, demands: Demands, operands: Mapping[str, Reading] | None = None
    ) -> Callable[[Json], Value]:
        """`operands` are the readings of the fields that are times or durations."""
        readers = {
            name: self._reader(name, operands[name], doubts.BAD_TIME)
            if operands and name in operands
            else self._reader(name, partial(_or_text, self._reading(demands.get(name, ValueType.TEXT))))
            for name in field_names(expression)
        }
        evaluate = evaluator(expression)
        return lambda document: evaluate(
            Facts({name: _facts(read(document)) for name, read in readers.items()}, 0)
        )

    def _label(self, part: Expression, demands: Demands) -> Callable[[Json], str | None]:
        if isinstance(part, Field):
            read = self._reader(part.name, as_text)
            return lambda document: min(text) if isinstance(text := read(document), list) else text
        compute = self._computed(part, demands)
        return lambda document: computed_key(compute(document)) or None

    def _timing(
        self, expression: Expression, unit: str, of_several: Callable[[Iterable[int]], int] | None
    ) -> Callable[[Json], int | None]:
        """Make the function that gives a time in microseconds or, if `of_several` is None, a duration."""
        reading = self._spelling.time if of_several else self._spelling.duration
        if isinstance(expression, Field):
            read, choose = self._reader(expression.name, reading, doubts.BAD_TIME), of_several or max
            return lambda document: choose(found) if isinstance(found := read(document), list) else found
        if isinstance(expression, Call) and expression.op == Op.FIRST:
            choices = [self._timing(choice, unit, of_several) for choice in expression.arguments]
            return lambda document: next(
                (found for choice in choices if (found := choice(document)) is not None), None
            )
        size = NANOSECONDS_IN[unit] / 1000

        def in_unit(value: object) -> float | None:
            return None if (found := self._spelling.time_or_duration(value)) is None else found / size

        demands = demands_of([expression])
        operands = [name for name in _operands(expression) if demands[name] == ValueType.NUMBER]
        compute = self._computed(expression, demands, dict.fromkeys(operands, in_unit))

        def timing(document: Json) -> int | None:
            value = compute(document)
            if value is None or isinstance(value, str) or not abs(value) < 1e30:
                return None
            # A sum whose time is absent comes to a moment in 1970.
            return None if of_several and value * size < 365 * DAY else round(value * size)

        return timing


def _operands(expression: Expression) -> list[str]:
    """Return the fields that give an expression its value, and not those that only choose one."""
    if not isinstance(expression, Call):
        return field_names(expression)
    arguments = expression.arguments[1:] if expression.op == Op.IF else expression.arguments
    return [name for argument in arguments for name in _operands(argument)]


def _usable(time: int | None) -> int:
    if not time:
        raise UnusedError(doubts.NO_TIME)
    if not 0 < time < _LAST_TIME:
        raise UnusedError(doubts.BAD_TIME, "it is not between 1970 and 2261")
    return time


def _key_of(parts: list[Any]) -> str:
    text = orjson.dumps(parts)
    return text.decode() if len(text) <= _LONGEST_KEY else f"[{hashlib.sha256(text).hexdigest()}]"


def _is_set(value: object) -> bool:
    return value is not None


def _or_text(reading: Reading, value: object) -> Any:
    """In a test such as `code == 200`, text that is no number is only unequal."""
    try:
        return reading(value)
    except AmbiguousError:
        raise
    except ValueError:
        return str(value)


def _facts(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return sorted(
            (fact for item in value for fact in _facts(item)), key=lambda fact: (isinstance(fact, str), fact)
        )
    return [] if value is None else [float(value)]


def _shown(name: str, value: object) -> str:
    return printable(f'{name} "{str(value)[:50]}"')
