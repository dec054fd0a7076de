"""Durations and instants as people type them. Instants are seconds since the Unix epoch."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache

from etl.errors import UsageError

LONGEST_TEXT = 100
# It has no zone, because times with one are slower to compute and to format.
NAIVE_EPOCH = datetime.fromisoformat("1970-01-01")

_UNIT_SECONDS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_CALENDAR_UNITS = {"mo", "mon", "month", "months", "y", "yr", "yrs", "year", "years"}
_TERM = re.compile(r"(\d+(?:\.\d*|,\d\d?)?|\.\d+)\s*([a-z]+)(?:[\s,]+(?:and\s+)?)?", re.I | re.A)
_DURATION_FORMS = "Write a duration such as 90s, 20m, 1h30m, 2d or 1w."
_TIME_FORMS = "Write a duration before now (2d, 1h30m), or an instant (2026-03-01, 2026-03-01 10:00)."

_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|(\d\d)(\d\d))(?!\d)[T_,\s]*(.*)", re.I | re.A)
_ZONE = r"\s*(?P<utc>(?:Z|UTC|GMT)(?![a-z]))?\s*(?:(?P<sign>[+-])(?P<zh>\d\d?)(?::?(?P<zm>\d\d))?)?"
_CLOCK = (
    r"(?P<h>\d\d?)(?::(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?|(?=\s*[ap]\.?m\b))\s*(?P<half>[ap]\.?m\b\.?)?"
)
_CLOCK_IN_TEXT = re.compile(rf"(?<![\d:]){_CLOCK}{_ZONE}", re.I | re.A)
_COMPACT_CLOCK = re.compile(rf"(?:(?P<h>\d\d)(?P<m>\d\d)?(?P<s>\d\d)?|(?=[ZUG])){_ZONE}", re.I | re.A)


def parse_duration(text: str, option: str) -> float:
    """Seconds. `option` names the flag in messages."""
    words = _tidy(text, option)
    if words == "0":
        return 0.0
    if re.fullmatch(r"[\d.]+", words):
        raise UsageError(f'{option} "{text}" has no unit.', _DURATION_FORMS)
    if not words or _TERM.sub("", words):
        raise UsageError(f'{option} "{text}" is not a duration.', _DURATION_FORMS)
    total = Decimal(0)
    for amount, unit in _TERM.findall(words):
        if unit == "M":
            raise UsageError(
                f'{option} "{text}" is ambiguous: M could be minutes or months.',
                "Write m for minutes, or count days (30d).",
            )
        if unit.lower() in _CALENDAR_UNITS:
            raise UsageError(f'{option} "{text}": months and years vary in length.', "Count days (30d).")
        if unit.lower() not in _UNIT_SECONDS:
            raise UsageError(f'{option} "{text}" has the unknown unit "{unit}".', _DURATION_FORMS)
        total += Decimal(amount.replace(",", ".")) * _UNIT_SECONDS[unit.lower()]
    return float(total)


def parse_time(text: str, option: str, now: float, zone: tzinfo = UTC) -> float:
    """A duration before `now`, or an instant, which is read in `zone` unless it has an offset."""
    words = _tidy(text, option)
    if words.lower() == "now":
        return now
    relative = re.sub(r"^(now ?)?- ?| ago$", "", words, flags=re.I)
    has_year = re.search(r"(?<![\d.])\d{4}(?![\d.]| ?[a-z])|\.\d{4}$|^\d{8}[TZ]", relative, re.I)
    is_number = re.fullmatch(r"\d+(\.\d*)?", relative) and not _YEAR_FIRST.fullmatch(relative)
    if is_number or (relative and not has_year and not _TERM.sub("", relative)):
        return now - parse_duration(relative, option)
    try:
        day, clock = _split_instant(words)
        return _combine(day, clock, zone).timestamp()
    except (ValueError, OverflowError) as error:
        raise UsageError(f'{option} "{text}": {error}.', _TIME_FORMS) from None


def read_moment(text: str) -> datetime:
    """Read an instant, which is naive unless it has an offset. Raise ValueError, which says why not."""
    try:
        return _combine(*_split_instant(" ".join(text.split())), None)
    except OverflowError:
        raise ValueError("there is no such date") from None


def format_instant(seconds: float) -> str:
    """UTC with no offset, the form of a row's `timestamp`."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def format_duration(seconds: float) -> str:
    """The shortest of the forms that `parse_duration` reads, such as 1h30m."""
    text = ""
    for unit in "dhm":
        amount, seconds = divmod(seconds, _UNIT_SECONDS[unit])
        text += f"{amount:.0f}{unit}" if amount else ""
    return text + (f"{seconds:g}s" if seconds or not text else "")


def _tidy(text: str, option: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"{option} is longer than {LONGEST_TEXT} characters.", _TIME_FORMS)
    return " ".join(text.split())


def _split_instant(words: str) -> tuple[date, dict[str, str | None]]:
    # The clock and zone never go to dateutil, which reads 20m as 00:20 and flips the sign of UTC+3.
    if found := _YEAR_FIRST.fullmatch(words):
        day = date(int(found[1]), int(found[3] or found[5]), int(found[4] or found[6]))
        rest = found[7]
        clock = _CLOCK_IN_TEXT.match(rest) or _COMPACT_CLOCK.match(rest)
        if leftover := rest[clock.end() if clock else 0 :].strip():
            raise ValueError(_explain_leftover(leftover))
        return day, clock.groupdict() if clock else {}
    if clock := _CLOCK_IN_TEXT.search(words):
        words = f"{words[: clock.start()]} {words[clock.end() :]}"
    return _parse_day(words.strip()), clock.groupdict() if clock else {}


def _explain_leftover(word: str) -> str:
    if re.fullmatch(r"[A-Z]{2,5}|[a-z]{1,3}[sde]t|[A-Za-z]+/[A-Za-z_/]+", word):
        return f'the zone "{word}" is not accepted, as names can be ambiguous; give an offset such as -06:00'
    return f'"{word}" is not part of a date, a time of day or an offset'


@lru_cache(maxsize=4096)
def _parse_day(words: str) -> date:
    from dateutil import parser

    names = parser.parserinfo()
    for word in re.findall(r"[A-Za-z][A-Za-z_/]*[A-Za-z]|[A-Za-z]", re.sub(r"/(?=\w{3}/\d)", " ", words)):
        if not (names.jump(word) or names.month(word) or names.weekday(word) is not None) or len(word) == 1:
            raise ValueError(_explain_leftover(word))
    if not re.search(r"(?<!\d)\d{4}(?!\d)", words):
        raise ValueError("this is neither a duration nor a date with a four-digit year")
    # Two different defaults expose whatever dateutil would fill in by itself.
    defaults = [datetime(2000, 1, 1, 0, tzinfo=UTC), datetime(2004, 3, 3, 5, tzinfo=UTC)]
    try:
        readings = [parser.parse(words, default=default) for default in defaults]
        day_first = parser.parse(words, default=defaults[0], dayfirst=True)
    except parser.ParserError:
        raise ValueError("there is no such date") from None
    if any(reading.time() != default.time() for reading, default in zip(readings, defaults, strict=True)):
        raise ValueError("the time of day should look like 10:00")
    if readings[0].date() != readings[1].date():
        raise ValueError("a date needs a year, a month and a day")
    if day_first != readings[0]:
        raise ValueError("it is ambiguous whether the day or the month comes first")
    return readings[0].date()


def _combine(day: date, clock: dict[str, str | None], zone: tzinfo | None) -> datetime:
    hour = int(clock.get("h") or 0)
    if half := clock.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError(f"there is no {hour} {half}")
        hour = hour % 12 + (12 if half[0] in "pP" else 0)
    if sign := clock.get("sign"):
        hours, minutes = int(clock["zh"] or 0), int(clock["zm"] or 0)
        if hours > 14 or minutes > 59:
            raise ValueError("there is no such offset from UTC")
        zone = timezone(timedelta(hours=hours, minutes=minutes) * (-1 if sign == "-" else 1))
    elif clock.get("utc"):
        zone = UTC
    minute, seconds = int(clock.get("m") or 0), Decimal((clock.get("s") or "0").replace(",", "."))
    if hour == 24 and not (minute or seconds):
        day, hour = day + timedelta(days=1), 0
    return datetime.combine(day, time(hour, minute, int(seconds), int(seconds % 1 * 10**6)), zone)
