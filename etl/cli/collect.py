"""What the `collect` commands share: where spans go, and the closing line."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import typer

from etl.cli.connection import ConnectionOptions
from etl.log import log
from etl.spans.span import DEFAULT_INDEX, Span


@dataclass(frozen=True)
class SpanOptions:
    # No OCCUPANCY_OUTPUT_INDEX here: that names the summaries, which spans must not land among.
    output_index: Annotated[
        str,
        typer.Option(
            "-o",
            "--output-index",
            envvar="OCCUPANCY_SPANS_INDEX",
            show_envvar=False,
            metavar="[URL/]INDEX",
            help="Where spans are stored.",
        ),
    ] = DEFAULT_INDEX
    dry_run: Annotated[
        bool, typer.Option("-y", "--dry-run", help="Print each span as a JSON line, and store nothing.")
    ] = False

    def deliver(self, connection: ConnectionOptions, spans: Iterable[Span]) -> int:
        """Store or print `spans` as they come, log the closing line, and return their number."""
        from etl.spans import index as span_index

        started = time.monotonic()
        index = connection.open(self.output_index, "-o", for_writing=True)
        count = span_index.print_spans(index.name, spans) if self.dry_run else span_index.store(index, spans)
        seconds = time.monotonic() - started
        log.info(
            "%s %s %s in %s (%.1f s)",
            "would store" if self.dry_run else "stored",
            f"{count:,}",
            "span" if count == 1 else "spans",
            index,
            seconds,
            extra={"fields": {"spans": count, "dry_run": self.dry_run, "seconds": round(seconds, 3)}},
        )
        return count
