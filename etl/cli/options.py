"""Options that several commands share."""

import logging
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from etl import log

EXTRA_ARGUMENT = 'there is an extra argument. Put quotes around values with spaces: "2026-03-01 10:00".'
"""It never repeats the argument, which may be half of a password that lacks its quotes."""


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


@dataclass(frozen=True)
class LogOptions:
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Log each request.")] = False
    quiet: Annotated[bool, typer.Option("-q", "--quiet", help="Log only warnings and errors.")] = False
    log_format: Annotated[
        LogFormat,
        typer.Option(
            envvar="OCCUPANCY_LOG_FORMAT", show_envvar=False, case_sensitive=False, help="Log format."
        ),
    ] = LogFormat.TEXT

    def apply(self) -> None:
        level = logging.DEBUG if self.verbose else logging.WARNING if self.quiet else logging.INFO
        log.configure(level, as_json=self.log_format is LogFormat.JSON)


OutFile = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="Write here, not to standard output.")
]


def file_to_write(out: Path | None) -> Path | None:
    """Return the file that --out names, or None if it means standard output."""
    return None if str(out) in ("-", "/dev/stdout") else out and out.expanduser()
