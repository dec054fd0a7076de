"""The xlsx format has the records in typed cells, and a second sheet that says what was asked."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, BinaryIO

from etl import __version__
from etl.errors import MissingExtraError, UsageError
from etl.report.deriving.figure import Form
from etl.report.deriving.records import PERIOD, PERIOD_END, PERIOD_START, Cell, Records
from etl.report.periods import describe_range, is_of_days
from etl.report.report import Report

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
_DAY, _MOMENT, _TEXT = "yyyy-mm-dd", "yyyy-mm-dd hh:mm", "@"
_NUMBER_FORMATS = {
    Form.SHARE: "0.0%",
    Form.GROWTH: "+0.0%;-0.0%;0.0%",
    Form.SECONDS: "#,##0",
    Form.DATE: _DAY,
    Form.TIME: _MOMENT,
    Form.COUNT: "#,##0",
}
_USE_CSV = "Use --format csv, a longer --period, or fewer --by keys or --columns."


def write_workbook(report: Report, out: BinaryIO) -> None:
    with open_workbook(out.write) as book:
        records = Records(report)
        formats = {name: _number_format(report, records, name) for name in records.names}
        write_sheet(book, "Report", records.names, records, formats, len(report.keys))
        write_facts(book, _about(report), report.notes)


@contextlib.contextmanager
def open_workbook(save: Callable[[bytes], object]) -> Iterator[Any]:
    """Give a workbook to fill, and `save` it once it is whole."""
    try:
        import xlsxwriter
    except ImportError:
        raise MissingExtraError("a workbook", "xlsx") from None
    packed = io.BytesIO()
    # Rows go to files in the folder as they are written.
    with (
        tempfile.TemporaryDirectory() as folder,
        xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        yield book
    save(packed.getvalue())


def write_sheet(
    book: Any,
    title: str,
    names: Sequence[str],
    records: Iterable[list[Cell]],
    number_formats: Mapping[str, str],
    frozen_columns: int,
) -> None:
    if len(names) > MOST_COLUMNS:
        raise UsageError(f"a worksheet holds {MOST_COLUMNS:,} columns, and this report has more.", _USE_CSV)
    sheet = book.add_worksheet(title)
    formats = [number_formats.get(name, "General") for name in names]
    styles = [book.add_format({"num_format": own}) for own in formats]
    bold = book.add_format({"bold": True})
    for column, name in enumerate(names):
        # With room for the filter's button.
        sheet.set_column(column, column, max(len(name) + 4, 18))
        sheet.write_string(0, column, name, bold)
    row = 0
    for row, record in enumerate(records, 1):
        if row > MOST_ROWS:
            raise UsageError(f"a worksheet holds {MOST_ROWS:,} lines, and this report has more.", _USE_CSV)
        for column, cell in enumerate(record):
            _write_cell(
                sheet,
                row,
                column,
                _as_time(cell) if formats[column] in (_DAY, _MOMENT) else cell,
                styles[column],
            )
    sheet.freeze_panes(1, frozen_columns)
    sheet.autofilter(0, 0, row, len(names) - 1)


def _number_format(report: Report, records: Records, name: str) -> str:
    if name in records.forms:
        return _NUMBER_FORMATS.get(records.forms[name], "#,##0.00")
    if name in (PERIOD_START, PERIOD_END):
        return _MOMENT
    if name == PERIOD and is_of_days(report.period):
        return _DAY
    return _TEXT if name == PERIOD or name in report.keys else "General"


def _as_time(cell: Cell) -> Cell:
    """Return a time as the zone's clock shows it, since a spreadsheet's times have no offset."""
    moment = datetime.fromisoformat(cell) if isinstance(cell, str) else cell
    return moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment


def _write_cell(sheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
    # Never the general `write`, which would make a formula of =1+1.
    if isinstance(cell, str):
        _write_text(sheet, row, column, cell, style)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, style)
    elif isinstance(cell, date):
        sheet.write_datetime(row, column, cell, style)
    elif cell is not None:
        sheet.write_number(row, column, cell, style)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # The library would take such a string for its own markup, and copy it into the file unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _about(report: Report) -> dict[str, str]:
    return {
        "Index": report.rows.store.name,
        "Range": describe_range(report.span, report.zone),
        "Time zone": str(report.zone),
        "Where": report.where,
        "Compared with": describe_range(report.compared, report.zone)
        if report.compared and not report.period
        else "",
        "Units": "Levels are summed to resource-hours. Memory is in MiB and Disk in KiB, "
        "but in GiB where they are priced or allocated.",
    }


def write_facts(book: Any, facts: Mapping[str, str], warnings: Iterable[str]) -> None:
    """Add the sheet that says what was asked. A fact that is empty is left out."""
    sheet = book.add_worksheet("About")
    lines = [pair for pair in facts.items() if pair[1]]
    lines += [("Made by", f"occupancy {__version__}"), *(("Warning", note) for note in warnings)]
    bold, wrapped = book.add_format({"bold": True, "valign": "top"}), book.add_format({"text_wrap": True})
    sheet.set_column(0, 0, 16)
    sheet.set_column(1, 1, 110)
    for row, (label, text) in enumerate(lines):
        sheet.write_string(row, 0, label, bold)
        _write_text(sheet, row, 1, text, wrapped)
