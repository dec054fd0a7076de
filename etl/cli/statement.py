"""`occupancy statement`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from etl.cli.configured import reads_summaries
from etl.cli.options import LogOptions
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.log import log
from etl.options import with_option_groups
from etl.report.asking.options import SummariesIndex
from etl.statement.options import USUAL_INDEX, StatementOptions


@reads_summaries
@with_option_groups
def command(
    *,
    index: SummariesIndex = USUAL_INDEX,
    options: StatementOptions,
    against: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Earlier statements, or the folder of them all: what has changed since becomes adjustments.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Issue the statements into this new folder. Else only totals are shown."
        ),
    ] = None,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Write a statement for each PI, fit to print and to mail, and a summary for finance.

    \b
    occupancy statement --during 2026-03 --by pi --lookup owners.csv --rates rates.csv --out bills/2026-03
    occupancy statement --config site.toml --during 2026-04 --against bills --out bills/2026-04
    occupancy statement --config site.toml --against bills
    """
    from etl.report.rendering.destination import open_destination
    from etl.statement import text
    from etl.statement.folder import require_unused, write_folder
    from etl.statement.ledger import about_neighbours, read_ledger
    from etl.statement.statements import bill, total
    from etl.statement.words import money
    from etl.summaries.cluster_store import ClusterStore

    logging.apply()
    if out:
        require_unused(out := out.expanduser())
        if not options.has_range:
            raise UsageError("--out needs the period.", 'Add --during 2026-03, or --during "last month".')
    earlier = read_ledger(against) if against else None
    billing = bill(ClusterStore(connection.open(index)), options, earlier, time.time())
    if out:
        billing.report.note(*about_neighbours(out, against or (), billing.ledger))
        write_folder(billing, out)
    for note in billing.report.notes:
        log.warning("%s", note)
    if out:
        amount = f"{billing.currency} {money(total(billing.issue.lines))}".strip()
        count = len(billing.statements)
        log.info("Issued %s statement%s for %s in all, in %s", f"{count:,}", "s" * (count != 1), amount, out)
    tables = [text.changes(billing)] if earlier else []
    if not out and billing.issue.months:
        tables.append(text.totals(billing))
    if tables:
        with open_destination(None) as stream:
            print("\n\n".join(map("\n".join, tables)), file=stream)
