"""Numbers, units and names as people read them."""

from typing import NamedTuple

from etl.metric import Kind
from etl.report.resources import BYTES_PER_STORED_UNIT
from etl.text import printable
from etl.timetext import format_duration

_COUNTED = {"Cpus": "CPU", "GPUs": "GPU", "Jobs": "Job", "jobs": "Job"}
_BYTE_UNITS = {"MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}


class Unit(NamedTuple):
    resource: str
    """Such as "CPUs" or "Memory"."""
    title: str
    """Such as "CPU-hours" or "Memory, GiB-hours"."""
    level: str
    """The unit of a level, such as "CPUs" or "GiB"."""
    size: float = 1.0
    """How many stored units make one."""
    multiple: float = 1.0
    """1000 if hours are given in thousands. Levels never are."""


def choose_unit(resource: str, total_hours: float, hours_in_range: float) -> Unit:
    if resource in _COUNTED:
        one = _COUNTED[resource]
        return Unit(f"{one}s", f"{one}-hours", f"{one}s")
    if resource not in BYTES_PER_STORED_UNIT:
        return Unit(resource, f"{resource}-hours", resource)
    stored = BYTES_PER_STORED_UNIT[resource]
    usual_bytes = total_hours * stored / max(hours_in_range, 1)
    fitting = [name for name, size in _BYTE_UNITS.items() if usual_bytes >= 5 * size]
    name = fitting[-1] if fitting else "GiB" if total_hours * stored >= 2**30 else "MiB"
    return Unit(resource, f"{resource}, {name}-hours", name, _BYTE_UNITS[name] / stored)


def amount(value: float | None) -> str:
    """Such as 0.25, 12.5 or 1,234,567. No suffixes: 157k would look smaller than 85,831 beneath it."""
    if value is None:
        return ""
    size = abs(value)
    if size < 0.005:
        return "0" if not size else "<0.01" if value > 0 else ">-0.01"
    return f"{value:,.{2 if size < 0.995 else 1 if size < 99.95 else 0}f}"


def shortened(unit: Unit, largest_hours: float) -> Unit:
    """A multiple of `unit` in which no amount has more than seven digits, where there is one."""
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
    """To the second under an hour, and to the minute from there."""
    step = 1 if abs(seconds) < 3600 else 60
    return "-" * (seconds <= -0.5) + format_duration(round(abs(seconds) / step) * step)


def singular(resource: str) -> str:
    return _COUNTED.get(resource, resource)


def quantity_name(charged: str, kind: Kind | None = None) -> str:
    """The unit in which a resource or a metric is priced and allocated."""
    if kind not in (None, Kind.LEVEL):
        return charged
    if charged.rpartition(".")[2] in BYTES_PER_STORED_UNIT:
        return f"{charged} GiB-hours"
    return f"{singular(charged)}-hours"


def group_name(group: tuple[str, ...]) -> str:
    return " / ".join(printable(value) or '""' for value in group)
