"""A profile's file: where it is, what it says, and on which line."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etl.errors import UsageError
from etl.profile.expression import excerpt
from etl.profile.settings import entries_of
from etl.text import did_you_mean
from etl.toml import line_where, read_toml

FORMAT_FIX = "docs/profiles.md describes the format."

_BUILT_IN = Path(__file__).parent / "built_in"


@dataclass(frozen=True)
class ProfileFile:
    title: str
    settings: Mapping[str, Any]
    folder: Path
    """Where a file that it extends is looked for."""
    text: str = ""
    """Empty if the settings came from a program."""

    def line_of(self, setting: str) -> tuple[int, str] | None:
        """Return the number and text of the line on which a setting, such as `metrics.Cpus`, begins."""

        def has(settings: Mapping[str, Any]) -> bool:
            names = (name for name, _ in entries_of(dict(settings), empty_too=True))
            return any(f"{name}.".startswith(f"{setting}.") for name in names)

        number = line_where(self.text, has) if self.text and has(self.settings) else None
        return (number, self.text.split("\n")[number - 1]) if number else None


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
        text, settings = read_toml(path, title, FORMAT_FIX, excerpt)
    except (OSError, ValueError) as error:
        raise UsageError(
            f'cannot read the profile "{path}": {getattr(error, "strerror", error)}.'
            + did_you_mean(name_or_file, built_in_names()),
            f"Give a TOML file, or a built-in name: {', '.join(built_in_names())}.",
        ) from None
    return ProfileFile(title, settings, path.parent, text)
