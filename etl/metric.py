"""The kinds of metric, which decide how values are binned and combined, and the name of an absent key."""

from enum import StrEnum


class Kind(StrEnum):
    LEVEL = "level"
    """The mean over the bin. Times the bin's length, it is resource-seconds."""
    TOTAL = "total"
    """The bin's share of an amount that is spread evenly over the lifetime."""
    AT_START = "at_start"
    AT_END = "at_end"
    DISTRIBUTION = "distribution"
    """The records that start in the bin, counted by the size of an amount. See etl/distribution.py."""
    PEAK = "peak"
    """The highest level at any instant. Peaks of different groups do not add up."""


UNKNOWN = "unknown"
"""The value of a key that a record lacks."""


def key_text(value: object) -> str:
    """Return a stored value as a key has it."""
    if value is None:
        return UNKNOWN
    return str(value).lower() if isinstance(value, bool) else str(value)


def amount_text(metric: str, amount: float, kind: Kind) -> str:
    number = f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"
    if kind is Kind.DISTRIBUTION:
        return f"{number} of the records in {metric}"
    return f"{number} resource-hours of {metric}" if kind is Kind.LEVEL else f"{number} of {metric}"
