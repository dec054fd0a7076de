"""A clock finds the fields that hold times, in any spelling, and reads them as epoch seconds."""

import math
import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC
from functools import cache, partial

from etl.drafting.answers import Answers
from etl.drafting.plan import Plan
from etl.drafting.roles import NAMED, are_twins, fit, is_bookkeeping, sounds_like_a_time
from etl.drafting.words import as_operand, says, words_of
from etl.fields import COARSE_TYPES, DATE_TYPES, NUMBER_TYPES
from etl.profile.lifetime import NANOSECONDS_IN, likely_unit
from etl.records.sample import Sample, Value
from etl.sources.records.spelling import SECOND, Spelling, is_nothing, is_time_of_day
from etl.zones import parse_zone

DAY = 86400
Reader = Callable[[Value], float | None]

_SINCE_BOOT = r"uptime|up time|switched|(first|last)$"
_DAY_OR_MONTH = re.compile(r"\s*\d\d?[/-]\d")
_YEAR_1972 = 2 * 365 * DAY
# A spreadsheet numbers the days of 2000 to 2050 so.
_SERIAL_DAYS = (36_526, 55_000)
_TRIED, _LEAST_SHARE = 50, 0.8


@dataclass(frozen=True)
class Time:
    name: str
    read: Reader
    unit: str | None = None
    """A number since 1970 has one."""
    is_native: bool = False
    """A rollup can read it as it is."""
    is_local: bool = False
    """It is written with no offset."""
    is_in_doubt: bool = False
    """Nothing shows that its numbers count from 1970 in `unit`."""
    day: "Time | None" = None
    """A time of day has its date in this other field."""

    @property
    def expression(self) -> str:
        return f"{self.day.expression} + {as_operand(self.name)}" if self.day else as_operand(self.name)

    def seconds(self, sample: Sample) -> list[float | None]:
        """Return None where it is not set."""
        found = (None if value is None else self.read(value) for value in sample.firsts(self.name))
        if self.day:
            pairs = zip(self.day.seconds(sample), found, strict=True)
            return [day + clock if day and clock is not None else None for day, clock in pairs]
        return [seconds if seconds and seconds > 0 else None for seconds in found]


class Clock:
    """`times` are the sample's times by name, and `counters` sound like times but do not count from 1970."""

    def __init__(self, sample: Sample, answers: Answers) -> None:
        self._sample = sample
        self._answers = answers
        self._zone = parse_zone(answers.timezone) if answers.timezone else UTC
        texts = [name for name in sample.columns if self._is_written_as_time(name)]
        self._date_order, self._is_order_guessed = self._order_of(texts)
        self.times = {name: self._written(name) for name in texts}
        self.counters: list[str] = []
        dates = sample.of_types(DATE_TYPES)
        early = [name for name in dates if _is_early(self._numbers(name))]
        for name in dates:
            if name not in early:
                is_local = name in sample.without_offset
                self.times[name] = Time(name, float, is_native=not (is_local and self._zone is not UTC))
        anchors = [middle for time in self.times.values() if (middle := self._middle(time))]
        named = {*answers.lifetime.values(), answers.time}
        for name in sample.columns.keys() - self.times.keys():
            if name in early or name in named or sounds_like_a_time(name):
                self._add_numbered(name, anchors)
        self.days = self._join_days_and_clocks()
        """These fields have the dates of some times of day."""
        self.times = {name: self.times[name] for name in sorted(self.times.keys() - (self.days - named))}
        self.counters.sort()

    def of_events(self) -> list[Time]:
        """Return the times that most documents have, with the likeliest to tell when they happened first."""

        def rank(time: Time) -> tuple[bool, bool, float]:
            return (
                is_bookkeeping(time.name),
                not says(time.name, r"\w*stamp|event ?time|ts$"),
                self._middle(time) or 0,
            )

        having = {name: sum(map(bool, time.seconds(self._sample))) for name, time in self.times.items()}
        common = (
            time for name, time in self.times.items() if having[name] >= _LEAST_SHARE * max(having.values())
        )
        return sorted(common, key=rank)

    def has_only_days(self, time: Time) -> bool:
        spelling = Spelling(UTC if self._sample.is_of(time.name, DATE_TYPES) else self._zone)
        found = {round(seconds * SECOND) for seconds in time.seconds(self._sample) if seconds}
        return bool(found) and all(spelling.day_beginning_at(one) for one in found if one < 2**33 * SECOND)

    def note(self, plan: Plan, times: Iterable[Time]) -> None:
        """Put into the plan what reading some times takes, and ask what they leave open."""
        times, answers = list(times), self._answers
        plan.is_collected |= not all(time.is_native for time in times)
        if unit := next((time.unit for time in times if time.unit), None):
            plan.reading["time_unit"] = unit
        if unsure := next((time for time in times if time.is_in_doubt), None):
            doubt = (
                f'Nothing confirms that "{unsure.name}" counts from 1970. It may be the uptime of a device.'
            )
            plan.ask(
                doubt,
                f'"{unsure.name}" counts from 1970, in "{unit}"',
                "--time-unit, or --end and --duration",
            )
        dated = (time.day or time for time in times)
        written = [time for time in dated if not (time.unit or self._sample.is_of(time.name, DATE_TYPES))]
        if written and self._date_order:
            plan.reading["date_order"] = self._date_order
        if written and self._is_order_guessed:
            first = "day" if self._date_order == "dmy" else "month"
            doubt = f'No date in "{written[0].name}" shows whether the day or the month comes first.'
            plan.ask(doubt, f"the {first} comes first", "--date-order dmy or mdy")
        local = next((time.name for time in times if time.is_local), None)
        if answers.timezone and plan.is_collected:
            plan.reading["timezone"] = answers.timezone
        elif local:
            plan.ask(
                f'"{local}" has times with no offset.',
                "the times are in UTC",
                "--timezone, as in Europe/Paris",
            )
        elif not answers.timezone and (
            bare := self._sample.without_offset.intersection(t.name for t in times)
        ):
            plan.notes.append(
                f'"{min(bare)}" is sent with no offset, and the index takes it as UTC. '
                "If it is local time, draft again with --timezone."
            )

    def _join_days_and_clocks(self) -> set[str]:
        """Make a time of "Start time" with "Start date", or of "Time in" with the only date."""
        clocks = [
            name
            for name in self._sample.columns
            if (values := [value for value in self._present(name) if not is_nothing(value)][:_TRIED])
            and sum(map(is_time_of_day, values)) >= _LEAST_SHARE * len(values)
        ]
        days = [time for time in self.times.values() if clocks and not time.unit and self.has_only_days(time)]
        for name in clocks:
            own = [day for day in days if _subject(day.name) == _subject(name)]
            is_an_edge = max(fit(name, "start"), fit(name, "end")) >= NAMED or any(
                are_twins(name, other) or are_twins(other, name) for other in clocks
            )
            if is_an_edge and not own:
                own = [day for day in days if not _subject(day.name)] or days
            if len(own) == 1:
                self.times[name] = Time(name, _since_midnight, is_local=True, day=own[0])
        return {time.day.name for time in self.times.values() if time.day}

    def _present(self, name: str) -> list[Value]:
        return [value for value in self._sample.firsts(name) if value is not None]

    def _numbers(self, name: str) -> list[float]:
        return [found for value in self._present(name) if (found := as_number(value)) is not None]

    def _middle(self, time: Time) -> float | None:
        found = list(filter(None, time.seconds(self._sample)))
        return statistics.median(found) if found else None

    def _is_written_as_time(self, name: str) -> bool:
        if self._sample.is_of(name, DATE_TYPES | NUMBER_TYPES):
            return False
        texts = [text for text in map(str, self._present(name)) if any(map(str.isdigit, text))][:_TRIED]
        readers = [partial(_instant, Spelling(self._zone, day_first=order)) for order in (True, False)]
        times = sum(
            as_number(text) is None and any(read(text) is not None for read in readers) for text in texts
        )
        return times >= _LEAST_SHARE * len(texts) > 0

    def _order_of(self, names: list[str]) -> tuple[str | None, bool]:
        """Choose the order in which more dates can be read or, as a guess, in which they lie closer."""
        texts = {value for name in names for value in self._present(name) if _DAY_OR_MONTH.match(str(value))}
        if self._answers.date_order or not texts:
            return self._answers.date_order, False
        found = {
            order: list(
                filter(None, map(partial(_instant, Spelling(self._zone, day_first=order == "dmy")), texts))
            )
            for order in ("mdy", "dmy")
        }
        if found["mdy"] == found["dmy"]:
            return None, False
        if len(found["mdy"]) != len(found["dmy"]):
            return max(found, key=lambda order: len(found[order])), False
        return min(found, key=lambda order: max(found[order]) - min(found[order])), True

    def _written(self, name: str) -> Time:
        spelling = Spelling(self._zone, day_first=self._date_order == "dmy")
        read = cache(partial(_instant, spelling))
        for value in self._present(name):
            read(value)
        return Time(name, read, is_local=spelling.has_local_times)

    def _add_numbered(self, name: str, anchors: list[float]) -> None:
        sample, is_date = self._sample, self._sample.is_of(name, DATE_TYPES)
        # An index has taken the numbers in a date for milliseconds.
        scale = 1000 if is_date else 1
        numbers = [number * scale for number in self._numbers(name) if number > 0]
        if (
            len(numbers) < _LEAST_SHARE * sum(as_number(value) != 0 for value in self._present(name))
            or not numbers
        ):
            return
        middle = statistics.median(numbers)
        is_serial = _SERIAL_DAYS[0] < min(numbers) and max(numbers) < _SERIAL_DAYS[1] and not is_date
        words = r"\w*date|day" if middle % 1 == 0 else r"\w*(date|time)|at\b|start|end"
        # These are such as 20260314 and 20260314163000.
        is_compact = middle > 1e7 and not is_date and all(_instant(Spelling(), n) for n in numbers[:_TRIED])
        if is_compact or (is_serial and says(name, words)):
            self.times[name] = Time(name, partial(_instant, Spelling(self._zone)), is_local=True)
            return
        if not (unit := likely_unit(middle)):
            self.counters.append(name)
            return
        unit = self._answers.time_unit or unit
        size = NANOSECONDS_IN[unit] / 1e9
        # Milliseconds of uptime look like seconds since 1970, but seldom like those of the other times.
        is_astray = unit == "s" and anchors and min(abs(middle - anchor) for anchor in anchors) > 730 * DAY
        is_in_doubt = bool(is_date or is_astray or says(name, _SINCE_BOOT)) and not self._answers.time_unit
        is_confirmed = any(abs(middle * size - anchor) < 7 * DAY for anchor in anchors)
        if is_in_doubt and anchors and not is_confirmed and says(name, _SINCE_BOOT):
            self.counters.append(name)
            return
        is_native = sample.is_of(name, NUMBER_TYPES - COARSE_TYPES) and name not in sample.truncated
        read = partial(_scaled, scale * size)
        self.times[name] = Time(name, read, unit, is_native, is_in_doubt=is_in_doubt and not is_confirmed)


def as_number(value: Value) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) and not isinstance(value, bool) else None


def _subject(name: str) -> str:
    return re.sub("date|day|time|hour", "", "".join(words_of(name)))


def _since_midnight(value: Value) -> float | None:
    instant = _instant(Spelling(), f"1971-01-01 {value}") if is_time_of_day(value) else None
    return instant and instant - 365 * DAY


def _is_early(times: list[float]) -> bool:
    return statistics.median([time for time in times if time > 0] or [math.inf]) < _YEAR_1972


def _scaled(size: float, value: Value) -> float | None:
    return (as_number(value) or 0) * size


def _instant(spelling: Spelling, value: Value) -> float | None:
    try:
        microseconds = spelling.time(value)
    except ValueError:
        return None
    return None if microseconds is None else microseconds / SECOND
