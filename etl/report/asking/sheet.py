"""Reads a CSV file as a spreadsheet saves it: any separator, a title above the header, local numbers."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.asking.when import parse_period
from etl.timetext import parse_time

LARGEST_FILE = 20_000_000
_HEADER_WITHIN = 30
_SEPARATORS = ",;\t|"
_SAVE_AS = 'Save it from the spreadsheet as "CSV UTF-8".'
_TOTAL_LABELS = {"total", "totals", "sum", "grand total"}
_SERIAL_DAY_ZERO = date(1899, 12, 30)
# 1,500 and 1.500 can each be a thousand and a half, or one and a half.
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = r"[+-]?((\d+|\d{1,3}(G\d{2,3})*G\d{3})(D\d*)?|D\d+)(e[+-]?\d+)?"


class Line(NamedTuple):
    number: int
    cells: dict[str, str]
    """By the column's plain name."""


@dataclass(frozen=True)
class Sheet:
    name: str
    """The option and the path, for messages."""
    separator: str
    headings: dict[str, str]
    """As written, by their plain names."""
    lines: list[Line]

    def error(self, line: Line, cause: str, fix: str = "") -> UsageError:
        return UsageError(f"{self.name}, line {line.number}: {cause}", fix)

    def column(self, names: Sequence[str]) -> str | None:
        """The column that has one of `names`, which all mean the same."""
        found = [name for name in names if name in self.headings]
        if len(found) > 1:
            raise UsageError(f'{self.name} has both "{found[0]}" and "{found[1]}".', "Keep one of them.")
        return found[0] if found else None

    def numbers(self, column: str) -> list[float]:
        """One for each line. The column as a whole shows whether it has decimal points or commas."""
        typed = [unicodedata.normalize("NFKC", line.cells[column]).lower() for line in self.lines]
        currencies = {letter for text in typed for letter in text if unicodedata.category(letter) == "Sc"}
        if len(currencies) > 1:
            raise UsageError(f"{self.name} mixes {' and '.join(sorted(currencies))}.", "Use one currency.")
        unwanted = str.maketrans("", "", " '\u2019" + "".join(currencies))
        texts = [text.translate(unwanted) for text in typed]
        marks = {marks[0] for text in texts if len(marks := _decimal_marks(text)) == 1}
        # A spreadsheet that separates cells with commas has decimal points.
        usual = marks.pop() if len(marks) == 1 else "." if not marks and self.separator == "," else None
        return [self._number(line, column, text, usual) for line, text in zip(self.lines, texts, strict=True)]

    def _number(self, line: Line, column: str, text: str, usual_mark: str | None) -> float:
        shown = f'{self.headings[column]} "{line.cells[column][:50]}"'
        marks = _decimal_marks(text)
        if _EITHER_WAY.fullmatch(text):
            if usual_mark is None:
                raise self.error(
                    line,
                    f"{shown} is ambiguous: its mark could stand for decimals or for thousands.",
                    "Write it with no thousands separator, or with other than three decimals.",
                )
            marks = [usual_mark]
        if marks:
            value = float(text.replace("," if marks[0] == "." else ".", "").replace(",", "."))
            if math.isfinite(value) and value >= 0:
                return value
        raise self.error(
            line, f"{shown} is not a number of zero or more.", "Write one such as 0.05 or 20000."
        )

    def dates(self, line: Line, column: str | None, now: int, zone: tzinfo) -> Range | None:
        """The day, month or year that a cell names; None if it is empty."""
        text = unicodedata.normalize("NFKC", line.cells[column]) if column else ""
        if not column or not text:
            return None
        text = re.sub(r"[T ]+(0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$", "", text)
        if re.fullmatch(r"[2-6]\d{4}(\.0+)?", text):
            text = (_SERIAL_DAY_ZERO + timedelta(days=int(text[:5]))).isoformat()
        elif dotted := re.fullmatch(r"(\d\d?)\.(\d\d?)\.(\d{4})", text):
            # Where dates have dots, the day comes first.
            text = "-".join(reversed(dotted.groups()))
        elif compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
            text = "-".join(compact.groups())
        try:
            if ":" in text:
                instant = round(parse_time(text, self.headings[column], now, zone))
                return Range(instant, instant)
            return parse_period(text, self.headings[column], now, zone)[1]
        except UsageError as error:
            raise self.error(line, error.cause, "Write the date as 2026-03-01.") from None


def plain_name(heading: str) -> str:
    """A column's name without case, spacing, or a remark in brackets: "Slot type (new)" is slot_type."""
    name = re.sub(r"(?<=\S)\s*[(\[].*", "", unicodedata.normalize("NFKC", heading).casefold(), flags=re.S)
    return "_".join(re.split(r"[\s_-]+", name.strip()))


def read_sheet(path: Path, option: str, is_header: Callable[[Collection[str]], bool], needs: str) -> Sheet:
    """The header is the first row whose plain names `is_header` accepts; `needs` says what that takes."""
    name = f"{option} {path}"
    text = _read_text(path, name)
    try:
        candidates = [
            (number, -len(cells), separator)
            for separator in _SEPARATORS
            for number, cells in itertools.islice(_rows(text, separator), _HEADER_WITHIN)
            if is_header({plain_name(cell) for cell in cells if cell})
        ]
        if not candidates:
            raise UsageError(f"{name} has no header row that fits.", f"It needs {needs}.")
        header_line, _, separator = min(candidates)
        (_, header), *rows = (row for row in _rows(text, separator) if row[0] >= header_line)
    except csv.Error as error:
        raise UsageError(f"{name} is not CSV: {error}.", _SAVE_AS) from None
    names = [plain_name(heading) for heading in header]
    if repeated := next((column for column in names if column and names.count(column) > 1), None):
        raise UsageError(f'{name} has two columns "{repeated}".', "Rename or remove one.")
    if rows and next(filter(None, rows[-1][1])).casefold().rstrip(":") in _TOTAL_LABELS:
        rows.pop()
    if not rows:
        raise UsageError(f"{name} has no lines below its header.")
    headings = {column: heading for column, heading in zip(names, header, strict=True) if column}
    return Sheet(name, separator, headings, [_line(name, number, names, cells) for number, cells in rows])


def _read_text(path: Path, name: str) -> str:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{name} is not UTF-8 text.", _SAVE_AS) from None
    if len(text) > LARGEST_FILE:
        raise UsageError(f"{name} is longer than {LARGEST_FILE:,} characters.")
    return text


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with the line that it begins on."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield number, stripped
        number = reader.line_num + 1


def _line(name: str, number: int, columns: list[str], cells: list[str]) -> Line:
    pairs = list(itertools.zip_longest(columns, cells, fillvalue=""))
    if stray := next((cell for column, cell in pairs if cell and not column), None):
        raise UsageError(
            f'{name}, line {number}: "{stray[:50]}" is in a column that has no name.',
            "Name the column, or put quotes around a value that holds the separator.",
        )
    return Line(number, {column: cell for column, cell in pairs if column})


def _decimal_marks(text: str) -> list[str]:
    """The decimal marks under which `text` is a number: none, one, or both."""
    if len(text) > 50:
        return []
    marks = [
        mark
        for mark, grouping in (".,", ",.")
        if re.fullmatch(_NUMBER.replace("D", re.escape(mark)).replace("G", re.escape(grouping)), text, re.A)
    ]
    # 0.015 has no thousands.
    return [text[1]] if len(marks) == 2 and re.match(r"0[.,]", text) else marks
