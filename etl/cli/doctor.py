"""`occupancy doctor`"""

import typer

from etl.cli.configured import checks_summaries
from etl.cli.options import LogOptions
from etl.errors import ExitCode
from etl.log import scrub
from etl.options import with_option_groups
from etl.records.binning.tuning import StoredScripts, Tuning
from etl.rollup.options import Places, Subject, SummarizeOptions


@checks_summaries
@with_option_groups
def command(
    subject: Subject,
    *,
    stored_scripts: StoredScripts = False,
    places: Places,
    logging: LogOptions,
) -> None:
    """Check what would make the numbers wrong or a run fail, and say how to fix it. Exits 3 on a fault."""
    logging.apply()

    from etl.audit.diagnosis import Verdict
    from etl.audit.doctor import examine
    from etl.cli.running import announce
    from etl.rollup.job import define_job
    from etl.rollup.suggesting import suggestion

    options = SummarizeOptions(subject, tuning=Tuning(stored_scripts), places=places)
    announce(job := define_job(options))
    has_fault = False
    for diagnosis in examine(
        job, lambda command, window, *flags: suggestion(command, options, window, flags)
    ):
        has_fault |= diagnosis.verdict is Verdict.FAULT
        message = scrub(diagnosis.message).replace("\n", "\n" + " " * 22)
        print(f"{diagnosis.verdict:<9}{diagnosis.check:<13}{message}", flush=True)
    raise typer.Exit(ExitCode.NEEDS_ATTENTION if has_fault else ExitCode.DONE)
