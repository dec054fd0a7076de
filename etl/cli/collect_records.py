"""`occupancy collect records`"""

import contextlib
from dataclasses import replace

from etl.cli.collect import MoreFiles, run_collector
from etl.cli.lock import job_lock
from etl.cli.options import EXTRA_ARGUMENT, LogOptions
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import with_option_groups
from etl.sources.records.options import RecordsOptions


@with_option_groups
def command(
    *, options: RecordsOptions, more: MoreFiles = None, connection: Connection, logging: LogOptions
) -> None:
    """Make one plain record of each lifetime in an index or in files, for `summarize` to read.

    The profile's [collect] table says whether each document is a lifetime, an event or a sample.
    """
    from etl.sources.records.collect import define

    logging.apply()
    if more and not options.file:
        raise UsageError(EXTRA_ARGUMENT, "A file goes after --file. See `occupancy collect records --help`.")
    collection = define(replace(options, file=[*(options.file or ()), *(more or ())]), connection)
    with contextlib.nullcontext() if options.dry_run else job_lock(str(collection.output), "", ""):
        run_collector(collection)
