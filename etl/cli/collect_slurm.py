"""`occupancy collect slurm`"""

import math
import time
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.collect import MoreFiles, SpanOptions
from etl.cli.options import EXTRA_ARGUMENT, LogOptions
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import setting, with_option_groups
from etl.sources.findings import Findings
from etl.timetext import parse_duration, parse_time

if TYPE_CHECKING:
    from etl.sources.slurm.form import Form

_DEFAULT_AFTER = "2d"


@dataclass(frozen=True)
class FormOptions:
    """What a saved file does not say about itself."""

    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Of the times in the files: Europe/Berlin.  [default: UTC]"),
    ] = None
    columns: Annotated[
        str | None,
        typer.Option(metavar="JobID,...", help="For files with no header: what sacct's --format was."),
    ] = None
    delimiter: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="What sacct's --delimiter was.  [default: as in the header]"),
    ] = None
    date_order: Annotated[
        str | None,
        typer.Option(metavar="dmy|mdy", help="For files in which no date shows what 03/04/2026 means."),
    ] = None

    def form(self) -> "Form":
        from etl.sources.slurm.form import parse_form

        return parse_form(self.timezone, self.columns, self.delimiter, self.date_order)

    def refuse(self) -> None:
        for option in fields(self):
            if getattr(self, option.name):
                raise UsageError(
                    f"--{option.name.replace('_', '-')} is for --file.",
                    "Slurm itself is asked for output that needs no such option.",
                )


@with_option_groups
def command(
    *,
    output: SpanOptions,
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
        list[str] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Ask no cluster: read sacct's saved text or JSON. Repeatable; gzip is read; "
            "- is standard input.",
        ),
    ] = None,
    more: MoreFiles = None,
    saved: FormOptions,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Load each run of a Slurm job, and the cluster's capacity less its downtime, as spans."""
    from etl.sources.slurm.conversion import Conversion

    logging.apply()
    if more and not file:
        raise UsageError(EXTRA_ARGUMENT, "A file goes after --file. See `occupancy collect slurm --help`.")
    now = int(time.time())
    first, last = _window(after, before, now, is_live=not file)
    # Slurm keeps cluster names in lower case.
    cluster = cluster and cluster.lower()
    findings = Findings()
    if file:
        from etl.sources.files import require_files
        from etl.sources.slurm.saved import fuller_account, spans_of_files

        paths, form = [*file, *(more or ())], saved.form()
        require_files(paths)
        store = output.open(connection)
        spans = spans_of_files(paths, form, Conversion(findings, cluster, site, output.waiting, first, last))
        output.deliver(store, spans, findings, fuller_account)
    else:
        from etl.sources.slurm.collect import Collection, slices
        from etl.sources.slurm.commands import Slurm

        saved.refuse()
        store = output.open(connection)
        collection = Collection(
            Slurm(store.index.cluster.access.timeout, cluster, "Or raise --timeout, or shorten --slice."),
            slices(first, last, parse_duration(slice, "--slice"), now),
            now,
            Conversion(findings, site=site, with_waits=output.waiting),
            None if output.dry_run else store,
        )
        output.deliver(store, collection.spans(), findings)


def _window(after: str | None, before: str | None, now: int, *, is_live: bool) -> tuple[float, float]:
    first = parse_time(after or _DEFAULT_AFTER, "--after", now) if after or is_live else -math.inf
    last = parse_time(before, "--before", now) if before else now if is_live else math.inf
    if first >= last or (is_live and first > now):
        raise UsageError(
            f'the window from --after "{after or _DEFAULT_AFTER}" to --before "{before or "now"}" is empty '
            "or in the future.",
            "--after is the earlier end. Times without an offset are UTC.",
        )
    return first, last
