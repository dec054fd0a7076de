"""The json and csv formats are written as the sums arrive."""

import csv
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from typing import TextIO

import orjson

from etl import streams
from etl.report.deriving.figure import Form
from etl.report.deriving.records import Cell, Records
from etl.report.report import Report
from etl.text import printable

# Spreadsheets run a cell that starts with one of these; some accept the full-width forms too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_json(report: Report, out: TextIO) -> None:
    records = Records(report)
    write_records_as_json(records.names, records, out)


def write_records_as_json(names: Sequence[str], records: Iterable[list[Cell]], out: TextIO) -> None:
    is_terminal = out.isatty()
    for record in _while_read(records):
        named = dict(zip(names, record, strict=True))
        # json spells out everything beyond ASCII, and so the control characters that orjson lets through.
        line = (
            json.dumps(named, separators=(",", ":"), default=lambda day: day.isoformat())
            if is_terminal
            else orjson.dumps(named).decode()
        )
        out.write(line + "\n")


def write_csv(report: Report, out: TextIO) -> None:
    records = Records(report)
    money = [name for name, form in records.forms.items() if form is Form.MONEY]
    write_records_as_csv(records.names, records, money, out)


def write_records_as_csv(
    names: Sequence[str], records: Iterable[list[Cell]], money: Collection[str], out: TextIO
) -> None:
    """Write records under their columns' names. Those among `money` get two decimals."""
    is_money, is_terminal = [name in money for name in names], out.isatty()

    def written(cell: Cell, in_cents: bool = False) -> Cell:
        if isinstance(cell, str):
            return printable(_inert(cell)) if is_terminal else _inert(cell)
        if isinstance(cell, date):
            return cell.isoformat()
        if isinstance(cell, bool):
            return str(cell).lower()
        return f"{cell:.2f}" if in_cents and cell is not None else cell

    writer = csv.writer(out)
    writer.writerow(map(written, names))
    writer.writerows(map(written, record, is_money) for record in _while_read(records))


def _while_read(records: Iterable[list[Cell]]) -> Iterator[list[Cell]]:
    for record in records:
        streams.stop_if_unread()
        yield record


def _inert(text: str) -> str:
    # A spreadsheet whose list separator is not the comma starts a new cell at a semicolon or a tab.
    for separator in ";\t":
        text = separator.join(
            f"'{part}" if part.lstrip().startswith(_FORMULA_STARTS) else part
            for part in text.split(separator)
        )
    return text
