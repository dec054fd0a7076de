"""What one search is asked for, and how that is divided when it proves too much."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from etl.window import Window

ALL_HASHES = range(2**32)
_NANOSECONDS = 10**9


@dataclass(frozen=True)
class Page:
    window: Window
    """The bins of the chunk."""
    hashes: range
    """The groups, by the hash that the map script takes of a key."""
    stretch: range
    """The instants among which peaks are sought, in nanoseconds into the window."""
    searched: Window
    """Whose records are read. Where this is less than `window`, only the peaks are of use."""

    @classmethod
    def whole(cls, window: Window) -> Self:
        return cls(window, ALL_HASHES, range((window.before - window.after) * _NANOSECONDS), window)

    def by_group(self, parts: int) -> list[Self]:
        return [replace(self, hashes=hashes) for hashes in _divide(self.hashes, parts)]

    def by_stretch(self, parts: int) -> list[Self]:
        """Pages that between them find the peaks, each from the records of its own seconds."""
        return [
            replace(self, stretch=stretch, searched=self._seconds_around(stretch))
            for stretch in _divide(self.stretch, parts)
        ]

    def without_peaks(self) -> Self:
        return replace(self, stretch=range(0))

    def _seconds_around(self, stretch: range) -> Window:
        after = self.window.after
        return Window(after + stretch.start // _NANOSECONDS, after + stretch[-1] // _NANOSECONDS + 1, 1)


def _divide(whole: range, parts: int) -> list[range]:
    cuts = [whole.start + len(whole) * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(cuts) if start < stop]
