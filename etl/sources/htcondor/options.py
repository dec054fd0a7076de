"""The options of `collect htcondor` are declared here, and become a delivery."""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import setting
from etl.sources.delivery import Delivery, SpanOptions
from etl.spans.span import Span
from etl.timetext import parse_time

_DEFAULT_AFTER = "2d"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class HTCondorOptions:
    output: SpanOptions
    collector: Annotated[
        list[str] | None,
        setting("collector", "HOST[:PORT]", "A central manager; repeatable.  [default: COLLECTOR_HOST]"),
    ] = None
    file: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Ask no pool: read history files, or the -json or -long output of condor_status, condor_q "
            "or condor_history. Repeatable; gzip is read; - is standard input.",
        ),
    ] = None
    after: Annotated[
        str | None,
        setting(
            "after",
            "TIME",
            "Read history back to here, or to the last collection if that is earlier.  "
            f"[default: {_DEFAULT_AFTER}; with --file, all of it]",
        ),
    ] = None
    before: Annotated[
        str | None, setting("before", "TIME", "Leave out what started at this time or later.")
    ] = None
    site_attribute: Annotated[
        str, setting("site-attribute", "NAME", "The machine attribute that names its site.")
    ] = "GLIDEIN_Site"
    pool_name: Annotated[
        str, setting("pool-name", "NAME", "The `pool` key of the spans. Keep it the same from run to run.")
    ] = "htcondor"


def define(options: HTCondorOptions, connection: Connection) -> Delivery:
    from etl.sources.htcondor.ledger import Ledger
    from etl.sources.htcondor.stored import Stored, better_account

    now, output, paths = time.time(), options.output, options.file
    since, until = _window(options, now)
    site_attribute, pool_name = options.site_attribute.strip(), options.pool_name.strip()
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
    addresses = [] if paths else _addresses(options.collector or [])

    def read() -> Iterator[Span]:
        if paths:
            from etl.sources.files import require_files
            from etl.sources.htcondor.from_files import FileCollection

            require_files(paths)
            return FileCollection(ledger, paths).spans()

        from etl.sources.htcondor.from_pool import PoolCollection

        return PoolCollection(ledger, addresses, since, now).spans()

    return Delivery(read, store, better_account, ledger.findings, output.dry_run)


def _window(options: HTCondorOptions, now: float) -> tuple[float, float]:
    after, before = options.after, options.before
    since = 0.0 if options.file and after is None else parse_time(after or _DEFAULT_AFTER, "--after", now)
    if since > now:
        raise UsageError(f'--after "{after}" is in the future.', "Times without an offset are UTC.")
    until = parse_time(before, "--before", now) if before else math.inf
    if until <= since:
        raise UsageError(f'--before "{before}" is not later than --after.', "--after is the earlier end.")
    return since, until


def _addresses(given: list[str]) -> list[str]:
    """Each may be a list, as COLLECTOR_HOST is."""
    addresses = list(dict.fromkeys(" ".join(given).replace(",", " ").split()))
    if (given and not addresses) or any("://" in address for address in addresses):
        raise UsageError("--collector takes HOST or HOST:PORT, and no URL.", "The cluster's URL goes in -o.")
    return addresses
