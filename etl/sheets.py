"""These functions read CSV as spreadsheets save it: any separator, a title, local numbers."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from etl.errors import UsageError

MOST_COLUMNS = 5000
HEADER_WITHIN = 100
"""The header must begin within so many lines."""
SAVE_AS = 'Save it from the spreadsheet as "CSV UTF-8".'
SERIAL_DAY_ZERO = date(1899, 12, 30)
"""A spreadsheet counts days from here."""

_SEPARATORS = ",;\t|"
_TOTAL_LABELS = {"total", "totals", "sum", "grand total"}
_LONGEST_NUMBER = 50
# 1,500 and 1.500 can each be a thousand and a half, or one and a half.
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = r"[+-]?((\d+|\d{1,3}(G\d{2,3})*G\d{3})(D\d*)?|D\d+)(e[+-]?\d+)?"
_NUMBER_BY_MARK = {
    mark: re.compile(_NUMBER.replace("D", re.escape(mark)).replace("G", re.escape(grouping)), re.A)
    for mark, grouping in (".,", ",.")
}
_NOT_DIGITS = re.compile(r"[^\d.,e+-]")


class Header(NamedTuple):
    line: int
    separator: str
    headings: list[str]


def plain_name(heading: str) -> str:
    """A column's name without case, spacing, or a remark in brackets: "Slot type (new)" is slot_type."""
    name = unicodedata.normalize("NFKC", heading[:255]).casefold()
    return "_".join(re.split(r"[\s_-]+", re.sub(r"(?<=\S)\s*[(\[].*", "", name, flags=re.S).strip()))


def rows_of(lines: Iterable[str], separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold something, each with the line that it begins on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if len(cells) > MOST_COLUMNS and any(cells[MOST_COLUMNS:]):
                raise UsageError(f"{name}, line {number}: it has more than {MOST_COLUMNS:,} columns.")
            if any(stripped := list(map(str.strip, cells[:MOST_COLUMNS]))):
                yield number, stripped
            number = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{name} is not CSV from line {number} on: {error}.", f"Look for an unclosed quote. {SAVE_AS}"
        ) from None


def possible_headers(head: Sequence[str], name: str) -> list[Header]:
    """Return the rows of a file's head under each separator: the earliest, then the widest, first."""
    found, faults = [], []
    for separator in _SEPARATORS:
        try:
            found += [Header(line, separator, cells) for line, cells in rows_of(head, separator, name)]
        except UsageError as fault:
            faults.append(fault)
    if faults and all(len(row.headings) == 1 for row in found):
        raise faults[0]
    return sorted(found, key=lambda row: (row.line, -len(row.headings)))


def find_header(head: Sequence[str], name: str, fits: Callable[[Collection[str]], bool]) -> Header | None:
    """The header is the first row whose plain names fit."""
    rows = possible_headers(head, name)
    return next((row for row in rows if fits(set(map(plain_name, filter(None, row.headings))))), None)


def rows_below(header: Header, lines: Iterable[str], name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of data. A last row of totals is none."""
    rows = itertools.dropwhile(lambda row: row[0] <= header.line, rows_of(lines, header.separator, name))
    if last := next(rows, None):
        for row in rows:
            yield last
            last = row
        if next(filter(None, last[1])).casefold().rstrip(":") not in _TOTAL_LABELS:
            yield last


class AmbiguousError(ValueError):
    """A value can be read in two ways. The rest of its file may show which is meant."""


class Numbers:
    """Numbers reads the cells that share a decimal mark, and learns it from those that show it."""

    def __init__(self, separator: str) -> None:
        self.currencies: set[str] = set()
        self._separator = separator
        self._marks: set[str] = set()
        self._usual_mark: str | None = None

    def settle(self) -> None:
        """From now on, read the ambiguous numbers as the others were written."""
        # A spreadsheet that separates cells with commas has decimal points.
        marks = self._marks or ({"."} if self._separator == "," else set())
        self._usual_mark = min(marks) if len(marks) == 1 else None

    def read(self, cell: str) -> float | None:
        """Return None for what is no number. Raise AmbiguousError for one such as 1,500, until settled."""
        text, currencies, marks = _spelling_of(cell)
        self.currencies.update(currencies)
        if len(marks) == 1:
            self._marks.add(marks)
        elif _EITHER_WAY.fullmatch(text):
            if self._usual_mark is None:
                raise AmbiguousError("is ambiguous: its mark could stand for decimals or for thousands")
            marks = self._usual_mark
        return float(text.replace("," if marks[0] == "." else ".", "").replace(",", ".")) if marks else None


@lru_cache(maxsize=4096)
def _spelling_of(cell: str) -> tuple[str, str, str]:
    """Return a number's bare text, its currency signs, and the decimal marks under which it is a number."""
    if len(cell) > _LONGEST_NUMBER:
        return "", "", ""
    text, currencies = unicodedata.normalize("NFKC", cell).lower().replace("\u2212", "-"), ""
    if others := _NOT_DIGITS.findall(text):
        currencies = "".join(letter for letter in others if unicodedata.category(letter) == "Sc")
        text = text.translate(str.maketrans("", "", " '\u2019" + currencies))
    marks = "".join(mark for mark, pattern in _NUMBER_BY_MARK.items() if pattern.fullmatch(text))
    # 0.015 has no thousands.
    below_one = re.match(r"[+-]?0([.,])", text) if len(marks) == 2 else None
    return text, currencies, below_one[1] if below_one else marks
