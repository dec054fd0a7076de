"""This module finds the headers in sacct's saved text, and the records among its lines."""

import itertools
import json
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, TextIO

from etl.errors import UsageError
from etl.sources.findings import Findings
from etl.sources.slurm import doubts
from etl.sources.slurm.form import Form
from etl.sources.slurm.header import Headers, is_rule, missing_columns
from etl.sources.slurm.record import Layout, Record, UnreadableError
from etl.sources.slurm.run import Run
from etl.sources.slurm.table import Delimited, FixedWidth, Table

LONGEST_LINE = 1_000_000
MOST_TITLE_LINES = 100
MOST_LINES_PER_RECORD = 100
_SAVE_FIX = (
    "Save it with: sacct --allusers --duplicates --parsable2 --format=JobID,State,Start,End,AllocTRES,..."
)
_Read = tuple[Record, str]
"""This is a record, with its text."""


class SavedText:
    """This reads the first header at once, and the runs on demand. What is unreadable goes to `findings`."""

    def __init__(self, parts: Iterable[TextIO], name: str, form: Form, findings: Findings) -> None:
        """The file's text is that of `parts`, in turn."""
        self.name = name
        self._findings = findings
        self._problems = 0
        self._source = self._numbered_lines(parts)
        self._ahead: deque[tuple[int, str]] = deque()
        self._searched_to = 0
        self._headers = Headers(form)
        self._table = self._find_header(form)
        self.layouts: list[Layout] = [self._table.layout]
        """These are the different layouts so far."""

    def runs(self) -> Iterator[tuple[int, Run]]:
        """Yield each run, with the number of its line."""
        found: tuple[int, Run] | None = None
        problems_then = 0
        for number, record in self._records():
            if not record.id.step:
                if found:
                    yield found
                found, problems_then = (number, Run(record)), self._problems
            elif found and found[1].job.id.job == record.id.job:
                found[1].steps.append(record)
            # Otherwise its job's line has just been reported, and once is enough.
            elif self._problems == problems_then:
                self._report(number, f"step {record.id} does not follow its job's line; keep sacct's order")
                problems_then = self._problems
        if found:
            yield found

    def place(self, number: int) -> str:
        return f"{self.name} line {number}"

    def _report(self, number: int, problem: str) -> None:
        self._problems += 1
        self._findings.doubt(doubts.UNREADABLE, f"{self.place(number)}: {problem}.")

    def _numbered_lines(self, parts: Iterable[TextIO]) -> Iterator[tuple[int, str]]:
        number = 0
        for part in parts:
            while line := part.readline(LONGEST_LINE + 1):
                number += 1
                if len(line) <= LONGEST_LINE:
                    yield number, line.rstrip("\n")
                    continue
                self._report(number, f"it is longer than {LONGEST_LINE:,} characters")
                while line and not line.endswith("\n"):
                    line = part.readline(LONGEST_LINE)

    def _find_header(self, form: Form) -> Table:
        """Find the first header that has the needed columns. A title above it may name some of them too."""
        lines = list(self._peek(MOST_TITLE_LINES + 1))
        if form.columns:
            return self._named_table(lines)
        lacks: list[list[str]] = []
        for taken, (line, following) in enumerate(itertools.pairwise([*lines, ""]), 1):
            if found := self._headers.table_under(line, following):
                if not (missing := missing_columns(found.layout)):
                    self._drop(taken)
                    return found
                lacks.append(missing)
        if lacks:
            fewest = min(lacks, key=len)
            raise UsageError(f"{self.name} has no column {', '.join(fewest)}.", _SAVE_FIX)
        raise UsageError(
            f"{self.name} has no header line such as JobID|State|Start|End|AllocTRES.",
            "If it was saved with --noheader, name its columns: --columns JobID,State,...\n"
            f"{_SAVE_FIX}\nKeep the file as UTF-8 text, plain or compressed with gzip.",
        )

    def _named_table(self, lines: list[str]) -> Table:
        """Should the file have a header after all, that starts a new table."""
        table = self._headers.table_without(lines)
        if missing := missing_columns(table.layout):
            raise UsageError(f"--columns lacks {', '.join(missing)}.", _SAVE_FIX)
        has_header = any(map(self._headers.table_under, lines, [*lines[1:], ""]))
        if any(map(str.strip, lines)) and not has_header and not any(map(table.fits, lines)):
            raise UsageError(
                f"none of the first lines of {self.name} has the {table.width} fields that --columns names.",
                "Name every column, in the file's order. If the fields are set apart by something other than "
                "a bar, tab, semicolon or comma, give --delimiter.",
            )
        return table

    def _records(self) -> Iterator[tuple[int, Record]]:
        before: _Read | None = None
        while entry := self._ahead.popleft() if self._ahead else next(self._source, None):
            number, line = entry
            try:
                record = self._table.read(line)
            except UnreadableError as error:
                if self._table.is_blank(line):
                    continue
                mended = self._mend(number, line, error, before)
                if not mended:
                    before = None
                    continue
                record, line = mended
            if type(self._table) is FixedWidth:
                for title in self._table.cut_columns(line, is_step=bool(record.id.step)):
                    self._findings.doubt(doubts.cut_off(title), self.place(number))
            before = record, line
            yield number, record

    def _mend(self, number: int, line: str, error: UnreadableError, before: _Read | None) -> _Read | None:
        """Deal with a line that is no record as it stands. Return the record that it starts, if any."""
        if is_rule(line) or self._start_table(number, line):
            return None
        dates = self._headers.dates
        # Where a name holds a line break, its record's dates may be in the next line.
        if not dates.is_settled and dates.occurs_in(f"{line}\n{next(self._peek(), '')}"):
            self._settle_dates(line)
            try:
                return self._table.read(line), line
            except UnreadableError as remaining:
                error = remaining
        if joined := self._read_on(number, line):
            return joined
        if not (before and self._skip_tail(line, *before)):
            self._report(number, str(error))
        return None

    def _start_table(self, number: int, line: str) -> bool:
        """Say whether `line` is a header, as where files were joined. The lines below then follow it."""
        table = self._headers.table_under(line, next(self._peek(), ""))
        if not table or "id" not in table.layout.positions:
            return False
        if missing := missing_columns(table.layout):
            self._report(number, f"this header has no column {', '.join(missing)}")
            self._skip_table()
            return True
        self._table = table
        if all(table.layout.positions.keys() != layout.positions.keys() for layout in self.layouts):
            self.layouts.append(table.layout)
        return True

    def _skip_table(self) -> None:
        while lines := list(self._peek(2)):
            if self._headers.table_under(lines[0], lines[-1]):
                return
            number, line = self._ahead.popleft()
            if line.strip() and not is_rule(line):
                self._report(number, "its header lacks a column")

    def _settle_dates(self, line: str) -> None:
        """Look at the dates in all the remaining lines, which wait in a temporary file meanwhile."""
        dates, table = self._headers.dates, self._table
        spool = tempfile.TemporaryFile("w+")  # noqa: SIM115  (closed by `_replay`)

        def spooled() -> Iterator[str]:
            while batch := list(itertools.islice(self._source, 1000)):
                print(json.dumps(batch), file=spool)
                yield from (text for _, text in batch)

        lines = itertools.chain([line], (text for _, text in self._ahead), spooled(), [""])
        for text, following in itertools.pairwise(lines):
            table = self._headers.table_under(text, following) or table
            with suppress(UnreadableError):
                if len(cells := table.cells(text)) == table.width:
                    for position in table.layout.time_positions:
                        dates.learn(cells[position].strip())
        dates.settle()
        self._source = _replay(spool)

    def _read_on(self, number: int, text: str) -> _Read | None:
        """Return the record whose name or comment goes on in the next lines, if there is one."""
        if number < self._searched_to or not self._table.is_unfinished(text):
            return None
        for taken, following in enumerate(self._peek(), 1):
            if self._try(following):
                return None
            text += "\n" + following
            if not self._table.is_unfinished(text):
                if not (record := self._try(text)):
                    return None
                self._drop(taken)
                return record, text
        # Searching again from each of these lines would cost a hundred times their reading.
        self._searched_to = number + MOST_LINES_PER_RECORD
        return None

    def _skip_tail(self, line: str, before: Record, its_line: str) -> bool:
        """A name that breaks in the last column leaves a whole record, then lines that look like debris.

        They are taken for the name's only if its quote closes in them, or the job's steps follow them.
        """
        if not (isinstance(self._table, Delimited) and self._table.ends_in_text) or before.id.step:
            return False
        name = its_line.rpartition(self._table.separator)[2]
        tail = [line]
        for following in itertools.chain(self._peek(), [""]):
            if name.startswith('"') and name.count('"') % 2 and tail[-1].endswith('"'):
                break
            if found := self._try(following):
                if found.id.step and found.id.job == before.id.job:
                    break
                return False
            tail.append(following)
        else:
            return False
        if any(str(before.id) + "." in part for part in tail):
            # One of its steps, damaged.
            return False
        self._drop(len(tail) - 1)
        return True

    def _peek(self, most: int = MOST_LINES_PER_RECORD) -> Iterator[str]:
        """Yield the next lines, which stay to be read."""
        for position in range(most):
            if position == len(self._ahead):
                self._ahead.extend(itertools.islice(self._source, 1))
            if position == len(self._ahead):
                return
            yield self._ahead[position][1]

    def _drop(self, lines: int) -> None:
        for _ in range(lines):
            self._ahead.popleft()

    def _try(self, text: str) -> Record | None:
        try:
            return self._table.read(text)
        except UnreadableError:
            return None


def _replay(spool: IO[str]) -> Iterator[tuple[int, str]]:
    with spool:
        spool.seek(0)
        for batch in spool:
            yield from map(tuple, json.loads(batch))
