"""Runs a job as a command: under its lock, a deadline and signals, with progress, an outcome and metrics."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from etl import streams
from etl.cli.options import LogFormat, LogOptions, setting
from etl.cli.stopping import Stopped, watching
from etl.errors import OccupancyError, UsageError
from etl.timetext import parse_duration

if TYPE_CHECKING:
    from etl.rollup.job import Job
    from etl.rollup.run import Run
    from etl.summaries.row import Row

_LONGEST_DEADLINE = 366 * 86400


@dataclass(frozen=True)
class Supervision:
    deadline: Annotated[str | None, setting("deadline", "DURATION", "Give up after this long.")] = None
    metrics_file: Annotated[
        Path | None, setting("metrics-file", "FILE", "Write a Prometheus textfile about the run.")
    ] = None

    def deadline_seconds(self) -> float | None:
        seconds = None if self.deadline is None else parse_duration(self.deadline, "--deadline")
        if seconds is not None and not 0 < seconds <= _LONGEST_DEADLINE:
            raise UsageError("--deadline must be more than 0s, and at most 366d.")
        return seconds


def run_job(
    define: Callable[[], "Job"],
    supervision: Supervision,
    logging: LogOptions,
    *,
    after: str,
    before: str,
    is_writing: bool,
) -> NoReturn:
    """`after` and `before` are as typed, and name the lock."""
    from etl.cli import outcome
    from etl.cli.progress import progress
    from etl.rollup.job import Mode
    from etl.rollup.lock import AlreadyRunningError, job_lock
    from etl.rollup.metrics_file import MetricsFile
    from etl.rollup.run import Run

    started = time.monotonic()
    logging.apply()
    metrics = MetricsFile(supervision.metrics_file if is_writing else None, after)
    with contextlib.ExitStack() as held:
        try:
            deadline = supervision.deadline_seconds()
            job = define()
            if is_writing:
                held.enter_context(job_lock(str(job.output), after, before))
        except AlreadyRunningError:
            # The run that holds the lock will say how it went.
            raise
        except OccupancyError as error:
            metrics.write(error.exit_code, time.monotonic() - started)
            raise
        shares_screen = job.mode is Mode.DRY_RUN and sys.stdout.isatty()
        wants_bar = sys.stderr.isatty() and logging.log_format is LogFormat.TEXT and not shares_screen
        with progress(wants_bar) as on_progress:
            run = Run(job, _printer(job), on_progress)
            failure = _execute(run, deadline)
        seconds = time.monotonic() - started
        code = outcome.report(run, failure, seconds)
        metrics.write(code, seconds, job.output.name, run.result.figures(), run.result.newest_record)
    raise typer.Exit(code)


def _printer(job: "Job") -> Callable[[list["Row"]], None]:
    import orjson

    dumps, document = orjson.dumps, job.layout.document
    head = b'{"_index":%b,"_id":' % dumps(job.output.name if job.has_output else None)

    def print_rows(rows: list["Row"]) -> None:
        lines = [b"%b%b,%b\n" % (head, dumps(row.id), dumps(document(row))[1:]) for row in rows]
        sys.stdout.buffer.write(b"".join(lines))
        streams.stop_if_unread()

    return print_rows


def _execute(run: "Run", deadline: float | None) -> OccupancyError | Stopped | None:
    with watching((signal.SIGINT, signal.SIGTERM), deadline) as watch:
        try:
            watch.wait_for(run.execute)
        except OccupancyError as failure:
            return failure
        except Stopped as stopped:
            run.stop()
            return stopped
    return None
