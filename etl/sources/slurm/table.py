"""A table divides the lines under a header into cells, which may hold separators: Slurm escapes nothing."""

import bisect
import contextlib
import csv
import itertools
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from etl.sources.slurm.record import STEP_USAGE, Layout, Record, UnreadableError, column_key
from etl.sources.slurm.run import Run

# Cells that may be handled to sort out one line: about a second's work.
_MOST_EFFORT = 1_000_000
_FREE_TEXT = {
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra"),
    *("submitline", "workdir", "stdin", "stdout", "stderr", "container", "wckey"),
}
_COMMA_LISTS = {"nodelist", "partition", "flags", "allocgres", "reqgres"}
_TRES_ITEM = re.compile(r"(billing|cpu|mem|node|energy|vmem|pages|(?:gres|fs|license|bb|ic)/[^=\s]+)=\S*")
_OPEN_RANGE = re.compile(r"\S*\[[\d,:%-]+")
# Of a fixed-width table's attributes: those whose start is worth keeping, and those that no span needs.
_KEPT_WHEN_CUT = {"user", "account", "partition", "cluster", "node_list"}
_HARMLESS_WHEN_CUT = {"id", "name", "comment", "state", "reason", "exit_code", "max_rss_node", "raw_id"}
_LISTS = {"allocated", "requested", "usage_in", "usage_out", "gres", "gres_per_node"}


class Table(ABC):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.width = len(layout.titles)
        self._keys = [column_key(title) for title in layout.titles]
        self._text_columns = [position for position, key in enumerate(self._keys) if key in _FREE_TEXT]

    @abstractmethod
    def cells(self, text: str) -> list[str]:
        """Divide a line into cells, or raise UnreadableError, as `read` does."""

    @abstractmethod
    def read(self, text: str) -> Record: ...

    def fits(self, line: str) -> bool:
        """Say whether the line has just as many cells as there are columns."""
        try:
            return not self.is_blank(line) and len(self.cells(line)) == self.width
        except UnreadableError:
            return False

    def is_blank(self, line: str) -> bool:
        return not line.strip()

    @abstractmethod
    def is_unfinished(self, text: str) -> bool:
        """Say whether this may be the start of a record whose name goes on in the next line."""


class Delimited(Table):
    def __init__(self, layout: Layout, separator: str, *, is_quoted: bool, padding: int = 0) -> None:
        """`padding` counts the empty cells that end each line: from --parsable, or a spreadsheet."""
        super().__init__(layout)
        self.separator, self._is_quoted, self._padding = separator, is_quoted, padding
        elastic = _FREE_TEXT | _COMMA_LISTS if separator == "," else _FREE_TEXT
        self._elastic_columns = [position for position, key in enumerate(self._keys) if key in elastic]
        self.ends_in_text = self.width - 1 in self._text_columns
        """The last column is a name or comment, whose line break leaves a record that looks whole."""

    def cells(self, text: str) -> list[str]:
        if self._is_quoted and '"' in text:
            try:
                cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True, strict=True))
            except csv.Error:
                raise UnreadableError("its quotes do not pair up") from None
        else:
            cells = text.split(self.separator)
        if len(cells) > self.width:
            if self._padding and not any(cells[-self._padding :]):
                cells = cells[: max(self.width, len(cells) - self._padding)]
            if self.separator == ",":
                cells = _rejoin_lists(cells, len(cells) - self.width)
        return cells

    def read(self, text: str) -> Record:
        cells = self.cells(text)
        if len(cells) == self.width and "\n" not in text:
            return self.layout.read(cells)
        if len(cells) < self.width:
            raise UnreadableError(f"it has {len(cells)} of the header's {self.width} fields")
        return self._read_irregular(cells)

    def is_blank(self, line: str) -> bool:
        return not line.replace(self.separator, "").strip(' \t"\ufeff')

    def is_unfinished(self, text: str) -> bool:
        if self._is_quoted and text.count('"') % 2:
            return True
        return (
            bool(self._text_columns) and self._text_columns[0] <= text.count(self.separator) < self.width - 1
        )

    def _read_irregular(self, cells: list[str]) -> Record:
        """Try each way to give surplus cells to free-text columns; the typed columns tell which is right."""
        width, surplus = self.width, len(cells) - self.width
        if math.comb(surplus + len(self._elastic_columns), surplus) * len(cells) > _MOST_EFFORT:
            raise UnreadableError(f"it has {len(cells):,} fields, too many to sort into the header's {width}")
        readings = list(self._readings(cells))
        if not readings:
            if surplus and not "".join(cells[width:]).strip():
                return self._read_irregular(cells[:width])
            raise UnreadableError(f"its {len(cells)} fields do not fit the header's {width}")
        plain = [replace(reading, name="", comment="", node_list="") for reading in readings]
        if any(reading != plain[0] for reading in plain):
            raise UnreadableError(
                f'a name or comment holds "{self.separator}", and the line can be read in several ways; '
                "save the file without those columns"
            )
        return readings[0]

    def _readings(self, cells: list[str]) -> Iterator[Record]:
        for way in itertools.combinations_with_replacement(self._elastic_columns, len(cells) - self.width):
            rest = iter(cells)
            joined = [
                self.separator.join(itertools.islice(rest, way.count(p) + 1)) for p in range(self.width)
            ]
            if all(p in self._text_columns for p, cell in enumerate(joined) if "\n" in cell):
                with contextlib.suppress(UnreadableError):
                    if _has_plausible_lists(record := self.layout.read(joined)):
                        yield record


class FixedWidth(Table):
    """sacct's default output has columns of set widths, one space apart. A longer value ends in +."""

    def __init__(self, layout: Layout, widths: Sequence[int]) -> None:
        super().__init__(layout)
        self._widths = widths
        self._attributes = {position: attribute for attribute, position in layout.positions.items()}

    def cells(self, text: str) -> list[str]:
        return split_at_widths(text, self._widths)

    def read(self, text: str) -> Record:
        cells = self.cells(text)
        for position in self._cut_positions(cells):
            cells[position] = self._remainder(position, cells[position])
        return self.layout.read(cells)

    def is_unfinished(self, text: str) -> bool:
        column = bisect.bisect(_edges(self._widths), len(text.encode(errors="replace"))) - 1
        return column in self._text_columns

    def cut_columns(self, text: str, *, is_step: bool) -> list[str]:
        """Return the titles of the cells that sacct cut short, where that matters."""
        cut = {p: self._attributes[p] for p in self._cut_positions(self.cells(text))}
        return [
            self.layout.titles[position]
            for position, attribute in cut.items()
            if attribute not in _HARMLESS_WHEN_CUT and (attribute in STEP_USAGE or not is_step)
        ]

    def _cut_positions(self, cells: list[str]) -> list[int]:
        return [p for p in self._attributes if cells[p].endswith("+") and not cells[p].startswith(" ")]

    def _remainder(self, position: int, cell: str) -> str:
        """Return what can be trusted of a cut value."""
        attribute = self._attributes[position]
        if attribute == "id" and ("." in cell or "[" in cell):
            return cell if "." in cell else cell.removesuffix("+")
        if attribute in ("id", "start", "end"):
            title = self.layout.titles[position]
            raise UnreadableError(
                f'{title} "{cell}" is cut off; save the file with --parsable2, or {title}%30'
            )
        if attribute in _LISTS:
            return cell.rpartition(",")[0]
        return cell if attribute in _KEPT_WHEN_CUT or attribute == "state" else ""


def split_at_widths(line: str, widths: Sequence[int]) -> list[str]:
    """sacct pads by bytes, and may cut a character in two, which then stands for one to three of them."""
    edges = _edges(widths)
    for lost in ("?", "??", "???") if "\ufffd" in line else ("",):
        data = line.replace("\ufffd", lost).encode(errors="replace").rstrip().ljust(edges[-1])
        if len(data) == edges[-1] and all(data[edge - 1 : edge] == b" " for edge in edges[1:]):
            return [data[a : b - 1].decode(errors="replace") for a, b in itertools.pairwise(edges)]
    raise UnreadableError("its fields do not line up with the columns")


def _edges(widths: Sequence[int]) -> list[int]:
    """Return where each column begins, and where the last one ends."""
    return list(itertools.accumulate((width + 1 for width in widths), initial=0))


def _rejoin_lists(cells: list[str], surplus: int) -> list[str]:
    """Mend what a comma as the separator tears apart: cpu=4,mem=8G and n[1,3]. At most `surplus` joins."""
    groups: list[list[str]] = []
    names: set[str] = set()
    is_in_range = False
    for cell in cells:
        item = _TRES_ITEM.fullmatch(cell)
        # A name that comes again begins the next column's list.
        if surplus and (is_in_range or (item and names and item[1] not in names)):
            groups[-1].append(cell)
            surplus -= 1
        else:
            groups.append([cell])
            names = set()
        if item:
            names.add(item[1])
        is_in_range = bool(_OPEN_RANGE.fullmatch(cell) or (is_in_range and "]" not in cell))
    return [",".join(group) for group in groups]


def _has_plausible_lists(record: Record) -> bool:
    """Only a waiting job names several partitions, and only one on several nodes names several hosts."""
    if "," in record.partition and Run(record).start is not None:
        return False
    return "," not in record.node_list or Run(record).resources.nodes != 1
