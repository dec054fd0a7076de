"""The `collect` commands share these."""

from typing import Annotated

import typer

from etl.errors import ExitCode
from etl.sources.delivery import Collecting

MoreFiles = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="More files for --file, so that `--file *.gz` works."),
]


def run_collector(collecting: Collecting) -> None:
    if collecting.execute().concerns:
        raise typer.Exit(ExitCode.NEEDS_ATTENTION)
