"""The table format shows each topic's ranked groups, with bars, sparklines and a total."""

import os
import textwrap
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from rich.console import Console

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.deriving.figure import Block, Figure, Form
from etl.report.deriving.ranking import Ranking, rank
from etl.report.periods import WEEKDAYS, Period, describe_range, hour_of_week_name, period_label
from etl.report.rendering.empty import why_empty
from etl.report.rendering.layout import Column, Line, bar, lay_out, sparkline
from etl.report.rendering.view import MEANING_OF_MARKS, View, comparison
from etl.report.report import Report
from etl.report.resources import Hours
from etl.report.totalling.sums import Group, Sums
from etl.text import printable

MOST_WEEKS = 100
_TREND_POINTS = 16
_MOST_TRENDS = 2000
_NARROWEST = 40

Trends = dict[Group, dict[Range, Hours]]


class _Row(NamedTuple):
    name: str
    sums: Sums
    trend: list[float | None]
    is_whole: bool = False
    """It covers every group."""
    style: str = ""


def write_table(report: Report, out: TextIO, *, with_notes: bool = False) -> None:
    console = Console(file=out)
    width = max(console.width if out.isatty() or "COLUMNS" in os.environ else 80, _NARROWEST)
    # Made whole first, so that a failure prints no half of a table.
    lines = list(_Writer(width).lines(report))
    if with_notes:
        lines += [line for note in report.notes for line in (Line(""), *_wrapped(note, width))]
    has_styles = console.is_terminal and not console.is_dumb_terminal
    for text, style in lines:
        out.write((console.get_style(style).render(text) if has_styles and style else text) + "\n")


def _wrapped(text: str, width: int, style: str = "") -> list[Line]:
    return [Line(part, style) for part in textwrap.wrap(printable(text), width, break_on_hyphens=False)]


class _Writer:
    def __init__(self, width: int) -> None:
        self._width = width
        self._marks: set[str] = set()

    def lines(self, report: Report) -> Iterator[Line]:
        heading = f"{report.rows.store.name}, {describe_range(report.span, report.zone)} ({report.zone})"
        for text in (heading, report.where and f"Where {report.where}", comparison(report, by_period=True)):
            yield from _wrapped(text, self._width)
        is_empty = True
        for source in report.sources:
            part = report.of_source(source)
            rankings = rank(part, with_periods=True)
            trends = _trends(part, rankings)
            for ranking in rankings:
                is_empty = False
                view = View(part, ranking, is_short=True)
                yield from self._title(
                    view.title(ranking.figures) + ("" if source is None else f", source {source}")
                )
                yield from self._table(view, list(_rows(view, trends)))
                if report.period is Period.HOUR_OF_WEEK:
                    yield from self._weeks(view)
        if is_empty:
            yield Line("")
            yield from _wrapped(" ".join(["Nothing to report.", *why_empty(report)]), self._width)
        if self._marks:
            yield Line("")
        for mark in sorted(self._marks):
            yield from _wrapped(f"{mark} {MEANING_OF_MARKS[mark]}", self._width)

    def _title(self, text: str) -> list[Line]:
        return [Line(""), *_wrapped(text, self._width, "bold cyan")]

    def _text(self, view: View, figure: Figure, sums: Sums) -> str:
        text = view.text(figure, sums)
        self._marks.update(mark for mark in MEANING_OF_MARKS if mark in text)
        return text

    def _table(self, view: View, rows: list[_Row]) -> Iterator[Line]:
        report, ranking = view.report, view.ranking
        blocks: dict[Block, list[Column]] = {}
        for figure in ranking.figures:
            cells = [self._cell(view, figure, row) for row in rows]
            block = Block.MAIN if report.layout.columns else figure.block
            blocks.setdefault(block, []).append(Column(printable(view.heading(figure)), cells))
        if ranking.resource and any(row.trend for row in rows):
            heading = f"{printable(ranking.resource.load_label)} by time"
            blocks[Block.MAIN].append(
                Column(heading, [sparkline(row.trend) for row in rows], is_optional=True)
            )
        heading = " / ".join(
            [*report.own_keys, *([report.period] if _lists_periods(report) and report.period else [])]
        )
        names = Column(printable(heading), [row.name for row in rows])
        sections = [blocks[block] for block in Block if block in blocks]
        yield from lay_out(names, sections, [row.style for row in rows], self._width)

    def _cell(self, view: View, figure: Figure, row: _Row) -> str:
        if not row.is_whole and not view.ranking.applies_to_groups(figure):
            return ""
        text = self._text(view, figure, row.sums)
        return (
            f"{bar(view.number(figure, row.sums))} {text:>4}" if figure.form is Form.SHARE and text else text
        )

    def _weeks(self, view: View) -> Iterator[Line]:
        """Yield a grid of hours by weekday, for each group and each figure that one number can show."""
        ranking = view.ranking
        figures = [figure for figure in ranking.figures if figure.block is Block.LEVELS]
        figures = ranking.figures if view.report.layout.columns or not ranking.resource else figures
        if len(figures) * len(ranking.groups) > MOST_WEEKS:
            raise UsageError(
                f"the table would have more than {MOST_WEEKS} weeks for each resource.",
                "Add --top, or use --format csv.",
            )
        by_name = {slot.name: lines for slot, lines in ranking.periods.items()}
        hours = Column("", [f"{hour:02}:00" for hour in range(24)])
        for group in ranking.groups:
            for figure in figures:
                days = []
                for weekday, day in enumerate(WEEKDAYS):
                    found = (
                        by_name.get(hour_of_week_name(weekday, hour), {}).get(group) for hour in range(24)
                    )
                    days.append(
                        Column(day, [self._text(view, figure, sums) if sums else "" for sums in found])
                    )
                owner = f"{view.name(group)}: " if view.report.own_keys else ""
                yield from self._title(f"{owner}{view.heading(figure)}, by hour of the week")
                yield from lay_out(hours, [days], [""] * 24, self._width, has_total=False)


def _lists_periods(report: Report) -> bool:
    return report.period not in (None, Period.HOUR_OF_WEEK)


def _trends(report: Report, rankings: list[Ranking]) -> Trends:
    """Return each group's load in each slice of the range."""
    loads = [metric for ranking in rankings if ranking.resource for metric in ranking.resource.load_metrics]
    trends: Trends = {}
    if report.period or report.layout.columns or report.layout.top or not loads:
        return trends
    if all(len(ranking.groups) <= _MOST_TRENDS for ranking in rankings):
        for part, group, sums in report.totals(report.span.slices(_TREND_POINTS), report.keys, loads):
            trends.setdefault(group, {})[part] = sums.amounts
    return trends


def _rows(view: View, trends: Trends) -> Iterator[_Row]:
    report, ranking, resource = view.report, view.ranking, view.ranking.resource
    has_keys, has_periods = bool(report.own_keys), _lists_periods(report)

    def trend(*series: dict[Range, Hours]) -> list[float | None]:
        if not trends or not resource:
            return []
        parts = [[own[part] for own in series if part in own] for part in report.span.slices(_TREND_POINTS)]
        return [sum(map(resource.load, part)) if part else None for part in parts]

    for group, sums in ranking.groups.items():
        if has_keys:
            yield _Row(
                view.name(group), sums, trend(trends.get(group, {})), style="bold" if has_periods else ""
            )
        for slot, lines in ranking.periods.items() if has_periods else ():
            if group in lines:
                name = period_label(slot.name, report.period)
                yield _Row(f"  {name}" if has_keys else name, lines[group], [], is_whole=not has_keys)
    yield _Row("Total", ranking.total, trend(*trends.values()), is_whole=True, style="bold")
