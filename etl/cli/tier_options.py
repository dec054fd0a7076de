"""The options that coarsen and prune share.

None has a variable: those that a crontab sets for summarize name other indices and other times.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.errors import UsageError
from etl.window import parse_interval

if TYPE_CHECKING:
    from etl.cluster.client import Index
    from etl.tiers.tier import Tier


@dataclass(frozen=True)
class FineOptions:
    input_index: Annotated[
        str, typer.Option("-i", "--input-index", metavar="[URL/]INDEX", help="The fine summaries.")
    ]
    fine_interval: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="The bin length of rows that record none (the predecessor's: 20m)."
        ),
    ] = None

    def open(
        self, coarse: str, connection: ConnectionOptions, output_connection: OutputOptions
    ) -> tuple["Tier", "Index"]:
        from etl.cluster.opening import open_input_and_output
        from etl.tiers.tier import Tier

        try:
            stated = None if self.fine_interval is None else parse_interval(self.fine_interval)
        except UsageError as error:
            raise UsageError(error.cause.replace("--interval", "--fine-interval"), error.fix) from None
        fine, kept_in = open_input_and_output(
            self.input_index, coarse, **output_connection.keywords(connection)
        )
        return Tier.open(fine, stated), kept_in
