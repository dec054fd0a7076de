"""A stretch of computed bins as plain values, and what computes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from etl.summaries.row import Tallies
from etl.window import Window


@dataclass
class Chunk:
    window: Window
    bins: dict[int, Tallies] = field(default_factory=dict)
    """By start, oldest first, for the bins that hold a record. A bin has a tally per group, in key order."""
    begun: dict[int, int] = field(default_factory=dict)
    """Records by the bin where they start, or by the whole window's first bin if they began earlier."""
    skipped_in: dict[int, int] = field(default_factory=dict)
    """Records with no usable lifetime, each in one bin of the whole window."""
    is_miscounted: bool = False
    """Records changed their groups during every read, so some are counted twice or not at all."""

    @property
    def records(self) -> int:
        return sum(self.begun.values())

    @property
    def skipped(self) -> int:
        return sum(self.skipped_in.values())


class Binner(Protocol):
    def chunks(self, window: Window) -> Iterator[Chunk]:
        """Covers `window`, oldest first. A chunk is given only once all of it is known."""
