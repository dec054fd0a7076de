"""A range is the instants from `start` up to but not including `end`, in epoch seconds.

A list of runs holds ranges in order, none of which touch.
"""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from etl.window import Ruler


class Range(NamedTuple):
    start: int
    end: int

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def overlap(self, other: "Range") -> int:
        return max(0, min(self.end, other.end) - max(self.start, other.start))

    def slices(self, count: int) -> list["Range"]:
        return self.cut(self.start + self.seconds * step // count for step in range(count))

    def cut(self, instants: Iterable[int]) -> list["Range"]:
        """Return the pieces between those of `instants` that lie inside."""
        edges = sorted({*self, *(instant for instant in instants if self.start < instant < self.end)})
        return list(itertools.starmap(Range, itertools.pairwise(edges)))


def merge(ranges: Iterable[Range]) -> list[Range]:
    """Make runs of ranges that come in order of their starts."""
    runs: list[Range] = []
    for found in ranges:
        if runs and found.start <= runs[-1].end:
            runs[-1] = Range(runs[-1].start, max(runs[-1].end, found.end))
        else:
            runs.append(found)
    return runs


def holes(span: Range, filled: list[Range]) -> list[Range]:
    starts = [span.start, *(run.end for run in filled)]
    ends = [*(run.start for run in filled), span.end]
    return [Range(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


def touching(ranges: Iterable[Range], runs: list[Range]) -> Iterator[Range]:
    """Yield those of `ranges` that overlap one of `runs`."""
    ends = [run.end for run in runs]
    for candidate in ranges:
        position = bisect.bisect_right(ends, candidate.start)
        if position < len(runs) and runs[position].start < candidate.end:
            yield candidate


def intersect(runs: list[Range], others: list[Range]) -> list[Range]:
    return [
        Range(max(run.start, other.start), min(run.end, other.end))
        for other in others
        for run in touching(runs, [other])
    ]


def widened(span: Range, bins: Ruler | int) -> Range:
    """Return the whole bins that `span` touches. A number stands for bins of so many seconds."""
    ruler = Ruler(bins) if isinstance(bins, int) else bins
    return Range(ruler.floor(span.start), ruler.ceil(span.end))


def union(*lists: Iterable[Range]) -> list[Range]:
    return merge(sorted(found for ranges in lists for found in ranges if found.seconds > 0))


def difference(runs: list[Range], others: list[Range]) -> list[Range]:
    return [hole for run in runs for hole in holes(run, list(touching(others, [run])))]


def holds(runs: list[Range], start: int, end: int) -> bool:
    """Say whether the runs have any of the time from `start` to `end`."""
    place = bisect.bisect_right(runs, start, key=lambda run: run.end)
    return place < len(runs) and runs[place].start < end
