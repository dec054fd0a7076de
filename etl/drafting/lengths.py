"""A length is a field that holds a duration. Its unit comes from its name, its spelling or other fields."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from etl.drafting.roles import NAMED, fit, is_bookkeeping
from etl.drafting.schemas import known
from etl.drafting.times import Time, as_number
from etl.drafting.words import as_operand, says
from etl.fields import DATE_TYPES, NUMBER_TYPES
from etl.profile.lifetime import NANOSECONDS_IN
from etl.records.sample import Sample, Value
from etl.sources.records.spelling import SECOND, Spelling

SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400}
_UNIT_WORDS = {
    "ms": r"ms\b|msec|milli|\w+(ms|millis)$",
    "us": r"us\b|usec|micro",
    "ns": r"ns\b|nsec|nano",
    "s": r"s$|\w*sec(ond)?s?\b",
    "min": r"mins?$|minutes",
    "h": r"h$|hrs?$|hours",
    "d": r"days|nights",
}
_MOST_TIMES = 8


@dataclass(frozen=True)
class Length:
    name: str
    unit: str = "s"
    is_unit_known: bool = False
    is_native: bool = False
    """A rollup can read it as it is."""
    less: str | None = None
    """The length is what its field has more than this one."""

    @property
    def stated_unit(self) -> str:
        """A profile knows no unit above a second."""
        return self.unit if self.unit in NANOSECONDS_IN else "s"

    def expression(self, unit: str) -> str:
        """Write the length for a profile whose `duration_unit` is `unit`."""
        text = f"{as_operand(self.name)} - {as_operand(self.less)}" if self.less else as_operand(self.name)
        if unit == self.unit:
            return text
        return f"{f'({text})' if self.less else text} * {SECONDS_IN[self.unit] / SECONDS_IN[unit]:g}"

    def seconds(self, sample: Sample) -> list[float | None]:
        size = 1 if sample.is_of(self.name, DATE_TYPES) else SECONDS_IN[self.unit]
        found = [_seconds(value, size) for value in sample.firsts(self.name)]
        if not self.less:
            return found
        pairs = zip(found, (_seconds(value, size) for value in sample.firsts(self.less)), strict=True)
        return [None if more is None or less is None else more - less for more, less in pairs]


def length_in(sample: Sample, name: str, unit: str | None = None) -> Length | None:
    """Return None if the field holds no durations. `unit` is given where it is known from elsewhere."""
    values = [value for value in sample.firsts(name) if value is not None]
    numbers = sum(as_number(value) is not None for value in values)
    if (
        sample.is_of(name, DATE_TYPES)
        or sum(_seconds(value, 1) is not None for value in values) <= len(values) / 2
    ):
        return None
    if numbers <= len(values) / 2:
        return Length(name, "s", is_unit_known=True)
    named = (symbol for symbol, words in _UNIT_WORDS.items() if says(name, words))
    unit = unit or known().units.get(name) or next(named, None)
    is_native = sample.is_of(name, NUMBER_TYPES) and name not in sample.truncated
    return Length(name, unit or "s", bool(unit), is_native and (unit or "s") in NANOSECONDS_IN)


def with_evident_unit(
    length: Length, sample: Sample, times: Iterable[Time], others: Iterable[Length]
) -> Length:
    """Take the unit in which the length agrees with two times, or with a duration whose unit is known."""
    if length.is_unit_known:
        return length
    numbers = length.seconds(sample)
    for seconds, least in _yardsticks(sample, times, others):
        ratios = [stick / number for stick, number in zip(seconds, numbers, strict=True) if stick and number]
        for unit, size in SECONDS_IN.items() if ratios else ():
            if statistics.fmean(least * size <= ratio <= 1.25 * size for ratio in ratios) >= 0.8:
                is_native = length.is_native and unit in NANOSECONDS_IN
                return replace(length, unit=unit, is_unit_known=True, is_native=is_native)
    return length


def _yardsticks(
    sample: Sample, times: Iterable[Time], others: Iterable[Length]
) -> Iterator[tuple[list[float | None], float]]:
    """Yield lengths in seconds, each with the least share of the duration that it may be."""
    real = [time.seconds(sample) for time in times if not is_bookkeeping(time.name)][:_MOST_TIMES]
    for starts, ends in permutations(real, 2):
        yield [end - start if start and end else None for start, end in zip(starts, ends, strict=True)], 0.8
    for other in others:
        # The billed part of a call is shorter than the call.
        if other.is_unit_known and fit(other.name, "duration") >= NAMED:
            yield other.seconds(sample), 0.2


def _seconds(value: Value | None, size: float) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    if (number := as_number(value)) is not None:
        return number * size
    try:
        microseconds = Spelling().duration(value)
    except ValueError:
        return None
    return None if microseconds is None else microseconds / SECOND
