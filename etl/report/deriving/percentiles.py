"""The percentiles of a line's level are taken over the bins of its period."""

import bisect
import math
from collections.abc import Iterator, Sequence
from datetime import date, datetime

from etl.errors import UsageError
from etl.ranges import Range, widened
from etl.report.deriving.figure import Percentile
from etl.report.deriving.lines import Batch, hull
from etl.report.deriving.peaks import first_highest
from etl.report.periods import Slot
from etl.report.report import Report
from etl.report.totalling.series import MOST_BINS, Levels
from etl.summaries.names import COARSENED_FROM
from etl.summaries.selection import Has
from etl.timetext import format_duration
from etl.window import Window

# Groups are taken a few at a time, so that no more levels than this (of 8 bytes each) are held at once.
_LEVELS_HELD = 2_000_000


def percentile(ordered: Sequence[float], rank: float) -> float:
    """Interpolate between the two nearest values, as a spreadsheet's PERCENTILE and pandas' quantile do."""
    below, fraction = divmod((len(ordered) - 1) * rank / 100, 1)
    low = ordered[int(below)]
    return low + (ordered[int(below) + 1] - low) * fraction if fraction else low


def add_percentiles(report: Report, batch: Batch, wanted: Sequence[Percentile]) -> None:
    bins = _common_bins(report, hull(batch))
    is_blunted = _note_if_blunted(report, bins.interval)
    places = {slot: _places(slot, bins) for slot in batch}
    groups = sorted({group for lines in batch.values() for group in lines})
    levels = sorted({own.metrics for own in wanted})
    for some_levels in _few_at_a_time(levels, _LEVELS_HELD // bins.bins):
        for some in _few_at_a_time(groups, _LEVELS_HELD // bins.bins // len(some_levels)):
            found = report.around(set(some)).series(bins, some, some_levels)
            for slot, lines in batch.items():
                for group in found.keys() & lines.keys():
                    facts = dict(_ranked(report, found[group], bins, places[slot], wanted))
                    lines[group].facts |= facts
                    lines[group].doubt |= dict.fromkeys(facts if is_blunted else (), math.inf)
            found.clear()


def _ranked(
    report: Report, levels: Levels, bins: Window, places: Sequence[int], wanted: Sequence[Percentile]
) -> Iterator[tuple[str, float | date]]:
    for level, series in levels.items():
        values = (
            series[places.start : places.stop] if isinstance(places, range) else [series[at] for at in places]
        )
        ordered = sorted(values)
        for fact in (fact for fact in wanted if fact.metrics == level):
            if not fact.is_time:
                yield fact.name, percentile(ordered, fact.rank)
            elif ordered[-1] > 0 and (first := first_highest(values)) is not None:
                yield (
                    fact.name,
                    datetime.fromtimestamp(bins.starts[places[first]], report.zone),
                )


def _note_if_blunted(report: Report, interval: int) -> bool:
    """Say whether the bins that are ranked are longer than those that the records were summarized in."""
    rows = report.rows
    if len({grid.interval for grid in rows.grids}) > 1:
        cause = "The range has bins of several lengths"
    elif rows.store.maps(COARSENED_FROM) and rows.store.has_any(rows.selection & Has(COARSENED_FROM)):
        cause = "The range is read from a coarser tier"
    else:
        return False
    report.note(
        f"{cause}, so percentiles are of means over {format_duration(interval)}, and are marked as "
        "estimates. For sharper ones, choose a range that the shortest bins cover."
    )
    return True


def _common_bins(report: Report, span: Range) -> Window:
    bins = report.rows.ruler.window(*span)
    if bins.bins > MOST_BINS:
        raise UsageError(
            f"--stat would rank {bins.bins:,} bins; the limit is {MOST_BINS:,}.", "Shorten the range."
        )
    return bins


def _places(slot: Slot, bins: Window) -> Sequence[int]:
    """Return the places of the bins that the slot touches."""
    touched, starts = (widened(part, bins.ruler) for part in slot.parts), bins.starts
    runs = [range(*(bisect.bisect_left(starts, edge) for edge in run)) for run in touched]
    return runs[0] if len(runs) == 1 else [place for run in runs for place in run]


def _few_at_a_time(items: list[tuple[str, ...]], count: int) -> Iterator[list[tuple[str, ...]]]:
    count = max(count, 1)
    return (items[start : start + count] for start in range(0, len(items), count))
