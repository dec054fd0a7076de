"""These plain values say what a source holds, without any of its records being read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Extent:
    earliest_start: float
    """No record starts before this."""
    earliest_end: float
    """No record ends before this. It is `earliest_start` where no end is stored."""
    newest: float | None
    """A record was last heard from then, unless all of them lie in the future."""


class Signature(NamedTuple):
    """A signature stands for one slice of the records, which count only from `earliest` to `latest`."""

    state: str
    """It differs as soon as a record enters the slice, changes in it or leaves it."""
    earliest: int
    latest: int


Sketch = Mapping[str, Signature]
"""A sketch has each slice's signature under its name. The slices hold every record that touches a window."""


class Truncation(NamedTuple):
    """An index has cut the fractions of some fields to whole numbers."""

    metrics: list[str]
    """These draw on such a field."""
    message: str
