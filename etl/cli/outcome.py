"""Tells the operator how a run of summarize ended, and what to do next."""

import json
import sys
from dataclasses import replace

from etl.cli.rerun import rerun_command
from etl.cli.stopping import Stopped
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log
from etl.rollup.job import Mode, Run
from etl.rollup.result import Result
from etl.timetext import format_instant

_HOLDS_SHOWN = 10
_LABELS = {Mode.WRITE: "done", Mode.PLAN: "plan", Mode.DRY_RUN: "dry run"}


def report(run: Run, failure: OccupancyError | Stopped | None, seconds: float) -> int:
    """Returns the exit code."""
    result, mode = run.result, run.job.mode
    if mode is Mode.PLAN:
        _print_plan(result)
    concerns = _concerns(result) if not failure or result.rows else []
    for concern in concerns:
        log.warning("%s", concern)
    code = failure.exit_code if failure else ExitCode.NEEDS_ATTENTION if concerns else ExitCode.DONE
    if failure:
        log.error("%s", "\n".join([str(failure), *_way_on(run, failure)]))
        if not result.rows:
            return code
    figures = {**result.figures(), "seconds": round(seconds, 2)}
    closing_line("stopped" if failure else _LABELS[mode], figures)
    return code


def _way_on(run: Run, failure: OccupancyError | Stopped) -> list[str]:
    result = run.result
    if run.job.mode is Mode.PLAN or (run.job.mode is Mode.DRY_RUN and not result.rows):
        return []
    if run.job.mode is Mode.WRITE and not (run.has_begun_writing or isinstance(failure, Stopped)):
        return ["Nothing was written."]
    # Rejected rows can lie anywhere in the window.
    rest = result.window if result.rejected else replace(result.window, after=result.done_until)
    if not rest.bins:
        return ["Every bin was finished."]
    kept = [flag for flag in ("--force", "--allow-empty") if flag in sys.argv]
    done = f"Bins before {format_instant(rest.after)} are finished. " if rest != result.window else ""
    return [f"{done}To resume:", f"  {rerun_command(sys.argv[1:], rest, kept)}"]


def _concerns(result: Result) -> list[str]:
    concerns = [result.truncation] if result.truncation else []
    for change in result.holds[:_HOLDS_SHOWN]:
        assert change.hold
        concerns.append(
            f"held {change.window} ({change.window.bins} bins): {change.hold.reason}.\n"
            "Its rows are untouched. If retention took the records, keep the rows: start --after later.\n"
            "If the source is right:\n"
            f"  {rerun_command(sys.argv[1:], change.window, change.hold.override.split())}"
        )
    if more := result.holds[_HOLDS_SHOWN:]:
        concerns.append(f"{len(more)} more ranges are held; --plan lists them all.")
    if result.hole:
        concerns.append(
            "the stored rows stop before this window, which leaves a hole.\n"
            "Pass --catch-up in future. To fill it now:\n"
            f"  {rerun_command(sys.argv[1:], result.hole)}"
        )
    return concerns


def _print_plan(result: Result) -> None:
    for change in result.changes:
        window, hold = change.window, change.hold
        line = {
            "after": format_instant(window.after),
            "before": format_instant(window.before),
            "bins": window.bins,
        }
        if hold:
            line |= {"action": "hold", "reason": hold.reason, "override": hold.override}
        else:
            line |= {"action": "update", "write": change.written, "delete": change.deleted}
        print(json.dumps(line))
