"""`occupancy collect slurm`"""

from dataclasses import replace

from etl.cli.collect import MoreFiles, run_collector
from etl.cli.options import EXTRA_ARGUMENT, LogOptions
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import with_option_groups
from etl.sources.slurm.options import SlurmOptions, define


@with_option_groups
def command(
    *, options: SlurmOptions, more: MoreFiles = None, connection: Connection, logging: LogOptions
) -> None:
    """Load each run of a Slurm job, and the cluster's capacity less its downtime, as spans."""
    logging.apply()
    if more and not options.file:
        raise UsageError(EXTRA_ARGUMENT, "A file goes after --file. See `occupancy collect slurm --help`.")
    run_collector(define(replace(options, file=[*(options.file or ()), *(more or ())]), connection))
