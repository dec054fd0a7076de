"""These functions find calendar periods in a time zone. Instants are whole seconds since the Unix epoch."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from etl.ranges import Range
from etl.timetext import format_duration


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    HOUR_OF_WEEK = "hour-of-week"
    """This takes every Monday's 09:00 together, and so on."""


class Step(str):
    """A step is a period of the clock, such as 5m. It divides an hour, or a day into whole hours."""

    seconds: int

    @classmethod
    def of(cls, seconds: int) -> "Step":
        step = cls(format_duration(seconds))
        step.seconds = seconds
        return step


class Fiscal(str):
    """A fiscal quarter or year counts from a month of its own. Its end gives a year its name."""

    months: int
    first_month: int

    @classmethod
    def of(cls, like: Period, first_month: int) -> "Fiscal":
        fiscal = cls(f"fiscal {like}")
        fiscal.months, fiscal.first_month = MONTHS_IN[like], first_month
        return fiscal

    def first_day(self, year: int, quarter: int = 1) -> date:
        return date(year - (self.first_month > 1), self.first_month, 1) + relativedelta(
            months=3 * quarter - 3
        )

    def label(self, day: date) -> str:
        """Name the period that holds a day, as --during does."""
        year = day.year + (1 < self.first_month <= day.month)
        return f"FY{year}" + (f"-Q{(day.month - self.first_month) % 12 // 3 + 1}" if self.months == 3 else "")


AnyPeriod = Period | Step | Fiscal

CALENDAR = (Period.HOUR, Period.DAY, Period.WEEK, Period.MONTH, Period.QUARTER, Period.YEAR)
MONTHS_IN = {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Slot(NamedTuple):
    """A slot is the time that a line of a report covers."""

    name: str
    span: Range
    parts: tuple[Range, ...]
    """These are the span itself or, for an hour of the week, each time that it occurs in the span."""


def slots(span: Range, period: AnyPeriod | None, zone: tzinfo) -> Iterator[Slot]:
    if period is None:
        yield Slot("/".join(iso_time(edge, zone) for edge in span), span, (span,))
    elif period is Period.HOUR_OF_WEEK:
        occurrences: dict[tuple[int, int], list[Range]] = {}
        for part in calendar(span, Period.HOUR, zone):
            local = datetime.fromtimestamp(part.start, zone)
            occurrences.setdefault((local.weekday(), local.hour), []).append(part)
        for (weekday, hour), parts in sorted(occurrences.items()):
            yield Slot(hour_of_week_name(weekday, hour), span, tuple(parts))
    else:
        for part in calendar(span, period, zone):
            yield Slot(period_name(part.start, period, zone), part, (part,))


def hour_of_week_name(weekday: int, hour: int) -> str:
    return f"{WEEKDAYS[weekday]} {hour:02}:00"


def calendar(span: Range, period: AnyPeriod, zone: tzinfo) -> Iterator[Range]:
    """Yield the periods that `span` touches, with the first and the last cut down to it."""
    start = span.start
    while start < span.end:
        end = min(_next_edge(start, period, zone), span.end)
        yield Range(start, end)
        start = end


def whole_period(instant: int, period: AnyPeriod, zone: tzinfo) -> Range:
    """Return the calendar period that holds `instant`."""
    local = datetime.fromtimestamp(instant, zone)
    if (step := _clock_seconds(period)) and step <= 3600:
        start = instant - _time_of_day(local) % step
    elif step:
        edge = (local - timedelta(seconds=_time_of_day(local) % step)).replace(fold=0)
        start = int(edge.timestamp())
    else:
        start = midnight(_first_day(local.date(), period), zone)
    return Range(start, _next_edge(instant, period, zone))


def period_before(part: Range, period: AnyPeriod, zone: tzinfo) -> Range:
    """Return the period before the one that `part` lies in, or the same part of it if `part` is not whole."""
    whole = whole_period(part.start, period, zone)
    before = whole_period(whole.start - 1, period, zone)
    start, earlier_start = (datetime.fromtimestamp(found.start, zone) for found in (whole, before))

    def moved(instant: int) -> int:
        if instant == whole.end:
            return before.end
        if _clock_seconds(period) or instant == whole.start:
            return min(before.start + instant - whole.start, before.end)
        # Times in one zone add and subtract as its clock shows them.
        same_clock = earlier_start + (datetime.fromtimestamp(instant, zone) - start)
        return min(int(same_clock.timestamp()), before.end)

    return Range(moved(part.start), moved(part.end))


def range_before(span: Range, zone: tzinfo) -> Range:
    """Return as many whole months or days before `span` as it has, or else as many seconds."""
    start, end = (datetime.fromtimestamp(edge, zone) for edge in span)
    if start.time() != time() or end.time() != time():
        return Range(span.start - span.seconds, span.start)
    if start.day == end.day == 1:
        return Range(midnight(start.date() - relativedelta(end.date(), start.date()), zone), span.start)
    return Range(midnight(start.date() - (end.date() - start.date()), zone), span.start)


def midnight(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def local_day(instant: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(instant, zone).date()


def period_name(instant: int, period: AnyPeriod, zone: tzinfo) -> str:
    """Name a period by its first day, or by its time with the offset, since a clock may repeat a time."""
    if _clock_seconds(period):
        return iso_time(whole_period(instant, period, zone).start, zone)
    return _first_day(local_day(instant, zone), period).isoformat()


def period_label(name: str, period: AnyPeriod | None) -> str:
    """Shorten a period's name for people."""
    if isinstance(period, Fiscal):
        return period.label(date.fromisoformat(name))
    if period and (step := _clock_seconds(period)):
        return f"{name[:10]} {name[11 : 19 if step % 60 else 16]}{name[19:].removeprefix('+00:00')}"
    if period is Period.QUARTER:
        return f"{name[:4]}-Q{int(name[5:7]) // 3 + 1}"
    return name[:7] if period is Period.MONTH else name[:4] if period is Period.YEAR else name


def is_of_days(period: AnyPeriod | None) -> bool:
    """Say whether each such period is whole days, and so is named by a date."""
    return period not in (None, Period.HOUR, Period.HOUR_OF_WEEK) and not isinstance(period, Step)


def iso_time(instant: int, zone: tzinfo) -> str:
    return datetime.fromtimestamp(instant, zone).isoformat()


def describe_range(span: Range, zone: tzinfo) -> str:
    """Spell a range, as in "2026-03-01 00:00 to 2026-03-02 10:20"."""
    form = "%Y-%m-%d %H:%M:%S" if span.seconds < 60 else "%Y-%m-%d %H:%M"
    return " to ".join(datetime.fromtimestamp(instant, zone).strftime(form) for instant in span)


def _clock_seconds(period: AnyPeriod) -> int | None:
    return period.seconds if isinstance(period, Step) else 3600 if period is Period.HOUR else None


def _time_of_day(local: datetime) -> int:
    return local.hour * 3600 + local.minute * 60 + local.second


def _months(period: AnyPeriod) -> tuple[int, int]:
    """Return how many months a period has, if whole ones, and a month in which one begins."""
    if isinstance(period, Fiscal):
        return period.months, period.first_month
    return MONTHS_IN.get(period, 0) if isinstance(period, Period) else 0, 1


def _first_day(day: date, period: AnyPeriod) -> date:
    months, first_month = _months(period)
    if months:
        return day.replace(day=1) - relativedelta(months=(day.month - first_month) % months)
    return day - timedelta(days=day.weekday()) if period is Period.WEEK else day


def _next_edge(instant: int, period: AnyPeriod, zone: tzinfo) -> int:
    local = datetime.fromtimestamp(instant, zone)
    if step := _clock_seconds(period):
        left = step - _time_of_day(local) % step
        if step <= 3600:
            return instant + left
        edge = local + timedelta(seconds=left)
    else:
        days_to_next = 31 * _months(period)[0] or (7 if period is Period.WEEK else 1)
        day = _first_day(_first_day(local.date(), period) + timedelta(days=days_to_next), period)
        edge = datetime.combine(day, time(), zone)
    # A clock set back across the edge passes it twice; one set forward past it gives the moment of the jump.
    passes = (int(edge.replace(fold=fold).timestamp()) for fold in (0, 1))
    return next(own for own in passes if own > instant)
