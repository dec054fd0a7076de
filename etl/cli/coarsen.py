"""`occupancy coarsen`"""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.job_options import announce
from etl.cli.options import LogOptions, with_option_groups
from etl.cli.running import Supervision, run_job
from etl.cli.summarize import OverrideOptions
from etl.cli.tier_options import FineOptions

if TYPE_CHECKING:
    from etl.rollup.job import Job


@with_option_groups
def command(
    *,
    fine: FineOptions,
    output_index: Annotated[
        str, typer.Option("-o", "--output-index", metavar="[URL/]INDEX", help="The coarse summaries.")
    ],
    interval: Annotated[
        str, typer.Option(metavar="DURATION", help="The length of a coarse bin: a multiple of the fine one.")
    ] = "1d",
    after: Annotated[
        str | None, typer.Option(metavar="TIME", help="The window's start.  [default: the first fine row]")
    ] = None,
    before: Annotated[str, typer.Option(metavar="TIME", help="Its end.")] = "now",
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Merge the groups that differ in this. Repeatable."),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Names the source in each row.  [default: the fine index]"),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("-y", "--dry-run", help="Print the rows as JSON lines; write nothing.")
    ] = False,
    plan: Annotated[
        bool, typer.Option("--plan", help="Say what would be written, deleted and held; write nothing.")
    ] = False,
    catch_up: Annotated[
        bool, typer.Option("--catch-up", help="With --after: also cover the time that an outage left out.")
    ] = False,
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Write unchanged rows too, to undo edits made by hand.")
    ] = False,
    overrides: OverrideOptions,
    supervision: Supervision,
    connection: ConnectionOptions,
    output_connection: OutputOptions,
    logging: LogOptions,
) -> None:
    """Roll summaries up into longer bins, and make the output index agree with them.

    \b
    occupancy coarsen -i glidein_resources -o glidein_daily --interval 1d
    occupancy coarsen -i occupancy_summaries_by_user -o daily_by_account --drop user
    """

    def define() -> "Job":
        from etl.rollup.job import Manner
        from etl.rollup.risks import Overrides
        from etl.tiers.coarsen import Coarsening

        manner = Manner(
            dry_run=dry_run,
            plan=plan,
            catch_up=catch_up,
            rewrite=rewrite,
            overrides=Overrides(**asdict(overrides)),
        )
        tier, coarse = fine.open(output_index, connection, output_connection)
        job = Coarsening(interval, after, before, drop or (), origin).job(tier, coarse, manner, time.time())
        announce(job)
        return job

    is_writing = not (dry_run or plan)
    # With no window in it, the lock is the same for every coarsen and prune of this tier.
    run_job(define, supervision, logging, after="", before="", is_writing=is_writing, command="coarsen")
