"""This module reads the TOML files that users write, within limits, and finds the line of a setting."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from etl.errors import UsageError

Settings = dict[str, Any]
Quote = Callable[[str, int], str]
"""This shows a line, and marks a column in it."""

_LARGEST_FILE = 1_000_000
# tomllib takes time and memory that grow with the square of a key's parts.
_MOST_KEY_PARTS = 64
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{_MOST_KEY_PARTS}}}", re.M)
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)")
# Each step of the search for a line may parse about this many characters.
_MOST_SEARCHED = 250_000


def read_toml(path: Path, title: str, fix: str, quote: Quote | None = None) -> tuple[str, Settings]:
    """Return a file's text and its settings. An OSError is left to the caller, who knows what was meant.

    Without `quote`, no message shows a line's text, which may hold a secret.
    """
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except UnicodeError:
        raise UsageError(f"{title} is not UTF-8 text.", "Save it as UTF-8.") from None
    if len(text) > _LARGEST_FILE:
        raise UsageError(f"{title} is larger than 1 MB.", fix)
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.end()) + 1
        raise UsageError(f"{title} has a name with over {_MOST_KEY_PARTS} dots, on line {line}.", fix)
    try:
        return text, tomllib.loads(text)
    except ValueError as error:
        raise _syntax_error(title, text, str(error), quote) from None
    except RecursionError:
        raise UsageError(f"{title} is nested too deeply.", fix) from None


def wrong_on(title: str, line: int | None, cause: str, fix: str) -> UsageError:
    return UsageError(f"{title} is wrong{f' on line {line}' if line else ''}: {cause}", fix)


def line_where(text: str, has: Callable[[Settings], bool]) -> int | None:
    """Return the line from which on the settings have something, or None if the text is too long to search.

    tomllib gives no positions, so this bisects for the shortest beginning of the text that has it.
    """
    lines, most_readings = text.split("\n"), _MOST_SEARCHED // (len(text) + 1)

    def is_reached(count: int) -> bool:
        # Lines that end within a list or a text close it. Those that end deeper are read on.
        for end in range(count, count + most_readings):
            for ending in ("\n", "\n]", '\n"""', "\n'''"):
                with suppress(ValueError):
                    return has(tomllib.loads("\n".join(lines[:end]) + ending))
        return True

    return bisect_left(range(len(lines)), True, key=is_reached) if most_readings else None


def _syntax_error(title: str, text: str, message: str, quote: Quote | None) -> UsageError:
    position, cause = _POSITION.search(message), f"this is not TOML ({_POSITION.sub('', message)})."
    line = int(position[1]) if position and position[1] else text.rstrip().count("\n") + 1
    if quote and position and position[1]:
        cause += "\n" + quote(text.split("\n")[line - 1], int(position[2]) - 1)
    if "overwrite" in message or "twice" in message:
        fix = "Give each key and each [table] only once. A table that repeats is written [[table]]."
    else:
        fix = 'Write [table], key = "value" and key = ["a", "b"], with straight quotes, and { } on one line.'
    return wrong_on(title, line, cause, fix)
