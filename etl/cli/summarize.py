"""`occupancy summarize`"""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.job_options import ENVIRONMENT_HELP, JobOptions
from etl.cli.options import LogOptions, StoredScripts, setting, with_option_groups
from etl.cli.running import Supervision, run_job

if TYPE_CHECKING:
    from etl.rollup.job import Job


def _switch(help: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(*names, help=help)
    return option


@dataclass(frozen=True)
class RunOptions:
    dry_run: Annotated[bool, _switch("Print the rows as JSON lines; write nothing.", "-y", "--dry-run")] = (
        False
    )
    plan: Annotated[
        bool, _switch("Say what would be written, deleted and held; write nothing.", "--plan")
    ] = False
    catch_up: Annotated[
        bool, _switch("Also cover an outage, and the whole life of the window's records.", "--catch-up")
    ] = False
    max_silence: Annotated[
        str | None, setting("max-silence", "DURATION", "Exit 3 if the newest record is older than this.")
    ] = None
    rewrite: Annotated[
        bool, _switch("Write unchanged rows too, to undo edits made by hand.", "--rewrite")
    ] = False
    no_cache: Annotated[bool, _switch("Compute every bin, also where nothing changed.", "--no-cache")] = False
    stored_scripts: StoredScripts = False
    chunk_bins: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="The most bins to compute at once.")
    ] = 256
    page_size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most groups to ask for at once.")
    ] = None


@dataclass(frozen=True)
class OverrideOptions:
    force: Annotated[
        bool, _switch("Let bins lose records, and replace rows of another interval.", "--force")
    ] = False
    allow_empty: Annotated[bool, _switch("With --force: let a bin lose all its rows.", "--allow-empty")] = (
        False
    )
    allow_loss: Annotated[
        bool, _switch("With --force: let a change of interval lose resource-hours.", "--allow-loss")
    ] = False
    allow_missing_fields: Annotated[
        bool, _switch("Let an amount become 0, or a key unknown.", "--allow-missing-fields")
    ] = False
    allow_truncated: Annotated[
        bool, _switch("Let fractions that are mapped as integers lower rows.", "--allow-truncated")
    ] = False
    redefine: Annotated[
        bool, _switch("Replace rows whose keys or metrics the profile drops or changes.", "--redefine")
    ] = False


@with_option_groups
def command(
    options: JobOptions,
    how: RunOptions,
    overrides: OverrideOptions,
    supervision: Supervision,
    connection: ConnectionOptions,
    output_connection: OutputOptions,
    logging: LogOptions,
) -> None:
    """Roll records with a lifetime up into exact time bins, and make the output index agree with them."""

    def define() -> "Job":
        from etl.rollup.job import Manner
        from etl.rollup.risks import Overrides

        manner = Manner(**asdict(how), overrides=Overrides(**asdict(overrides)))
        return manner.applied_to(options.job(connection, output_connection, uses_output=not how.dry_run))

    is_writing = not (how.dry_run or how.plan)
    run_job(define, supervision, logging, after=options.after, before=options.before, is_writing=is_writing)


command.__doc__ = f"{command.__doc__}\n{ENVIRONMENT_HELP}"
