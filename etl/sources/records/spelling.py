"""A spelling reads the times, durations and numbers of one file or index, however they are written there."""

import math
import re
from datetime import UTC, date, datetime, timedelta, tzinfo

from etl.errors import UsageError
from etl.profile.lifetime import NANOSECONDS_IN, likely_unit
from etl.sheets import SERIAL_DAY_ZERO, AmbiguousError, Numbers
from etl.sources.slurm.dates import DateOrder
from etl.timetext import LONGEST_TEXT, NAIVE_EPOCH, parse_duration, read_moment

SECOND = 10**6
"""Times and durations are whole microseconds, and times count from the epoch."""
DAY = 86400 * SECOND

_EPOCH = NAIVE_EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NOTHING = {"", "-", "\\n", "n/a", "#n/a", "na", "nan", "nat", "nil", "none", "null", "0000-00-00 00:00:00"}
_YEAR_1901 = -25_202 * DAY
_TRUTHS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
# These are the years 1954 to 2119.
_SERIAL_DAYS = (20_000, 80_000)
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.A)
_DIGITS_AND_MARKS = re.compile(r"[\d\s,'\u2019]+(\.\d+)?|[\d.]+,\d+")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{4}|\d{6})?")
_SHORT_YEAR = re.compile(r"^(\d\d?([./-])(?:\d\d?|[A-Za-z]{3})\2)(\d\d)(?![\d:])")
_DOTTED_DATE = re.compile(r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4}),?")
# Kibana puts an @ between the date and the time of day, and web servers a colon.
_BEFORE_CLOCK = re.compile(r" @ |(?<=/\d{4}):")
_ZONE_NAME = re.compile(r"(?<=[\dMm]) (?![AP]M\b)([A-Z]{3,5})(?=$| \d{4}$)")
_TIME_OF_DAY = re.compile(
    r"(0?[1-9]|1[0-2])(:[0-5]\d){1,2} ?[ap]m|([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d{1,9})?)?|24:00(:00)?",
    re.A | re.I,
)
_CLOCK_DURATION = re.compile(r"(?:(\d+)(?:[-.:]| days?,? |d ))?(\d+):([0-5]?\d):([0-5]?\d(?:[.,]\d+)?)", re.A)
_ISO_DURATION = re.compile(r"P(?=.*\d)((?:[\d.,]+[WD])*)(?:T((?:[\d.,]+[HMS])+))?", re.A | re.I)
_SUBSECOND = re.compile(r"(\d+(?:\.\d+)?) ?(ms|us|ns)", re.A)


class Spelling:
    """Each method returns None for a value that stands for nothing, such as NULL.

    For an unreadable value it raises ValueError, whose text follows the value in a sentence. For one such as
    03/04/2026 or 1,500 it raises AmbiguousError: ask again after `settle`, once all others have been read.
    """

    def __init__(
        self,
        zone: tzinfo = UTC,
        time_unit: str | None = None,
        duration_unit: str = "s",
        day_first: bool | None = None,
        separator: str = ",",
    ) -> None:
        self.has_local_times = False
        """A time with no offset has been read."""
        self.repeated_times: dict[int, int] = {}
        """A local time that occurs twice is read as the first. The second stands under that here."""
        self._zone = zone
        self._time_unit = time_unit
        self._duration_unit = duration_unit
        self._has_points = separator == ","
        self._day_first = day_first
        self._dates = DateOrder(day_first)
        self._numbers = Numbers(separator)

    @property
    def currencies(self) -> set[str]:
        return self._numbers.currencies

    @property
    def is_order_refuted(self) -> bool:
        """The dates have shown that the order of day and month which was given is wrong."""
        return self._day_first is not None and self._dates.refutes(self._day_first)

    def settle(self) -> None:
        self._dates.settle()
        self._numbers.settle()

    def number(self, value: object) -> float | None:
        """True and yes are 1. A whole number is an int."""
        number: float | None
        if isinstance(value, int | float):
            number = value
        elif not isinstance(value, str):
            raise ValueError("is not a number")
        elif value.isdecimal() and len(value) < LONGEST_TEXT:
            number = int(value)
        elif self._has_points and _PLAIN_NUMBER.fullmatch(value):
            number = float(value)
        elif (word := value.strip().lower()) in _NOTHING:
            return None
        elif (number := _TRUTHS.get(word)) is None and (number := self._numbers.read(value)) is None:
            raise ValueError("is not a number")
        if not abs(number) < 1e300:
            raise ValueError("is too large")
        return int(number) if number % 1 == 0 and abs(number) < 2**63 else float(number)

    def time(self, value: object) -> int | None:
        """For a time that is not set, programs write the zero of their clock: 1970, or 1900 and before."""
        found = self._any_time(value)
        return found if found and (found >= DAY or _YEAR_1901 <= found <= -DAY) else None

    def _any_time(self, value: object) -> int | None:
        if isinstance(value, str):
            if len(value) >= 10 and value[4] == "-":
                try:
                    return self._instant(datetime.fromisoformat(value))
                except ValueError:
                    pass
            if is_nothing(value):
                return None
            if not (_PLAIN_NUMBER.fullmatch(value) or _DIGITS_AND_MARKS.fullmatch(value)):
                return self._time_in_words(value)
        number = self.number(value)
        return self._time_in_number(number) if number else None

    def day_beginning_at(self, time: int) -> date | None:
        """Return the local date, if the time is a midnight."""
        if not 365 * DAY < time < 2**33 * SECOND:
            return None
        moment = (_EPOCH + time * _MICROSECOND).astimezone(self._zone)
        return moment.date() if moment.time() == datetime.min.time() else None

    def duration(self, value: object) -> int | None:
        if isinstance(value, str) and (seconds := _seconds_in(value.strip())) is not None:
            return round(seconds * SECOND)
        try:
            number = self.number(value)
        except AmbiguousError:
            raise
        except ValueError:
            if is_unclear_duration(value):
                raise ValueError("may be hours and minutes, or minutes and seconds; write HH:MM:SS") from None
            raise ValueError("is not a duration") from None
        return None if number is None else _microseconds(number, self._duration_unit)

    def time_or_duration(self, value: object) -> int | None:
        """Read an operand of a sum, such as `submit + wait`. A number is a time if it is as large as one."""
        try:
            number = self.number(value)
        except AmbiguousError:
            raise
        except ValueError:
            is_duration = isinstance(value, str) and _seconds_in(value.strip()) is not None
            return self.duration(value) if is_duration else self._any_time(value)
        is_time = number and self._time_unit and likely_unit(number) == self._time_unit
        return self.time(value) if is_time else self.duration(value)

    def amount(self, value: object) -> float | None:
        """Read a number, or else a time or a duration as seconds."""
        try:
            return self.number(value)
        except AmbiguousError:
            raise
        except ValueError as fault:
            try:
                return (self.time_or_duration(value) or 0) / SECOND
            except AmbiguousError:
                raise
            except ValueError:
                raise fault from None

    def _time_in_number(self, number: float) -> int:
        if self._time_unit:
            unit = likely_unit(number)
            if unit and unit != self._time_unit:
                raise ValueError(f'looks like a time in "{unit}", but time_unit is "{self._time_unit}"')
            return _microseconds(number, self._time_unit)
        if _SERIAL_DAYS[0] < number < _SERIAL_DAYS[1]:
            # Ten decimals of a day, which is what spreadsheets keep, are right to some microseconds.
            since_zero = timedelta(milliseconds=round(number * 86400_000))
            return self._instant(datetime.combine(SERIAL_DAY_ZERO, datetime.min.time()) + since_zero)
        if compact := _COMPACT_DATE.fullmatch(str(number)):
            return self._time_in_words("T".join(filter(None, compact.groups())))
        unit = likely_unit(number)
        raise ValueError(f'is a number, so [collect] needs time_unit = "{unit}"' if unit else "is not a time")

    def _time_in_words(self, text: str) -> int:
        if len(text) > LONGEST_TEXT:
            raise ValueError("is not a time")
        text = _SHORT_YEAR.sub(_with_century, _BEFORE_CLOCK.sub(" ", " ".join(text.split())))
        # Where dates have dots, the day comes first.
        text = _DOTTED_DATE.sub(lambda found: f"{found[3]}-{found[2]}-{found[1]}", text)
        self._dates.learn(text)
        try:
            text = self._dates.year_first(text)
        except ValueError as error:
            raise AmbiguousError(str(error)) from None
        try:
            return self._instant(self._moment(text))
        except ValueError as error:
            raise ValueError(f"is not a time: {error}") from None

    def _moment(self, text: str) -> datetime:
        """An abbreviation such as CET is read if it is one of the zone's own."""
        if name := _ZONE_NAME.search(text):
            moment = read_moment(text[: name.start()] + text[name.end() :])
            readings = [moment.replace(tzinfo=moment.tzinfo or self._zone, fold=fold) for fold in (0, 1)]
            for reading in readings:
                if moment.tzinfo or reading.tzname() == name[1]:
                    return reading
        return read_moment(text)

    def _instant(self, moment: datetime) -> int:
        if moment.tzinfo:
            return (moment - _EPOCH) // _MICROSECOND
        self.has_local_times = True
        on_the_clock = moment - NAIVE_EPOCH
        if self._zone is UTC:
            return on_the_clock // _MICROSECOND
        offset, later_offset = self._zone.utcoffset(moment), self._zone.utcoffset(moment.replace(fold=1))
        assert offset is not None and later_offset is not None
        instant = (on_the_clock - offset) // _MICROSECOND
        if later_offset < offset:
            self.repeated_times[instant] = (on_the_clock - later_offset) // _MICROSECOND
        return instant


def is_nothing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def is_time_of_day(value: object) -> bool:
    return isinstance(value, str) and bool(_TIME_OF_DAY.fullmatch(" ".join(value.split())))


def is_unclear_duration(value: object) -> bool:
    """1:30 may be hours and minutes, or minutes and seconds."""
    return bool(re.fullmatch(r"\d{1,9}:\d\d", str(value)))


def _microseconds(number: float, unit: str) -> int:
    size = NANOSECONDS_IN[unit]
    return (number * size + 500) // 1000 if isinstance(number, int) else round(number * (size / 1000))


def _with_century(found: re.Match[str]) -> str:
    return f"{found[1]}{19 if found[3] >= '70' else 20}{found[3]}"


def _seconds_in(text: str) -> float | None:
    """Read a duration that has its units: 01:30:00, 2-01:30:00, PT1H30M, 1h30m or 250ms."""
    if len(text) > LONGEST_TEXT or _PLAIN_NUMBER.fullmatch(text):
        return None
    if clock := _CLOCK_DURATION.fullmatch(text):
        parts = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return math.fsum(part * size for part, size in zip(parts, (86400, 3600, 60, 1), strict=True))
    if short := _SUBSECOND.fullmatch(text):
        return float(short[1]) * NANOSECONDS_IN[short[2]] / 1e9
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups("")).lower().replace(",", ".")
    try:
        return parse_duration(text, "") if text[-1:].isalpha() else None
    except UsageError:
        return None
