"""The summary row."""

from typing import NamedTuple

Key = tuple[str, ...]
"""A group: one text for each of a profile's keys."""


class Tally(NamedTuple):
    """What one group's records add up to in one bin."""

    key: Key
    records: int
    provisional: int
    """How many of them are still running, and so may yet turn out shorter."""
    members: int
    """The sum of a 24-bit hash of each record's start, which tells one set of records from another."""
    values: tuple[float, ...]
    """One for each of the profile's columns."""
