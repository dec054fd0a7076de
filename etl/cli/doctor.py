"""`occupancy doctor`"""

from dataclasses import replace

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.job_options import JobOptions
from etl.cli.options import LogOptions, StoredScripts, with_option_groups
from etl.errors import ExitCode
from etl.log import scrub


@with_option_groups
def command(
    options: JobOptions,
    *,
    stored_scripts: StoredScripts = False,
    connection: ConnectionOptions,
    output_connection: OutputOptions,
    logging: LogOptions,
) -> None:
    """Check what would make the numbers wrong or a run fail, and say how to fix it. Exits 3 on a fault."""
    logging.apply()
    job = options.job(connection, output_connection)

    from etl.audit.diagnosis import Verdict
    from etl.audit.doctor import examine
    from etl.cli.suggesting import command_line
    from etl.rollup.scripted.binner import Tuning

    has_fault = False
    for diagnosis in examine(replace(job, tuning=Tuning(stored_scripts=stored_scripts)), command_line):
        has_fault |= diagnosis.verdict is Verdict.FAULT
        message = scrub(diagnosis.message).replace("\n", "\n" + " " * 22)
        print(f"{diagnosis.verdict:<9}{diagnosis.check:<13}{message}", flush=True)
    raise typer.Exit(ExitCode.NEEDS_ATTENTION if has_fault else ExitCode.DONE)
