"""The range of a report: --during, or --after and --before."""

import contextlib
import re
import unicodedata
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from dateutil.parser import parserinfo

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.periods import Period, midnight, period_before, range_before, whole_period
from etl.timetext import LONGEST_TEXT, parse_time

DEFAULT_AFTER = "7d"
_FORMS = (
    'Write 2026-03, 2026-Q1, 2026, 2026-W10 or 2026-03-05; today or yesterday; or "this" or "last" '
    "and then week, month, quarter or year."
)
_RELATIVE = re.compile(r"(this|current|last|previous) (hour|day|week|month|quarter|year)")
_NAMED_DAYS = {"today": "this day", "yesterday": "last day"}


class When(NamedTuple):
    span: Range
    before: Range
    """What --compare compares it with."""


def resolve_when(after: str | None, before: str | None, during: str | None, now: int, zone: tzinfo) -> When:
    if during is None:
        span = _between(
            DEFAULT_AFTER if after is None else after, "now" if before is None else before, now, zone
        )
        return When(span, range_before(span, zone))
    if after is not None or before is not None:
        raise UsageError("--during sets both ends of the range.", "Leave out --after and --before.")
    period, whole = parse_period(during, "--during", now, zone)
    if whole.start >= now:
        raise UsageError(f'--during "{during}" is in the future.', f"Dates are read in {zone}.")
    span = Range(whole.start, min(whole.end, now))
    return When(span, period_before(span, period, zone))


def parse_period(text: str, option: str, now: int, zone: tzinfo) -> tuple[Period, Range]:
    """A calendar period by its name, such as 2026-Q1 or "last month"."""
    plain = unicodedata.normalize("NFKC", text[: LONGEST_TEXT + 1]).lower()
    words = " ".join(re.findall(r"[^\W\d_]+|\d+", plain))
    if relative := _RELATIVE.fullmatch(_NAMED_DAYS.get(words, words)):
        period = Period(relative[2])
        current = whole_period(now, period, zone)
        return period, period_before(current, period, zone) if relative[1] in (
            "last",
            "previous",
        ) else current
    with contextlib.suppress(ValueError, OverflowError):
        if named := _first_day(words.split()):
            period, day = named
            if day.year >= 1970:
                return period, whole_period(midnight(day, zone), period, zone)
    if re.search(r"(?<!\d)\d{4}(?!\d)", plain) and len(words.split()) == 3 and ":" not in plain:
        day = datetime.fromtimestamp(parse_time(plain, option, now, zone), zone).date()
        return Period.DAY, whole_period(midnight(day, zone), Period.DAY, zone)
    raise UsageError(f'{option} "{text[:LONGEST_TEXT]}" is not a calendar period.', _FORMS)


def _first_day(words: list[str]) -> tuple[Period, date] | None:
    years = [word for word in words if re.fullmatch(r"\d{4}", word)]
    if len(years) != 1:
        return None
    year = int(years[0])
    match [word for word in words if word not in years]:
        case []:
            return Period.YEAR, date(year, 1, 1)
        case ["q", number]:
            return Period.QUARTER, date(year, 3 * int(number) - 2, 1)
        case ["w", number]:
            return Period.WEEK, date.fromisocalendar(year, int(number), 1)
        case [month]:
            return Period.MONTH, date(year, parserinfo().month(month) or int(month), 1)
    return None


def _between(after: str, before: str, now: int, zone: tzinfo) -> Range:
    start = max(0, round(parse_time(after, "--after", now, zone)))
    end = min(now, round(parse_time(before, "--before", now, zone)))
    if start > now:
        raise UsageError(f'--after "{after}" is in the future.', f"Bare dates are read in {zone}.")
    if start >= end:
        raise UsageError(
            f'the range from --after "{after}" to --before "{before}" is empty.',
            "--after is the earlier end, and --before is not included: for one day, give the next date.",
        )
    return Range(start, end)
