"""A file of records is CSV as a spreadsheet saves it, or JSON lines. Either may be compressed with gzip."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TextIO

import orjson

from etl.documents import Json
from etl.errors import UsageError
from etl.sheets import HEADER_WITHIN, SAVE_AS, Header, plain_name, possible_headers, rows_below
from etl.sources.files import name_of, open_saved
from etl.text import printable

LONGEST_LINE = 1_000_000

_DATE_OR_EPOCH = re.compile(r"\d+[-/.]\w+[-/.]\d|\d{10}")
# A single column's name is shorter than this.
_LEAST_SPACED_NAMES = 5

OnBadLine = Callable[[int, str], None]
"""This is told the number of a line that is no document, and the reason."""


@dataclass(frozen=True)
class RecordFile:
    name: str
    documents: Iterator[tuple[int, Json]]
    """Each comes with its line. A row of CSV has its cells under their headings, the empty ones too."""
    headings: list[str] | None = None
    """JSON lines have none."""
    separator: str = ","

    def heading_of(self, field: str) -> str | None:
        """Return the name under which the documents have a field: "Start Time" serves for start_time."""
        # A profile that was written for an index may name a field by its keyword sub-field.
        if field not in (self.headings or ()):
            field = field.removesuffix(".keyword")
        if self.headings is None:
            return field
        found = [heading for heading in self.headings if heading == field]
        found = found or [heading for heading in self.headings if plain_name(heading) == plain_name(field)]
        if len(found) > 1:
            raise UsageError(f'{self.name} has two columns "{field}".', "Rename or remove one.")
        return found[0] if found else None


@contextmanager
def open_records(path: str, on_bad_line: OnBadLine, expected: Collection[str] = ()) -> Iterator[RecordFile]:
    """Open a file, or standard input for "-". The `expected` fields tell a header from a title."""
    name = name_of(path)
    with open_saved(path) as text:
        rest = _lines(text, name)
        head = list(itertools.islice(rest, HEADER_WITHIN))
        lines = itertools.chain(head, rest)
        first = next(filter(None, map(str.strip, head)), "")
        if "\0" in first:
            raise UsageError(f"{name} is not UTF-8 text.", SAVE_AS)
        if first in ("[", "{") or first.startswith("[{"):
            raise UsageError(
                f"{name} is JSON, but not with one document on each line.",
                "Convert it, as with: jq -c '.[]' FILE | occupancy collect records --file - ...",
            )
        if not first or any(line.startswith('{"') for line in head[:3]) or first.startswith("{"):
            yield RecordFile(name, _json_documents(lines, on_bad_line))
        else:
            header = _header_of(head, name, set(map(plain_name, expected)))
            rows = _csv_documents(header, rows_below(header, lines, name), on_bad_line)
            yield RecordFile(name, rows, list(filter(None, header.headings)), header.separator)


def _lines(text: TextIO, name: str) -> Iterator[str]:
    is_zeek = False
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE + 2), ""), start=1):
        if len(line) > LONGEST_LINE + 1:
            raise UsageError(
                f"{name}, line {number}: it is longer than {LONGEST_LINE:,} characters.",
                "Give CSV, or JSON with one document on each line.",
            )
        # Zeek's logs begin so. Their header has a first cell too many, and stands among remarks.
        is_zeek = is_zeek or (number == 1 and line.startswith("#separator "))
        if is_zeek and line.startswith("#"):
            yield line.partition("#fields\t")[2] or "\n"
        else:
            # Files that were joined have a byte order mark where each began.
            yield line.lstrip("\ufeff")


def _header_of(head: list[str], name: str, expected: set[str]) -> Header:
    header = _likeliest_header(possible_headers(head, name), expected)
    if not expected.isdisjoint(map(plain_name, header.headings)):
        return header
    if len(header.headings) == 1 and len(names := header.headings[0].split()) >= _LEAST_SPACED_NAMES:
        header = Header(header.line, " ", names)
    if value := next(filter(_DATE_OR_EPOCH.match, header.headings), None):
        raise UsageError(
            f'{name} has no header: line {header.line} has the value "{printable(value[:50])}".',
            "Add a first line with a name for each column.",
        )
    return header


def _likeliest_header(rows: list[Header], expected: set[str]) -> Header:
    """Take the first row with the most expected names, or else the first about as full as the rest."""
    matches = [len(expected.intersection(map(plain_name, row.headings))) for row in rows] if expected else []
    if any(matches):
        return rows[matches.index(max(matches))]
    widths = Counter((row.separator, len(row.headings)) for row in rows if len(row.headings) > 1)
    if not widths:
        return rows[0]
    separator, width = max(widths, key=lambda shape: (widths[shape], shape[1]))
    table = [row for row in rows if row.separator == separator and len(row.headings) >= width]
    most = max(sum(map(bool, row.headings)) for row in table)
    full = [row for row in table if sum(map(bool, row.headings)) > most * 2 / 3]
    # A small table may stand above the records, as a meeting does above its participants.
    lines = {row.line for row in rows if row.separator == separator}
    below = (row for row in full[1 : len(full) // 2 + 1] if row.line - 1 not in lines)
    return next((row for row in below if not any(map(str.isdigit, "".join(row.headings)))), full[0])


def _csv_documents(
    header: Header, rows: Iterable[tuple[int, list[str]]], on_bad_line: OnBadLine
) -> Iterator[tuple[int, Json]]:
    headings, separator = header.headings, header.separator
    width = max((place + 1 for place, heading in enumerate(headings) if heading), default=0)
    for number, cells in rows:
        if len(cells) > width and any(cells[width:]):
            on_bad_line(number, "it has more cells than the header; a value with the separator needs quotes")
        elif "\n" in "".join(cells) and any(_holds_rows(cell, separator, width) for cell in cells):
            on_bad_line(number, "a quote is not closed, and takes in the lines below")
        elif cells != headings:
            yield number, dict(zip(headings, cells, strict=False))


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Text of several lines is a value, unless the lines look like rows of the table."""
    below = cell.split("\n")[1:]
    return any(line.count(separator) == width - 1 and any(map(str.isdigit, line)) for line in below)


def _json_documents(lines: Iterable[str], on_bad_line: OnBadLine) -> Iterator[tuple[int, Json]]:
    for number, line in enumerate(lines, start=1):
        try:
            document = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            if line.strip():
                on_bad_line(number, f"it is not JSON ({error.msg})")
            continue
        if not isinstance(document, dict):
            on_bad_line(number, "it is not a JSON object")
        else:
            # An export of an index has each document inside its hit.
            yield number, source if isinstance(source := document.get("_source"), dict) else document
