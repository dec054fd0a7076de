"""`occupancy summarize`"""

import contextlib
import signal
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.job_options import ENVIRONMENT_HELP, JobOptions
from etl.cli.options import LogFormat, LogOptions, StoredScripts, setting, with_option_groups
from etl.cli.stopping import Stopped, watching
from etl.errors import OccupancyError, UsageError
from etl.timetext import parse_duration

if TYPE_CHECKING:
    from etl.rollup.job import Job, Run

_LONGEST_DEADLINE = 366 * 86400


@dataclass(frozen=True)
class RunOptions:
    dry_run: Annotated[
        bool, typer.Option("-y", "--dry-run", help="Print the rows as JSON lines; write nothing.")
    ] = False
    plan: Annotated[
        bool, typer.Option("--plan", help="Say what would be written, deleted and held; write nothing.")
    ] = False
    catch_up: Annotated[
        bool, typer.Option("--catch-up", help="Widen the window back to the newest stored row.")
    ] = False
    force: Annotated[bool, typer.Option("--force", help="Replace bins that would otherwise be held.")] = False
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="With --force: let a bin lose all its rows.")
    ] = False
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Write unchanged rows too, to undo edits made by hand.")
    ] = False
    deadline: Annotated[str | None, setting("deadline", "DURATION", "Give up after this long.")] = None
    metrics_file: Annotated[
        Path | None, setting("metrics-file", "FILE", "Write a Prometheus textfile about the run.")
    ] = None
    stored_scripts: StoredScripts = False
    chunk_bins: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="The most bins to compute at once.")
    ] = 256
    page_size: Annotated[
        int, typer.Option(min=1, max=2000, metavar="N", help="The most groups to ask for at once.")
    ] = 2000

    def check(self) -> None:
        if self.dry_run and self.plan:
            raise UsageError(
                "give --dry-run (print the rows) or --plan (compare with the stored ones), not both."
            )
        if self.allow_empty and not self.force:
            raise UsageError("--allow-empty deletes history, and so needs --force too.")

    def deadline_seconds(self) -> float | None:
        seconds = None if self.deadline is None else parse_duration(self.deadline, "--deadline")
        if seconds is not None and not 0 < seconds <= _LONGEST_DEADLINE:
            raise UsageError("--deadline must be more than 0s, and at most 366d.")
        return seconds

    def applied_to(self, job: "Job") -> "Job":
        from etl.rollup.job import Mode
        from etl.rollup.plan import Overrides
        from etl.rollup.scripted.aggregator import Tuning

        return replace(
            job,
            mode=Mode.DRY_RUN if self.dry_run else Mode.PLAN if self.plan else Mode.WRITE,
            overrides=Overrides(self.force, self.allow_empty, self.rewrite),
            catch_up=self.catch_up,
            tuning=Tuning(self.chunk_bins, self.page_size, self.stored_scripts),
        )


@with_option_groups
def command(
    options: JobOptions,
    how: RunOptions,
    connection: ConnectionOptions,
    output_connection: OutputOptions,
    logging: LogOptions,
) -> None:
    """Roll records with a lifetime up into exact time bins, and make the output index agree with them."""
    started = time.monotonic()
    logging.apply()
    how.check()
    deadline = how.deadline_seconds()
    job = how.applied_to(options.job(connection, output_connection, uses_output=not how.dry_run))

    from etl.cli import outcome
    from etl.cli.progress import progress
    from etl.rollup.job import Mode, Run
    from etl.rollup.lock import job_lock

    is_writing = job.mode is Mode.WRITE
    lock = (
        job_lock(str(job.output), options.after, options.before) if is_writing else contextlib.nullcontext()
    )
    is_watched = sys.stderr.isatty() and logging.log_format is LogFormat.TEXT
    with lock:
        with progress(is_watched and not (how.dry_run and sys.stdout.isatty())) as on_progress:
            run = Run(job, sys.stdout.buffer, on_progress)
            failure = _execute(run, deadline)
        seconds = time.monotonic() - started
        code = outcome.report(run, failure, seconds)
        if how.metrics_file and is_writing:
            from etl.rollup.metrics_file import write_metrics

            labels = {"output": job.output.name, "after": options.after}
            write_metrics(how.metrics_file, labels, run.result.figures(), code, time.time(), seconds)
    raise typer.Exit(code)


command.__doc__ = f"{command.__doc__}\n{ENVIRONMENT_HELP}"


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
