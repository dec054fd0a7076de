"""A site's file is TOML that may hold secrets, so a message gives a line's number and never its text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etl.errors import UsageError
from etl.toml import Settings, line_where, read_toml, wrong_on

_FORMAT_FIX = "docs/site.md describes the file."

Place = tuple[str | int, ...]
"""A place is the keys and list positions that lead to a setting."""


@dataclass(frozen=True)
class SiteFile:
    path: Path
    text: str
    settings: Settings

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def error(self, place: Place, cause: str, fix: str = "") -> UsageError:
        line = line_where(self.text, lambda settings: _has(settings, place))
        return wrong_on(str(self.path), line, cause, fix or _FORMAT_FIX)


def read_file(path: Path) -> SiteFile:
    try:
        return SiteFile(path.expanduser(), *read_toml(path.expanduser(), str(path), _FORMAT_FIX))
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"cannot read the site's file {path}: {getattr(error, 'strerror', error)}.",
            "`occupancy init` prints one.",
        ) from None


def _has(found: Any, place: Place) -> bool:
    try:
        for step in place:
            found = found[step]
    except (LookupError, TypeError):
        return False
    return True
