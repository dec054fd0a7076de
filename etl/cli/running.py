"""Runs a job as a command: under its lock, a deadline and signals, with progress, an outcome and metrics."""

import contextlib
import gc
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, Protocol, Self

import typer

from etl import streams
from etl.cli.options import LogFormat, LogOptions, setting
from etl.cli.stopping import Stopped, watching
from etl.errors import OccupancyError, UsageError
from etl.timetext import parse_duration

if TYPE_CHECKING:
    from etl.cluster.client import Index
    from etl.rollup.job import Job
    from etl.rollup.result import Result
    from etl.summaries.row import Rows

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
            from etl.rollup.metrics_file import MetricsFile

            self._metrics = MetricsFile(supervision.metrics_file, after, command)
        self._started = time.monotonic()
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        from etl.rollup.lock import AlreadyRunningError

        with self._held:
            if isinstance(error, AlreadyRunningError):
                return  # The run that holds the lock will say how it went.
            if self._metrics and isinstance(error, OccupancyError):
                self._metrics.write(error.exit_code, self.seconds())

    def seconds(self) -> float:
        return time.monotonic() - self._started

    def lock(self, output: "Index", after: str = "", before: str = "") -> None:
        from etl.rollup.lock import job_lock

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

    def finish(self, code: int, output: "Index", result: "Result") -> NoReturn:
        if self._metrics:
            self._metrics.write(code, self.seconds(), output.name, result.figures(), result.newest_record)
        raise typer.Exit(code)


def wants_bar(logging: LogOptions) -> bool:
    return sys.stderr.isatty() and logging.log_format is LogFormat.TEXT


def run_job(
    define: Callable[[], "Job"],
    supervision: Supervision,
    logging: LogOptions,
    *,
    after: str,
    before: str,
    is_writing: bool,
    command: str = "",
) -> NoReturn:
    """`after` and `before` are as typed, and name the lock. `command` is empty for summarize."""
    with _collector_paused():
        from etl.cli import outcome
        from etl.cli.progress import progress
        from etl.rollup.job import Mode
        from etl.rollup.run import Run

    logging.apply()
    with Supervised(supervision, command=command, after=after, is_writing=is_writing) as supervised:
        job = define()
        supervised.lock(job.output, after, before)
        shares_screen = job.mode is Mode.DRY_RUN and sys.stdout.isatty()
        with progress(wants_bar(logging) and not shares_screen) as on_progress:
            run = Run(job, _printer(job), on_progress)
            failure = supervised.execute(run)
        supervised.finish(outcome.report(run, failure, supervised.seconds()), job.output, run.result)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """For imports, whose many objects live to the end, so that searching them for garbage is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _printer(job: "Job") -> Callable[["Rows"], None]:
    import orjson

    head = b'{"_index":%b,"_id":' % orjson.dumps(job.output.name if job.has_output else None)

    def print_rows(rows: "Rows") -> None:
        encoded = zip(map(orjson.dumps, rows.ids), job.layout.documents(rows), strict=True)
        sys.stdout.buffer.write(b"".join([b"%b%b,%b\n" % (head, id, text[1:]) for id, text in encoded]))
        streams.stop_if_unread()

    return print_rows
