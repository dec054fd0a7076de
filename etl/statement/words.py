"""These are the words and numbers of a statement, as a PI and a finance officer read them."""

from datetime import date, datetime, time, tzinfo
from decimal import Decimal

from etl.metric import Kind
from etl.ranges import Range
from etl.report.periods import Period, describe_range, local_day, whole_period
from etl.report.readable import quantity_name

_CAPITALS = {"pi", "qos", "gpu", "cpu", "id", "vo"}


def key_label(key: str) -> str:
    """Spell a key for people: gpu_type is "GPU type"."""
    label = " ".join(word.upper() if word in _CAPITALS else word for word in key.split("_"))
    return label[:1].upper() + label[1:]


def unit_label(resource: str, kind: Kind | None) -> str:
    """Spell what is charged for: "CPU-hours", "CPU-hours, used" or "Energy, kWh"."""
    prefix, _, name = resource.rpartition(".")
    if kind not in (None, Kind.LEVEL):
        return key_label(resource.replace(".", ", "))
    remark = prefix.removeprefix("claimed").removeprefix(".").removeprefix("total")
    return quantity_name(name) + (f", {remark.replace('.', ' ')}" if remark else "")


def money(cents: float) -> str:
    return f"{round(cents) / 100:,.2f}"


def quantity_text(quantity: float) -> str:
    return "<0.01" if 0 < quantity < 0.005 else f"{round(quantity, 2) + 0.0:,.2f}"


def rate_text(rate: float) -> str:
    """Give every decimal that the rate has, and at least two."""
    exact = Decimal(repr(rate))
    return f"{exact:,.2f}" if round(rate, 2) == rate else f"{exact:,f}"


def period_name(span: Range, zone: tzinfo) -> str:
    """Name a period as --during does, if it has such a name."""
    first, last = local_day(span.start, zone), local_day(span.end - 1, zone)
    names = {
        Period.DAY: first.isoformat(),
        Period.MONTH: f"{first:%Y-%m}",
        Period.QUARTER: f"{first.year}-Q{first.month // 3 + 1}",
        Period.YEAR: str(first.year),
    }
    whole = (name for period, name in names.items() if whole_period(span.start, period, zone) == span)
    return next(whole, f"{first} to {last}" if _is_whole_days(span, zone) else describe_range(span, zone))


def period_text(span: Range, zone: tzinfo) -> str:
    """Spell a period for a page: "March 2026", or "1 to 9 March 2026"."""
    first, last = local_day(span.start, zone), local_day(span.end - 1, zone)
    if whole_period(span.start, Period.MONTH, zone) == span:
        return f"{first:%B %Y}"
    if not _is_whole_days(span, zone):
        return " to ".join(
            f"{day_text(edge, zone)}, {datetime.fromtimestamp(edge, zone):%H:%M}" for edge in span
        )
    until = day_text(span.end - 1, zone)
    if first == last:
        return until
    is_one_month = (first.year, first.month) == (last.year, last.month)
    return f"{first.day if is_one_month else day_text(span.start, zone)} to {until}"


def day_text(instant: float, zone: tzinfo) -> str:
    return date_text(local_day(instant, zone))


def date_text(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _is_whole_days(span: Range, zone: tzinfo) -> bool:
    return all(datetime.fromtimestamp(edge, zone).time() == time() for edge in span)
