"""These functions make a report from start to end, for the command and for Python programs."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any, TextIO, cast

from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.log import log
from etl.options import with_option_groups
from etl.report.asking.files import GivenRows
from etl.report.asking.names import offer_choices
from etl.report.asking.options import Question
from etl.report.asking.question import prepare
from etl.report.deriving.costs import unpriced_resources
from etl.report.deriving.notes import find_notes
from etl.report.deriving.records import Records
from etl.report.deriving.slips import find_slips
from etl.report.rendering.destination import open_destination
from etl.report.rendering.formats import Format, choose_format
from etl.report.rendering.records import write_csv, write_json
from etl.report.rendering.workbook import write_workbook
from etl.report.report import Report
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.store import Store


class ReportRows(list[dict[str, Any]]):
    """These are a report's lines, as plain dicts with the columns of `--format json`."""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), warnings: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.warnings = list(warnings)
        """These say what to know before trusting the figures. The command prints them."""


def report(
    index: str = "glidein_resources",
    *,
    format: str | None = None,
    out: str | PathLike[str] | None = None,
    **options: Any,
) -> ReportRows:
    """Total the summaries in `index`, as `occupancy report` does. Each keyword is the option of that name.

    `where` is "KEY=VALUE", a list of those, or a dict of each key's values. `rates`, `allocations`,
    `capacity` and each `lookup` are a path, or a list of dicts with the file's columns. With `out`, that
    file is written too.
    Raises UsageError for a bad question or file, and OccupancyError if the cluster fails.
    """
    if format and not out:
        raise UsageError("format is for a file.", "Give out too, or use the rows that are returned.")
    question, connection = _groups(**{name: _as_typed(name, value) for name, value in options.items()})
    summaries = ClusterStore(connection.open(index))
    if out:
        asked = write_report(summaries, question, _format(format), Path(out).expanduser())
    else:
        asked = ask(summaries, question, time.time())
    records = Records(asked)
    rows = [dict(zip(records.names, record, strict=True)) for record in records]
    for note in asked.notes:
        log.warning("%s", note)
    return ReportRows(rows, asked.notes)


def ask(summaries: Store, question: Question, now: float) -> Report:
    """Return the checked question, with the warnings that can be given before any figure is."""
    asked = prepare(summaries, question, now)
    asked.note(*find_notes(asked, of_every_figure=True), *find_slips(asked), *unpriced_resources(asked))
    return asked


def write_report(
    summaries: Store, question: Question, asked_format: Format | None, out: Path | None
) -> Report:
    """Write a report to `out`, or else to standard output. Return it with all its warnings."""
    format, about_name = choose_format(asked_format, out)
    if format in (Format.HTML, Format.XLSX) and not out and sys.stdout.isatty():
        kind = "an html page" if format is Format.HTML else "a workbook"
        raise UsageError(f"{kind} is not for a terminal.", f"Add --out report.{format}.")
    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    with open_destination(out, "utf-8-sig" if format is Format.CSV else "utf-8") as stream:
        asked = ask(summaries, question, time.time())
        _render(asked, format, stream, is_file=out is not None)
    asked.note(*about_name)
    return asked


def _render(asked: Report, format: Format, stream: TextIO, *, is_file: bool) -> None:
    match format:
        case Format.JSON:
            write_json(asked, stream)
        case Format.CSV:
            write_csv(asked, stream)
        case Format.XLSX:
            write_workbook(asked, stream.buffer)
        case Format.TABLE:
            from etl.report.rendering.table import write_table

            write_table(asked, stream, with_notes=is_file)
        case Format.HTML:
            from etl.report.rendering.page import write_page

            write_page(asked, stream)


@with_option_groups
def _groups(question: Question, connection: Connection) -> tuple[Question, Connection]:
    return question, connection


def _as_typed(name: str, given: Any) -> object:
    """Convert what a program may give into what the command line would."""
    match name:
        case "during" | "after" | "before" if given is not None:
            return given.isoformat(timespec="seconds") if isinstance(given, datetime) else str(given)
        case "where" | "inside" if isinstance(given, Mapping):
            return [f"{key}={value}" for key, values in given.items() for value in _listed(values)]
        case "by" | "where" | "only" | "stat" | "distinct" | "columns" | "inside":
            return _listed(given)
        case "lookup" | "rates" | "allocations" | "capacity" if _is_left_out(given):
            return None
        case "lookup":
            if (parts := _parts(given)) is None:
                return [_as_sheet(name, given)]
            is_one_table = any(isinstance(part, Mapping) for part in parts)
            return [_as_sheet(name, one) for one in ([parts] if is_one_table else parts)]
        case "rates" | "allocations" | "capacity":
            return _as_sheet(name, given)
        case "period" | "fiscal_start" if given is not None:
            return str(given)
    return given


def _is_left_out(given: object) -> bool:
    # A DataFrame refuses to be true or false.
    return given is None or (isinstance(given, Sequence | bool) and not given)


def _as_sheet(name: str, given: object) -> Path | GivenRows:
    if isinstance(given, str | PathLike):
        return Path(given)
    if not (rows := _parts(given)) or not all(isinstance(row, Mapping) for row in rows):
        raise UsageError(
            f"{name} takes the path of a file, or a list of dicts, and not this {type(given).__name__}.",
            'Give a dict for each line. For a DataFrame, that is frame.to_dict("records").',
        )
    return GivenRows(rows)


def _parts(given: object) -> list[Any] | None:
    """Return the members of a list or the like. Text, a dict, an open file and a DataFrame have none."""
    is_whole = isinstance(given, str | bytes | Mapping | IOBase) or hasattr(given, "columns")
    return list(given) if isinstance(given, Iterable) and not is_whole else None


def _listed(given: object) -> list[str]:
    if given is None:
        return []
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(one) for one in cast("Iterable[object]", given)] if is_several else [str(given)]


def _format(typed: str | None) -> Format | None:
    try:
        return None if typed is None else Format(typed.strip().lower())
    except ValueError:
        choices = offer_choices(str(typed), Format, "choices")
        raise UsageError(f'there is no format "{typed}".', choices) from None
