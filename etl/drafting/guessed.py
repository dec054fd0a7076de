"""The draft of documents that no built-in profile fits is their plan, with keys and amounts, as text."""

import re
import statistics
from collections.abc import Sequence

from etl.drafting.amounts import AmountGuess, guess_amounts, kind_of
from etl.drafting.identities import naming_rank
from etl.drafting.keys import guess_keys, may_change, modest_choice
from etl.drafting.page import TOP, Page
from etl.drafting.plan import Plan
from etl.drafting.schemas import known
from etl.drafting.times import as_number
from etl.drafting.words import as_operand
from etl.fields import NUMBER_TYPES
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
    names, unreadable = _Names(), frozenset() if plan.is_collected else sample.only_sent
    key_fields = _write_keys(page, plan, sample, keys, names)
    taken = {*plan.taken, *key_fields, *(plan.identity or ()), *unreadable}
    _write_own_metrics(page, plan)
    _write_amounts(page, plan, sample, guess_amounts(sample, taken, plan.are_samples), names)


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
    page: Page, plan: Plan, sample: Sample, wanted: Sequence[str] | None, names: _Names
) -> list[str]:
    amounts = (name for name in sample.columns if kind_of(name) and _is_numeric_text(sample, name))
    guesses = guess_keys(sample, {*plan.taken, *amounts, *(() if plan.is_collected else sample.only_sent)})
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


def _is_numeric_text(sample: Sample, name: str) -> bool:
    return all(
        isinstance(value, str) and as_number(value) is not None
        for values in sample.columns[name]
        for value in values
    )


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


def _write_amounts(page: Page, plan: Plan, sample: Sample, amounts: list[AmountGuess], names: _Names) -> None:
    truncated = frozenset() if plan.is_collected else sample.truncated
    usable = [(a, _TABLES[a.kind]) for a in amounts if a.kind and a.field not in truncated][:_MOST_AMOUNTS]
    for (field, _, metric), table in usable:
        is_text = not (plan.is_collected or sample.is_of(field, NUMBER_TYPES))
        function = "number" if is_text else "sum" if sample.has_several(field) else None
        if function:
            page.set(f"{function}_of_{field}", f"{function}(`{field}`)", "fields")
        name = names.for_field(field) if metric == field else metric
        page.set(name, f"{function}_of_{field}" if function else field, table)
    for amount in amounts:
        if amount.field in truncated:
            page.comment(
                f'"{amount.field}" is left out: it is mapped as an integer, which cuts off its fractions. '
                "Reindex it as a double.",
                _TABLES[amount.kind or Kind.TOTAL],
            )
    if unclear := [a.field for a in amounts if not a.kind and a.field not in truncated][:_MOST_LISTED]:
        table = "metrics" if plan.are_samples else "totals"
        advice = "A counter is no level." if plan.are_samples else "Move a level to [metrics]."
        page.comment(f"The names of these do not say what they are. {advice}", table)
        for field in unclear:
            page.offer(names.for_field(field), field, table)
