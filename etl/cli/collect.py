"""What the `collect` commands share: where spans go, and the closing line."""

import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cluster.connection import Connection
from etl.errors import ExitCode
from etl.log import log
from etl.sources.findings import Findings
from etl.spans.schema import DEFAULT_INDEX
from etl.spans.span import Span

if TYPE_CHECKING:
    from etl.spans.store import Choice, Saved, SpanStore

MoreFiles = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="More files for --file, so that `--file *.gz` works."),
]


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
    waiting: Annotated[
        bool,
        typer.Option("--waiting", help="Also store each job's wait in the queue, pending jobs included."),
    ] = False

    def open(self, connection: Connection) -> "SpanStore":
        """Sends no request, so a dry run may call it too."""
        from etl.spans.store import SpanStore

        return SpanStore(connection.open(self.output_index, "-o", for_writing=True))

    def deliver(
        self, store: "SpanStore", spans: Iterable[Span], findings: Findings, choose: "Choice | None" = None
    ) -> None:
        """Store or print `spans` as they come, then report. Exits 3 if the findings need a person."""
        from etl.spans.store import Saved, newer_account

        started = time.monotonic()
        try:
            if self.dry_run:
                saved = Saved(spans=_print(store.index.name, spans))
            else:
                saved = store.save(spans, choose or newer_account)
        finally:
            findings.report()
        self._log_closing_line(str(store.index), saved, findings, time.monotonic() - started)
        if findings.needs_attention:
            raise typer.Exit(ExitCode.NEEDS_ATTENTION)

    def _log_closing_line(self, index: str, saved: "Saved", findings: Findings, seconds: float) -> None:
        if saved.deleted:
            log.info("deleted spans that the scheduler has since corrected: %s", f"{saved.deleted:,}")
        verb, noun = "would store" if self.dry_run else "stored", "span" if saved.spans == 1 else "spans"
        parts = [f"{verb} {saved.spans:,} {noun} in {index} ({seconds:.1f} s)", findings.account_of_jobs()]
        if saved.outdated:
            parts.append(f"left out as older than what is stored: {saved.outdated:,}")
        fields = {
            "spans": saved.spans,
            "dry_run": self.dry_run,
            "seconds": round(seconds, 3),
            "unchanged": saved.unchanged,
            "outdated": saved.outdated,
            "deleted": saved.deleted,
            "jobs": dict(findings.jobs),
        }
        log.info("%s", "; ".join(filter(None, parts)), extra={"fields": fields})


def _print(index_name: str, spans: Iterable[Span]) -> int:
    import orjson

    printed = 0
    for span in spans:
        line = {"_index": index_name, "_id": span.id, **span.document()}
        sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        printed += 1
    return printed
