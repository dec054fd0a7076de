"""A report's range comes from --during, or from --after and --before. Periods divide it."""

import contextlib
import re
import unicodedata
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from dateutil.parser import parserinfo

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.asking.names import offer_choices
from etl.report.periods import (
    AnyPeriod,
    Fiscal,
    Period,
    Step,
    midnight,
    period_before,
    range_before,
    whole_period,
)
from etl.timetext import LONGEST_TEXT, parse_duration, parse_time

DEFAULT_AFTER = "7d"
USUAL_FISCAL_START = 10
MOST_STEPS = 1_000_000
_FORMS = (
    "Write 2026-03, 2026-Q1, 2026, 2026-W10, 2026-03-05, FY2026 or FY2026-Q1; today or yesterday; "
    'or "this" or "last" and then week, month, quarter, year or fiscal year.'
)
_RELATIVE = re.compile(r"(this|current|last|previous) (hour|day|week|month|(?:fiscal )?(?:quarter|year))")
_FISCAL = re.compile(r"(?:q ([1-4]) )?(?:fy|fiscal(?: year)?) (?:(\d\d|\d{4}) )?(\d\d|\d{4})(?: q ([1-4]))?")
_NAMED_DAYS = {"today": "this day", "yesterday": "last day"}


class When(NamedTuple):
    span: Range
    before: Range
    """This is what --compare compares the span with."""
    period: AnyPeriod | None = None
    """It is one period of this kind, if --during named it."""


def resolve_when(
    after: str | None,
    before: str | None,
    during: str | None,
    now: int,
    zone: tzinfo,
    fiscal_start: int = USUAL_FISCAL_START,
) -> When:
    if during is None:
        span = _between(
            DEFAULT_AFTER if after is None else after, "now" if before is None else before, now, zone
        )
        return When(span, range_before(span, zone))
    if after is not None or before is not None:
        raise UsageError("--during sets both ends of the range.", "Leave out --after and --before.")
    period, whole = parse_period(during, "--during", now, zone, fiscal_start)
    if whole.start >= now:
        raise UsageError(f'--during "{during}" is in the future.', f"Dates are read in {zone}.")
    span = Range(whole.start, min(whole.end, now))
    return When(span, period_before(span, period, zone), period)


def parse_month(text: str | None) -> int:
    """Read --fiscal-start."""
    if text is None:
        return USUAL_FISCAL_START
    word = text.strip().removesuffix(".")
    month = int(word) if re.fullmatch(r"\d\d?", word) else parserinfo().month(word)
    if not month or month > 12:
        raise UsageError(f'--fiscal-start "{text[:LONGEST_TEXT]}" is not a month.', "Write July, or 7.")
    return month


def parse_division(text: str, when: When, fiscal_start: int) -> AnyPeriod:
    """Read --period. The quarters and years of a fiscal --during are fiscal too."""
    word = re.sub(r"[\s_-]+", "-", text.strip().lower())
    if (name := word.removeprefix("fiscal-")) in (Period.QUARTER, Period.YEAR):
        is_fiscal = name != word or isinstance(when.period, Fiscal)
        return Fiscal.of(Period(name), fiscal_start) if is_fiscal else Period(name)
    if word in tuple(Period):
        return Period(word)
    if word != "minute" and not word[:1].isdigit():
        choices = offer_choices(word, [*Period, "fiscal-quarter", "fiscal-year", "5m"], "choices")
        raise UsageError(f'there is no period "{text[:LONGEST_TEXT]}".', choices)
    seconds = 60.0 if word == "minute" else parse_duration(text, "--period")
    if named := {3600.0: Period.HOUR, 86400.0: Period.DAY}.get(seconds):
        return named
    if seconds < 1 or seconds % 1 or (3600 % seconds and (seconds % 3600 or 86400 % seconds)):
        raise UsageError(
            f'--period "{text}" neither divides an hour, nor divides a day into whole hours.',
            "Write one such as 1m, 5m, 20m or 6h, or else day, week or month.",
        )
    if when.span.seconds > MOST_STEPS * seconds:
        raise UsageError(
            f'--period "{text}" makes more than {MOST_STEPS:,} periods.', "Lengthen it, or shorten the range."
        )
    return Step.of(int(seconds))


def parse_period(
    text: str, option: str, now: int, zone: tzinfo, fiscal_start: int | None = None
) -> tuple[AnyPeriod, Range]:
    """Read a calendar period's name, such as 2026-Q1 or "last month". Fiscal ones need `fiscal_start`."""
    plain = unicodedata.normalize("NFKC", text[: LONGEST_TEXT + 1]).lower()
    words = " ".join(re.findall(r"[^\W\d_]+|\d+", plain))
    words = re.sub(r" fy$", " fiscal year", _NAMED_DAYS.get(words, words))
    period: AnyPeriod
    if (relative := _RELATIVE.fullmatch(words)) and (fiscal_start or "fiscal" not in words):
        period = Period(relative[2].removeprefix("fiscal "))
        period = Fiscal.of(period, fiscal_start) if fiscal_start and "fiscal" in words else period
        current = whole_period(now, period, zone)
        is_past = relative[1] in ("last", "previous")
        return period, period_before(current, period, zone) if is_past else current
    with contextlib.suppress(ValueError, OverflowError):
        fiscal = _first_fiscal_day(words, fiscal_start) if fiscal_start else None
        if named := fiscal or _first_day(words.split()):
            period, day = named
            if day.year >= 1970:
                return period, whole_period(midnight(day, zone), period, zone)
    if (
        re.search(r"(?<!\d)\d{4}(?!\d)", plain)
        and len(words.split()) == 3
        and not re.search(":|fy|fisc", plain)
    ):
        day = datetime.fromtimestamp(parse_time(plain, option, now, zone), zone).date()
        return Period.DAY, whole_period(midnight(day, zone), Period.DAY, zone)
    raise UsageError(f'{option} "{text[:LONGEST_TEXT]}" is not a calendar period.', _FORMS)


def _first_fiscal_day(words: str, first_month: int) -> tuple[AnyPeriod, date] | None:
    """Read FY2026, FY26 or FY2025-26, with a quarter before or after it."""
    if not (found := _FISCAL.fullmatch(words)) or (found[1] and found[4]):
        return None
    begins, ends = (int(own) + 2000 * (len(own) == 2) if own else None for own in (found[2], found[3]))
    if not ends or (begins and (ends != begins + 1 or first_month == 1)):
        return None
    quarter = found[1] or found[4]
    period = Fiscal.of(Period.QUARTER if quarter else Period.YEAR, first_month)
    return period, period.first_day(ends, int(quarter or 1))


def _first_day(words: list[str]) -> tuple[AnyPeriod, date] | None:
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
