"""Guesses which fields give a record's lifetime, from their names and their order in time. Pure."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from etl.drafting.words import says
from etl.fields import COARSE_TYPES, DATE_TYPES, NUMBER_TYPES
from etl.profile.lifetime import NANOSECONDS_IN, likely_unit
from etl.records.sample import Sample
from etl.window import LONGEST_INTERVAL

# For each role, the words that name it and those that hint at it.
_WORDS = {
    "start": (
        r"start|beg[iau]n|answer|connect|open|launch|log[io]n|from\b",
        "creat|submit|setup|dial|first|arriv",
    ),
    "end": (
        r"end|stop|finish|complet|clos|resolv|hang|disconnect|until|log(out|off)|terminat|exit|to\b",
        "last|heard|seen|updat|releas",
    ),
    "duration": (
        r"dur\b|duration|elapsed|run ?time|wall|took|latency|(bill)?sec(ond)?s?\b",
        r"length|time\b|ms\b",
    ),
}
_OTHER_TIME_WORDS = r"\w*(time|date)|ts\b|at\b|epoch|when"
_NOT_THE_LIFETIME = r"cpu|gpu|wait|queue|limit|timeout|ring|hold|max|per\b|minute|hour|day"
_UNIT_WORDS = {"ms": r"ms\b|msec|milli", "us": r"us\b|usec|micro", "ns": r"ns\b|nsec|nano"}
_MOST_CANDIDATES = 8
_LEAST_SHARE_IN_ORDER = 0.9


@dataclass(frozen=True)
class LifetimeGuess:
    settings: dict[str, str]
    """Two of `start`, `end` and `duration`, and their units where they are needed."""
    lengths: list[float]
    """In seconds, of the sampled records that have one."""
    open_since: list[float]
    """The starts of those that have no end."""
    likelihood: float

    @property
    def fields(self) -> list[str]:
        return [self.settings[role] for role in _WORDS if role in self.settings]

    @property
    def records(self) -> int:
        return len(self.lengths) + len(self.open_since)

    def has_more_starts_than(self, other: "LifetimeGuess") -> bool:
        """Whether it differs only in its start, which sounds like one and is set in more records."""
        differing = {name for name, _ in self.settings.items() ^ other.settings.items()}
        return differing == {"start"} and self.records > other.records and _fit(self.fields[0], "start") > 0

    @property
    def median_length(self) -> float:
        return statistics.median(self.lengths)

    @property
    def longest_plausible(self) -> int:
        """Twice the longest, in whole hours."""
        return min(math.ceil(2 * max(self.lengths) / 3600) * 3600, LONGEST_INTERVAL)

    @property
    def is_anchor_named(self) -> bool:
        """False where nothing says whether the one time is the start or the end."""
        return "duration" not in self.settings or any(_fit(self.fields[0], role) for role in ("start", "end"))


def guess_lifetimes(sample: Sample) -> list[LifetimeGuess]:
    """The likeliest first."""
    units = time_fields(sample)
    starts, ends = (_candidates(list(units), role) for role in ("start", "end"))
    numbers = [name for name in sample.of_types(NUMBER_TYPES) if name not in units]
    durations = [name for name in _candidates(numbers, "duration") if _fit(name, "duration")]
    pairs = [
        *({"start": start, "end": end} for start, end in product(starts, ends) if start != end),
        *({"start": start, "duration": duration} for start, duration in product(starts, durations)),
        *({"end": end, "duration": duration} for end, duration in product(ends, durations)),
    ]
    guesses = (guess for pair in pairs for guess in _tried(sample, pair, units))
    return sorted(guesses, key=lambda guess: -guess.likelihood)


def time_fields(sample: Sample) -> dict[str, str | None]:
    """The dates, and the numbers that look like times, each of those with its unit."""
    found: dict[str, str | None] = dict.fromkeys(sample.of_types(DATE_TYPES))
    for name in filter(sounds_like_a_time, sample.of_types(NUMBER_TYPES - COARSE_TYPES)):
        units = {likely_unit(value) for value in sample.numbers(name) if value and value > 0}
        if len(units) == 1 and None not in units:
            found[name] = units.pop()
    return found


def sounds_like_a_time(name: str) -> bool:
    return says(name, "|".join([*_WORDS["start"], *_WORDS["end"], _OTHER_TIME_WORDS]))


def _candidates(names: list[str], role: str) -> list[str]:
    return sorted(names, key=lambda name: -_fit(name, role))[:_MOST_CANDIDATES]


def _fit(name: str, role: str) -> int:
    """From -2, for a name that says the opposite, to 2."""

    def strength(of_role: str) -> int:
        naming, hinting = _WORDS[of_role]
        return 2 if says(name, naming) else int(says(name, hinting))

    if role == "duration":
        return 0 if says(name, _NOT_THE_LIFETIME) else strength(role)
    return strength(role) - strength("end" if role == "start" else "start")


def _tried(sample: Sample, pair: dict[str, str], units: dict[str, str | None]) -> Iterator[LifetimeGuess]:
    """Nothing if the records contradict it."""
    settings = dict(pair)
    time_units = {unit for name in pair.values() if (unit := units.get(name))}
    if len(time_units) > 1:
        return
    if time_units:
        settings["time_unit"] = time_units.pop()
    first, second = pair.values()
    anchors = _seconds(sample, first, units[first])
    if "duration" in pair:
        settings["duration_unit"] = _duration_unit(second)
        others = _seconds(sample, second, settings["duration_unit"])
        lengths = [
            other for anchor, other in zip(anchors, others, strict=True) if anchor and other is not None
        ]
    else:
        others = [end or None for end in _seconds(sample, second, units[second])]
        lengths = [end - start for start, end in zip(anchors, others, strict=True) if start and end]
    in_order = [length for length in lengths if length >= 0]
    if not any(in_order) or len(in_order) < _LEAST_SHARE_IN_ORDER * len(lengths):
        return
    is_open = ("start" in pair and other is None for other in others)
    open_since = [start for start, has_no_end in zip(anchors, is_open, strict=True) if start and has_no_end]
    fit = sum(_fit(name, role) for role, name in pair.items())
    # A stored end has no unit to get wrong.
    likelihood = fit + 2 * len(in_order) / sample.size + 0.25 * ("duration" not in pair)
    yield LifetimeGuess(settings, in_order, open_since, likelihood)


def _seconds(sample: Sample, name: str, unit: str | None) -> list[float | None]:
    scale = NANOSECONDS_IN[unit or "s"] / 1e9
    return [value and value * scale for value in sample.numbers(name)]


def _duration_unit(name: str) -> str:
    # The Elastic Common Schema counts this one in nanoseconds.
    if name == "event.duration":
        return "ns"
    return next((unit for unit, words in _UNIT_WORDS.items() if says(name, words)), "s")
