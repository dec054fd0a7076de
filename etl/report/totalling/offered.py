"""Capacity that a file states is added to the totals and series that the rows give."""

import bisect
import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence

from etl.metric import Kind
from etl.ranges import Range
from etl.report.asking.capacity import Offer
from etl.report.totalling.series import Levels, zeros
from etl.report.totalling.sums import Group, Measure, Sums
from etl.report.totalling.totals import Total
from etl.window import Window


def offered_totals(
    offers: Iterable[Offer], periods: Iterable[Range], keys: Sequence[str], measures: list[Measure]
) -> Iterator[Total]:
    """Yield the totals of the offers alone, in which every other measure is zero."""
    names = {measure.name for measure in measures}
    wanted = [own for own in offers if own.metric in names]
    for period in periods:
        lines: dict[Group, Sums] = {}
        for metric, values, span, level in wanted:
            if seconds := span.overlap(period):
                line = lines.setdefault(
                    tuple(values[key] for key in keys), Sums.zero(period.seconds, measures)
                )
                line.amounts[metric] += level * seconds / 3600
        yield from (Total(period, group, lines[group]) for group in sorted(lines))


def with_offered_series(
    found: dict[Group, Levels], offers: Iterable[Offer], bins: Window, keys: Sequence[str], metric: str
) -> dict[Group, Levels]:
    """Give each group the offers' series of a metric, in place of that of its rows."""
    found = {group: {**own, (metric,): zeros(bins)} for group, own in found.items()}
    each_bin = (Range(start, bins.ruler.end_of(start)) for start in bins.starts)
    for own, group, sums in offered_totals(offers, each_bin, keys, [Measure(metric, metric, Kind.LEVEL)]):
        if group in found:
            place = bisect.bisect_left(bins.starts, own.start)
            found[group][metric,][place] = sums.amounts[metric] * 3600 / own.seconds
    return found


def together(*streams: Iterator[Total]) -> Iterator[Total]:
    """Add up totals that each come in order of period and group."""
    for _, alike in itertools.groupby(heapq.merge(*streams, key=lambda own: own[:2]), lambda own: own[:2]):
        first, *others = alike
        for other in others:
            first.sums.take_in(other.sums)
        yield first
