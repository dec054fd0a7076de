"""`occupancy itemize`"""

import sys
import time
from typing import Annotated

import typer

from etl.cli.configured import reads_summaries
from etl.cli.options import LogOptions, OutFile, file_to_write
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.log import log
from etl.options import with_option_groups
from etl.report.asking.options import SummariesIndex
from etl.report.rendering.formats import Format
from etl.statement.options import USUAL_INDEX, ItemizeOptions


@reads_summaries
@with_option_groups
def command(
    *,
    index: SummariesIndex = USUAL_INDEX,
    options: ItemizeOptions,
    format: Annotated[
        Format | None,
        typer.Option(
            case_sensitive=False,
            metavar="[table|json|csv|xlsx]",
            help="By default, what the suffix of --out says, or else table.",
        ),
    ] = None,
    out: OutFile = None,
    connection: Connection,
    records_connection: Connection | None = None,
    logging: LogOptions,
) -> None:
    """List the records behind a line of a statement, with their hours in the period and their cost.

    \b
    occupancy itemize --during 2026-03 --where account=physics --rates rates.csv
    occupancy itemize --config site.toml --during 2026-03 --where pi=Curie --only GPUs --out jobs.csv
    """
    from etl.report.asking.question import prepare
    from etl.report.rendering.destination import open_destination
    from etl.report.rendering.formats import choose_format
    from etl.statement.itemize import itemize
    from etl.statement.itemized import write_itemization
    from etl.statement.origins import find_records
    from etl.summaries.cluster_store import ClusterStore

    logging.apply()
    out = file_to_write(out)
    chosen, about_name = choose_format(format, out)
    if chosen is Format.HTML or (chosen is Format.XLSX and not out and sys.stdout.isatty()):
        raise UsageError(
            f"the records cannot be written as {chosen} there.", "Use --out jobs.csv, or jobs.xlsx."
        )
    summaries, now = ClusterStore(connection.open(index)), time.time()
    with open_destination(out, "utf-8-sig" if chosen is Format.CSV else "utf-8") as stream:
        asked = prepare(summaries, options.question(), now)
        result = itemize(asked, find_records(summaries, options, connection, records_connection, now))
        write_itemization(result, chosen, stream)
    for note in (*result.report.notes, *about_name):
        log.warning("%s", note)
    if out:
        log.info("Wrote %s", out)
