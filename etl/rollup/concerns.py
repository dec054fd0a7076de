"""A concern says in words what a finished run needs a person for."""

import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from etl.metric import Kind, amount_text
from etl.rollup.history.pruned import Latecomers
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.outcome import Change, Outcome
from etl.summaries.row import Key
from etl.summaries.shape import leading_first
from etl.text import printable
from etl.timetext import format_duration, format_instant
from etl.window import Window

_HOLDS_SHOWN = 10
_METRICS_SHOWN = 4
_GROUPS_SHOWN = 3
_MOST_VALUES_CHOSEN = 10
_ADVICE = {
    Risk.MISSING_FIELD: "Check that the input is the right index, and has all its fields.",
    Risk.TRUNCATED: "Reindex the source first.",
    Risk.PREDECESSORS_ROW: "Check that the group was relabelled, and that its records did not expire.",
    Risk.REPLACED_RECORDS: "If these metrics fall in the ordinary course of things, list them as "
    "`drifting` in the profile.",
}

Rerun = Callable[[Window, Sequence[str]], str]
"""A rerun says how to repeat the run over a window, with some more words."""


def concerns(job: AnyJob, outcome: Outcome, rerun: Rerun) -> list[str]:
    found = [outcome.truncation] if outcome.truncation else []
    if holds := outcome.holds:
        found.append("\n".join([*_held(job, holds), *_ways_out(job, holds, outcome.erased, rerun)]))
    if outcome.latecomers and outcome.latecomers.days:
        found.append(_late(job, outcome.latecomers))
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
    if outcome.silent:
        found.append(_silence(job, outcome.silent))
    return found


def _held(job: AnyJob, holds: list[Change]) -> Iterator[str]:
    for change in holds[:_HOLDS_SHOWN]:
        whose = f", for {_named(job, change.groups)}" if any(change.groups) else ""
        verb = "in" if job.manner.dry_run else "held"
        yield f"{verb} {change.window} ({change.window.bins} bins): {change.reason}{whose}."
    if more := holds[_HOLDS_SHOWN:]:
        yield f"{len(more)} more ranges are held; --plan lists them all."


def _ways_out(job: AnyJob, holds: list[Change], erased: list[Change], rerun: Rerun) -> Iterator[str]:
    """Give one command for each way to end all the holds."""
    if not (holds := [change for change in holds if change.flags]):
        yield "Run it again." if job.manner.dry_run else "Its rows are untouched. The next run tries again."
        return
    risks = [risk for risk in Risk if any(risk in change.holds for change in holds)]
    yield " ".join(["The rows keep what they hold.", *(_ADVICE[risk] for risk in risks if risk in _ADVICE)])
    if withheld := _amounts(job, sum((change.withheld for change in holds), Counter())):
        yield f"Not stored, since it may be counted there already: {withheld}."
    window = replace(holds[0].window, before=holds[-1].window.before)
    chosen = _choice_of(job, [change.groups for change in holds])
    if any(risk.is_loss for risk in risks):
        effect = "keeps them, adds what was not stored," if withheld else "keeps them"
        keep = rerun(window, ["--keep", *chosen])
        yield f"If the records are gone for good, this {effect} and ends the alarm: {keep}"
    holds = [*erased, *holds]
    window = replace(window, after=min(change.window.after for change in holds))
    flags = dict.fromkeys([*job.manner.overrides.flags, *(flag for change in holds for flag in change.flags)])
    flags.pop("--keep", None)
    removed = _amounts(job, sum((change.removed for change in holds), Counter()))
    yield f"If the source is right, this replaces them{removed and f', and removes {removed}'}:"
    yield f"  {rerun(window, [*flags, *chosen])}"


def _named(job: AnyJob, groups: Collection[Key]) -> str:
    keys = job.source.shape.keys
    shown = [
        " ".join(map("=".join, zip(keys, group, strict=True))) for group in sorted(groups)[:_GROUPS_SHOWN]
    ]
    more = f" and {len(groups) - len(shown):,} more groups" if len(groups) > len(shown) else ""
    return printable("; ".join(shown)) + more


def _choice_of(job: AnyJob, held: Sequence[Collection[Key]]) -> list[str]:
    """Narrow a command to the held groups, as far as a few values of their keys describe them."""
    if not all(held):
        return []
    columns = zip(*(group for groups in held for group in groups), strict=True)
    values = {key: sorted(set(column)) for key, column in zip(job.source.shape.keys, columns, strict=True)}
    choices = [
        f"{key}={value}"
        for key, own in values.items()
        if len(own) <= _MOST_VALUES_CHOSEN and "".join(own).isprintable()
        for value in own
    ]
    return [word for choice in choices for word in ("--only-for", shlex.quote(choice))]


def _amounts(job: AnyJob, amounts: Mapping[str, float]) -> str:
    shape = job.source.shape
    names = sorted(
        (name for name in leading_first(shape.metrics) if name in amounts),
        key=lambda n: n not in shape.mutability.steady,
    )
    shown = [amount_text(name, amounts[name], shape.kinds[name]) for name in names[:_METRICS_SHOWN]]
    return ", ".join(shown) + (
        f" and some of {len(names) - len(shown)} more metrics" if names[len(shown) :] else ""
    )


def _late(job: AnyJob, latecomers: Latecomers) -> str:
    metric, into = latecomers.pruned.metric, latecomers.pruned.into or "the coarse tier"
    kind = job.source.shape.kinds.get(metric)
    scale = job.window.interval / 3600 if kind is Kind.LEVEL else 1
    amount = f" {amount_text(metric, latecomers.amount * scale, kind)} are not stored." if kind else ""
    first, last = format_instant(latecomers.days[0].start), format_instant(latecomers.days[-1].end)
    return (
        f"records have arrived for {first} to {last}, which was pruned.{amount}\n"
        f'This is said once, and reports say that {into} is short there. See "Undo a prune" in docs/years.md.'
    )


def _silence(job: AnyJob, silent: Mapping[str, float | None]) -> str:
    lines = []
    for name, newest in list(silent.items())[:_HOLDS_SHOWN]:
        feeder = printable(name) or "the source"
        if newest is None:
            lines.append(f"{feeder} has no records up to now, and --max-silence is set.")
        else:
            age = format_duration(max(60, (job.now - newest) // 60 * 60))
            lines.append(
                f"{feeder} is silent: its newest record is from {format_instant(newest)}, {age} ago."
            )
    fix = "Check what feeds the index. When its records are in, summarize the time that it missed."
    retired = (
        [] if "" in silent else ["If it is retired, name the values that are left: --silence-by KEY=A,B"]
    )
    return "\n".join([*lines, fix, *retired])
