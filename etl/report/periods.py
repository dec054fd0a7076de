"""Time zones and calendar periods. Instants are whole seconds since the Unix epoch."""

import difflib
import itertools
import re
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from enum import StrEnum
from typing import NamedTuple

from etl.errors import UsageError

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.I | re.A)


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


def parse_zone(text: str) -> tzinfo:
    name = text.strip()[:100]
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    # Bare abbreviations are left out: EST, unlike New York, has no summer time.
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones() if "/" in zone}
    wanted = name.lower().replace(" ", "_")
    if wanted in known:
        return zoneinfo.ZoneInfo(known[wanted])
    close = [zone for zone in known if zone.endswith(f"/{wanted}")]
    close += difflib.get_close_matches(wanted, known, 1, 0.8)
    raise UsageError(
        f'--timezone "{name}" is not the full name of a time zone.',
        f"Did you mean {known[close[0]]}?"
        if close
        else "Write a region and a city (America/Chicago), UTC, or an offset (+05:45).",
    )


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
