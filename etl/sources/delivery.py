"""A delivery takes what a collector reads to the index of spans, and tells how that went."""

import math
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from etl.cluster.connection import Connection
from etl.log import log
from etl.sources.findings import Findings
from etl.spans.schema import DEFAULT_INDEX
from etl.spans.span import Span

if TYPE_CHECKING:
    from etl.spans.store import Choice, Saved, SpanStore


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
        """Open the store. This sends no request, so a dry run may call it too."""
        from etl.spans.store import SpanStore

        return SpanStore(connection.open(self.output_index, "-o", for_writing=True))


@dataclass(frozen=True)
class Collected:
    figures: dict[str, int]
    concerns: list[str]
    """These need a person. They have been logged in full."""
    earliest_end: float = math.inf
    """No span that was new or changed ended before this."""


class Output(Protocol):
    @property
    def name(self) -> str: ...


class Collecting(Protocol):
    """Every collector defines one of these from its options. Defining one reads nothing."""

    @property
    def output(self) -> Output: ...

    def execute(self) -> Collected: ...


def concerns_of(findings: Findings) -> list[str]:
    doubts = [f"{kind.what}: {count:,}" for kind, count in findings.doubts.items() if kind.needs_attention]
    return [*doubts, *findings.faults]


@dataclass(frozen=True)
class Delivery:
    read: Callable[[], Iterable[Span]]
    """If the call itself fails, the index is left untouched."""
    store: "SpanStore"
    choose: "Choice"
    findings: Findings
    is_dry_run: bool

    @property
    def output(self) -> Output:
        return self.store.index

    def execute(self) -> Collected:
        """Store or print the spans as they come, then log the findings and a closing line."""
        from etl.spans.store import Saved

        started, spans = time.monotonic(), self.read()
        try:
            if self.is_dry_run:
                saved = Saved(spans=_print(self.output.name, spans))
            else:
                saved = self.store.save(spans, self.choose)
        finally:
            self.findings.report()
        self._log_closing_line(saved, time.monotonic() - started)
        figures = {
            "records": saved.spans,
            "written": saved.spans - saved.unchanged,
            "unchanged": saved.unchanged,
            "deleted": saved.deleted,
        }
        return Collected(figures, concerns_of(self.findings), saved.earliest_end)

    def _log_closing_line(self, saved: "Saved", seconds: float) -> None:
        if saved.deleted:
            log.info("deleted spans that the scheduler has since corrected: %s", f"{saved.deleted:,}")
        verb, noun = "would store" if self.is_dry_run else "stored", "span" if saved.spans == 1 else "spans"
        parts = [
            f"{verb} {saved.spans:,} {noun} in {self.output} ({seconds:.1f} s)",
            self.findings.account_of_jobs(),
        ]
        if saved.outdated:
            parts.append(f"left out as older than what is stored: {saved.outdated:,}")
        fields = {
            "spans": saved.spans,
            "dry_run": self.is_dry_run,
            "seconds": round(seconds, 3),
            "unchanged": saved.unchanged,
            "outdated": saved.outdated,
            "deleted": saved.deleted,
            "jobs": dict(self.findings.jobs),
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
