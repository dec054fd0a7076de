"""The json and csv formats: one record per period and group, written as the sums arrive."""

import csv
from collections.abc import Callable, Iterator
from typing import TextIO

import orjson

from etl.errors import UsageError
from etl.report.periods import calendar, iso_time, period_name
from etl.report.report import Report
from etl.report.resources import Hours

Cell = str | float | None

_PERIOD_COLUMNS = ("period", "period_start", "period_end")
# Spreadsheets run a cell that starts with one of these; some accept the full-width forms too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_json(report: Report, out: TextIO) -> None:
    columns = _columns(report)
    for record in _records(report):
        out.write(orjson.dumps(dict(zip(columns, record, strict=True))).decode() + "\n")


def write_csv(report: Report, out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(map(_inert, _columns(report)))
    writer.writerows(map(_inert, record) for record in _records(report))


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    # A spreadsheet whose list separator is not the comma starts a new cell at a semicolon or a tab.
    for separator in ";\t":
        cell = separator.join(
            f"'{part}" if part.lstrip().startswith(_FORMULA_STARTS) else part
            for part in cell.split(separator)
        )
    return cell


def _derived(report: Report) -> dict[str, Callable[[Hours], float | None]]:
    figures: dict[str, Callable[[Hours], float | None]] = {}
    for resource in report.resources:
        if resource.has_utilisation:
            figures[f"idle.{resource.name}"] = resource.idle
            figures[f"utilisation.{resource.name}"] = resource.utilisation
        if resource.has_goodput:
            figures[f"goodput.{resource.name}"] = resource.goodput
    # A profile's own metric keeps its name.
    return {name: figure for name, figure in figures.items() if name not in report.schema.metrics}


def _columns(report: Report) -> list[str]:
    if taken := set(_PERIOD_COLUMNS) & {*report.keys, *report.metrics}:
        raise UsageError(
            f'the rows have a field "{min(taken)}", which is also a column of every record.',
            "Use --format table or html, or rename the field in the profile.",
        )
    return [*report.keys, *_PERIOD_COLUMNS, *report.metrics, *_derived(report)]


def _records(report: Report) -> Iterator[list[Cell]]:
    zone, figures = report.zone, _derived(report).values()
    periods = calendar(report.span, report.period, zone) if report.period else [report.span]
    for period, group, hours in report.totals(periods, report.keys):
        start, end = iso_time(period.start, zone), iso_time(period.end, zone)
        name = period_name(period.start, report.period, zone) if report.period else f"{start}/{end}"
        yield [*group, name, start, end, *hours.values(), *(figure(hours) for figure in figures)]
