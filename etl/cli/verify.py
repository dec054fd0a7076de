"""`occupancy verify`"""

import json
from typing import Annotated

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.job_options import JobOptions
from etl.cli.options import LogOptions, with_option_groups
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log


@with_option_groups
def command(
    options: JobOptions,
    *,
    sample: Annotated[int | None, typer.Option(min=1, metavar="N", help="Check only N random bins.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Makes --sample repeatable.")] = None,
    connection: ConnectionOptions,
    output_connection: OutputOptions,
    logging: LogOptions,
) -> None:
    """Recompute bins in plain Python, and print a JSON line for each stored row that differs.

    Exits 3 on a difference, except in bins that a still-running record touches, which are drift.
    """
    logging.apply()
    job = options.job(connection, output_connection)

    from etl.audit.verify import Verifier, sample_of
    from etl.rollup.source import Source
    from etl.summaries.store import Store

    source = Source.checked(job.input, job.profile, job.is_built_in)
    output = Store.open(job.output)
    if output.fields is None:
        raise OccupancyError(f"{job.output} does not exist.", "Check -o, or run `occupancy summarize` first.")
    verifier = Verifier(source, output, job.now)
    windows = sample_of(job.window, sample, seed)
    found = {"differences": 0, "drift": 0}
    for window in windows:
        for finding in verifier.findings(window):
            found["drift" if finding.is_drift else "differences"] += 1
            print(json.dumps(finding.document()))
    if found["differences"]:
        log.warning(
            "%d rows differ from the source.\n%s",
            found["differences"],
            source.truncation()
            or "Summarize this window again, with --rewrite. If they still differ, run `occupancy doctor`.",
        )
    figures = {"bins": sum(window.bins for window in windows), "rows": verifier.rows, **found}
    closing_line("verified", figures)
    raise typer.Exit(ExitCode.NEEDS_ATTENTION if found["differences"] else ExitCode.DONE)
