"""These functions spell numbers, units and names as people read them."""

import math
import re
from typing import NamedTuple

from etl.metric import Kind
from etl.report.resources import BYTES_PER_STORED_UNIT
from etl.summaries.shape import Label
from etl.text import printable
from etl.timetext import format_duration

_COUNTED = {"Cpus": "CPU", "GPUs": "GPU", "Jobs": "Job", "jobs": "Job"}
_BYTE_UNITS = {"MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}
BYTES = "bytes"
_DECIMAL_BYTES = {BYTES: 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "PB": 1e15}


class Unit(NamedTuple):
    resource: str
    """This is a name such as "CPUs" or "Memory"."""
    title: str
    """This is a title such as "CPU-hours" or "Memory, GiB-hours"."""
    level: str
    """This is the unit of a level, such as "CPUs" or "GiB"."""
    size: float = 1.0
    """So many stored units make one."""
    multiple: float = 1.0
    """It is 1000 if hours are given in thousands. Levels never are."""


def choose_unit(resource: str, label: Label, total_hours: float, hours_in_range: float) -> Unit:
    """A profile's label and unit take the place of what the resource's name says."""
    usual = total_hours / max(hours_in_range, 1)
    if label.unit:
        name, (level, size) = label.text or resource, fitting_unit(label.unit, usual)
        return Unit(name, f"{name}, {hours_of(level)}", level, size)
    unit = _unit_by_name(resource, total_hours, usual)
    if not label.text:
        return unit
    if unit.level == resource and resource not in _COUNTED:
        return Unit(label.text, f"{label.text}, in hours", "")
    return unit._replace(resource=label.text, title=f"{label.text}, {hours_of(unit.level)}")


def fitting_unit(unit: str, usual: float) -> tuple[str, float]:
    """Return the multiple of a unit that suits amounts like `usual`, and its size. Only bytes have any."""
    if not is_bytes(unit):
        return unit, 1.0
    return [own for own in _DECIMAL_BYTES.items() if own[1] <= max(abs(usual), 1)][-1]


def is_bytes(unit: str) -> bool:
    return unit == "B" or unit.lower() in ("byte", BYTES)


def needs_unit(words: str, unit: str) -> bool:
    """Words such as "Calls in progress" already name their unit."""
    return bool(unit) and words != unit and unit.casefold() not in words.casefold().split()


def with_unit(words: str, unit: str) -> str:
    return f"{words} ({unit})" if needs_unit(words, unit) else words


def hours_of(unit: str) -> str:
    """Name a unit's hours, such as "call-hours" for calls, and "kW-hours" for kW."""
    is_plural = re.fullmatch(r"[a-z ]{3,}s|[CG]PUs", unit) and not unit.endswith(("ss", "bps", "us"))
    return f"{unit[:-1] if is_plural else unit}-hours"


def _unit_by_name(resource: str, total_hours: float, usual: float) -> Unit:
    if resource in _COUNTED:
        one = _COUNTED[resource]
        return Unit(f"{one}s", f"{one}-hours", f"{one}s")
    if resource not in BYTES_PER_STORED_UNIT:
        return Unit(resource, f"{resource}-hours", resource)
    stored = BYTES_PER_STORED_UNIT[resource]
    fitting = [name for name, size in _BYTE_UNITS.items() if usual * stored >= 5 * size]
    name = fitting[-1] if fitting else "GiB" if total_hours * stored >= 2**30 else "MiB"
    return Unit(resource, f"{resource}, {name}-hours", name, _BYTE_UNITS[name] / stored)


def amount(value: float | None) -> str:
    """Spell 0.25, 12.5 or 1,234,567 with no suffix, since 157k would look smaller than 85,831 beneath it."""
    if value is None:
        return ""
    size = abs(value)
    if size < 0.005:
        return "0" if not size else "<0.01" if value > 0 else ">-0.01"
    return f"{value:,.{2 if size < 0.995 else 1 if size < 99.95 else 0}f}"


def count(value: float) -> str:
    """Spell a count, such as 17. Only a share of a bin gives a count a fraction."""
    return f"{round(value):,}" if math.isclose(value, round(value)) else amount(value)


def shortened(unit: Unit, largest_hours: float) -> Unit:
    """Return a multiple of `unit` in which no amount has more than seven digits, where there is one."""
    multiples = {"": 1.0, ", in thousands": 1e3, ", in millions": 1e6, ", in billions": 1e9}
    words = next((w for w, m in multiples.items() if largest_hours / unit.size / m < 1e7), ", in billions")
    return unit._replace(title=unit.title + words, multiple=multiples[words])


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.005 else ">999%" if share >= 9.995 else f"{share:.0%}"


def growth(share: float) -> str:
    return "0%" if abs(share) < 0.005 else ">+999%" if share >= 9.995 else f"{share:+.0%}"


def duration(seconds: float) -> str:
    """Spell a duration to the second under an hour, and to the minute from there."""
    step = 1 if abs(seconds) < 3600 else 60
    return "-" * (seconds <= -0.5) + format_duration(round(abs(seconds) / step) * step)


def singular(resource: str) -> str:
    return _COUNTED.get(resource, resource)


def quantity_name(charged: str, kind: Kind | None = None) -> str:
    """Name the unit in which a resource or a metric is priced and allocated."""
    if kind not in (None, Kind.LEVEL):
        return charged
    if charged.rpartition(".")[2] in BYTES_PER_STORED_UNIT:
        return f"{charged} GiB-hours"
    return f"{singular(charged)}-hours"


def group_name(group: tuple[str, ...]) -> str:
    return " / ".join(printable(value) or '""' for value in group)
