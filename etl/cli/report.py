"""`occupancy report`"""

from pathlib import Path
from typing import Annotated

import typer

from etl.cli.options import LogOptions
from etl.cluster.connection import Connection
from etl.log import log
from etl.options import setting, with_option_groups
from etl.report.periods import Period
from etl.report.rendering.formats import Format


@with_option_groups
def command(
    *,
    context: typer.Context,
    index: Annotated[
        str, setting("index", "INDEX", "The summaries: URL/index, a name at --address, or FINE,COARSE.", "-i")
    ] = "glidein_resources",
    during: Annotated[
        str | None,
        typer.Option(metavar="PERIOD", help='The range: 2026-03, 2026-Q1, 2026, "last month", yesterday.'),
    ] = None,
    after: Annotated[
        str | None, setting("after", "TIME", "Or its start: 30d (before now), or 2026-03-01.  [default: 7d]")
    ] = None,
    before: Annotated[
        str | None, setting("before", "TIME", "And its end, which is not included.  [default: now]")
    ] = None,
    timezone: Annotated[
        str, setting("timezone", "ZONE", "The zone of periods and bare dates, such as America/Chicago.")
    ] = "UTC",
    period: Annotated[Period | None, typer.Option(case_sensitive=False, help="Total by this period.")] = None,
    fill: Annotated[bool, typer.Option("--fill", help="Give every group a line in every period.")] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Add the period before, and the change.")
    ] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Total by this key, such as site. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Count only such rows; != leaves them out; * and ? are wildcards. Repeatable.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="RESOURCE", help="Show only this resource, such as Cpus or GPUs. Repeatable."),
    ] = None,
    lookup: Annotated[
        list[Path] | None,
        typer.Option(metavar="CSV", help="Add keys, such as each account's PI. Repeatable."),
    ] = None,
    rates: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Add costs, at these rates per hour.")
    ] = None,
    allocations: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Add the share spent of each, and when it runs out.")
    ] = None,
    stat: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Add levels over the bins, such as mean,p95,max.")
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Order by a figure or a key; add :asc or :desc to choose."),
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="N", help="Show N groups, and sum the rest.")] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Show only these figures, such as claimed,cost.")
    ] = None,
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
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Total the summaries: hours, utilisation, efficiency, cost, allocations, percentiles and waits.

    \b
    occupancy report --after 30d --by site
    occupancy report --during "last month" --by account --rates rates.csv --out statement.xlsx
    occupancy report --during 2026-Q1 --by partition --stat mean,p95,max
    occupancy report --after 7d --where slot_type=GPU --out week.html
    """
    from etl.report.api import write_report
    from etl.report.asking.question import Question
    from etl.summaries.cluster_store import ClusterStore

    logging.apply()

    def unless_overruled(name: str, value: str | None) -> str | None:
        """A variable that is set for summarize must not stand in the way of --during."""
        source = context.get_parameter_source(name)
        return None if during and source and source.name == "ENVIRONMENT" else value

    question = Question(
        during=during,
        after=unless_overruled("after", after),
        before=unless_overruled("before", before),
        timezone=timezone,
        period=period,
        fill=fill,
        compare=compare,
        by=by or (),
        where=where or (),
        only=only or (),
        lookup=lookup or (),
        rates=rates,
        allocations=allocations,
        stat=stat or (),
        sort=sort,
        top=top,
        columns=columns or (),
        interval=interval,
    )
    out = None if str(out) in ("-", "/dev/stdout") else out and out.expanduser()
    for note in write_report(ClusterStore(connection.open(index)), question, format, out).notes:
        log.warning("%s", note)
    if out:
        log.info("Wrote %s", out)
