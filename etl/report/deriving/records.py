"""A record is one group in one period. Records are what json, csv, a workbook and Python get."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date

from etl.errors import UsageError
from etl.report.asking.names import match_name
from etl.report.deriving.catalogue import all_figures
from etl.report.deriving.choosing import chosen_figures
from etl.report.deriving.facts import add_facts
from etl.report.deriving.figure import Figure, Form, Value
from etl.report.deriving.lines import Lines, batches, whole_range
from etl.report.deriving.ordering import Order, asked_order, finish, largest_first, note_if_blank, top_groups
from etl.report.periods import iso_time, slots
from etl.report.report import Report
from etl.report.totalling.sums import Group, Sums

Cell = str | float | bool | date | None

PERIOD, PERIOD_START, PERIOD_END = _PERIOD_COLUMNS = ("period", "period_start", "period_end")
ESTIMATED = "estimated"


@dataclass(frozen=True)
class _Column:
    name: str
    figure: Figure
    read: Callable[[Sums], Value]


class Records:
    """These are a report's records. Iterating asks the cluster, and holds only some periods at a time."""

    def __init__(self, report: Report) -> None:
        if taken := set(_PERIOD_COLUMNS) & {*report.keys, *report.metrics}:
            raise UsageError(
                f'the rows have a field "{min(taken)}", which is also a column of every record.',
                "Use --format table or html, or rename the field in the profile.",
            )
        self._report, figures, typed = report, all_figures(report), report.layout.columns
        self._largest = largest_first(figures)
        self._order = asked_order(report, figures) or (self._largest if report.layout.top else None)
        extras = [*_PERIOD_COLUMNS, *([] if ESTIMATED in (*report.keys, *report.metrics) else [ESTIMATED])]
        if typed:
            self._figures = chosen_figures(report, figures, [*report.keys, *extras])
            extras = [
                name for name in extras if match_name(name, typed) or (name == PERIOD and report.period)
            ]
        else:
            self._figures = _usual(report, figures)
        self._period_columns = [name for name in extras if name != ESTIMATED]
        self._has_estimated = ESTIMATED in extras
        self._columns = [column for figure in self._figures for column in _columns(figure)]
        self.forms: dict[str, Form] = {column.name: column.figure.form for column in self._columns}
        # The times of peaks follow it, so that the columns of earlier releases keep their places.
        self._estimated_at = sum(bool(typed) or own.figure.form is not Form.TIME for own in self._columns)
        names = list(self.forms)
        if self._has_estimated:
            names.insert(self._estimated_at, ESTIMATED)
        self.names = [*report.keys, *self._period_columns, *names]

    def __iter__(self) -> Iterator[list[Cell]]:
        report, order = self._report, self._order
        needed = [*self._figures, *(order.figures if order else [])]
        kept = self._top(order) if order and report.layout.top else None
        for batch in batches(report, needed):
            for slot, lines in finish(report, batch, needed, kept).items():
                if not lines:
                    continue
                times = dict(
                    zip(
                        _PERIOD_COLUMNS,
                        (slot.name, *(iso_time(t, report.zone) for t in slot.span)),
                        strict=True,
                    )
                )
                period = [times[name] for name in self._period_columns]
                for group in self._in_order(lines, kept):
                    yield [*group, *period, *self._cells(lines[group])]

    def _top(self, order: Order) -> set[Group]:
        """Choose the top groups over the whole range, so that each period has the same ones."""
        report, figures = replace(self._report, period=None), [*order.figures, *self._largest.figures]
        whole = dict(sorted(whole_range(report, figures).items()))
        add_facts(report, {next(slots(report.span, None, report.zone)): whole}, figures)
        note_if_blank(report, order, whole)
        return top_groups(report, whole, order, self._largest)

    def _in_order(self, lines: Lines, kept: set[Group] | None) -> list[Group]:
        groups = sorted(lines)
        if self._order:
            groups = self._order.sorted({group: lines[group] for group in groups})
            groups.sort(
                key=lambda group: (self._report.source_of(group), kept is not None and group not in kept)
            )
        return groups

    def _cells(self, sums: Sums) -> list[Cell]:
        cells: list[Cell] = [column.read(sums) for column in self._columns]
        has_doubt = sums.doubt or (sums.earlier and sums.earlier.doubt)
        is_estimate = bool(has_doubt) and any(figure.is_estimate(sums) for figure in self._figures)
        if self._has_estimated:
            cells.insert(self._estimated_at, is_estimate)
        elif is_estimate:
            self._report.note(
                "Some figures are estimates, as their bins are too long or straddle a period's edges. "
                f'Add "{ESTIMATED}" to --columns to see on which lines.'
            )
        return cells


def _usual(report: Report, figures: list[Figure]) -> list[Figure]:
    """Return the stored metrics, then what follows from them, and last the times of peaks."""
    place = {metric: position for position, metric in enumerate(report.metrics)}
    return sorted(
        (f for f in figures if f.in_records),
        key=lambda figure: place.get(figure.name, len(place) + (figure.form is Form.TIME)),
    )


def _columns(figure: Figure) -> Iterator[_Column]:
    """A lower bound never stands in its figure's own column, where a program would take it for the truth."""
    if figure.falls_short is None:
        yield _Column(figure.name, figure, figure.value)
        return
    yield _Column(figure.name, figure, figure.exact)
    yield _Column(f"at_least.{figure.name}", figure, figure.value)
