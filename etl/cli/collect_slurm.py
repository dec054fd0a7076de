"""`occupancy collect slurm`"""

import math
import sys
import time
from typing import Annotated

import typer

from etl.cli.collect import SpanOptions
from etl.cli.connection import ConnectionOptions
from etl.cli.options import LogOptions, setting, with_option_groups
from etl.errors import ExitCode, UsageError
from etl.log import log
from etl.sources.findings import Findings
from etl.timetext import parse_duration, parse_time

_DEFAULT_AFTER = "2d"


@with_option_groups
def command(
    output: SpanOptions,
    connection: ConnectionOptions,
    logging: LogOptions,
    after: Annotated[
        str | None,
        setting(
            "after",
            "TIME",
            f"A duration before now, or an instant.  [default: {_DEFAULT_AFTER}; all of a file]",
        ),
    ] = None,
    before: Annotated[str | None, setting("before", "TIME", "The later end.  [default: now]")] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            "-M", "--cluster", metavar="NAME", help="The cluster to ask about, or that a file is of."
        ),
    ] = None,
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="The site key of the spans.  [default: the cluster]")
    ] = None,
    slice: Annotated[str, typer.Option(metavar="DURATION", help="How much to ask sacct for at once.")] = "1d",
    file: Annotated[
        str | None,
        typer.Option("--file", metavar="FILE", help="Read saved `sacct --parsable2` output; - is stdin."),
    ] = None,
    zone: Annotated[
        str | None,
        typer.Option(
            "--timezone", metavar="ZONE", help="Of the times in the file: Europe/Berlin.  [default: UTC]"
        ),
    ] = None,
) -> None:
    """Load each run of a Slurm job, and the cluster's capacity less its downtime, as spans."""
    logging.apply()
    now = int(time.time())
    first = parse_time(after or _DEFAULT_AFTER, "--after", now) if after or file is None else -math.inf
    last = parse_time(before, "--before", now) if before else now if file is None else math.inf
    if first >= last or (file is None and first > now):
        raise UsageError(
            f'the window from --after "{after or _DEFAULT_AFTER}" to --before "{before or "now"}" is empty '
            "or in the future.",
            "--after is the earlier end. Times without an offset are UTC.",
        )
    if file is not None:
        faults = _from_file(output, connection, file, zone or "UTC", cluster, site, first, last)
    elif zone:
        raise UsageError("--timezone is for --file.", "Slurm itself is asked for times that need no zone.")
    else:
        faults = _from_slurm(
            output, connection, parse_duration(slice, "--slice"), now, cluster, site, first, last
        )
    for fault in faults:
        log.error("%s", fault)
    if faults:
        raise typer.Exit(ExitCode.NEEDS_ATTENTION)


def _from_slurm(
    output: SpanOptions,
    connection: ConnectionOptions,
    slice_length: float,
    now: int,
    cluster: str | None,
    site: str | None,
    after: float,
    before: float,
) -> list[str]:
    from etl.sources.slurm.collect import Collection, slices
    from etl.sources.slurm.commands import Slurm
    from etl.sources.slurm.stored import Stored

    index = connection.open(output.output_index, "-o", for_writing=True)
    stored = None if output.dry_run else Stored(index)
    # Slurm keeps cluster names in lower case.
    slurm = Slurm(
        index.cluster.access.timeout, cluster and cluster.lower(), "Or raise --timeout, or shorten --slice."
    )
    collection = Collection(slurm, slices(after, before, slice_length, now), now, site, stored)
    output.deliver(output.open(connection), collection.spans(), Findings())
    if stored and collection.outdated:
        stored.delete(collection.outdated)
        log.info("deleted spans that Slurm has since corrected: %d", len(collection.outdated))
    return collection.faults


def _from_file(
    output: SpanOptions,
    connection: ConnectionOptions,
    path: str,
    zone: str,
    cluster: str | None,
    site: str | None,
    after: float,
    before: float,
) -> list[str]:
    from etl.sources.slurm.claims import saved_claims
    from etl.sources.slurm.saved import SavedOutput
    from etl.zones import parse_zone

    name, source = ("standard input", sys.stdin.fileno()) if path == "-" else (path, path)
    try:
        stream = open(source, encoding="utf-8-sig", errors="replace")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"cannot read --file {path}: {error.strerror}.") from None
    with stream:
        saved = SavedOutput(stream, name, parse_zone(zone))
        output.deliver(
            output.open(connection),
            saved_claims(saved, cluster and cluster.lower(), site, after, before),
            Findings(),
        )
    if not saved.problems:
        return []
    return [
        f"{saved.problems:,} of the lines in {name} could not be read; the rest were loaded.\n"
        "Correct them and load the file again: nothing is counted twice."
    ]
