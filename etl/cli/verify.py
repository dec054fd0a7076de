"""`occupancy verify`"""

import json
from typing import Annotated

import typer

from etl.cli.configured import checks_summaries
from etl.cli.options import LogOptions
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log
from etl.options import with_option_groups
from etl.rollup.options import Places, Subject, SummarizeOptions
from etl.timetext import format_instant


@checks_summaries
@with_option_groups
def command(
    subject: Subject,
    *,
    sample: Annotated[int | None, typer.Option(min=1, metavar="N", help="Check only N random bins.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Makes --sample repeatable.")] = None,
    places: Places,
    logging: LogOptions,
) -> None:
    """Recompute bins in plain Python, and print a JSON line for each stored row that differs.

    Exits 3 on a difference. What living records have changed since the last run is drift, and exits 0.
    """
    logging.apply()

    from etl.audit.advice import Advice
    from etl.audit.verify import Verifier
    from etl.cli.running import announce
    from etl.rollup.job import define_job
    from etl.rollup.suggesting import suggestion

    options = SummarizeOptions(subject, places=places)
    announce(job := define_job(options))
    job.source.check(job.window)
    if not job.store.exists:
        raise OccupancyError(f"{job.store} does not exist.", "Check -o, or run `occupancy summarize` first.")
    verifier = Verifier(job)
    if verifier.window != job.window:
        log.info(
            "The rows before %s were pruned, and are not checked.", format_instant(verifier.window.after)
        )
    advice = Advice(job, verifier)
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
        log.warning(
            "%s", advice.text(lambda command, window, *flags: suggestion(command, options, window, flags))
        )
    elif not verifier.rows:
        log.warning("nothing was compared: the bins have no records and no rows.")
    bins = sum(window.bins for window in windows)
    closing_line(
        "verified", {"bins": bins, "rows": verifier.rows, "differences": differences, "drift": drift}
    )
    raise typer.Exit(ExitCode.NEEDS_ATTENTION if differences else ExitCode.DONE)
