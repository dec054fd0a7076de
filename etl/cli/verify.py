"""`occupancy verify`"""

import json
from typing import Annotated

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.job_options import JobOptions
from etl.cli.options import LogOptions, with_option_groups
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log
from etl.timetext import format_instant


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

    Exits 3 on a difference. What living records have changed since the last run is drift, and exits 0.
    """
    logging.apply()
    job = options.job(connection, output_connection)

    from etl.audit.advice import Advice
    from etl.audit.verify import Verifier
    from etl.cli.suggesting import command_line
    from etl.rollup.source import Source
    from etl.summaries.store import Store

    source = Source.checked(job.input, job.profile, job.is_built_in, job.window)
    store = Store.open(job.output)
    if not store.exists:
        raise OccupancyError(f"{job.output} does not exist.", "Check -o, or run `occupancy summarize` first.")
    verifier = Verifier(job, source, store)
    if verifier.window != job.window:
        log.info(
            "The rows before %s were pruned, and are not checked.", format_instant(verifier.window.after)
        )
    advice = Advice(job, source, store, verifier)
    windows = verifier.sample(sample, seed) if sample else [verifier.window]
    differences = drift = 0
    for window in windows:
        for finding in verifier.findings(window):
            print(json.dumps(finding.document()))
            if finding.is_drift:
                drift += 1
            else:
                differences += 1
                advice.note(finding)
    if differences:
        log.warning("%s", advice.text(command_line))
    elif not verifier.rows:
        log.warning("nothing was compared: the bins have no records and no rows.")
    bins = sum(window.bins for window in windows)
    closing_line(
        "verified", {"bins": bins, "rows": verifier.rows, "differences": differences, "drift": drift}
    )
    raise typer.Exit(ExitCode.NEEDS_ATTENTION if differences else ExitCode.DONE)
