"""The draft of documents that no built-in profile fits is their plan, with keys and amounts, as text."""

import re
import statistics
from collections.abc import Sequence

from etl.drafting.amounts import AmountGuess, guess_amounts
from etl.drafting.identities import naming_rank
from etl.drafting.keys import guess_keys, may_change, modest_choice
from etl.drafting.page import TOP, Page
from etl.drafting.plan import Plan
from etl.drafting.schemas import known
from etl.drafting.words import as_operand
from etl.metric import Kind
from etl.profile.lifetime import FOREVER
from etl.records.sample import Sample
from etl.summaries.names import is_bookkeeping
from etl.timetext import format_duration

_MOST_LISTED = 12
_MOST_AMOUNTS = 32
_OWN_METRICS = ("concurrent", "started", "peak_concurrent", "claimed")
_TABLES = {Kind.LEVEL: "metrics", Kind.TOTAL: "totals"}


def write_plan(page: Page, plan: Plan, sample: Sample, keys: Sequence[str] | None) -> None:
    """`keys` are the user's choice, if there is one."""
    page.set("interval", _interval_for(statistics.median(plan.lengths or [1200])))
    _write_lifetime(page, plan, sample)
    names, taken = _Names(), {*plan.taken, *(plan.identity or ())}
    amounts = guess_amounts(sample, taken, plan.is_collected, plan.are_samples)
    key_fields = _write_keys(page, plan, sample, keys, names, amounts)
    _write_own_metrics(page, plan)
    _write_amounts(page, plan, [amount for amount in amounts if amount.field not in key_fields], names)


class _Names:
    """Hands out names that a row can hold side by side."""

    def __init__(self) -> None:
        self._taken = set(_OWN_METRICS)

    def for_field(self, field: str) -> str:
        name = field
        while is_bookkeeping(name) or name in self._taken or name.partition(".")[0] in _OWN_METRICS:
            name = f"record_{name.replace('.', '_')}"
        self._taken.add(name)
        return name


def _interval_for(median_length: float) -> str:
    return "5m" if median_length < 600 else "20m" if median_length < 6 * 3600 else "1h"


def _write_lifetime(page: Page, plan: Plan, sample: Sample) -> None:
    page.gap()
    table = "collect" if plan.is_collected else TOP
    for note in plan.notes:
        page.comment(note, table)
    if plan.lengths:
        usual, longest = _length(statistics.median(plan.lengths)), _length(max(plan.lengths))
        page.comment(
            f"Read like this, half of the sampled records last under {usual}, and the longest {longest}.",
            table,
        )
    for name, value in plan.reading.items():
        page.set(name, value, table)
    if plan.required and not all(sample.columns[plan.required]):
        page.comment("The other documents are of other kinds.", table)
        if not plan.is_collected:
            page.set("filter", "_exists_:" + re.sub(r"[^\w.@]", r"\\\g<0>", plan.required))
        elif "duration" in plan.reading:
            page.set("where", f"first({as_operand(plan.required)}, -1) >= 0", table)
        else:
            page.set("where", as_operand(plan.required), table)
    if plan.identity is not None:
        page.comment("The documents that tell of one thing share these.")
        page.set("identity", plan.identity)
    if plan.still_open:
        page.comment("An end from this date on means that a record has none yet.")
        page.set("still_open", plan.still_open)
    if plan.running:
        page.comment(
            "A record with no end is alive until now"
            + ("." if plan.running == FOREVER else ", for at most this long:")
        )
        page.set("running", plan.running)
    elif plan.offered_running:
        page.comment("Records with no end are skipped. To take them as alive, for at most this long:")
        page.offer("running", plan.offered_running)


def _length(seconds: float) -> str:
    return format_duration(round(seconds)) if seconds >= 10 else f"{seconds:.2g}s"


def _write_keys(
    page: Page,
    plan: Plan,
    sample: Sample,
    wanted: Sequence[str] | None,
    names: _Names,
    amounts: list[AmountGuess],
) -> list[str]:
    measures = (amount.field for amount in amounts if amount.kind)
    guesses = guess_keys(sample, {*plan.taken, *measures, *(() if plan.is_collected else sample.only_sent)})
    if not plan.are_samples:
        # A record's own id repeats in a small sample, but is no key.
        guesses = [
            key
            for key in guesses
            if naming_rank(key.field) < (1 if key.field in (plan.identity or ()) else 2)
        ]
    kinds = [name for name in known().kinds if len(set(sample.firsts(name)) - {None}) > 1]
    fields = modest_choice(sample, guesses, kinds) if wanted is None else list(wanted)
    keys = {field: names.for_field(field) for field in fields}
    page.gap()
    page.comment("Each bin has a row for each combination of these keys.")
    if guesses:
        listed = ", ".join(f"{field} ({values})" for field, values in guesses[:_MOST_LISTED])
        page.comment(f"Likely keys, with the number of their values in the sample: {listed}.")
    if kinds:
        page.comment(
            f'"{kinds[0]}" tells kinds of document apart, which do not add up. Choose one with a filter.'
        )
    page.set("group_by", list(keys.values()))
    if changing := [key for field, key in keys.items() if may_change(field)]:
        page.comment("A record that changes one of these during its life is not taken for a lost one.")
        page.set("changing_keys", changing)
    for field, key in keys.items():
        if key != field:
            page.comment(f'A row cannot have a key named "{field}".', "fields")
            page.set(key, f"`{field}`", "fields")
    return fields


def _write_own_metrics(page: Page, plan: Plan) -> None:
    page.comment(
        "Levels that a record holds throughout its life. A row has their mean over the bin.", "metrics"
    )
    page.set("concurrent", 1, "metrics")
    if not plan.are_samples:
        page.comment(
            "Amounts for a record's whole life, such as bytes sent. A row has the bin's share.", "totals"
        )
        page.comment("Counted whole, in the bin where a record starts.", "at_start")
        page.set("started", 1, "at_start")
    if plan.are_samples and "lasts" not in plan.reading:
        page.comment(
            "A sample that comes a little early would double a peak. For peaks, draft with --lasts.",
            "metrics",
        )
        return
    page.comment(
        "The highest level at any instant of the bin. The peaks of different groups do not add up, so for "
        "the peak of all records together, write group_by = [].",
        "peaks",
    )
    page.set("peak_concurrent", 1, "peaks")


def _write_amounts(page: Page, plan: Plan, amounts: list[AmountGuess], names: _Names) -> None:
    """Every amount is used, offered, or named as left out."""
    spare = "metrics" if plan.are_samples else "totals"

    def entry(amount: AmountGuess) -> tuple[str, str]:
        field, _, metric, expression, _ = amount
        source = f"{expression.partition('(')[0]}_of_{field}" if expression else field
        if expression:
            page.set(source, expression, "fields")
        return names.for_field(field) if metric == field else metric, source

    clear = [(amount, _TABLES[amount.kind]) for amount in amounts if amount.kind and not amount.fault]
    unclear = [amount for amount in amounts if not (amount.kind or amount.fault)]
    for amount, table in clear[:_MOST_AMOUNTS]:
        page.set(*entry(amount), table)
    for field, kind, _, _, fault in amounts:
        if fault:
            page.comment(f'"{field}" is left out: {fault}.', _TABLES[kind] if kind else spare)
    if unclear:
        advice = "A counter is no level." if plan.are_samples else "Move a level to [metrics]."
        page.comment(f"The names of these do not say what they are. {advice}", spare)
    for amount in unclear[:_MOST_LISTED]:
        page.offer(*entry(amount), spare)
    if rest := [*(amount for amount, _ in clear[_MOST_AMOUNTS:]), *unclear[_MOST_LISTED:]]:
        listed = ", ".join(amount.field for amount in rest[:_MOST_AMOUNTS])
        page.comment(
            f"{len(rest):,} more amounts are left out, to keep the rows small, such as: {listed}.", spare
        )
