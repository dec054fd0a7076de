"""The level at a period's end is the mean over its last bin, since rows hold nothing finer."""

import math
from collections.abc import Sequence

from etl.ranges import Range, holds, union
from etl.report.deriving.figure import Ending
from etl.report.deriving.lines import Batch
from etl.report.report import Report
from etl.report.totalling.coverage import common_ruler, filled_time
from etl.report.totalling.sums import Group, Sums

# Two longer bins can have the same mean, and yet both end at night.
_LONGEST_SHORT_BIN = 3600


def add_endings(report: Report, batch: Batch, wanted: Sequence[Ending]) -> None:
    """Add the end levels. They are estimates unless the last bin is short, flush and like the one before."""
    metrics = {metric for fact in wanted for metric in fact.metrics}
    last_two = {slot: _last_two_bins(report, slot.span.end) for slot in batch}
    found: dict[tuple[Range, Group], Sums] = {}
    for bins in zip(*last_two.values(), strict=True):
        found |= {total[:2]: total.sums for total in report.totals(sorted(set(bins)), report.keys, metrics)}
    known = union(filled_time(report.rows.grids), report.summaries.summarized())
    # Time that has not been summarized has no level, which is not the same as zero.
    for slot, lines in (own for own in batch.items() if holds(known, own[0].span.end - 1, own[0].span.end)):
        earlier_bin, last_bin = last_two[slot]
        is_blunt = last_bin.end > slot.span.end or earlier_bin.seconds > _LONGEST_SHORT_BIN
        for group, sums in lines.items():
            before, last = (found.get((own, group)) for own in last_two[slot])
            for fact in wanted:
                sums.facts[fact.name] = level = _mean(last, fact)
                if doubt := math.inf if level and is_blunt else abs(level - _mean(before, fact)):
                    sums.doubt[fact.name] = doubt


def _last_two_bins(report: Report, end: int) -> tuple[Range, Range]:
    grids = report.rows.grids
    there = [grid for grid in grids if any(run.start < end <= run.end for run in grid.filled)]
    ruler = common_ruler(there or [min(grids, key=lambda grid: grid.interval)])
    start = ruler.floor(end - 1)
    return Range(ruler.floor(start - 1), start), Range(start, min(ruler.end_of(start), report.rows.now))


def _mean(sums: Sums | None, fact: Ending) -> float:
    return sum(sums.amounts[metric] for metric in fact.metrics) * 3600 / sums.seconds if sums else 0.0
