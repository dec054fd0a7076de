"""These functions are `summarize` for Python programs. Nothing here prints, exits or handles a signal."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import orjson

from etl.errors import ExitCode, OccupancyError
from etl.options import with_option_groups
from etl.records.binning.tuning import Tuning
from etl.rollup.concerns import concerns
from etl.rollup.job import define_job
from etl.rollup.options import Manner, Places, Subject, SummarizeOptions
from etl.rollup.run import Run
from etl.summaries.row import Rows
from etl.timetext import format_instant
from etl.window import Window


@dataclass(frozen=True)
class Summary:
    """A summary is what `summarize` did or, with `plan`, would do. `bins` and `held` count bins."""

    bins: int
    records: int
    skipped: int
    rows: int
    written: int
    unchanged: int
    deleted: int
    held: int
    changes: list[dict[str, Any]]
    """It has each range of bins that was changed or held, as `--plan` prints it."""


class NeedsAttentionError(OccupancyError):
    """The run finished, but something needs a person, as when the command exits 3."""

    exit_code = ExitCode.NEEDS_ATTENTION

    def __init__(self, found: list[str], summary: Summary) -> None:
        super().__init__("\n".join(found))
        self.summary = summary


@with_option_groups
def summarize(options: SummarizeOptions) -> Summary:
    """Roll records up into time bins, and make the output index agree with them.

    The keywords are the options of `occupancy summarize`. A time with no zone is UTC.
    """
    return _judged(Run(define_job(options)))


@with_option_groups
def rows(subject: Subject, tuning: Tuning, places: Places) -> list[dict[str, Any]]:
    """Return the rows that `summarize` would store, each with its `_id`, by time and then key."""
    job = define_job(SummarizeOptions(subject, Manner(dry_run=True), tuning=tuning, places=places))
    documents: list[dict[str, Any]] = []

    def collect(bin_rows: Rows) -> None:
        encoded = zip(bin_rows.ids, job.encoder.documents(bin_rows), strict=True)
        documents.extend({"_id": id, **orjson.loads(document)} for id, document in encoded)

    _judged(Run(job, collect))
    return documents


def _judged(run: Run) -> Summary:
    outcome = run.execute()
    summary = Summary(**outcome.figures(), changes=[change.document() for change in outcome.changes])
    if found := concerns(run.job, outcome, _call_for):
        raise NeedsAttentionError(found, summary)
    return summary


def _call_for(window: Window, words: Sequence[str]) -> str:
    edges = [f'after="{format_instant(window.after)}"', f'before="{format_instant(window.before)}"']
    switches = [
        f"{word[2:].replace('-', '_')}=True"
        for word in words
        if word.startswith("--") and word != "--only-for"
    ]
    choices = [shlex.split(word)[0] for flag, word in pairwise(words) if flag == "--only-for"]
    return f"summarize(..., {', '.join([*edges, *switches, *([f'only_for={choices}'] if choices else [])])})"
