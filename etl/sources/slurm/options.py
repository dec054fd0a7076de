"""The options of `collect slurm` are declared here, and become a delivery."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.options import setting
from etl.sources.delivery import Delivery, SpanOptions
from etl.sources.findings import Findings
from etl.spans.span import Span
from etl.timetext import parse_duration, parse_time

if TYPE_CHECKING:
    from etl.sources.slurm.form import Form

_DEFAULT_AFTER = "2d"


@dataclass(frozen=True)
class FormOptions:
    """These options say what a saved file does not say about itself."""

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


@dataclass(frozen=True)
class SlurmOptions:
    output: SpanOptions
    after: Annotated[
        str | None,
        setting(
            "after",
            "TIME",
            f"A duration before now, or an instant.  [default: {_DEFAULT_AFTER}; all of a file]",
        ),
    ] = None
    before: Annotated[str | None, setting("before", "TIME", "The later end.  [default: now]")] = None
    cluster: Annotated[
        str | None,
        typer.Option(
            "-M", "--cluster", metavar="NAME", help="The cluster to ask about, or that a file is of."
        ),
    ] = None
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="The site key of the spans.  [default: the cluster]")
    ] = None
    slice: Annotated[str, typer.Option(metavar="DURATION", help="How much to ask sacct for at once.")] = "1d"
    file: Annotated[
        list[str] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Ask no cluster: read sacct's saved text or JSON. Repeatable; gzip is read; "
            "- is standard input.",
        ),
    ] = None
    saved: FormOptions = FormOptions()


def define(options: SlurmOptions, connection: Connection) -> Delivery:
    from etl.sources.slurm.conversion import Conversion

    now, output, paths = int(time.time()), options.output, options.file
    first, last = _window(options.after, options.before, now, is_live=not paths)
    # Slurm keeps cluster names in lower case.
    cluster = options.cluster and options.cluster.lower()
    findings = Findings()
    if paths:
        from etl.sources.files import require_files
        from etl.sources.slurm.saved import fuller_account, spans_of_files

        form = options.saved.form()
        conversion = Conversion(findings, cluster, options.site, output.waiting, first, last)

        def read_files() -> Iterator[Span]:
            require_files(paths)
            return spans_of_files(paths, form, conversion)

        return Delivery(read_files, output.open(connection), fuller_account, findings, output.dry_run)

    from etl.sources.slurm.collect import Collection, slices
    from etl.sources.slurm.commands import Slurm
    from etl.spans.store import newer_account

    options.saved.refuse()
    store = output.open(connection)
    collection = Collection(
        Slurm(store.index.cluster.access.timeout, cluster, "Or raise --timeout, or shorten --slice."),
        slices(first, last, parse_duration(options.slice, "--slice"), now),
        now,
        Conversion(findings, site=options.site, with_waits=output.waiting),
        None if output.dry_run else store,
    )
    return Delivery(collection.spans, store, newer_account, findings, output.dry_run)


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
