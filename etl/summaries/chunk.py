"""A chunk is a run of computed bins, as plain values."""

from dataclasses import dataclass, field

from etl.summaries.row import Tallies
from etl.window import Window


@dataclass
class Chunk:
    window: Window
    bins: dict[int, Tallies] = field(default_factory=dict)
    """The bins that hold a record stand oldest first, each with its tallies in key order."""
    begun: dict[int, int] = field(default_factory=dict)
    """A record is counted where it starts, or in the whole window's first bin if it began earlier."""
    skipped_in: dict[int, int] = field(default_factory=dict)
    """Each record that has no usable lifetime is counted in one bin of the whole window."""
    is_miscounted: bool = False
    """Records changed their groups during every read, so some are counted twice or not at all."""

    @property
    def records(self) -> int:
        return sum(self.begun.values())

    @property
    def skipped(self) -> int:
        return sum(self.skipped_in.values())
