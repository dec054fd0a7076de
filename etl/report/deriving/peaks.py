"""A peak has a time: the first bin that reached it."""

import bisect
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from etl.metric import Kind, key_text
from etl.ranges import Range, widened
from etl.report.deriving.figure import PeakTime
from etl.report.deriving.lines import Batch, hull
from etl.report.periods import Period, Slot, calendar
from etl.report.report import Report
from etl.report.totalling.series import MOST_BINS, level_series
from etl.report.totalling.sums import Group
from etl.summaries.grouping import How, Summed
from etl.summaries.names import TIMESTAMP
from etl.summaries.selection import Among, Starting

# Past this many periods, one search for every bin that holds a peak is quicker than one for each period.
_FEW_PERIODS = 60
# Sums of equal amounts differ in their last digits, which must not decide which bin came first.
_ALL_BUT_ROUNDING = 1 - 1e-12


class Highest(NamedTuple):
    value: float
    """It is a mean level, a bin's sum of totals or events, or a peak."""
    bin: Range
    group: Group | None = None
    """A peak is that of one group's row. Everything else is of all the groups together."""


def highest(report: Report, metrics: tuple[str, ...], *, hourly: bool = False) -> Highest | None:
    """Find the bin, or the hour, in which the sum of some metrics was highest, unless it was always zero."""
    if not report.rows.grids:
        return None
    kind, interval = report.schema.kinds.get(metrics[0], Kind.LEVEL), report.rows.ruler.interval
    if kind is Kind.PEAK:
        return _highest_row(report, metrics[0])
    if (hourly and interval > 3600) or report.span.seconds > MOST_BINS * interval:
        return None
    found = list(_each_bin(report, metrics, kind))
    if hourly:
        found = list(_each_hour(report, found, kind))
    place = first_highest([own.value for own in found])
    return None if place is None else found[place]


def first_highest(values: Sequence[float]) -> int | None:
    """Return the place of the first value that is as high as any, if one is above zero."""
    enough = max(values, default=0) * _ALL_BUT_ROUNDING
    return next(place for place, value in enumerate(values) if value >= enough) if enough > 0 else None


def add_peak_times(report: Report, batch: Batch, wanted: Sequence[PeakTime]) -> None:
    """A peak that is only a lower bound gets no time, since the true one may lie elsewhere."""
    is_few = sum(len(slot.parts) for slot in batch) <= _FEW_PERIODS
    for fact in wanted:
        for some in [{slot: lines} for slot, lines in batch.items()] if is_few else [batch]:
            for (slot, group), start in _first_bins(report, fact.peak, some).items():
                batch[slot][group].facts[fact.name] = datetime.fromtimestamp(start, report.zone)


def _first_bins(report: Report, peak: str, batch: Batch) -> dict[tuple[Slot, Group], int]:
    peaks = {
        (slot, group): value
        for slot, lines in batch.items()
        for group, sums in lines.items()
        if (value := sums.peaks.get(peak)) and peak not in sums.mixed
    }
    parts = sorted((part, slot) for slot in batch for part in slot.parts)
    ends = [part.end for part, _ in parts]
    starts: dict[tuple[Slot, Group], int] = {}
    for value, own, group in _rows_with(report, peak, set(peaks.values()), hull(batch), len(parts) > 1):
        for _, slot in parts[bisect.bisect_right(ends, own.start) : bisect.bisect_left(ends, own.end) + 1]:
            if group is not None and peaks.get((slot, group)) == value:
                starts[slot, group] = min(own.start, starts.get((slot, group), own.start))
    return starts


def _rows_with(
    report: Report, peak: str, values: Collection[float], span: Range, every_bin: bool = False
) -> Iterator[Highest]:
    """Yield the first bin, or every bin, in which each group's peak has one of some values."""
    earliest = [Summed(TIMESTAMP, How.LOWEST)]
    for era, grouping in report.eras(report.keys).within(span) if values else ():
        by = [*grouping.keys, peak, *[TIMESTAMP] * every_bin]
        for grid in (grid for grid in report.rows.grids if grid.hull.overlap(era)):
            rows = report.rows.wanted & grid.rows & Starting(*widened(era, grid.ruler)) & Among(peak, values)
            for found, _, (start,) in report.rows.store.buckets(rows, by, earliest):
                *stored, value = found[: len(grouping.keys) + 1]
                if (group := grouping.group_of(tuple(map(key_text, stored)))) is not None:
                    yield Highest(value, Range(int(start), grid.ruler.end_of(int(start))), group)


def _highest_row(report: Report, peak: str) -> Highest | None:
    value = max(
        (sums.peaks.get(peak, 0.0) for *_, sums in report.totals([report.span], [], [peak])), default=0
    )
    return min(_rows_with(report, peak, [value] if value > 0 else [], report.span), default=None)


def _each_bin(report: Report, metrics: tuple[str, ...], kind: Kind) -> Iterator[Highest]:
    """Yield the value of each bin. One that straddles an edge is cut down to the part inside."""
    span, bins = report.span, report.rows.ruler.window(*report.span)
    found = level_series(report.rows, bins, report.eras([]).by_start(span), [()], [metrics], kind)
    for start, value in zip(bins.starts, found[()][metrics], strict=True):
        end = bins.ruler.end_of(start)
        own = Range(max(start, span.start), min(end, span.end))
        yield Highest(value if kind is Kind.LEVEL else value * own.seconds / (end - start), own)


def _each_hour(report: Report, bins: list[Highest], kind: Kind) -> Iterator[Highest]:
    ends = [own.bin.end for own in bins]
    for hour in calendar(report.span, Period.HOUR, report.zone):
        within = bins[bisect.bisect_right(ends, hour.start) : bisect.bisect_left(ends, hour.end) + 1]
        shares = (
            own.value * own.bin.overlap(hour) / (hour if kind is Kind.LEVEL else own.bin).seconds
            for own in within
        )
        yield Highest(sum(shares), hour)
