"""These options say how the cluster is asked. None of them changes a value."""

from dataclasses import dataclass
from typing import Annotated

import typer

from etl.errors import UsageError
from etl.options import setting

MOST_CHUNK_BINS = 256

StoredScripts = Annotated[
    bool, setting("stored-scripts", None, "Use the scripts that `scripts install` stored.")
]


@dataclass(frozen=True)
class Tuning:
    stored_scripts: StoredScripts = False
    chunk_bins: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_CHUNK_BINS, metavar="N", help="The most bins to compute at once."),
    ] = MOST_CHUNK_BINS
    page_size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most groups to ask for at once.")
    ] = None

    def __post_init__(self) -> None:
        if any(size is not None and size < 1 for size in (self.chunk_bins, self.page_size)):
            raise UsageError("--chunk-bins and --page-size must be at least 1.")
