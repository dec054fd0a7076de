"""`occupancy collect htcondor`"""

import math
import re
import time
from pathlib import Path
from typing import Annotated

import typer

from etl.cli.collect import MoreFiles, SpanOptions
from etl.cli.options import EXTRA_ARGUMENT, LogOptions
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import setting, with_option_groups
from etl.timetext import parse_time

_DEFAULT_AFTER = "2d"
_LONGEST_NAME = 200


@with_option_groups
def command(
    *,
    output: SpanOptions,
    collector: Annotated[
        list[str] | None,
        setting("collector", "HOST[:PORT]", "A central manager; repeatable.  [default: COLLECTOR_HOST]"),
    ] = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Ask no pool: read history files, or the -json or -long output of condor_status, condor_q "
            "or condor_history. Repeatable; gzip is read; - is standard input.",
        ),
    ] = None,
    more: MoreFiles = None,
    after: Annotated[
        str | None,
        setting(
            "after",
            "TIME",
            "Read history back to here, or to the last collection if that is earlier.  "
            f"[default: {_DEFAULT_AFTER}; with --file, all of it]",
        ),
    ] = None,
    before: Annotated[
        str | None, setting("before", "TIME", "Leave out what started at this time or later.")
    ] = None,
    site_attribute: Annotated[
        str, setting("site-attribute", "NAME", "The machine attribute that names its site.")
    ] = "GLIDEIN_Site",
    pool_name: Annotated[
        str, setting("pool-name", "NAME", "The `pool` key of the spans. Keep it the same from run to run.")
    ] = "htcondor",
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Load an HTCondor pool's machines as offered spans, and each run of each job as a claimed span.

    Run it every few minutes: a collector knows only the machines that are up now.
    Exits 3 if a schedd did not answer, or its history has a gap; everything else is still loaded.
    """
    logging.apply()
    from etl.sources.htcondor.ledger import Ledger
    from etl.sources.htcondor.stored import Stored, better_account

    if more and not file:
        raise UsageError(EXTRA_ARGUMENT, "A file goes after --file, a host after --collector.")
    now = time.time()
    since = 0.0 if file and after is None else parse_time(after or _DEFAULT_AFTER, "--after", now)
    if since > now:
        raise UsageError(f'--after "{after}" is in the future.', "Times without an offset are UTC.")
    until = parse_time(before, "--before", now) if before else math.inf
    if until <= since:
        raise UsageError(f'--before "{before}" is not later than --after.', "--after is the earlier end.")
    site_attribute, pool_name = site_attribute.strip(), pool_name.strip()
    if not re.fullmatch(r"[A-Za-z_]\w*", site_attribute, re.ASCII):
        raise UsageError(
            f'--site-attribute "{site_attribute}" is not the name of an attribute.',
            "Give one name, such as GLIDEIN_ResourceName, and no expression.",
        )
    if not 0 < len(pool_name) <= _LONGEST_NAME or not pool_name.isprintable():
        raise UsageError(f"--pool-name must have 1 to {_LONGEST_NAME} printable characters.")
    store = output.open(connection)
    stored = Stored(None if output.dry_run else store, pool_name, output.waiting)
    ledger = Ledger(stored, site_attribute, since, until)
    if file:
        from etl.sources.files import require_files
        from etl.sources.htcondor.from_files import FileCollection

        paths = [*file, *map(Path, more or ())]
        require_files(paths)
        spans = FileCollection(ledger, paths).spans()
    else:
        from etl.sources.htcondor.from_pool import PoolCollection

        spans = PoolCollection(ledger, _addresses(collector or []), since, now).spans()
    output.deliver(store, spans, ledger.findings, better_account)


def _addresses(given: list[str]) -> list[str]:
    """Each may be a list, as COLLECTOR_HOST is."""
    addresses = list(dict.fromkeys(" ".join(given).replace(",", " ").split()))
    if (given and not addresses) or any("://" in address for address in addresses):
        raise UsageError("--collector takes HOST or HOST:PORT, and no URL.", "The cluster's URL goes in -o.")
    return addresses
