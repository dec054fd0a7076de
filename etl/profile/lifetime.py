"""A lifetime says which fields tell when a record began and ended."""

import json
import re
from dataclasses import dataclass

from etl.errors import UsageError
from etl.timetext import parse_duration

NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
FOREVER = "forever"
FOREVER_SECONDS = 10**11
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[+-]?\d+)?", re.A)


def likely_unit(time: float) -> str | None:
    """Return the unit in which a number is a time between 1990 and 2100, if there is one."""
    return next((unit for unit, size in NANOSECONDS_IN.items() if 6.3e17 < time * size < 4.1e18), None)


def constant_seconds(text: str) -> float | None:
    """Return the length that text such as `20m` states, or None if it is a name or an expression."""
    try:
        return parse_duration(text, "duration") if re.match(r"\s*[\d.]", text) else None
    except UsageError:
        return None


def constant_nanoseconds(duration: str, unit: str) -> float | None:
    """Return the length of a `duration` such as "20m" or 1200, or None if it names a field."""
    if _NUMBER.fullmatch(duration):
        return float(duration) * NANOSECONDS_IN[unit]
    return None if (seconds := constant_seconds(duration)) is None else seconds * 1e9


@dataclass(frozen=True)
class Lifetime:
    """Two of `start`, `end` and `duration` name fields, of which the first that is set counts."""

    start: tuple[str, ...]
    end: tuple[str, ...]
    duration: tuple[str, ...]
    time_unit: str | None
    """This is a key of NANOSECONDS_IN, for the starts and ends that are mapped as numbers."""
    duration_unit: str
    running: int | None
    """A record with no end is taken to live at most so many seconds. With None, it is skipped."""
    still_open: int | None = None
    """An end in this epoch second or later stands for none."""
    constant: int | None = None
    """Every record lasts so many nanoseconds. `duration` then names no field."""

    @property
    def time_fields(self) -> list[str]:
        return list(dict.fromkeys([*self.start, *self.end]))

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys([*self.start, *self.end, *self.duration]))

    @property
    def definition(self) -> str:
        """Stored rows are recognized by this text, so its form must never change."""
        parts = {
            "start": self.start,
            "end": self.end,
            "duration": self.duration,
            "time_unit": self.time_unit,
            "duration_unit": self.duration and self.duration_unit,
            "still_open": self.still_open,
            "constant": self.constant is not None and f"{self.constant}ns",
        }
        return json.dumps({name: value for name, value in parts.items() if value}, separators=(",", ":"))
