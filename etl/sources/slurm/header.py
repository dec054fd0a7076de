"""This module recognises a header line, or makes do without one."""

import itertools
import operator
import re
from collections.abc import Sequence

from etl.sources.slurm.dates import DateOrder
from etl.sources.slurm.form import Form
from etl.sources.slurm.record import KNOWN_COLUMNS, Layout, UnreadableError, column_key
from etl.sources.slurm.table import Delimited, FixedWidth, Table, split_at_widths

_USUAL_SEPARATORS = ("|", "\t", ";", ",")
_LONGEST_HEADER = 20_000
_TELLING_TITLE = re.compile(r"job[\s_-]*(?:array)?id|state", re.I)
_FIRST_GAP = re.compile(r'[\s"\ufeff]*[A-Za-z]+"?([^A-Za-z"]+)')
_RULE = re.compile(r"-+(?: -+)+ *")
_REQUIRED = {
    "JobID": ["id"],
    "State": ["state"],
    "Start": ["start"],
    "End": ["end"],
    "NCPUS (or AllocCPUS or AllocTRES)": ["cpu_count", "allocated"],
}


def missing_columns(layout: Layout) -> list[str]:
    return [title for title, any_of in _REQUIRED.items() if not layout.positions.keys() & any_of]


def is_rule(line: str) -> bool:
    """Say whether a line is the dashes under a fixed-width header."""
    return bool(_RULE.fullmatch(line))


class Headers:
    """This makes the tables of one file, which share its zone and its order of dates."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self.dates = DateOrder(form.day_first)

    def table_under(self, line: str, following: str) -> Table | None:
        """Return the table that `line` heads, if it names at least two of sacct's columns."""
        if len(line) > _LONGEST_HEADER or not _TELLING_TITLE.search(line):
            return None
        if is_rule(following) and (table := self._fixed_width(line, following)):
            return table
        # sacct --delimiter takes any text, which then stands between the first two titles.
        gap = _FIRST_GAP.match(line)
        guesses = [*_USUAL_SEPARATORS, *([gap[1]] if gap and gap[1].strip() else [])]
        separator = self._form.delimiter or max(guesses, key=lambda guess: _known(line.split(guess)))
        titles = [title.strip(' "\ufeff') for title in line.split(separator)]
        if _known(titles) < 2:
            return None
        padding = len(list(itertools.takewhile(operator.not_, reversed(titles))))
        return self._delimited(titles[: len(titles) - padding], separator, '"' in line, padding)

    def table_without(self, lines: Sequence[str]) -> Table:
        """Make a table of the form's columns, with the separator or widths that fit most of `lines`."""
        titles = [column.title for column in self._form.columns]
        separators = [self._form.delimiter] if self._form.delimiter else _USUAL_SEPARATORS
        tables: list[Table] = [
            self._delimited(titles, separator, False, padding)
            for separator in separators
            for padding in (0, 1)
        ]
        if not self._form.delimiter:
            widths = [column.width for column in self._form.columns]
            tables.append(FixedWidth(self._layout(titles), widths))
        return max(tables, key=lambda table: sum(map(table.fits, lines)))

    def _delimited(self, titles: list[str], separator: str, has_quotes: bool, padding: int) -> Table:
        # Only a spreadsheet quotes; in Slurm's own output a quote is part of a name.
        is_quoted = separator in _USUAL_SEPARATORS and (separator != "|" or has_quotes)
        return Delimited(self._layout(titles), separator, is_quoted=is_quoted, padding=padding)

    def _fixed_width(self, line: str, rule: str) -> Table | None:
        widths = [len(dashes) for dashes in rule.split()]
        try:
            cells = split_at_widths(line.lstrip("\ufeff"), widths)
        except UnreadableError:
            return None
        titles = [_whole_title(cell) for cell in cells]
        return FixedWidth(self._layout(titles), widths) if _known(titles) >= 2 else None

    def _layout(self, titles: list[str]) -> Layout:
        return Layout(titles, self._form.zone, self.dates, brief_steps=True)


def _known(titles: Sequence[str]) -> int:
    return len(KNOWN_COLUMNS.keys() & map(column_key, titles))


def _whole_title(cell: str) -> str:
    """A narrow column cuts its own title short, with no + to show it."""
    if cell != cell.strip() or column_key(cell) in KNOWN_COLUMNS:
        return cell.strip()
    longer = [title for key, title in KNOWN_COLUMNS.items() if key.startswith(column_key(cell))]
    return longer[0] if len(longer) == 1 else cell
