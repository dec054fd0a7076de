"""Tells the operator how a run ended, and what to do next."""

import json
import sys
from dataclasses import replace
from functools import partial

from etl.cli.rerun import rerun_command
from etl.cli.stopping import Stopped
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log
from etl.rollup.concerns import concerns
from etl.rollup.job import Mode
from etl.rollup.run import Run
from etl.timetext import format_instant

_LABELS = {Mode.WRITE: "done", Mode.PLAN: "plan", Mode.DRY_RUN: "dry run"}


def report(run: Run, failure: OccupancyError | Stopped | None, seconds: float) -> int:
    """Returns the exit code."""
    result, mode = run.result, run.job.mode
    if mode is Mode.PLAN:
        for change in result.changes:
            print(json.dumps(change.document()))
    has_got_going = not failure or result.rows
    found = concerns(run.job, result, partial(rerun_command, sys.argv[1:])) if has_got_going else []
    for concern in found:
        log.warning("%s", concern)
    if failure:
        log.error("%s", "\n".join([str(failure), *_how_to_resume(run, failure)]))
    if has_got_going:
        closing_line(
            "stopped" if failure else _LABELS[mode], {**result.figures(), "seconds": round(seconds, 2)}
        )
    if failure:
        return failure.exit_code
    return ExitCode.NEEDS_ATTENTION if found else ExitCode.DONE


def _how_to_resume(run: Run, failure: OccupancyError | Stopped) -> list[str]:
    result, job = run.result, run.job
    if job.mode is Mode.PLAN or (job.mode is Mode.DRY_RUN and not result.rows):
        return []
    if job.mode is Mode.WRITE and not (run.has_begun_writing or isinstance(failure, Stopped)):
        return ["Nothing was written."]
    # Rejected rows can lie anywhere in the window.
    rest = result.window if result.rejected else replace(result.window, after=result.done_until)
    if not rest.bins:
        return ["Every bin was finished."]
    done = f"Bins before {format_instant(rest.after)} are finished. " if rest != result.window else ""
    flags = job.overrides.flags
    if rest.after < result.quiet_before:
        # As part of a window, bins that retention has thinned would be alarms, and open to the overrides.
        rest, flags = rest.since(result.quiet_before), [*flags, "--catch-up"]
    return [f"{done}To resume:", f"  {rerun_command(sys.argv[1:], rest, flags)}"]
