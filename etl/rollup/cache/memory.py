"""A memory holds what bins added up to when they were last computed, and knows how long that stays true.

It says nothing about the output. A bin is passed over only if its stored rows, as they are now, add up to
what is remembered, so a bin that was held, cut off or edited is always looked at again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from etl.records.survey import Sketch
from etl.summaries.row import BinSums
from etl.window import Window, join_bins

# Each part costs a few searches, so many short ones would be slower than one that covers them.
_MOST_PARTS = 64


class KnownBin(NamedTuple):
    sums: BinSums
    begun: int
    skipped: int


@dataclass(frozen=True)
class Memory:
    """While the records are as in `sketch`, computing one of `bins` gives what is known of it."""

    sketch: Sketch
    bins: Mapping[int, KnownBin]

    def brought_up_to(self, sketch: Sketch, window: Window) -> "Memory":
        """Forget each bin that a changed slice reached, or reaches now."""
        bins = {start: known for start, known in self.bins.items() if start in _memorable(window)}
        changed = {signature for _, signature in self.sketch.items() ^ sketch.items()}
        forgotten_until = window.after
        for _, earliest, latest in sorted(changed, key=lambda signature: signature.earliest):
            reached = window.since(max(earliest, forgotten_until))
            for start in range(reached.after, min(latest + 1, window.before), window.interval):
                bins.pop(start, None)
            forgotten_until = max(forgotten_until, latest)
        return Memory(sketch, bins)

    def divide(self, window: Window, stored: Mapping[int, BinSums]) -> tuple[list[Window], list[KnownBin]]:
        """Return the parts of the window that must be computed, and what is known of the other bins."""
        agreed = {
            start: known
            for start, known in self.bins.items()
            if known.sums.matches(stored.get(start, BinSums()))
        }
        shortest_gap = window.bins // _MOST_PARTS * window.interval
        parts: list[Window] = []
        for part in join_bins([start for start in window.starts if start not in agreed], window.interval):
            if parts and part.after - parts[-1].before < shortest_gap:
                parts[-1] = replace(parts[-1], before=part.before)
            else:
                parts.append(part)
        computed = {start for part in parts for start in part.starts}
        return parts, [known for start, known in agreed.items() if start not in computed]


def _memorable(window: Window) -> Sequence[int]:
    """Leave out the first bin, which also counts the records that began before it."""
    return window.starts[1:]
