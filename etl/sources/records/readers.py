"""A reader is a function that takes a field's value, or an expression's, from the documents of one source."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

from etl.documents import Json, pick
from etl.profile.evaluation import Facts, Value, computed_key, evaluator
from etl.profile.expression import Call, Expression, Field, Op, field_names, walk
from etl.profile.lifetime import NANOSECONDS_IN
from etl.profile.value_types import ValueType
from etl.sheets import AmbiguousError
from etl.sources.findings import Doubt
from etl.sources.records import doubts
from etl.sources.records.doubts import UnusedError, shown
from etl.sources.records.spelling import DAY, Spelling, is_nothing, is_time_of_day
from etl.sources.records.values import Demands, as_it_looks, as_text, demands_of

Conversion = Callable[[Any], Any]
Reader = Callable[[Json], Any]
Timing = Callable[[Json], int | None]
"""A timing gives microseconds."""


class Readers:
    """A reader gives None for what is absent. It raises UnusedError or AmbiguousError."""

    def __init__(self, names: Mapping[str, str], spelling: Spelling) -> None:
        """`names` says what each field is called in the source, if the source has it."""
        self._names = names
        self._spelling = spelling

    def field(self, name: str, demand: ValueType | None) -> Reader:
        """Several values come as a list."""
        return self._reader(name, self._conversion(demand), doubts.BAD_VALUE)

    def label(self, expression: Expression, demands: Demands) -> Callable[[Json], str | None]:
        if isinstance(expression, Field):
            return self._reader(expression.name, as_text, doubts.BAD_VALUE, min)
        compute = self._computed(expression, demands, {})
        return lambda document: computed_key(compute(document)) or None

    def test(self, expression: Expression) -> Callable[[Json], Value]:
        """A test mostly sees the same few values. Remembering its answers saves a quarter of the reading."""
        compute = self._computed(expression, demands_of([], [expression]), {})
        names = [self._names[field] for field in field_names(expression) if field in self._names]

        @lru_cache(maxsize=1024, typed=True)
        def answer(*values: object) -> Value:
            return compute(dict(zip(names, values, strict=True)))

        def test(document: Json) -> Value:
            try:
                return answer(*[pick(document, name) for name in names])
            except TypeError:
                # A list cannot be remembered.
                return compute(document)

        return test

    def time(self, expression: Expression, unit: str, of_several: Callable[[Iterable[int]], int]) -> Timing:
        if isinstance(expression, Field):
            return self._reader(expression.name, self._spelling.time, doubts.BAD_TIME, of_several)
        if isinstance(expression, Call) and expression.op == Op.FIRST:
            return _first_of([self.time(choice, unit, of_several) for choice in expression.arguments])
        compute = self._in_unit(expression, unit)
        match expression:
            case Call(Op.ADD, (Field(day), Field(clock))):
                compute = self._on_the_clock(day, clock, compute)
        # A sum whose time is absent comes to a moment in 1970.
        return lambda document: found if (found := compute(document)) and found > 365 * DAY else None

    def duration(self, expression: Expression, unit: str) -> Timing:
        if isinstance(expression, Field):
            return self._reader(expression.name, self._spelling.duration, doubts.BAD_TIME, max)
        if isinstance(expression, Call) and expression.op == Op.FIRST:
            return _first_of([self.duration(choice, unit) for choice in expression.arguments])
        return self._in_unit(expression, unit)

    def _on_the_clock(self, day: str, clock: str, add_up: Timing) -> Timing:
        """Read a date plus a time of day as one time. Their sum is an hour out when the clocks change."""
        spelling = self._spelling
        read_day = self._reader(day, partial(_or_text, spelling.time), doubts.BAD_TIME)
        read_clock = self._reader(clock, lambda value: value, doubts.BAD_TIME)

        def timing(document: Json) -> int | None:
            is_set = is_time_of_day(text := read_clock(document))
            if is_set or is_nothing(text):
                if (time := read_day(document)) is None:
                    return None
                if isinstance(time, int) and (date := spelling.day_beginning_at(time)):
                    return spelling.time(f"{date} {text}") if is_set else None
            return add_up(document)

        return timing

    def _in_unit(self, expression: Expression, unit: str) -> Timing:
        """Compute with times and durations, each of which is first converted to the unit."""
        size = NANOSECONDS_IN[unit] / 1000

        def operand(value: object) -> float | None:
            return None if (found := self._spelling.time_or_duration(value)) is None else found / size

        demands = demands_of([expression])
        names = [name for name in _operands(expression) if demands[name] == ValueType.NUMBER]
        operands = {name: self._reader(name, operand, doubts.BAD_TIME) for name in names}
        compute = self._computed(expression, demands, operands)
        has_choice = any(isinstance(node, Call) and node.op in (Op.FIRST, Op.IF) for node in walk(expression))
        needed = [] if has_choice else list(operands.values())

        def timing(document: Json) -> int | None:
            value = compute(document)
            # With no minutes, `minutes * 60` is a record that has not ended, and not one of no length.
            if not value and needed and all(read(document) is None for read in needed):
                return None
            return round(value * size) if isinstance(value, float) and abs(value) < 1e30 else None

        return timing

    def _computed(
        self, expression: Expression, demands: Demands, special: Mapping[str, Reader]
    ) -> Callable[[Json], Value]:
        def lenient(name: str) -> Reader:
            conversion = self._conversion(demands.get(name, ValueType.TEXT))
            return self._reader(name, partial(_or_text, conversion), doubts.BAD_VALUE)

        readers = {name: special.get(name) or lenient(name) for name in field_names(expression)}
        evaluate = evaluator(expression)
        return lambda document: evaluate(
            Facts({name: _facts(read(document)) for name, read in readers.items()}, 0)
        )

    def _conversion(self, demand: ValueType | None) -> Conversion:
        return self._spelling.amount if demand == ValueType.NUMBER else as_text if demand else as_it_looks

    def _reader(self, field: str, convert: Conversion, doubt: Doubt, of_several: Conversion = list) -> Reader:
        if (name := self._names.get(field)) is None:
            return lambda _: None
        is_nested = "." in name

        def read(document: Json) -> Any:
            value = pick(document, name) if is_nested else document.get(name)
            try:
                if type(value) is not list:
                    return None if value is None else convert(value)
                values = [own for item in value if item is not None and (own := convert(item)) is not None]
                return of_several(values) if len(values) > 1 else next(iter(values), None)
            except AmbiguousError as error:
                raise AmbiguousError(f"{shown(name, value)} {error}") from None
            except (ValueError, OverflowError) as error:
                raise UnusedError(doubt, f"{shown(name, value)} {error}") from None

        return read


def _first_of(choices: list[Timing]) -> Timing:
    return lambda document: next((found for read in choices if (found := read(document)) is not None), None)


def _operands(expression: Expression) -> list[str]:
    """Return the fields that give an expression its value, and not those that only choose one."""
    if not isinstance(expression, Call):
        return field_names(expression)
    arguments = expression.arguments[1:] if expression.op == Op.IF else expression.arguments
    return [name for argument in arguments for name in _operands(argument)]


def _or_text(convert: Conversion, value: object) -> Any:
    """In a test such as `code == 200`, text that is no number is only unequal."""
    try:
        return convert(value)
    except AmbiguousError:
        raise
    except ValueError:
        return str(value)


def _facts(value: Any) -> list[Any]:
    if not isinstance(value, list):
        return [] if value is None else [value if isinstance(value, str) else float(value)]
    return sorted(
        (fact for item in value for fact in _facts(item)), key=lambda fact: (type(fact) is str, fact)
    )
