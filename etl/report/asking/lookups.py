"""A lookup adds keys to the rows, such as each account's PI. Dates say when an account changes hands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

from etl.errors import UsageError
from etl.metric import UNKNOWN
from etl.ranges import Range
from etl.report.asking.files import FOREVER, FROM_NAMES, UNTIL_NAMES, in_succession, spans_of
from etl.report.asking.sheet import Sheet
from etl.report.totalling.sums import Group


class Entry(NamedTuple):
    span: Range
    values: Group
    """There is one for each added key."""
    line: int = 0
    """It is 0 for the time that no line covers."""


@dataclass(frozen=True)
class Lookup:
    name: str
    matched: tuple[str, ...]
    added: tuple[str, ...]
    table: dict[Group, list[Entry]]
    """The values of the matched keys have their entries here, oldest first."""
    notes: list[str]

    @cached_property
    def changes(self) -> set[int]:
        """At these instants an entry begins or ends."""
        return {edge for own in self.table.values() for entry in own for edge in entry.span} - {0, FOREVER}

    def entry(self, row: Mapping[str, str], instant: int) -> Entry:
        """Find what holds for a row at an instant. Between the file's lines, the added keys are unknown."""
        since, until = 0, FOREVER
        for entry in self.table.get(tuple(row[key] for key in self.matched), ()):
            if instant < entry.span.start:
                until = entry.span.start
                break
            if instant < entry.span.end:
                return entry
            since = entry.span.end
        return Entry(Range(since, until), (UNKNOWN,) * len(self.added))


def read_lookup(
    sheet: Sheet, matched: dict[str, str], spelling: Callable[[str, str], str], now: int, zone: tzinfo
) -> Lookup:
    """Make a lookup of a sheet. `matched` has its column for each key that selects a line."""
    others = [column for column in sheet.headings if column not in matched.values()]
    start, end = (name if name in others and _has_dates(sheet, name) else None for name in ("from", "until"))
    added = tuple(column for column in others if column not in (start, end))
    if not added:
        raise UsageError(f"{sheet.name} adds no key: the rows have all of its columns.", "Rename one.")
    # A line that is there twice counts once.
    lines: dict[Group, dict[tuple[Range, Group], int]] = {}
    for line, span in zip(sheet.lines, spans_of(sheet, start, end, 0, now, zone), strict=True):
        found = tuple(spelling(key, line.cells[column]) for key, column in matched.items())
        values = tuple(line.cells[column] or UNKNOWN for column in added)
        if any(found):
            lines.setdefault(found, {}).setdefault((span, values), line.number)
    table = {
        found: _one_after_another(sheet, found, [Entry(*said, number) for said, number in own.items()])
        for found, own in lines.items()
    }
    notes = [
        f'{sheet.name}: the column "{column}" is taken as a key. To date lines by it, call it "{names[0]}".'
        for names in (FROM_NAMES, UNTIL_NAMES)
        for column in added
        if column in names and _has_dates(sheet, column)
    ]
    return Lookup(sheet.name, tuple(matched), added, table, notes)


def _has_dates(sheet: Sheet, column: str) -> bool:
    """Tell dates from a key that happens to be called "from", such as an institution."""
    cells = "".join(line.cells[column] for line in sheet.lines)
    return not cells or any(map(str.isdigit, cells))


def _one_after_another(sheet: Sheet, found: Group, entries: list[Entry]) -> list[Entry]:
    def clash(position: int) -> UsageError:
        earlier, later = sorted(entry.line for entry in entries[position : position + 2])
        return UsageError(
            f"{sheet.name}, line {later}: {' / '.join(found)} was given other values on an earlier line "
            f"({earlier}), for the same time.",
            'If it changed hands, give the new line a date in a column "from". "until" includes its day.',
        )

    entries.sort()
    spans = in_succession((entry.span for entry in entries), clash)
    return [entry._replace(span=span) for entry, span in zip(entries, spans, strict=True)]
