"""The options of `collect records` are declared here, for the command and for a site's file alike."""

from dataclasses import dataclass
from typing import Annotated

import typer

from etl.cluster.connection import OutputRoute, Route
from etl.options import setting, switch

Text = str | None


@dataclass(frozen=True, kw_only=True)
class RecordsOptions:
    profile: Annotated[str, setting("profile", "FILE", "A profile that has a [collect] table.")]
    # The indices and the window have no variables, since those of `summarize` mean other things.
    input_index: Annotated[
        Text,
        typer.Option(
            "-i",
            "--input-index",
            metavar="[URL/]INDEX",
            help="The documents.  [default: `input` under [collect]]",
        ),
    ] = None
    file: Annotated[
        list[str] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Or CSV or JSON lines. Repeatable; gzip is read; - is standard input.",
        ),
    ] = None
    output_index: Annotated[
        Text,
        typer.Option(
            "-o",
            "--output-index",
            metavar="[URL/]INDEX",
            help="The records.  [default: the profile's `input`]",
        ),
    ] = None
    after: Annotated[
        Text,
        typer.Option(metavar="TIME", help="A duration before now, or an instant.  [default: everything]"),
    ] = None
    before: Annotated[
        Text, typer.Option(metavar="TIME", help="The window's end. Instants are UTC without an offset.")
    ] = None
    date_order: Annotated[
        Text, typer.Option(metavar="dmy|mdy", help="For files in which no date shows what 03/04/2026 means.")
    ] = None
    redefine: Annotated[
        bool,
        switch(
            "redefine", "Accept a changed [collect] or identity, and leave the stored records as they are."
        ),
    ] = False
    dry_run: Annotated[
        bool, switch("dry-run", "Print each record as a JSON line, and store nothing.", "-y")
    ] = False
    output: OutputRoute = Route()
