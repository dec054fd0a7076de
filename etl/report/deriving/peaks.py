"""A peak has a time: the first bin that reached it."""

from collections.abc import Mapping
from typing import NamedTuple

from etl.metric import Kind, key_text
from etl.ranges import Range, widened
from etl.report.periods import Period, calendar
from etl.report.report import Report
from etl.report.totalling.sums import Group
from etl.summaries.grouping import How, Summed
from etl.summaries.names import TIMESTAMP
from etl.summaries.selection import Among, Either, Starting
from etl.window import snap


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
    kind = report.schema.kinds.get(metrics[0], Kind.LEVEL)
    if kind is Kind.PEAK:
        return _highest_row(report, metrics[0])
    if hourly and report.rows.interval > 3600:
        return None
    if hourly:
        bins = list(calendar(report.span, Period.HOUR, report.zone))
    else:
        bins = report.span.cut(range(*widened(report.span, report.rows.interval), report.rows.interval))
    found = (
        Highest(sum(sums.amounts.values()) * (3600 / own.seconds if kind is Kind.LEVEL else 1), own)
        for own, _, sums in report.totals(bins, [], metrics)
    )
    return max((own for own in found if own.value > 0), key=lambda own: rounded(own.value), default=None)


def rounded(level: float) -> float:
    """Sums of equal amounts differ in their last digits, which must not decide which bin came first."""
    return float(f"{level:.12g}")


def first_bins(
    report: Report, peak: str, parts: tuple[Range, ...], peaks: Mapping[Group, float]
) -> dict[Group, Range]:
    """Find the first bin, among those that touch `parts`, in which each group has its value of a peak."""
    found: dict[Group, Range] = {}
    for era in report.eras(report.keys) if peaks else ():
        grouping = report.grouping(report.keys, era)
        within = [
            Range(max(own.start, era.start), min(own.end, era.end)) for own in parts if own.overlap(era)
        ]
        for grid in report.rows.grids:
            if not (
                times := [
                    Starting(snap(own.start, grid.interval), own.end)
                    for own in within
                    if own.overlap(grid.hull)
                ]
            ):
                continue
            rows = report.rows.wanted & grid.rows & Either(times) & Among(peak, set(peaks.values()))
            earliest = [Summed(TIMESTAMP, How.LOWEST)]
            for (*values, value), _, (start,) in report.rows.store.buckets(
                rows, [*grouping.keys, peak], earliest
            ):
                group, own = (
                    grouping.group_of(tuple(map(key_text, values))),
                    Range(int(start), int(start) + grid.interval),
                )
                if group is not None and peaks.get(group) == value:
                    found[group] = min(own, found.get(group, own))
    return found


def _highest_row(report: Report, peak: str) -> Highest | None:
    peaks = {
        group: sums.peaks.get(peak, 0.0)
        for _, group, sums in report.totals([report.span], report.keys, [peak])
    }
    if (value := max(peaks.values(), default=0.0)) <= 0:
        return None
    bins = first_bins(
        report, peak, (report.span,), {group: own for group, own in peaks.items() if own == value}
    )
    return min((Highest(value, own, group) for group, own in bins.items()), default=None)
