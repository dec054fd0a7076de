"""Totals are sums by period and group. The cluster adds up the rows; only weights are applied here."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from etl.errors import UsageError
from etl.metric import Kind, key_text
from etl.ranges import Range, touching, widened
from etl.report.totalling.coverage import Grid, common_ruler, filled_time
from etl.report.totalling.sums import Group, Measure, Sums
from etl.summaries.grouping import How, Segments, Summed
from etl.summaries.names import INDEX_NAME
from etl.summaries.selection import Above, Either, Selection, Starting
from etl.summaries.store import ENDS, Store
from etl.window import Ruler

MOST_GROUPS = 100_000
# These bound an answer, and so the memory, however long the range is.
_SUMS_PER_REQUEST = 60_000
_MOST_PERIODS_PER_REQUEST = 200
_FIRST_PERIODS = 24


class TooManyGroupsError(UsageError):
    pass


class Grouping(NamedTuple):
    keys: list[str]
    """The store groups by these."""
    group_of: Callable[[Group], Group | None]
    """It returns the report's group for those keys' values, or None if such rows are left out."""


class Total(NamedTuple):
    period: Range
    group: Group
    sums: Sums


class _Share(NamedTuple):
    period: Range
    seconds: float
    """So much of each bin goes to the period."""


@dataclass(frozen=True)
class Selected:
    """This is a selection of summary rows."""

    store: Store
    grids: list[Grid]
    wanted: Selection
    now: int

    @property
    def selection(self) -> Selection:
        return self.wanted & Either([grid.rows & Starting(*grid.hull) for grid in self.grids])

    @property
    def ruler(self) -> Ruler:
        return common_ruler(self.grids)

    def matching(self, wanted: Selection) -> "Selected":
        return replace(self, wanted=self.wanted & wanted)

    def totals(
        self, periods: Iterable[Range], grouping: Grouping, measures: Sequence[Measure]
    ) -> Iterator[Total]:
        """Yield totals in order of period, then group. A group that has no row in a period is left out."""
        remaining = touching(periods, filled_time(self.grids))
        count = _FIRST_PERIODS
        while chunk := list(itertools.islice(remaining, count)):
            tallies: dict[tuple[Range, Group], _Tally] = {}
            seen: set[Group] = set()
            for grid in self.grids:
                for stored, share, values in self._partial_sums(grid, chunk, grouping.keys, measures):
                    seen.add(stored)
                    if (group := grouping.group_of(stored)) is not None:
                        if (share.period, group) not in tallies:
                            tallies[share.period, group] = _Tally(measures)
                        tallies[share.period, group].add(values, share.seconds, grid.interval)
                    check_group_count(len(seen))
            for period, group in sorted(tallies):
                yield Total(period, group, tallies.pop((period, group)).sums(period))
            fitting = _SUMS_PER_REQUEST // (max(len(measures), 1) * max(len(seen), 1))
            count = max(1, min(fitting, _MOST_PERIODS_PER_REQUEST))

    def mixed_groups(self, peak: str, grouping: Grouping, every_key: Iterable[str]) -> set[Group]:
        """Return the groups whose rows with `peak` differ in some key or index, and may share a bin."""
        by = [*grouping.keys, *sorted(set(every_key) - set(grouping.keys)), INDEX_NAME]
        extents: dict[Group | None, list[tuple[float, float]]] = {}
        for values, _, (first, last) in self.store.buckets(self.selection & Above(peak, 0), by, ENDS):
            group = grouping.group_of(tuple(map(key_text, values[: len(grouping.keys)])))
            extents.setdefault(group, []).append((first, last))
        return {
            group
            for group, own in extents.items()
            if group is not None
            and any(first <= last for (_, last), (first, _) in itertools.pairwise(sorted(own)))
        }

    def _partial_sums(
        self, grid: Grid, periods: list[Range], keys: list[str], measures: Sequence[Measure]
    ) -> Iterator[tuple[Group, _Share, list[float | None]]]:
        """Yield each measure over a run of bins, with the share of those bins that counts in a period."""
        shares = _segments(periods, grid, self.now)
        if not shares:
            return
        segments = list(shares)
        rows = self.wanted & grid.rows & Starting(segments[0].start, segments[-1].end)
        # Twice the planned size, so that one page still does when more groups turn up.
        page = max(1, min(2 * _SUMS_PER_REQUEST // max(len(measures), 1), 10_000) // len(segments))
        figures = list(map(_summed, measures))
        for (*values, place), _, sums in self.store.buckets(rows, [*keys, Segments(segments)], figures, page):
            for share in shares[segments[place]]:
                yield tuple(map(key_text, values)), share, sums


def check_group_count(count: int) -> None:
    if count > MOST_GROUPS:
        raise TooManyGroupsError(
            f"the report has more than {MOST_GROUPS:,} groups.",
            "Give fewer --by keys, or narrow it with --where.",
        )


class _Tally:
    """A tally gathers the partial sums of one group in one period."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = measures
        self._amounts: dict[str, float] = {}
        self._doubt: dict[str, float] = {}
        self._peaks: dict[str, float] = {}
        self._peaks_of_whole_bins: dict[str, float] = {}

    def add(self, values: list[float | None], seconds: float, interval: int) -> None:
        # What a straddling bin holds may lie wholly on either side of the edge.
        unsure_seconds = max(seconds, interval - seconds) if seconds < interval else 0
        for (name, _, kind, _), value in zip(self._measures, values, strict=True):
            if value is None or (kind is Kind.DISTRIBUTION and not value):
                continue
            if kind is Kind.PEAK:
                for peaks in [self._peaks] if unsure_seconds else [self._peaks, self._peaks_of_whole_bins]:
                    peaks[name] = max(value, peaks.get(name, value))
                continue
            per = 3600 if kind is Kind.LEVEL else interval
            counted = value if seconds == per else value * seconds / per
            self._amounts[name] = self._amounts.get(name, 0.0) + counted
            if unsure_seconds:
                self._doubt[name] = self._doubt.get(name, 0.0) + abs(value) * unsure_seconds / per

    def sums(self, period: Range) -> Sums:
        for name, peak in self._peaks.items():
            if excess := peak - self._peaks_of_whole_bins.get(name, 0.0):
                self._doubt[name] = abs(excess)
        return Sums(period.seconds, self._amounts, self._peaks, self._doubt)


def _summed(measure: Measure) -> Summed:
    return Summed(measure.field, How.HIGHEST if measure.kind is Kind.PEAK else How.SUM, measure.only)


def _segments(periods: list[Range], grid: Grid, now: int) -> dict[Range, list[_Share]]:
    """Return runs of whole bins, with the seconds of each bin that go to each period.

    A bin that straddles an edge is a segment by itself. The bin that holds `now` has only its past to share.
    """
    interval = grid.interval
    cuts = sorted(
        {cut for period in periods for edge in period for cut in widened(Range(edge, edge), grid.ruler)}
    )
    ends = [period.end for period in periods]
    shares: dict[Range, list[_Share]] = {}
    for segment in touching(itertools.starmap(Range, itertools.pairwise(cuts)), grid.filled):
        past = Range(segment.start, min(segment.end, now))
        for period in periods[bisect.bisect_right(ends, past.start) :]:
            if not (seconds := period.overlap(past)):
                break
            shares.setdefault(segment, []).append(_Share(period, interval * seconds / past.seconds))
    return shares
