"""A profile's text, put together from settings and comments."""

import textwrap
from collections.abc import Iterable
from typing import Any

from etl.profile.settings import TABLES
from etl.profile.writing import assignment
from etl.text import printable

_WIDTH = 100
TOP = ""
"""The part above the first table."""


class Page:
    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {table: [] for table in (TOP, *TABLES)}

    def comment(self, text: str, table: str = TOP) -> None:
        self._lines[table] += commented(text)

    def set(self, name: str, value: Any, table: str = TOP) -> None:
        self._lines[table].append(assignment(name, value))

    def offer(self, name: str, value: Any, table: str = TOP) -> None:
        """A setting that takes effect once its # is removed."""
        self._lines[table].append(f"# {assignment(name, value)}")

    def gap(self) -> None:
        self._lines[TOP].append("")

    def text(self, heading: Iterable[str] = ()) -> str:
        parts = [[line for paragraph in heading for line in commented(paragraph)], self._lines[TOP]]
        parts += [[f"[{table}]", *self._lines[table]] for table in TABLES if self._lines[table]]
        return "\n\n".join("\n".join(lines).strip("\n") for lines in parts if lines) + "\n"


def commented(text: str) -> list[str]:
    lines = textwrap.wrap(printable(text), _WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]
