"""Saved sacct output. Slurm escapes nothing, so a name may hold the separator or a line break."""

import contextlib
import csv
import itertools
import math
import operator
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo
from typing import TextIO

from etl.errors import UsageError
from etl.log import log
from etl.sources.slurm.record import Layout, Record, UnreadableError, column_key
from etl.sources.slurm.run import Run

LONGEST_LINE = 1_000_000
MOST_TITLE_LINES = 100
MOST_LINES_PER_RECORD = 100
# Cells that may be handled to sort out one line: about a second's work.
_MOST_EFFORT = 1_000_000
_PROBLEMS_SHOWN = 100

_SEPARATORS = "|\t;,"
_FREE_TEXT = {
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra"),
    *("submitline", "workdir", "stdin", "stdout", "stderr", "container", "wckey"),
}
_REQUIRED = {
    "JobID": ["id"],
    "State": ["state"],
    "Start": ["start"],
    "End": ["end"],
    "NCPUS (or AllocCPUS or AllocTRES)": ["cpu_count", "allocated"],
}
_SAVE_FIX = (
    "Save it with: sacct --allusers --duplicates --parsable2 --format=JobID,State,Start,End,AllocTRES,..."
)


class SavedOutput:
    """Reads the header at once, and the runs on demand. Lines that cannot be read are logged and counted."""

    def __init__(self, stream: TextIO, name: str, zone: tzinfo) -> None:
        self.name = name
        self.problems = 0
        self._source = self._numbered_lines(stream)
        self._ahead: deque[tuple[int, str]] = deque()
        titles, self._separator, self._is_quoted = self._find_header()
        self._padding = len(list(itertools.takewhile(operator.not_, reversed(titles))))
        titles = titles[: len(titles) - self._padding]
        self.layout = Layout(titles, zone, brief_steps=True)
        self._keys = [column_key(title) for title in titles]
        self._text_columns = [position for position, key in enumerate(self._keys) if key in _FREE_TEXT]
        missing = [title for title, any_of in _REQUIRED.items() if not self.layout.positions.keys() & any_of]
        if missing:
            raise UsageError(f"{name} has no column {', '.join(missing)}.", _SAVE_FIX)

    def runs(self) -> Iterator[tuple[int, Run]]:
        """Each run, with the number of its line."""
        found: tuple[int, Run] | None = None
        problems_then = 0
        for number, record in self._records():
            if not record.id.step:
                if found:
                    yield found
                found, problems_then = (number, Run(record)), self.problems
            elif found and found[1].job.id.job == record.id.job:
                found[1].steps.append(record)
            # Otherwise its job's line has just been reported, and once is enough.
            elif self.problems == problems_then:
                self.report(number, f"step {record.id} does not follow its job's line; keep sacct's order")
                problems_then = self.problems
        if found:
            yield found

    def report(self, number: int, problem: str) -> None:
        self.problems += 1
        if self.problems <= _PROBLEMS_SHOWN:
            log.warning("%s line %d: %s.", self.name, number, problem)

    def _numbered_lines(self, stream: TextIO) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                self.report(number, f"it is longer than {LONGEST_LINE:,} characters")
                while line and not line.endswith("\n"):
                    line = stream.readline(LONGEST_LINE)
            else:
                yield number, line.rstrip("\n")

    def _find_header(self) -> tuple[list[str], str, bool]:
        """The line and separator that give the most known columns; a title above them has few or none."""
        best: tuple[int, list[str], str, bool] = (1, [], "", False)
        for _, line in itertools.islice(self._source, MOST_TITLE_LINES):
            for separator in _SEPARATORS:
                titles = [title.strip(' "') for title in line.split(separator)]
                if (known := len(Layout(titles).positions)) > best[0]:
                    # Only a spreadsheet quotes; in Slurm's own output a quote is part of a name.
                    best = (known, titles, separator, separator != "|" or '"' in line)
            if best[1]:
                return best[1:]
        raise UsageError(
            f"{self.name} has no header line such as JobID|State|Start|End|AllocTRES.",
            f"{_SAVE_FIX}\nLeave out --noheader, and keep the file as uncompressed UTF-8 text.",
        )

    def _records(self) -> Iterator[tuple[int, Record]]:
        record, last_cell = None, ""
        while entry := self._ahead.popleft() if self._ahead else next(self._source, None):
            number, line = entry
            try:
                record, last_cell = self._read(line), line.rpartition(self._separator)[2]
            except UnreadableError as error:
                if self._is_filler(line):
                    continue
                if joined := self._read_on(line):
                    record = joined
                elif record and self._skip_tail(line, record, last_cell):
                    continue
                else:
                    self.report(number, str(error))
                    continue
            yield number, record

    def _skip_tail(self, line: str, before: Record, last_cell: str) -> bool:
        """A name that breaks in the last column leaves a whole record, then lines that look like debris.

        They are taken for the name's only if its quote closes in them, or the job's steps follow them.
        """
        if len(self._keys) - 1 not in self._text_columns or before.id.step:
            return False
        tail = [line]
        for following in itertools.chain(self._peek(), [""]):
            if last_cell.startswith('"') and last_cell.count('"') % 2 and tail[-1].endswith('"'):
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

    def _peek(self) -> Iterator[str]:
        """The next lines, which stay to be read."""
        for position in range(MOST_LINES_PER_RECORD):
            if position == len(self._ahead):
                self._ahead.extend(itertools.islice(self._source, 1))
            if position == len(self._ahead):
                return
            yield self._ahead[position][1]

    def _drop(self, lines: int) -> None:
        for _ in range(lines):
            self._ahead.popleft()

    def _is_filler(self, line: str) -> bool:
        """An empty row, or the header again where files were joined."""
        keys = [key for cell in line.split(self._separator) if (key := column_key(cell))]
        return not keys or keys == [key for key in self._keys if key]

    def _read_on(self, text: str) -> Record | None:
        """The record whose name or comment goes on in the next lines, if there is one."""
        if self._is_quoted:
            is_open = text.count('"') % 2 == 1
        else:
            is_open = bool(self._text_columns) and text.count(self._separator) >= self._text_columns[0]
        for taken, following in enumerate(self._peek() if is_open else (), 1):
            if self._try(following):
                break
            text += "\n" + following
            if record := self._try(text):
                self._drop(taken)
                return record
        return None

    def _try(self, text: str) -> Record | None:
        try:
            return self._read(text)
        except UnreadableError:
            return None

    def _read(self, text: str) -> Record:
        if self._is_quoted and '"' in text:
            try:
                cells = next(
                    csv.reader([text], delimiter=self._separator, skipinitialspace=True, strict=True)
                )
            except csv.Error:
                raise UnreadableError("its quotes do not pair up") from None
        else:
            cells = text.split(self._separator)
        width = len(self._keys)
        # As the header has them: from --parsable, or a spreadsheet's empty columns.
        if self._padding and len(cells) > width and not any(cells[-self._padding :]):
            cells = cells[: max(width, len(cells) - self._padding)]
        if len(cells) < width:
            raise UnreadableError(f"it has {len(cells)} of the header's {width} fields")
        if len(cells) == width and "\n" not in text:
            return self.layout.read(cells)
        return self._read_irregular(cells)

    def _read_irregular(self, cells: list[str]) -> Record:
        """Try each way to give surplus cells to free-text columns; the typed columns tell which is right."""
        width, surplus = len(self._keys), len(cells) - len(self._keys)
        if math.comb(surplus + len(self._text_columns), surplus) * len(cells) > _MOST_EFFORT:
            raise UnreadableError(f"it has {len(cells):,} fields, too many to sort into the header's {width}")
        readings: list[Record] = []
        for way in itertools.combinations_with_replacement(self._text_columns, surplus):
            rest = iter(cells)
            joined = [self._separator.join(itertools.islice(rest, way.count(p) + 1)) for p in range(width)]
            if all(p in self._text_columns for p, cell in enumerate(joined) if "\n" in cell):
                with contextlib.suppress(UnreadableError):
                    readings.append(self.layout.read(joined))
        if not readings:
            if surplus and not "".join(cells[width:]).strip():
                return self._read_irregular(cells[:width])
            raise UnreadableError(f"its {len(cells)} fields do not fit the header's {width}")
        plain = [replace(reading, name="", comment="") for reading in readings]
        if any(reading != plain[0] for reading in plain):
            raise UnreadableError(
                f'a name or comment holds "{self._separator}", and the line can be read in several ways; '
                "save the file without those columns"
            )
        return readings[0]
