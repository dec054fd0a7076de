"""Calendar periods in a time zone. Instants are whole seconds since the Unix epoch."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from etl.ranges import Range


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    HOUR_OF_WEEK = "hour-of-week"
    """Every Monday's 09:00 together, and so on."""


CALENDAR = (Period.HOUR, Period.DAY, Period.WEEK, Period.MONTH, Period.QUARTER, Period.YEAR)
MONTHS_IN = {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Slot(NamedTuple):
    """The time that a line of a report covers."""

    name: str
    span: Range
    parts: tuple[Range, ...]
    """The span itself, or for an hour of the week, each time that it occurs in the span."""


def slots(span: Range, period: Period | None, zone: tzinfo) -> Iterator[Slot]:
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


def calendar(span: Range, period: Period, zone: tzinfo) -> Iterator[Range]:
    """The periods that `span` touches, the first and the last cut down to it."""
    start = span.start
    while start < span.end:
        end = min(_next_edge(start, period, zone), span.end)
        yield Range(start, end)
        start = end


def whole_period(instant: int, period: Period, zone: tzinfo) -> Range:
    """The calendar period that holds `instant`."""
    local = datetime.fromtimestamp(instant, zone)
    if period is Period.HOUR:
        start = instant - local.minute * 60 - local.second
    else:
        start = midnight(_first_day(local.date(), period), zone)
    return Range(start, _next_edge(instant, period, zone))


def period_before(part: Range, period: Period, zone: tzinfo) -> Range:
    """The period before the one that `part` lies in; for part of a period, the same part of that one."""
    whole = whole_period(part.start, period, zone)
    before = whole_period(whole.start - 1, period, zone)
    start, earlier_start = (datetime.fromtimestamp(found.start, zone) for found in (whole, before))

    def moved(instant: int) -> int:
        if instant == whole.end:
            return before.end
        if period is Period.HOUR or instant == whole.start:
            return before.start + instant - whole.start
        # Times in one zone add and subtract as its clock shows them.
        same_clock = earlier_start + (datetime.fromtimestamp(instant, zone) - start)
        return min(int(same_clock.timestamp()), before.end)

    return Range(moved(part.start), moved(part.end))


def range_before(span: Range, zone: tzinfo) -> Range:
    """As many months or days before `span` as it has, if it has whole ones; otherwise as many seconds."""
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


def period_name(instant: int, period: Period, zone: tzinfo) -> str:
    """The period's first day. An hour gets its offset too, since a clock that is set back repeats one."""
    local = datetime.fromtimestamp(instant, zone)
    if period is Period.HOUR:
        return local.replace(minute=0, second=0).isoformat()
    return _first_day(local.date(), period).isoformat()


def iso_time(instant: int, zone: tzinfo) -> str:
    return datetime.fromtimestamp(instant, zone).isoformat()


def describe_range(span: Range, zone: tzinfo) -> str:
    """Such as "2026-03-01 00:00 to 2026-03-02 10:20"."""
    form = "%Y-%m-%d %H:%M:%S" if span.seconds < 60 else "%Y-%m-%d %H:%M"
    return " to ".join(datetime.fromtimestamp(instant, zone).strftime(form) for instant in span)


def _first_day(day: date, period: Period) -> date:
    if period in MONTHS_IN:
        return date(day.year, day.month - (day.month - 1) % MONTHS_IN[period], 1)
    return day - timedelta(days=day.weekday()) if period is Period.WEEK else day


def _next_edge(instant: int, period: Period, zone: tzinfo) -> int:
    local = datetime.fromtimestamp(instant, zone)
    if period is Period.HOUR:
        return instant + 3600 - local.minute * 60 - local.second
    days_to_next = 31 * MONTHS_IN[period] if period in MONTHS_IN else 7 if period is Period.WEEK else 1
    day = _first_day(_first_day(local.date(), period) + timedelta(days=days_to_next), period)
    # A clock set back across midnight passes it twice; one set forward past it gives the moment of the jump.
    midnights = (int(datetime.combine(day, time(fold=fold), zone).timestamp()) for fold in (0, 1))
    return next(edge for edge in midnights if edge > instant)
