"""The draft for an index that no built-in profile fits. Pure."""

from collections.abc import Sequence

from etl.drafting.amounts import AmountGuess, guess_amounts
from etl.drafting.keys import guess_keys, may_change, modest_choice
from etl.drafting.lifetimes import LifetimeGuess, guess_lifetimes, sounds_like_a_time, time_fields
from etl.drafting.page import Page
from etl.errors import OccupancyError
from etl.metric import Kind
from etl.records.sample import Sample
from etl.summaries.names import is_bookkeeping
from etl.timetext import format_duration

_MOST_LISTED = 12
_MOST_AMOUNTS = 32
_OWN_METRICS = ("concurrent", "started", "peak_concurrent", "claimed")
_TABLES = {Kind.LEVEL: "metrics", Kind.TOTAL: "totals"}


def write_guesses(page: Page, sample: Sample, keys: Sequence[str] | None, now: float) -> None:
    """`keys` are the user's choice, if there is one."""
    if not (lifetimes := guess_lifetimes(sample)):
        raise _no_lifetime(sample)
    lifetime = lifetimes[0]
    page.set("interval", _interval_for(lifetime.median_length))
    _write_lifetime(page, lifetime, lifetimes[1:], sample.size, now)
    names = _Names()
    key_fields = _write_keys(page, sample, keys, names)
    _write_metrics(
        page, sample, guess_amounts(sample, [*time_fields(sample), *lifetime.fields, *key_fields]), names
    )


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


def _write_lifetime(
    page: Page, best: LifetimeGuess, others: list[LifetimeGuess], sampled: int, now: float
) -> None:
    page.gap()
    page.comment(
        f"Read like this, half of the sampled records last under {_length(best.median_length)}, "
        f"and the longest {_length(max(best.lengths))}."
    )
    if not best.is_anchor_named:
        page.comment(
            f'Check that "{best.fields[0]}" is when a record began. '
            "If it is when it ended, write end for start."
        )
    if rivals := [
        guess for guess in others if guess.likelihood > best.likelihood - 1 and guess.fields != best.fields
    ]:
        page.comment(f"Also possible: {'; '.join(' with '.join(guess.fields) for guess in rivals[:3])}.")
    settings: dict[str, str | list[str]] = dict(best.settings)
    if fuller := next((guess for guess in others if guess.has_more_starts_than(best)), None):
        page.comment("Some records lack the first of these starts, and use the second.")
        settings["start"] = [best.settings["start"], fuller.settings["start"]]
    if lacking := sampled - (fuller or best).records:
        page.comment(f"{lacking:,} of the sampled records have no such lifetime, and are left out.")
    for name, value in settings.items():
        page.set(name, value)
    if "start" not in best.settings:
        return
    limit = best.longest_plausible
    if best.open_since and min(best.open_since) > now - limit:
        page.comment("Some recent records have no end yet. They are alive until now, for at most this long:")
        page.set("running", format_duration(limit))
    else:
        count = f" ({len(best.open_since):,} in the sample)" if best.open_since else ""
        page.comment(f"Records with no end{count} are skipped. To take them as alive, for at most this long:")
        page.offer("running", format_duration(limit))


def _length(seconds: float) -> str:
    return format_duration(round(seconds)) if seconds >= 10 else f"{seconds:.2g}s"


def _write_keys(page: Page, sample: Sample, wanted: Sequence[str] | None, names: _Names) -> list[str]:
    guesses = guess_keys(sample)
    fields = modest_choice(sample, guesses) if wanted is None else list(wanted)
    keys = {field: names.for_field(field) for field in fields}
    page.gap()
    page.comment("Each bin has a row for each combination of these keys.")
    if guesses:
        listed = ", ".join(f"{field} ({values})" for field, values in guesses[:_MOST_LISTED])
        page.comment(f"Likely keys, with the number of their values in the sample: {listed}.")
    page.set("group_by", list(keys.values()))
    if changing := [key for field, key in keys.items() if may_change(field)]:
        page.comment("A record that changes one of these during its life is not taken for a lost one.")
        page.set("changing_keys", changing)
    for field, key in keys.items():
        if key != field:
            page.comment(f'A row cannot have a key named "{field}".', "fields")
            page.set(key, f"`{field}`", "fields")
    return fields


def _write_metrics(page: Page, sample: Sample, amounts: list[AmountGuess], names: _Names) -> None:
    page.comment(
        "Levels that a record holds throughout its life. A row has their mean over the bin.", "metrics"
    )
    page.set("concurrent", 1, "metrics")
    page.comment(
        "Amounts for a record's whole life, such as bytes sent. A row has the bin's share.", "totals"
    )
    page.comment("Counted whole, in the bin where a record starts.", "at_start")
    page.set("started", 1, "at_start")
    page.comment(
        "The highest level at any instant of the bin. The peaks of different groups do not add up, so for "
        "the peak of all records together, write group_by = [].",
        "peaks",
    )
    page.set("peak_concurrent", 1, "peaks")

    usable = [(a, _TABLES[a.kind]) for a in amounts if a.kind and a.field not in sample.truncated][
        :_MOST_AMOUNTS
    ]
    for (field, _, metric), table in usable:
        name = names.for_field(field) if metric == field else metric
        if sample.has_several(field):
            page.set(f"sum_of_{field}", f"sum(`{field}`)", "fields")
        page.set(name, f"sum_of_{field}" if sample.has_several(field) else field, table)
    for amount in amounts:
        if amount.field in sample.truncated:
            page.comment(
                f'"{amount.field}" is left out: it is mapped as an integer, which cuts off its fractions. '
                "Reindex it as a double.",
                _TABLES[amount.kind or Kind.TOTAL],
            )
    if unclear := [a.field for a in amounts if not a.kind and a.field not in sample.truncated][:_MOST_LISTED]:
        page.comment("The names of these do not say what they are. Move a level to [metrics].", "totals")
        for field in unclear:
            page.offer(names.for_field(field), field, "totals")


def _no_lifetime(sample: Sample) -> OccupancyError:
    fields, times = sample.fields, time_fields(sample)
    unusable = [
        f"{name} ({fields.describe(name)})"
        for name in sorted(fields.capabilities)
        if sounds_like_a_time(name)
        and name not in times
        and not name.startswith("_")
        and ".keyword" not in name
    ]
    cause = "no two fields look like a start and an end, or like one of those and a duration."
    cause += f" The times are: {', '.join(list(times)[:_MOST_LISTED]) or 'none'}."
    if unusable:
        cause += f" These are not mapped or filled as times: {', '.join(unusable[:_MOST_LISTED])}."
    return OccupancyError(
        cause,
        "A time must be a date, or a long or double that counts from 1970. If the fields are there, name "
        "them in a profile of your own, as docs/profiles.md describes.",
    )
