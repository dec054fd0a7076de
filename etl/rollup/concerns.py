"""A concern says in words what a finished run needs a person for."""

from collections.abc import Callable, Sequence

from etl.metric import amount_text
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.outcome import Change, Outcome
from etl.timetext import format_duration, format_instant
from etl.window import Window

_HOLDS_SHOWN = 10
_METRICS_SHOWN = 4
_ADVICE = {
    Risk.MISSING_FIELD: "Check that the input is the right index, and has all its fields.",
    Risk.TRUNCATED: "Reindex the source first.",
    Risk.PREDECESSORS_ROW: "Check that the group was relabelled, and that its records did not expire.",
    Risk.REPLACED_RECORDS: "If retention took the records, start --after later. If these metrics fall in "
    "the ordinary course of things, list them as `drifting` in the profile.",
}
_RETENTION_ADVICE = "If retention took the records, keep the rows: start --after later."

Rerun = Callable[[Window, Sequence[str]], str]
"""A rerun says how to repeat the run over a window, with some more flags."""


def concerns(job: AnyJob, outcome: Outcome, rerun: Rerun) -> list[str]:
    found = [outcome.truncation] if outcome.truncation else []
    found += [_held(job, change, rerun) for change in outcome.holds[:_HOLDS_SHOWN]]
    if more := outcome.holds[_HOLDS_SHOWN:]:
        found.append(f"{len(more)} more ranges are held; --plan lists them all.")
    if outcome.hole:
        found.append(
            "the stored rows stop before this window, which leaves a hole.\n"
            f"Pass --catch-up in future. To fill it now:\n  {rerun(outcome.hole, ())}"
        )
    if outcome.doubtful:
        found.append(
            f"{outcome.doubtful} ({outcome.doubtful.bins} bins) is possibly incomplete: nothing ran then, "
            "and the source has since dropped its oldest records.\n"
            "Rows made from the records that are left have complete = false."
        )
    if outcome.is_silent:
        found.append(_silence(job, outcome.newest_record))
    return found


def _held(job: AnyJob, change: Change, rerun: Rerun) -> str:
    bins, reasons = f"{change.window} ({change.window.bins} bins)", change.reason
    if job.manner.dry_run:
        return f"in {bins}, {reasons}.\nRun it again."
    if not change.flags:
        return f"held {bins}: {reasons}.\nIts rows are untouched. The next run tries again."
    flags = list(dict.fromkeys([*job.manner.overrides.flags, *change.flags]))
    return (
        f"held {bins}: {reasons}.\n"
        f"Its rows are untouched. {_ADVICE.get(change.holds[0], _RETENTION_ADVICE)}\n"
        f"If the source is right, this replaces them{_removal(job, change)}:\n"
        f"  {rerun(change.window, flags)}"
    )


def _removal(job: AnyJob, change: Change) -> str:
    kinds, steady = job.source.shape.kinds, job.source.shape.mutability.steady
    names = sorted((n for n in kinds if n in change.removed), key=lambda n: n not in steady)
    shown = [amount_text(name, change.removed[name], kinds[name]) for name in names[:_METRICS_SHOWN]]
    others = f" and some of {len(names) - len(shown)} more metrics" if names[len(shown) :] else ""
    return f", and removes {', '.join(shown)}{others}" if shown else ""


def _silence(job: AnyJob, newest: float | None) -> str:
    fix = "Check what feeds the index. When its records are in, summarize the time that it missed."
    if newest is None:
        return f"the source has no records up to now, and --max-silence is set.\n{fix}"
    age = format_duration(max(60, (job.now - newest) // 60 * 60))
    return f"the source is silent: its newest record is from {format_instant(newest)}, {age} ago.\n{fix}"
