"""`occupancy report`"""

import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from etl.cli.connection import ConnectionOptions
from etl.cli.options import LogOptions, setting, with_option_groups
from etl.errors import UsageError
from etl.log import log
from etl.report.periods import Period


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HTML = "html"


_FORMAT_BY_SUFFIX = {
    ".json": Format.JSON,
    ".jsonl": Format.JSON,
    ".ndjson": Format.JSON,
    ".csv": Format.CSV,
    ".html": Format.HTML,
    ".htm": Format.HTML,
}


@with_option_groups
def command(
    *,
    index: Annotated[
        str, setting("index", "INDEX", "The summaries: URL/index, or a name at --address.", "-i")
    ] = "glidein_resources",
    after: Annotated[str, setting("after", "TIME", "The start: 30d (before now), or 2026-03-01.")] = "7d",
    before: Annotated[str, setting("before", "TIME", "The end, which is not included.")] = "now",
    by: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Total by this key, such as site. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Count only such rows. Repeat a key to allow several values."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="RESOURCE", help="Show only this resource, such as Cpus or GPUs. Repeatable."),
    ] = None,
    period: Annotated[
        Period | None, typer.Option(case_sensitive=False, help="Total by calendar period.")
    ] = None,
    timezone: Annotated[
        str, setting("timezone", "ZONE", "The zone of periods and bare dates, such as America/Chicago.")
    ] = "UTC",
    interval: Annotated[
        str, setting("interval", "DURATION", "The bin length of rows that record none (the predecessor's).")
    ] = "20m",
    format: Annotated[
        Format | None,
        typer.Option(case_sensitive=False, help="By default, what the suffix of --out says, or else table."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Write here, not to standard output.")
    ] = None,
    connection: ConnectionOptions,
    logging: LogOptions,
) -> None:
    """Total the summaries in resource-hours: offered, claimed by status, idle, utilisation and goodput.

    \b
    occupancy report --after 30d --by site
    occupancy report --after 2026-01-01 --period month --timezone America/Chicago --out usage.csv
    occupancy report --after 7d --where slot_type=GPU --out week.html
    """
    from etl.report import records
    from etl.report.destination import open_destination
    from etl.report.notes import find_notes
    from etl.report.report import Question, prepare

    logging.apply()
    out = None if str(out) in ("-", "/dev/stdout") else out and out.expanduser()
    format = format or _FORMAT_BY_SUFFIX.get(out.suffix.lower() if out else "", Format.TABLE)
    if format is Format.HTML and not out and sys.stdout.isatty():
        raise UsageError("an html page is not for a terminal.", "Add --out report.html.")
    question = Question(after, before, by or (), where or (), only or (), period, timezone, interval)
    summaries = connection.open(index, "--index")

    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    with open_destination(out, "utf-8-sig" if format is Format.CSV else "utf-8") as stream:
        report = prepare(summaries, question, time.time())
        report.notes.extend(find_notes(report))
        if format is Format.JSON:
            records.write_json(report, stream)
        elif format is Format.CSV:
            records.write_csv(report, stream)
        elif format is Format.TABLE:
            from etl.report.table import write_table

            write_table(report, stream, with_notes=bool(out))
        else:
            from etl.report.page import write_page

            write_page(report, stream)
    for note in report.notes:
        log.warning("%s", note)
    if out:
        log.info("Wrote %s", out)
