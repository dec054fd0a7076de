"""A profile's file: where it is, what it says, and on which line."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etl.errors import UsageError
from etl.profile.expression import excerpt
from etl.profile.settings import entries_of
from etl.text import did_you_mean

FORMAT_FIX = "docs/profiles.md describes the format."

_BUILT_IN = Path(__file__).parent / "built_in"
_LARGEST_FILE = 1_000_000
# Each further line of a value parses the earlier ones again.
_LONGEST_STATEMENT = 200
# tomllib takes time and memory that grow with the square of a key's parts.
_MOST_KEY_PARTS = 64
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{_MOST_KEY_PARTS}}}", re.M)
_TOML_POSITION = re.compile(r"\(at line (\d+), column (\d+)\)")


@dataclass(frozen=True)
class ProfileFile:
    title: str
    settings: Mapping[str, Any]
    folder: Path
    """Where a file that it extends is looked for."""
    text: str = ""
    """Empty if the settings came from a program."""

    def line_of(self, setting: str) -> tuple[int, str] | None:
        """The number and text of the line on which a setting, such as `metrics.claimed.Cpus`, begins."""
        for number, line, names in _statements(self.text):
            if any(f"{name}.".startswith(f"{setting}.") for name in names):
                return number, line
        return None


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def is_built_in(name_or_file: str) -> bool:
    return name_or_file.strip().lower() in built_in_names()


def read_file(name_or_file: str, folder: Path) -> ProfileFile:
    if is_built_in(name_or_file):
        path = _BUILT_IN / f"{name_or_file.strip().lower()}.toml"
    else:
        path = folder / Path(name_or_file).expanduser()
    title = f"the profile {path}"
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except UnicodeError:
        raise UsageError(f"{title} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise UsageError(
            f'cannot read the profile "{path}": {getattr(error, "strerror", error)}.'
            + did_you_mean(name_or_file, built_in_names()),
            f"Give a TOML file, or a built-in name: {', '.join(built_in_names())}.",
        ) from None
    if len(text) > _LARGEST_FILE:
        raise UsageError(f"{title} is larger than 1 MB.", FORMAT_FIX)
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.end()) + 1
        raise UsageError(f"{title} has a name with over {_MOST_KEY_PARTS} dots, on line {line}.", FORMAT_FIX)
    try:
        return ProfileFile(title, tomllib.loads(text), path.parent, text)
    except ValueError as error:
        raise _syntax_error(title, text, str(error)) from None
    except RecursionError:
        raise UsageError(f"{title} is nested too deeply.", FORMAT_FIX) from None


def _syntax_error(title: str, text: str, message: str) -> UsageError:
    cause = f"{title} is not valid TOML: {message}."
    if not (position := _TOML_POSITION.search(message)):
        return UsageError(cause, FORMAT_FIX)
    line, column = text.split("\n")[int(position[1]) - 1], int(position[2]) - 1
    if "overwrite" in message or "twice" in message:
        fix = "Each name and each [table] can be given only once."
    elif line.lstrip().startswith("[") or line.rstrip().endswith((",", "]")):
        fix = 'Write a table as [name], and a list as ["a", "b"], with straight quotes.'
    else:
        fix = 'Write each setting as name = "value", with straight quotes.'
    return UsageError(f"{cause}\n{excerpt(line, column)}", fix)


def _statements(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The first line's number and text, and the full names that it defines. tomllib gives no positions."""
    header = ""
    pending: list[str] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if not pending and line.lstrip().startswith("["):
            header = line
        pending.append(line)
        statement = pending if pending == [header] else [header, *pending]
        try:
            defined = tomllib.loads("\n".join(statement))
        except ValueError:
            if len(pending) > _LONGEST_STATEMENT:
                return
            continue
        yield number - len(pending) + 1, pending[0], [name for name, _ in entries_of(defined, empty_too=True)]
        pending = []
