"""Tells the operator how a run ended, and what to do next."""

import json
from dataclasses import replace

from etl.cli.stopping import Stopped
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log
from etl.rollup.concerns import Rerun, concerns
from etl.rollup.run import Run
from etl.timetext import format_instant


def report(run: Run, failure: OccupancyError | Stopped | None, seconds: float, rerun: Rerun) -> int:
    """Returns the exit code."""
    outcome, manner = run.outcome, run.job.manner
    if manner.plan:
        for change in outcome.changes:
            print(json.dumps(change.document()))
    has_got_going = not failure or outcome.rows
    found = concerns(run.job, outcome, rerun) if has_got_going else []
    for concern in found:
        log.warning("%s", concern)
    if failure:
        log.error("%s", "\n".join([str(failure), *_how_to_resume(run, failure, rerun)]))
    if has_got_going:
        label = "stopped" if failure else "plan" if manner.plan else "dry run" if manner.dry_run else "done"
        closing_line(label, {**outcome.figures(), "seconds": round(seconds, 2)})
    if failure:
        return failure.exit_code
    return ExitCode.NEEDS_ATTENTION if found else ExitCode.DONE


def _how_to_resume(run: Run, failure: OccupancyError | Stopped, rerun: Rerun) -> list[str]:
    outcome, manner = run.outcome, run.job.manner
    if manner.plan or (manner.dry_run and not outcome.rows):
        return []
    if manner.is_writing and not (run.has_begun_writing or isinstance(failure, Stopped)):
        return ["Nothing was written."]
    # Rejected rows can lie anywhere in the window.
    rest = outcome.window if outcome.rejected else replace(outcome.window, after=outcome.done_until)
    if not rest.bins:
        return ["Every bin was finished."]
    done = f"Bins before {format_instant(rest.after)} are finished. " if rest != outcome.window else ""
    flags = [*manner.overrides.flags, *manner.overrides.scope]
    if rest.after < outcome.quiet_before:
        # As part of a window, bins that retention has thinned would be alarms, and open to the overrides.
        rest, flags = rest.since(outcome.quiet_before), [*flags, "--catch-up"]
    return [f"{done}To resume:", f"  {rerun(rest, flags)}"]
