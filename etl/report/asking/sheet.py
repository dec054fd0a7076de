"""A sheet is a small CSV file that is read whole, such as the rates. Any fault in it is an error."""

import contextlib
import io
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.asking.when import parse_period
from etl.sheets import (
    HEADER_WITHIN,
    SAVE_AS,
    SERIAL_DAY_ZERO,
    AmbiguousError,
    Numbers,
    find_header,
    rows_below,
)
from etl.sheets import plain_name as plain_name
from etl.timetext import parse_time

LARGEST_FILE = 20_000_000

HeaderTest = Callable[[Collection[str]], bool]


class Line(NamedTuple):
    number: int
    cells: dict[str, str]
    """Each cell stands under its column's plain name."""


@dataclass(frozen=True)
class Sheet:
    name: str
    """It has the option and the path, for messages."""
    separator: str
    headings: dict[str, str]
    """These are the headings as they were written, by their plain names."""
    lines: list[Line]

    def error(self, line: Line, cause: str, fix: str = "") -> UsageError:
        return UsageError(f"{self.name}, line {line.number}: {cause}", fix)

    def column(self, names: Sequence[str]) -> str | None:
        """Return the column that has one of `names`, which all mean the same."""
        found = [name for name in names if name in self.headings]
        if len(found) > 1:
            raise UsageError(f'{self.name} has both "{found[0]}" and "{found[1]}".', "Keep one of them.")
        return found[0] if found else None

    def numbers(self, column: str) -> list[float]:
        """Return each line's number. The whole column shows whether it has decimal points or commas."""
        numbers = Numbers(self.separator)
        for cell in {line.cells[column] for line in self.lines}:
            with contextlib.suppress(AmbiguousError):
                numbers.read(cell)
        if len(numbers.currencies) > 1:
            mixed = " and ".join(sorted(numbers.currencies))
            raise UsageError(f"{self.name} mixes {mixed}.", "Use one currency.")
        numbers.settle()
        return [self._number(line, column, numbers) for line in self.lines]

    def _number(self, line: Line, column: str, numbers: Numbers) -> float:
        try:
            value = numbers.read(line.cells[column])
        except AmbiguousError as error:
            fault, fix = (
                str(error),
                "Write it with no thousands separator, or with other than three decimals.",
            )
        else:
            if value is not None and 0 <= value < math.inf:
                return value
            fault, fix = "is not a number of zero or more", "Write one such as 0.05 or 20000."
        raise self.error(line, f'{self.headings[column]} "{line.cells[column][:50]}" {fault}.', fix)

    def dates(self, line: Line, column: str | None, now: int, zone: tzinfo) -> Range | None:
        """Return the day, month, year or instant that a cell names, or None if it is empty."""
        if not column or not line.cells[column]:
            return None
        try:
            return _dates(line.cells[column], self.headings[column], now, zone)
        except UsageError as error:
            raise self.error(line, error.cause, "Write the date as 2026-03-01.") from None


def read_sheet(
    path: Path, option: str, is_header: HeaderTest, needs: str, most_lines: int | None = None
) -> Sheet:
    name = f"{option} {path}"
    return sheet_from_text(_read_text(path, name), name, is_header, needs, most_lines)


def sheet_from_text(
    text: str, name: str, is_header: HeaderTest, needs: str, most_lines: int | None = None
) -> Sheet:
    """The header is the first row whose plain names `is_header` accepts; `needs` says what that takes."""
    lines = io.StringIO(text)
    head = list(itertools.islice(lines, HEADER_WITHIN))
    if not (header := find_header(head, name, is_header)):
        raise UsageError(f"{name} has no header row that fits.", f"It needs {needs}.")
    names = list(map(plain_name, header.headings))
    if repeated := [column for column, times in Counter(names).items() if column and times > 1]:
        raise UsageError(f'{name} has two columns "{repeated[0]}".', "Rename or remove one.")
    below = rows_below(header, itertools.chain(head, lines), name)
    rows = list(itertools.islice(below, most_lines and most_lines + 1))
    if most_lines and len(rows) > most_lines:
        raise UsageError(f"{name} has more than {most_lines:,} lines.")
    if not rows:
        raise UsageError(f"{name} has no lines below its header.")
    headings = {column: heading for column, heading in zip(names, header.headings, strict=True) if column}
    return Sheet(
        name, header.separator, headings, [_line(name, number, names, cells) for number, cells in rows]
    )


def _read_text(path: Path, name: str) -> str:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{name} is not UTF-8 text.", SAVE_AS) from None
    if len(text) > LARGEST_FILE:
        raise UsageError(f"{name} is longer than {LARGEST_FILE:,} characters.")
    return text


def _line(name: str, number: int, columns: list[str], cells: list[str]) -> Line:
    named = dict(itertools.zip_longest(columns, cells, fillvalue=""))
    if named.pop("", None) is not None:
        for column, cell in itertools.zip_longest(columns, cells):
            if cell and not column:
                raise UsageError(
                    f'{name}, line {number}: "{cell[:50]}" is in a column that has no name.',
                    "Name the column, or put quotes around a value that holds the separator.",
                )
    return Line(number, named)


@lru_cache(maxsize=16384)
def _dates(cell: str, heading: str, now: int, zone: tzinfo) -> Range:
    text = re.sub(
        r"[T ]+(0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$", "", unicodedata.normalize("NFKC", cell[:200])
    )
    if re.fullmatch(r"[2-6]\d{4}(\.0+)?", text):
        text = (SERIAL_DAY_ZERO + timedelta(days=int(text[:5]))).isoformat()
    elif dotted := re.fullmatch(r"(\d\d?)\.(\d\d?)\.(\d{4})", text):
        # Where dates have dots, the day comes first.
        text = "-".join(reversed(dotted.groups()))
    elif compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        text = "-".join(compact.groups())
    if ":" in text:
        instant = round(parse_time(text, heading, now, zone))
        return Range(instant, instant)
    return parse_period(text, heading, now, zone)[1]
