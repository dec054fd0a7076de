"""The table format: for each resource, ranked groups with bars, sparklines and a total."""

import os
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TextIO

from rich.console import Console

from etl.errors import UsageError
from etl.report.layout import Column, Line, bar, lay_out, sparkline
from etl.report.periods import Period, Range, calendar, describe_range, period_name
from etl.report.ranking import Ranking, add_up, rank
from etl.report.readable import group_name, printable, shortened
from etl.report.report import Report
from etl.report.resources import Hours
from etl.report.totals import Group

MOST_PERIOD_LINES = 50_000
_TREND_POINTS = 16
_MOST_TRENDS = 2000
_NARROWEST = 40

ByPeriod = dict[Group, dict[Range, Hours]]


class _Row(NamedTuple):
    name: str
    hours: Hours
    trend: list[float | None]
    is_whole: bool = False
    """It covers every group."""
    style: str = ""


def write_table(report: Report, out: TextIO, *, with_notes: bool = False) -> None:
    console = Console(file=out)
    width = max(console.width if out.isatty() or "COLUMNS" in os.environ else 80, _NARROWEST)
    # Made whole first, so that a failure prints no half of a table.
    lines = list(_lines(report, width))
    if with_notes:
        lines += [line for note in report.notes for line in (Line(""), *_wrapped(note, width))]
    has_styles = console.is_terminal and not console.is_dumb_terminal
    for text, style in lines:
        out.write((console.get_style(style).render(text) if has_styles and style else text) + "\n")


def _wrapped(text: str, width: int, style: str = "") -> list[Line]:
    return [Line(part, style) for part in textwrap.wrap(printable(text), width, break_on_hyphens=False)]


def _lines(report: Report, width: int) -> Iterator[Line]:
    heading = f"{report.rows.index.name}, {describe_range(report.span, report.zone)} ({report.zone})"
    yield from _wrapped(heading, width)
    yield from _wrapped(f"Where {report.conditions}" if report.where else "", width)
    is_empty = True
    for source in report.sources:
        part = report.of_source(source)
        rankings = [_in_short_units(ranking) for ranking in rank(part)]
        details = _details(part, rankings)
        for ranking in rankings:
            is_empty = False
            title = ranking.unit.title + ("" if source is None else f", source {source}")
            yield Line("")
            yield from _wrapped(title, width, "bold cyan")
            rows = list(_rows(part, ranking, details))
            heading = " / ".join([*part.keys, *([part.period] if part.period else [])])
            names = Column(printable(heading), [row.name for row in rows])
            yield from lay_out(names, _sections(ranking, rows), [row.style for row in rows], width)
    if is_empty:
        yield from (Line(""), Line("Nothing to report: no rows match, or all are zero."))


def _in_short_units(ranking: Ranking) -> Ranking:
    largest = max(abs(ranking.total[metric]) for metric in ranking.resource.metrics)
    return replace(ranking, unit=shortened(ranking.unit, largest))


def _details(report: Report, rankings: list[Ranking]) -> ByPeriod:
    """Each group's sums by period, or without --period, its load by slice of the range."""
    details: ByPeriod = {}
    if not rankings or (not report.period and any(len(r.groups) > _MOST_TRENDS for r in rankings)):
        return details
    if report.period:
        totals = report.totals(calendar(report.span, report.period, report.zone), report.keys)
    else:
        loads = [metric for ranking in rankings for metric in ranking.resource.load_metrics]
        totals = report.totals(report.span.slices(_TREND_POINTS), report.keys, loads)
    for count, (period, group, hours) in enumerate(totals):
        if report.period and count >= MOST_PERIOD_LINES:
            raise UsageError(
                f"the table would have more than {MOST_PERIOD_LINES:,} lines for each resource.",
                "Use --format csv or json, a longer --period, or fewer --by keys.",
            )
        details.setdefault(group, {})[period] = hours
    return details


def _rows(report: Report, ranking: Ranking, details: ByPeriod) -> Iterator[_Row]:
    resource = ranking.resource
    slices = [] if report.period or not details else report.span.slices(_TREND_POINTS)

    def trend(*series: dict[Range, Hours]) -> list[float | None]:
        parts = [[found[part] for found in series if part in found] for part in slices]
        return [resource.load(add_up(part, resource.load_metrics)) if part else None for part in parts]

    for group, hours in ranking.groups.items():
        own = details.get(group, {})
        if report.keys:
            yield _Row(group_name(group), hours, trend(own), style="bold" if report.period else "")
        if report.period:
            for period, part in own.items():
                name = _period_label(report, report.period, period)
                yield _Row(f"  {name}" if report.keys else name, part, [], is_whole=not report.keys)
    yield _Row("Total", ranking.total, trend(*details.values()), is_whole=True, style="bold")


def _period_label(report: Report, period: Period, part: Range) -> str:
    name = period_name(part.start, period, report.zone)
    if period is Period.HOUR:
        return f"{name[:10]} {name[11:16]}{name[19:].removeprefix('+00:00')}"
    return name[:7] if period is Period.MONTH else name


def _sections(ranking: Ranking, rows: list[_Row]) -> list[list[Column]]:
    """Capacity, then what became of the claims: each stays together when the table must be split."""
    capacity: list[Column] = []
    outcomes: list[Column] = []
    for figure in ranking.figures:
        shown = [row.hours if row.is_whole or ranking.applies_to_groups(figure) else None for row in rows]
        cells = [figure.text(hours) if hours else "" for hours in shown]
        if figure.is_share:
            cells = [
                f"{bar(figure.value(hours))} {text:>4}" if hours and text else ""
                for hours, text in zip(shown, cells, strict=True)
            ]
        (outcomes if figure.is_status else capacity).append(Column(printable(figure.label), cells))
    if any(row.trend for row in rows):
        heading = f"{printable(ranking.resource.load_label)} by time"
        capacity.append(Column(heading, [sparkline(row.trend) for row in rows], is_optional=True))
    return [section for section in (capacity, outcomes) if section]
