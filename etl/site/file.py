"""A site's file is TOML that may hold secrets, so a message gives a line's number and never its text."""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etl.errors import UsageError

FORMAT_FIX = "docs/site.md describes the file."

_LARGEST_FILE = 100_000
_MOST_LINES = 2000
# tomllib takes time and memory that grow with the square of a key's parts.
_MOST_DOTS_ON_A_LINE = 500
# A line that is deeper than this in one statement is given as an earlier one.
_LONGEST_STATEMENT = 20
_TOML_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")

Place = tuple[str | int, ...]
"""A place is the keys and list positions that lead to a setting."""


@dataclass(frozen=True)
class SiteFile:
    path: Path
    lines: list[str]
    settings: dict[str, Any]

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def error(self, place: Place, cause: str, fix: str = "") -> UsageError:
        return _error(self.path, self._line_of(place), cause, fix or FORMAT_FIX)

    def _line_of(self, place: Place) -> int:
        """Find the shortest beginning of the file that has the setting, since tomllib gives no positions."""
        counts = range(1, len(self.lines) + 1)
        last = min(len(counts), 1 + bisect_left(counts, True, key=lambda count: self._has(count, place)))
        return next((count for count in range(last, 0, -1) if self._read(count - 1) is not None), last)

    def _has(self, count: int, place: Place) -> bool:
        # Lines that end within a statement are read on to its end.
        readings = map(self._read, range(count, count + _LONGEST_STATEMENT))
        found: Any = next((reading for reading in readings if reading is not None), self.settings)
        try:
            for step in place:
                found = found[step]
        except (LookupError, TypeError):
            return False
        return True

    def _read(self, count: int) -> dict[str, Any] | None:
        """Read the first lines, closing a list that they leave open."""
        for ending in ("\n", "\n]"):
            with suppress(ValueError):
                return tomllib.loads("\n".join(self.lines[:count]) + ending)
        return None


def read_file(path: Path) -> SiteFile:
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"cannot read the site's file {path}: {getattr(error, 'strerror', error)}.",
            "`occupancy init` prints one.",
        ) from None
    lines = text.split("\n")
    if len(text) > _LARGEST_FILE or len(lines) > _MOST_LINES:
        raise UsageError(
            f"{path} has over {_LARGEST_FILE:,} characters or {_MOST_LINES:,} lines.", FORMAT_FIX
        )
    for number, line in enumerate(lines, start=1):
        if line.count(".") > _MOST_DOTS_ON_A_LINE:
            raise _error(path, number, f"the line has over {_MOST_DOTS_ON_A_LINE} dots.", FORMAT_FIX)
    try:
        return SiteFile(path.expanduser(), lines, tomllib.loads(text))
    except ValueError as error:
        raise _syntax_error(path, str(error), len(text.rstrip().split("\n"))) from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.", FORMAT_FIX) from None


def _syntax_error(path: Path, message: str, last_line: int) -> UsageError:
    position = _TOML_POSITION.search(message)
    if "overwrite" in message or "twice" in message:
        fix = "Give each key and each [table] once. Each collector begins with [[collect]]."
    else:
        fix = 'Write key = "value" and key = ["a", "b"], with straight quotes, and keep each { } on one line.'
    line = int(position[1]) if position and position[1] else last_line
    return _error(path, line, f"this is not TOML ({_TOML_POSITION.sub('', message)}).", fix)


def _error(path: Path, line: int, cause: str, fix: str) -> UsageError:
    return UsageError(f"{path} is wrong on line {line}: {cause}", fix)
