"""`occupancy collect htcondor`"""

from dataclasses import replace
from pathlib import Path

from etl.cli.collect import MoreFiles, run_collector
from etl.cli.options import EXTRA_ARGUMENT, LogOptions
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import with_option_groups
from etl.sources.htcondor.options import HTCondorOptions, define


@with_option_groups
def command(
    *, options: HTCondorOptions, more: MoreFiles = None, connection: Connection, logging: LogOptions
) -> None:
    """Load an HTCondor pool's machines as offered spans, and each run of each job as a claimed span.

    Run it every few minutes: a collector knows only the machines that are up now.
    Exits 3 if a schedd did not answer, or its history has a gap; everything else is still loaded.
    """
    logging.apply()
    if more and not options.file:
        raise UsageError(EXTRA_ARGUMENT, "A file goes after --file, a host after --collector.")
    files = [*(options.file or ()), *map(Path, more or ())]
    run_collector(define(replace(options, file=files), connection))
