"""Lookups, rates and allocations have two things in common: how they are given, and lines with dates."""

import csv
import io
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.asking.sheet import Line, Sheet, read_sheet, sheet_from_text

FOREVER = 2**40
FROM_NAMES = ("from", "start", "since", "valid_from", "start_date", "effective", "effective_date", "date")
UNTIL_NAMES = ("until", "end", "to", "valid_until", "valid_to", "end_date", "expires")


@dataclass(frozen=True)
class GivenRows:
    """A program gave these dicts in place of a file."""

    rows: Sequence[Mapping[Any, object]]


def open_sheet(
    given: Path | GivenRows,
    option: str,
    is_header: Callable[[Collection[str]], bool],
    needs: str,
    most_lines: int | None = None,
) -> Sheet:
    if isinstance(given, Path):
        return read_sheet(given, option, is_header, needs, most_lines)
    columns = list(dict.fromkeys(column for row in given.rows for column in row))
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_cell(row.get(name)) for name in columns] for row in given.rows)])
    name = f"the table of {option.removeprefix('--')}"
    return sheet_from_text(text.getvalue(), name, is_header, needs, most_lines)


def _cell(value: object) -> str:
    """Spell a value as a spreadsheet would. pandas has NaN for a blank, and 7.0 for 7 in such a column."""
    if value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>")):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def spans_of(
    sheet: Sheet, start: str | None, end: str | None, default_start: int, now: int, zone: tzinfo
) -> Iterator[Range]:
    """Yield the time for which each line holds, by its cells in the columns `start` and `end`."""
    known: dict[str, Range | None] = {}

    def dates(line: Line, column: str | None) -> Range | None:
        if (text := line.cells[column] if column else "") not in known:
            known[text] = sheet.dates(line, column, now, zone)
        return known[text]

    for line in sheet.lines:
        first, last = dates(line, start), dates(line, end)
        if first and last and last.end <= first.start:
            raise sheet.error(line, "it ends before it starts.")
        yield Range(first.start if first else default_start, last.end if last else FOREVER)


def in_succession(spans: Iterable[Range], clash: Callable[[int], UsageError]) -> list[Range]:
    """End each span that has no end where the next begins. They come in order of their starts.

    `clash` makes the error for the span at a position, if it and the next claim the same time.
    """
    ended = list(spans)
    for position, (span, following) in enumerate(itertools.pairwise(list(ended))):
        if span.start == following.start or FOREVER > span.end > following.start:
            raise clash(position)
        ended[position] = Range(span.start, min(span.end, following.start))
    return ended


def shared_by(*spans: Range) -> Range:
    """Return the time that some overlapping spans have in common."""
    return Range(max(span.start for span in spans), min(span.end for span in spans))
