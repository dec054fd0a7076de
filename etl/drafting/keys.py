"""A key is a field with few values, which most records have."""

from collections.abc import Collection
from typing import NamedTuple

from etl.drafting.words import says
from etl.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES
from etl.records.sample import Sample

MOST_KEYS = 3
MOST_GROUPS = 200
"""In the sample. The rows of a bin grow with the groups."""

_USUAL = (
    "account|user|owner|customer|tenant|project|group|team|site|partition|queue|cluster|pool|region|trunk"
)
_CHANGING = r"state\b|status|phase|stage|final"
_CATEGORY = f"{_USUAL}|{_CHANGING}|type|kind|class|code"


class KeyGuess(NamedTuple):
    field: str
    values: int
    """How many different ones the sample has."""


def guess_keys(sample: Sample, taken: Collection[str]) -> list[KeyGuess]:
    """Every field that names a category, the likeliest first."""
    measures = set(sample.of_types(NUMBER_TYPES | DATE_TYPES))
    measures -= {name for name in sample.of_types(INTEGER_TYPES) if says(name, _CATEGORY)}
    found = []
    for name in sample.columns.keys() - measures - set(taken):
        present = [value for value in sample.firsts(name) if value is not None]
        values = len(set(present))
        is_repeated = 2 <= values <= min(MOST_GROUPS, len(present) / 2)
        if is_repeated and len(present) >= sample.size / 2 and not sample.has_several(name):
            found.append(KeyGuess(name, values))
    numbers = sample.of_types(NUMBER_TYPES)
    return sorted(
        found, key=lambda key: (key.field in numbers, not says(key.field, _USUAL), key.values, key.field)
    )


def modest_choice(sample: Sample, guesses: list[KeyGuess], needed: list[str]) -> list[str]:
    """As many of the guesses as give few groups, apart from those that only repeat the others."""
    chosen = list(needed)
    numbers = sample.of_types(NUMBER_TYPES)
    for name, _ in guesses:
        is_needed = len(chosen) < MOST_KEYS and not (chosen and name in numbers)
        if is_needed and _groups(sample, chosen) < _groups(sample, [*chosen, name]) <= MOST_GROUPS:
            chosen.append(name)
    return chosen


def may_change(name: str) -> bool:
    """During a record's life."""
    return says(name, _CHANGING)


def _groups(sample: Sample, names: list[str]) -> int:
    return len(set(zip(*map(sample.firsts, names), strict=True))) or 1
