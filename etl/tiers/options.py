"""The options of coarsen and prune have no variables, since a crontab's name other indices and times."""

from dataclasses import dataclass
from typing import Annotated

import typer

from etl.errors import UsageError
from etl.options import switch
from etl.rollup.options import Manner, Places
from etl.window import parse_interval


@dataclass(frozen=True)
class Fine:
    input_index: Annotated[
        str, typer.Option("-i", "--input-index", metavar="[URL/]INDEX", help="The fine summaries.")
    ]
    fine_interval: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="The bin length of rows that record none (the predecessor's: 20m)."
        ),
    ] = None

    @property
    def stated_interval(self) -> int | None:
        try:
            return None if self.fine_interval is None else parse_interval(self.fine_interval)
        except UsageError as error:
            raise UsageError(error.cause.replace("--interval", "--fine-interval"), error.fix) from None


@dataclass(frozen=True)
class CoarsenOptions:
    fine: Fine
    output_index: Annotated[
        str, typer.Option("-o", "--output-index", metavar="[URL/]INDEX", help="The coarse summaries.")
    ]
    interval: Annotated[
        str, typer.Option(metavar="DURATION", help="The length of a coarse bin: a multiple of the fine one.")
    ] = "1d"
    timezone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE", help="Make the bins days of this zone.  [default: the tier's own, or else UTC]"
        ),
    ] = None
    after: Annotated[
        str | None, typer.Option(metavar="TIME", help="The window's start.  [default: the first fine row]")
    ] = None
    before: Annotated[str, typer.Option(metavar="TIME", help="Its end.")] = "now"
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Merge the groups that differ in this. Repeatable."),
    ] = None
    origin: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Names the source in each row.  [default: the fine index]"),
    ] = None
    manner: Manner = Manner()
    places: Places = Places()


@dataclass(frozen=True)
class PruneOptions:
    fine: Fine
    before: Annotated[
        str, typer.Option(metavar="TIME", help="Delete the rows before this, such as 90d or 2026-01-01.")
    ]
    kept_in: Annotated[str, typer.Option(metavar="[URL/]INDEX", help="The coarse tier that holds them.")]
    plan: Annotated[bool, switch("plan", "Say what would be deleted; change nothing.")] = False
    force: Annotated[
        bool, switch("force", "Also prune bins where the coarse tier holds more than the fine rows.")
    ] = False
    allow_unfinished: Annotated[
        bool, switch("allow-unfinished", "Also prune bins that summarize could still change.")
    ] = False
    allow_new_tier: Annotated[
        bool, switch("allow-new-tier", "Accept a --kept-in that lacks what was pruned earlier.")
    ] = False
    places: Places = Places()
