"""Runs a job as a command: under its lock, a deadline and signals, with progress, an outcome and metrics."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Protocol, Self

import typer

from etl import streams
from etl.cli.lock import AlreadyRunningError, job_lock
from etl.cli.options import LogFormat, LogOptions
from etl.cli.stopping import Stopped, watching
from etl.errors import OccupancyError
from etl.log import log
from etl.supervision import Supervision
from etl.timetext import format_duration

if TYPE_CHECKING:
    from etl.cli.metrics_file import Reading
    from etl.rollup.job import AnyJob
    from etl.rollup.options import SummarizeOptions
    from etl.summaries.row import Rows
    from etl.summaries.store import Store
    from etl.tiers.options import CoarsenOptions


class Work(Protocol):
    def execute(self) -> object: ...

    def stop(self) -> None:
        """Is called from another thread than `execute`'s."""


class Supervised:
    """One run of a scheduled command, as a context. An error that escapes it goes into the metrics file."""

    def __init__(self, supervision: Supervision, *, command: str, after: str, is_writing: bool) -> None:
        self._supervision = supervision
        self._is_writing = is_writing
        self._metrics = None
        if is_writing and supervision.metrics_file is not None:
            from etl.cli.metrics_file import MetricsFile

            self._metrics = MetricsFile(supervision.metrics_file, after, command)
        self._started = time.monotonic()
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._held:
            if isinstance(error, AlreadyRunningError):
                return  # The run that holds the lock will say how it went.
            if self._metrics and isinstance(error, OccupancyError):
                self._metrics.write(error.exit_code, self.seconds())

    def seconds(self) -> float:
        return time.monotonic() - self._started

    def lock(self, output: "Store | Path", after: str = "", before: str = "") -> None:
        if self._is_writing:
            self._held.enter_context(job_lock(str(output), after, before))

    def execute(self, work: Work) -> OccupancyError | Stopped | None:
        """Returns what ended it early, if anything did."""
        with watching((signal.SIGINT, signal.SIGTERM), self._supervision.deadline_seconds()) as watch:
            try:
                watch.wait_for(work.execute)
            except OccupancyError as failure:
                return failure
            except Stopped as stopped:
                work.stop()
                return stopped
        return None

    def finish(
        self,
        code: int,
        output: str,
        figures: dict[str, int],
        newest_record: float | None = None,
        steps: "list[Reading] | None" = None,
    ) -> NoReturn:
        if self._metrics:
            self._metrics.write(code, self.seconds(), output, figures, newest_record, steps)
        raise typer.Exit(code)


def wants_bar(logging: LogOptions) -> bool:
    return sys.stderr.isatty() and logging.log_format is LogFormat.TEXT


def run_job(
    command: str,
    options: "SummarizeOptions | CoarsenOptions",
    define: Callable[[], "AnyJob"],
    supervision: Supervision,
    logging: LogOptions,
    window_as_typed: tuple[str, str],
) -> NoReturn:
    from etl.cli import outcome
    from etl.cli.progress import progress
    from etl.rollup.run import Run
    from etl.rollup.suggesting import suggestion

    manner = options.manner
    # The metrics of summarize have no label for the command.
    label = "" if command == "summarize" else command
    with Supervised(
        supervision, command=label, after=window_as_typed[0], is_writing=manner.is_writing
    ) as supervised:
        job = define()
        announce(job)
        supervised.lock(job.store, *window_as_typed)
        with progress(wants_bar(logging) and not (manner.dry_run and sys.stdout.isatty())) as on_progress:
            run = Run(job, _printer(job), on_progress)
            failure = supervised.execute(run)
        code = outcome.report(run, failure, supervised.seconds(), partial(suggestion, command, options))
        supervised.finish(code, job.store.name, run.outcome.figures(), run.outcome.newest_record)


def announce(job: "AnyJob") -> None:
    output = str(job.store) if job.has_output else "standard output"
    log.info(
        "%s -> %s, %s UTC, every %s",
        *(job.source, output, job.window, format_duration(job.window.interval)),
        extra={"fields": {"input": str(job.source), "output": output}},
    )


def _printer(job: "AnyJob") -> Callable[["Rows"], None]:
    import orjson

    head = b'{"_index":%b,"_id":' % orjson.dumps(job.store.name if job.has_output else None)

    def print_rows(rows: "Rows") -> None:
        encoded = zip(map(orjson.dumps, rows.ids), job.encoder.documents(rows), strict=True)
        sys.stdout.buffer.write(b"".join([b"%b%b,%b\n" % (head, id, text[1:]) for id, text in encoded]))
        streams.stop_if_unread()

    return print_rows
