"""Resource-hours by period and group. The cluster adds up the rows; only weights are applied here."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from etl.cluster.client import Index, Json
from etl.cluster.queries import key_text
from etl.errors import UsageError
from etl.report import queries
from etl.report.coverage import Grid, filled_time
from etl.report.periods import Range
from etl.window import snap

MOST_GROUPS = 100_000
# These bound an answer, and so the memory, however long the range is.
_SUMS_PER_REQUEST = 60_000
_MOST_PERIODS_PER_REQUEST = 200
_FIRST_PERIODS = 24

Group = tuple[str, ...]


class Total(NamedTuple):
    period: Range
    group: Group
    hours: dict[str, float]


@dataclass(frozen=True)
class Rows:
    """A selection of summary rows."""

    index: Index
    grids: list[Grid]
    filters: list[Json]
    now: int

    def totals(self, periods: Iterable[Range], fields: list[str], metrics: Sequence[str]) -> Iterator[Total]:
        """In order of period, then group. A group that has no row in a period is left out."""
        remaining = _touching(periods, filled_time(self.grids))
        count = _FIRST_PERIODS
        while chunk := list(itertools.islice(remaining, count)):
            sums: dict[tuple[Range, Group], list[float]] = {}
            seen: set[Group] = set()
            for period, group, weight, values in self._weighted_sums(chunk, fields, metrics):
                earlier = sums.get((period, group)) or [0.0] * len(metrics)
                sums[period, group] = [old + weight * new for old, new in zip(earlier, values, strict=True)]
                seen.add(group)
                if len(seen) > MOST_GROUPS:
                    raise UsageError(
                        f"the report has more than {MOST_GROUPS:,} groups.",
                        "Give fewer --by keys, or narrow it with --where.",
                    )
            for (period, group), seconds in sorted(sums.items()):
                yield Total(
                    period, group, {m: value / 3600 for m, value in zip(metrics, seconds, strict=True)}
                )
            fitting = _SUMS_PER_REQUEST // (len(metrics) * max(len(seen), 1))
            count = max(1, min(fitting, _MOST_PERIODS_PER_REQUEST))

    def _weighted_sums(
        self, periods: list[Range], fields: list[str], metrics: Sequence[str]
    ) -> Iterator[tuple[Range, Group, float, list[float]]]:
        """Sums of levels, each with the seconds for which it counts in a period."""
        sums = {f"m{number}": {"sum": {"field": metric}} for number, metric in enumerate(metrics)}
        for grid in self.grids:
            shares = _segments(periods, grid, self.now)
            if not shares:
                continue
            segments = list(shares)
            ranges = [
                {"key": str(number), "from": str(start * 1000), "to": str(end * 1000)}
                for number, (start, end) in enumerate(segments)
            ]
            by_time = {"field": "timestamp", "format": "epoch_millis", "ranges": ranges}
            reach = queries.starting_in(Range(segments[0].start, segments[-1].end))
            # Twice the planned size, so that one page still does when more groups turn up.
            page = max(1, min(2 * _SUMS_PER_REQUEST // len(metrics), 10_000) // len(segments))
            inner = {"segments": {"date_range": by_time, "aggs": sums}}
            for key, found in queries.groups(
                self.index, [*self.filters, *grid.filters, reach], fields, inner, page
            ):
                group = tuple(map(key_text, key))
                for bucket in found["segments"]["buckets"]:
                    if bucket["doc_count"]:
                        values = [float(bucket[name]["value"]) for name in sums]
                        for period, seconds in shares[segments[int(bucket["key"])]]:
                            yield period, group, seconds, values


def _segments(periods: list[Range], grid: Grid, now: int) -> dict[Range, list[tuple[Range, float]]]:
    """Runs of whole bins, with the seconds of each bin that go to each period.

    A bin that straddles an edge is a segment by itself. The bin that holds `now` has only its past to share.
    """
    interval = grid.interval
    edges = {edge for period in periods for edge in period}
    cuts = sorted({snap(edge, interval) for edge in edges} | {-snap(-edge, interval) for edge in edges})
    ends = [period.end for period in periods]
    shares: dict[Range, list[tuple[Range, float]]] = {}
    for segment in _touching(itertools.starmap(Range, itertools.pairwise(cuts)), grid.filled):
        past = Range(segment.start, min(segment.end, now))
        for period in periods[bisect.bisect_right(ends, past.start) :]:
            if not (seconds := period.overlap(past)):
                break
            shares.setdefault(segment, []).append((period, interval * seconds / past.seconds))
    return shares


def _touching(ranges: Iterable[Range], runs: list[Range]) -> Iterator[Range]:
    ends = [run.end for run in runs]
    for candidate in ranges:
        position = bisect.bisect_right(ends, candidate.start)
        if position < len(runs) and runs[position].start < candidate.end:
            yield candidate
