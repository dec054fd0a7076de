"""A stretch of computed bins as plain values, and what computes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from etl.summaries.row import Tally
from etl.window import Window


@dataclass
class Chunk:
    window: Window
    records: int = 0
    skipped: int = 0
    bins: dict[int, list[Tally]] = field(default_factory=dict)
    """By start, oldest first, for the bins that hold a record. A bin has one tally per group, in key order."""
    is_miscounted: bool = False
    """Records changed their groups during every read, so some are counted twice or not at all."""


class Binner(Protocol):
    def chunks(self, window: Window) -> Iterator[Chunk]:
        """Covers `window`, oldest first. A chunk is given only once all of it is known."""
