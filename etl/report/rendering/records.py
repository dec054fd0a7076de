"""The json and csv formats, written as the sums arrive."""

import csv
import json
from collections.abc import Iterator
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
    records, is_terminal = Records(report), out.isatty()
    for record in _while_read(records):
        named = dict(zip(records.names, record, strict=True))
        # json spells out everything beyond ASCII, and so the control characters that orjson lets through.
        line = (
            json.dumps(named, separators=(",", ":"), default=str)
            if is_terminal
            else orjson.dumps(named).decode()
        )
        out.write(line + "\n")


def write_csv(report: Report, out: TextIO) -> None:
    records, is_terminal = Records(report), out.isatty()
    is_money = [records.forms.get(name) is Form.MONEY for name in records.names]

    def written(cell: Cell, in_cents: bool = False) -> Cell:
        if isinstance(cell, str):
            return printable(_inert(cell)) if is_terminal else _inert(cell)
        if isinstance(cell, bool):
            return str(cell).lower()
        return f"{cell:.2f}" if in_cents and cell is not None else cell

    writer = csv.writer(out)
    writer.writerow(map(written, records.names))
    writer.writerows(map(written, record, is_money) for record in _while_read(records))


def _while_read(records: Records) -> Iterator[list[Cell]]:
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
