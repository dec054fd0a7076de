"""A layout fits columns to a terminal. No figure is cut or dropped: what does not fit goes below."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

_GAP = "  "
_BAR_CELLS = 8
# Without the tallest blocks, which would join the lines above and below.
_LEVELS = "▁▂▃▄▅▆"
_LONGEST_NAME = 200


class Line(NamedTuple):
    text: str
    style: str = ""


class Column(NamedTuple):
    heading: str
    cells: list[str]
    is_optional: bool = False
    """Such a column is not worth a block of its own. It goes where there is room, or nowhere."""

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.heading, *self.cells]))


def bar(share: float | None) -> str:
    filled = round(min(max(share or 0, 0), 1) * _BAR_CELLS)
    return "━" * filled + "·" * (_BAR_CELLS - filled)


def sparkline(values: Sequence[float | None]) -> str:
    """Draw the values on a scale from zero to the largest, with a blank where there is none."""
    peak = max((value for value in values if value is not None), default=0)
    steps = (len(_LEVELS) - 1) / peak if peak > 0 else 0
    return "".join(" " if value is None else _LEVELS[round(max(value, 0) * steps)] for value in values)


def lay_out(
    names: Column, sections: list[list[Column]], styles: list[str], width: int, *, has_total: bool = True
) -> Iterator[Line]:
    """A total is the last row. Unless all fit in one block, each section begins its own."""
    columns = [column for section in sections for column in section]
    name_width = min(names.width, _LONGEST_NAME)
    if name_width + _width(columns) <= width:
        blocks = [columns]
    else:
        needed = [[column for column in section if not column.is_optional] for section in sections]
        name_width = min(name_width, max(width - max(map(_width, needed)), width * 2 // 5))
        room = width - name_width
        blocks = [block for section in needed for block in _split(section, room)]
        for column in (column for column in columns if column.is_optional):
            next((block for block in blocks if _width([*block, column]) <= room), []).append(column)
    for number, block in enumerate(blocks):
        if number:
            yield Line("")
        yield from _block(names, name_width, block, styles, has_total)


def _width(columns: list[Column]) -> int:
    return sum(len(_GAP) + column.width for column in columns)


def _split(columns: list[Column], room: int) -> Iterator[list[Column]]:
    block: list[Column] = []
    for column in columns:
        if block and _width([*block, column]) > room:
            yield block
            block = []
        block.append(column)
    yield block


def _block(
    names: Column, name_width: int, columns: list[Column], styles: list[str], has_total: bool
) -> Iterator[Line]:
    widths = [column.width for column in columns]
    rule = Line("─" * (name_width + _width(columns)), "dim")

    def row(name: str, cells: list[str], style: str) -> Iterator[Line]:
        figures = "".join(
            _GAP + " " * (width - cell_len(cell)) + cell for cell, width in zip(cells, widths, strict=True)
        )
        shown = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        for part, rest in itertools.zip_longest(chop_cells(shown, name_width), [figures], fillvalue=""):
            yield Line((part + " " * (name_width - cell_len(part)) + rest).rstrip(), style)

    yield from row(names.heading, [column.heading for column in columns], "")
    yield rule
    for position, (name, style) in enumerate(zip(names.cells, styles, strict=True)):
        if has_total and position and position == len(styles) - 1:
            yield rule
        yield from row(name, [column.cells[position] for column in columns], style)
