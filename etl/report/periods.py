"""Calendar periods in a time zone. Instants are whole seconds since the Unix epoch."""

import itertools
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from typing import NamedTuple


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Range(NamedTuple):
    """The instants in [start, end)."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def overlap(self, other: "Range") -> int:
        return max(0, min(self.end, other.end) - max(self.start, other.start))

    def slices(self, count: int) -> list["Range"]:
        edges = sorted({self.start + self.seconds * step // count for step in range(count + 1)})
        return list(itertools.starmap(Range, itertools.pairwise(edges)))


def calendar(span: Range, period: Period, zone: tzinfo) -> Iterator[Range]:
    """The periods that `span` touches, the first and the last cut down to it."""
    start = span.start
    while start < span.end:
        end = min(_next_edge(start, period, zone), span.end)
        yield Range(start, end)
        start = end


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
    if period is Period.MONTH:
        return day.replace(day=1)
    return day - timedelta(days=day.weekday()) if period is Period.WEEK else day


def _next_edge(instant: int, period: Period, zone: tzinfo) -> int:
    local = datetime.fromtimestamp(instant, zone)
    if period is Period.HOUR:
        return instant + 3600 - local.minute * 60 - local.second
    days_to_next = {Period.DAY: 1, Period.WEEK: 7, Period.MONTH: 31}[period]
    day = _first_day(_first_day(local.date(), period) + timedelta(days=days_to_next), period)
    # A clock set back across midnight passes it twice; one set forward past it gives the moment of the jump.
    midnights = (int(datetime.combine(day, time(fold=fold), zone).timestamp()) for fold in (0, 1))
    return next(midnight for midnight in midnights if midnight > instant)
