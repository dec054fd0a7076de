"""A fact is a figure that sums cannot give, such as a percentile. It is found afresh for each line."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from etl.report.deriving.distinct import add_distinct
from etl.report.deriving.endings import add_endings
from etl.report.deriving.figure import Distinct, Ending, Fact, Figure, PeakTime, Percentile
from etl.report.deriving.lines import Batch, hull
from etl.report.deriving.peaks import add_peak_times
from etl.report.deriving.percentiles import add_percentiles
from etl.report.periods import Slot
from etl.report.report import Report
from etl.report.totalling.sums import Group, Sums

# Each gets a report of one source, its lines, and the facts of its own kind.
_FINDERS: dict[type, Callable[[Report, Batch, Any], None]] = {
    Percentile: add_percentiles,
    Ending: add_endings,
    PeakTime: add_peak_times,
    Distinct: add_distinct,
}


def add_facts(report: Report, batch: Batch, figures: Sequence[Figure]) -> None:
    """Give each line the facts that `figures` need."""
    for own_report, own_batch, wanted in _now_and_before(report, batch, figures):
        for source in own_report.sources:
            of_source = {
                slot: {group: sums for group, sums in lines.items() if report.source_of(group) == source}
                for slot, lines in own_batch.items()
            }
            _find(own_report.of_source(source), of_source, wanted)


def add_joint_facts(
    report: Report, lines: dict[Slot, Sums], figures: Sequence[Figure], apart: Collection[Group] = ()
) -> None:
    """Give facts to lines that add up all the groups of one source, but for those that stand `apart`."""
    batch: Batch = {slot: {(): sums} for slot, sums in lines.items()}
    for own_report, own_batch, wanted in _now_and_before(report, batch, figures):
        _find(replace(own_report.without(apart) if apart else own_report, keys=[]), own_batch, wanted)


def _find(report: Report, batch: Batch, wanted: set[Fact]) -> None:
    batch = {slot: lines for slot, lines in batch.items() if lines}
    for kind, find in _FINDERS.items() if batch and report.rows.grids else ():
        if facts := [fact for fact in wanted if isinstance(fact, kind)]:
            find(report, batch, facts)


def _now_and_before(
    report: Report, batch: Batch, figures: Sequence[Figure]
) -> Iterator[tuple[Report, Batch, set[Fact]]]:
    """Yield the lines that lack facts, and then those that they are compared with."""
    if not batch or not (wanted := {figure.fact for figure in figures if figure.fact}):
        return
    yield report, batch, wanted
    if wanted := {figure.fact for figure in figures if figure.fact and figure.looks_back}:
        past: Batch = {}
        for slot, lines in batch.items():
            if earlier := {group: sums.earlier for group, sums in lines.items() if sums.earlier}:
                before = report.before(slot.span)
                past[Slot(slot.name, before, (before,))] = earlier
        if past:
            yield report.over(hull(past)), past, wanted
