"""Percentiles of a line's level, over the bins of its period."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from etl.errors import UsageError
from etl.ranges import Range, widened
from etl.report.deriving.figure import Figure, Percentile
from etl.report.periods import Slot
from etl.report.report import Report
from etl.report.totalling.series import Series, level_series
from etl.report.totalling.sums import Group, Sums
from etl.summaries.names import COARSENED_FROM
from etl.summaries.selection import Has
from etl.timetext import format_duration
from etl.window import Window

MOST_BINS = 1_000_000
# Groups are taken a few at a time, so that no more levels than this (of 8 bytes each) are held at once.
_LEVELS_HELD = 4_000_000

LinesBySlot = Mapping[Slot, Mapping[Group, Sums]]


def add_percentiles(report: Report, batch: LinesBySlot, figures: Sequence[Figure]) -> None:
    """Gives each line the facts that `figures` need."""
    for own_report, own_batch, wanted in _now_and_before(report, batch, figures):
        groups = sorted({group for lines in own_batch.values() for group in lines})
        for source in own_report.sources:
            if own := [group for group in groups if report.source_of(group) == source]:
                _add_for_source(own_report.of_source(source), own_batch, own, wanted)


def add_joint_percentiles(
    report: Report, lines: Mapping[Slot, Sums], figures: Sequence[Figure], apart: Collection[Group] = ()
) -> None:
    """For lines that add up all the groups of a report of one source, but those that stand `apart`."""
    batch: LinesBySlot = {slot: {(): sums} for slot, sums in lines.items()}
    for own_report, own_batch, wanted in _now_and_before(report, batch, figures):
        joint = replace(own_report.without(apart) if apart else own_report, keys=[])
        _add_for_source(joint, own_batch, [()], wanted)


def _now_and_before(
    report: Report, batch: LinesBySlot, figures: Sequence[Figure]
) -> Iterator[tuple[Report, LinesBySlot, set[Percentile]]]:
    """The lines that lack percentiles, and then those that they are compared with."""
    if not batch or not (wanted := {figure.percentile for figure in figures if figure.percentile}):
        return
    yield report, batch, wanted
    if wanted := {figure.percentile for figure in figures if figure.percentile and figure.looks_back}:
        past: dict[Slot, dict[Group, Sums]] = {}
        for slot, lines in batch.items():
            if earlier := {group: sums.earlier for group, sums in lines.items() if sums.earlier}:
                before = report.before(slot.span)
                past[Slot(slot.name, before, (before,))] = earlier
        if past:
            yield report.over(_hull(past)), past, wanted


def _hull(batch: LinesBySlot) -> Range:
    return Range(min(slot.span.start for slot in batch), max(slot.span.end for slot in batch))


def percentile(ordered: Sequence[float], rank: float) -> float:
    """Between the two nearest values, as a spreadsheet's PERCENTILE and pandas' quantile have it."""
    below, fraction = divmod((len(ordered) - 1) * rank / 100, 1)
    low = ordered[int(below)]
    return low + (ordered[int(below) + 1] - low) * fraction if fraction else low


def _add_for_source(report: Report, batch: LinesBySlot, groups: list[Group], wanted: set[Percentile]) -> None:
    bins = _common_bins(report, _hull(batch))
    is_blunted = _note_if_blunted(report, bins.interval)
    positions = {slot: _positions(slot, bins) for slot in batch}
    levels = sorted({own.metrics for own in wanted})
    for some_levels in _few_at_a_time(levels, _LEVELS_HELD // bins.bins):
        for some in _few_at_a_time(groups, _LEVELS_HELD // bins.bins // len(some_levels)):
            rows = report.around(set(some)).rows
            found = level_series(rows, bins, report.grouping(report.keys), some, some_levels)
            for slot, lines in batch.items():
                for group in found.keys() & lines.keys():
                    lines[group].facts |= (facts := _ranked(found[group], positions[slot], wanted))
                    lines[group].doubt |= dict.fromkeys(facts if is_blunted else (), math.inf)
            found.clear()


def _ranked(series: Series, positions: list[int], wanted: set[Percentile]) -> dict[str, float]:
    facts: dict[str, float] = {}
    for level, values in series.items():
        ordered = sorted(map(values.__getitem__, positions))
        facts |= {own.name: percentile(ordered, own.rank) for own in wanted if own.metrics == level}
    return facts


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
    interval = math.lcm(*(grid.interval for grid in report.rows.grids))
    bins = Window(*widened(span, interval), interval)
    if bins.bins > MOST_BINS:
        raise UsageError(
            f"--stat would rank {bins.bins:,} bins; the limit is {MOST_BINS:,}.", "Shorten the range."
        )
    return bins


def _positions(slot: Slot, bins: Window) -> list[int]:
    """Of the bins that the slot touches."""
    touched = (widened(part, bins.interval) for part in slot.parts)
    return [(start - bins.after) // bins.interval for run in touched for start in range(*run, bins.interval)]


def _few_at_a_time(items: list[tuple[str, ...]], count: int) -> Iterator[list[tuple[str, ...]]]:
    count = max(count, 1)
    return (items[start : start + count] for start in range(0, len(items), count))
