"""`occupancy report`"""

from dataclasses import replace
from typing import Annotated

import typer

from etl.cli.configured import reads_summaries
from etl.cli.options import LogOptions, OutFile, file_to_write
from etl.cluster.connection import Connection
from etl.log import log
from etl.options import with_option_groups
from etl.report.asking.options import Question, SummariesIndex
from etl.report.rendering.formats import Format


@reads_summaries
@with_option_groups
def command(
    *,
    context: typer.Context,
    index: SummariesIndex = "glidein_resources",
    question: Question,
    format: Annotated[
        Format | None,
        typer.Option(case_sensitive=False, help="By default, what the suffix of --out says, or else table."),
    ] = None,
    out: OutFile = None,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Total the summaries: hours, utilisation, efficiency, cost, allocations, percentiles and waits.

    \b
    occupancy report --after 30d --by site
    occupancy report --during "last month" --by account --rates rates.csv --out costs.xlsx
    occupancy report --during 2026-Q1 --by partition --stat mean,p95,max
    occupancy report --during FY2026 --fiscal-start July --distinct user --capacity capacity.csv
    occupancy report --after 7d --where slot_type=GPU --out week.html
    """
    from etl.report.api import write_report
    from etl.summaries.cluster_store import ClusterStore

    logging.apply()

    def unless_overruled(name: str, value: str | None) -> str | None:
        """Keep a variable that is set for summarize out of the way of --during."""
        source = context.get_parameter_source(name)
        return None if question.during and source and source.name == "ENVIRONMENT" else value

    question = replace(
        question,
        after=unless_overruled("after", question.after),
        before=unless_overruled("before", question.before),
    )
    out = file_to_write(out)
    for note in write_report(ClusterStore(connection.open(index)), question, format, out).notes:
        log.warning("%s", note)
    if out:
        log.info("Wrote %s", out)
