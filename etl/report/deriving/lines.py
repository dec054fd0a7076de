"""A line is one group's sums in one period, with its costs, its balances and the period before."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from etl.metric import Kind
from etl.ranges import Range
from etl.report.deriving.allocations import Balances
from etl.report.deriving.costs import Prices
from etl.report.deriving.figure import Figure
from etl.report.deriving.notes import gaps_in
from etl.report.periods import Period, Slot, calendar, describe_range, slots
from etl.report.report import Report
from etl.report.totalling.sums import Group, Sums

Lines = dict[Group, Sums]
Batch = dict[Slot, Lines]
"""A batch has the lines of some periods, in order."""
_Mixed = dict[Group, frozenset[str]]
"""These are the peaks that are only lower bounds for a group."""

# These bound the memory, however long the range is.
_LINES_PER_BATCH = 6000
_FIRST_PERIODS = 13


def batches(report: Report, figures: Iterable[Figure]) -> Iterator[Batch]:
    """Yield the lines in batches, with all that `figures` need but their facts."""
    if not report.rows.grids:
        return
    maker = _LineMaker(
        report, {name for figure in figures for name in (*figure.draws_on, *figure.also_needs)}
    )
    remaining = slots(report.span, report.period, report.zone)
    if report.period is Period.HOUR_OF_WEEK:
        yield maker.week(list(remaining))
        return
    count = _FIRST_PERIODS
    while some := list(itertools.islice(remaining, count)):
        batch = maker.batch(some)
        count = max(1, _LINES_PER_BATCH // max(10, *map(len, batch.values())))
        yield batch
    report.note(*maker.notes())


def hull(batch: Batch) -> Range:
    return Range(min(slot.span.start for slot in batch), max(slot.span.end for slot in batch))


def whole_range(report: Report, figures: Iterable[Figure]) -> Lines:
    found = batches(replace(report, period=None), figures)
    return {group: sums for batch in found for lines in batch.values() for group, sums in lines.items()}


class _LineMaker:
    def __init__(self, report: Report, names: set[str]) -> None:
        self._report, self._names = report, names
        self._measures = [measure for measure in report.measures if measure.name in names]
        self._prices = Prices(report.rates) if report.rates else None
        is_filled = report.layout.fill or report.period is Period.HOUR_OF_WEEK
        self._everyone = report.groups() if is_filled else set()
        self._mixed = self._find_mixed(report)
        self._past = self._find_past() if report.compared else None
        self._mixed_before = self._find_mixed(self._past) if self._past else {}

    def notes(self) -> Iterable[str]:
        return self._prices.notes() if self._prices else []

    def batch(self, some: Sequence[Slot]) -> Batch:
        report, periods = self._report, [slot.span for slot in some]
        found = self._lines(report, periods, self._mixed)
        for period, group in itertools.product(periods, self._everyone):
            self._line(found, period, group)
        if report.allocations:
            for period, group, standing in Balances(
                report, report.allocations, self._prices, periods
            ).lines():
                line = self._line(found, period, group)
                line.take_in(standing)
                line.facts |= standing.facts
        if self._past:
            self._add_earlier(self._past, found)
        return {slot: found[slot.span] for slot in some}

    def week(self, hours: Sequence[Slot]) -> Batch:
        report = self._report
        seconds = {slot: sum(part.seconds for part in slot.parts) for slot in hours}
        batch = {slot: {group: self._zero(seconds[slot]) for group in self._everyone} for slot in hours}
        lines_of = {part: batch[slot] for slot in hours for part in slot.parts}
        each_hour = calendar(report.span, Period.HOUR, report.zone)
        for part, group, sums in report.totals(each_hour, report.keys, self._names):
            sums.mixed = self._mixed.get(group, frozenset())
            lines_of[part][group].take_in(sums)
        return batch

    def _lines(self, report: Report, periods: Sequence[Range], mixed: _Mixed) -> dict[Range, Lines]:
        found: dict[Range, Lines] = {period: {} for period in periods}
        costs = self._prices.costs(report, periods) if self._prices else {}
        for period, group, sums in report.totals(periods, report.keys, self._names):
            sums.mixed = mixed.get(group, frozenset())
            if self._prices:
                sums.take_in(self._prices.rounded(costs.get((period, group))))
            found[period][group] = sums
        return found

    def _find_mixed(self, report: Report) -> _Mixed:
        mixed: _Mixed = {}
        for peak in (measure for measure in self._measures if measure.kind is Kind.PEAK):
            for _, grouping in report.eras(report.keys).within(report.span):
                for group in report.rows.mixed_groups(peak.field, grouping, report.schema.keys):
                    mixed[group] = mixed.get(group, frozenset()) | {peak.name}
        return mixed

    def _zero(self, seconds: int) -> Sums:
        sums = Sums.zero(seconds, self._measures)
        if self._prices:
            sums.take_in(self._prices.rounded(None))
        return sums

    def _line(self, found: dict[Range, Lines], period: Range, group: Group) -> Sums:
        if group not in found[period]:
            found[period][group] = self._zero(period.seconds)
        return found[period][group]

    def _find_past(self) -> Report:
        """Return the report over the periods that its own are compared with."""
        report = self._report
        first = report.before(next(slots(report.span, report.period, report.zone)).span)
        first = Range(max(first.start, 0), max(first.end, 1))
        past = report.over(Range(first.start, report.span.end) if report.period else first)
        if first.seconds and not any(run.overlap(first) for grid in past.rows.grids for run in grid.filled):
            report.note(f"There are no rows to compare with from {describe_range(first, report.zone)}.")
        else:
            report.note(*(f"In the period before: {note}" for note in gaps_in(past, first)))
        return past

    def _add_earlier(self, past: Report, found: dict[Range, Lines]) -> None:
        """Where a source has no rows at all in the period before, its figures there are unknown, not zero."""
        befores = {period: before for period in found if (before := self._report.before(period)).seconds > 0}
        earlier = self._lines(past, list(befores.values()), self._mixed_before)
        sources = self._report.sources
        for period, before in befores.items():
            grids = [grid for grid in past.rows.grids if any(run.overlap(before) for run in grid.filled)]
            known = {grid.source for grid in grids if grid.source in sources}
            for group in {*found[period], *earlier[before]}:
                if past.source_of(group) in known:
                    line = self._line(found, period, group)
                    line.earlier = earlier[before].get(group) or self._zero(before.seconds)
