"""The keys and metrics of a summaries index, read from its mapping, so that no profile is needed."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from etl.cluster.client import Index
from etl.cluster.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields, read_fields
from etl.errors import OccupancyError, UsageError

SOURCE = "source"
"""Collectors can describe the same machines, so rows that differ in this key are never added together."""
MOST_METRICS = 1000

_BOOKKEEPING = {"timestamp", "count", "interval", "complete", "digest", "settling_count"}
_NAME_THE_OUTPUT = "Name the index that `occupancy summarize` writes (its -o), not the one that it reads."


@dataclass(frozen=True)
class Schema:
    keys: dict[str, str]
    """The field to group by, for each key."""
    metrics: tuple[str, ...]
    truncated: tuple[str, ...]
    """Metrics that are mapped as integers."""
    fields: Fields

    def key(self, typed: str, option: str) -> str:
        """The key that the user means, whatever its letter case."""
        name = typed.strip().removesuffix(".keyword")
        if found := match_name(name, self.keys):
            return found
        if name.lower() in ("period", "timestamp", "hour", "day", "week", "month"):
            fix = "Use --period to divide the range, and --after and --before to choose it."
        elif self.fields.types(name) & {"text", "keyword"} and name not in _BOOKKEEPING:
            fix = f"It is mapped as {self.fields.describe(name)}; a key must be a keyword in every index."
        else:
            fix = offer_choices(name, self.keys, "keys")
        raise UsageError(f'{option}: the rows have no key "{name[:100]}".', fix)


def match_name(typed: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if name.casefold() == typed.casefold()]
    return typed if typed in alike else alike[0] if len(alike) == 1 else None


def offer_choices(typed: str, names: Iterable[str], plural: str) -> str:
    choices = {name.casefold(): name for name in sorted(names)}
    close = difflib.get_close_matches(typed.casefold()[:100], choices, 1)
    listed = ", ".join(list(choices.values())[:20]) + (", ..." if len(choices) > 20 else "")
    return (f'Did you mean "{choices[close[0]]}"? ' if close else "") + f"The {plural}: {listed or 'none'}."


def read_schema(index: Index) -> Schema:
    fields = read_fields(index)
    if not fields.types("timestamp") or not fields.types("timestamp") <= DATE_TYPES:
        raise OccupancyError(
            f'{index} holds no summaries: it has no date field "timestamp" '
            f"(found: {fields.describe('timestamp')}).",
            _NAME_THE_OUTPUT,
        )
    names = sorted(
        name
        for name in fields.capabilities
        if not name.startswith("_") and name.removesuffix(".keyword") not in _BOOKKEEPING
    )
    metrics = tuple(name for name in names if fields.types(name) & NUMBER_TYPES)
    for name in (*metrics, "interval"):
        if not fields.types(name) <= NUMBER_TYPES or not fields.has_doc_values(name):
            raise OccupancyError(
                f'"{name}" cannot be summed in {index} (found: {fields.describe(name)}).',
                "Name only indices of summaries, in which it is a number.",
            )
    if not 0 < len(metrics) <= MOST_METRICS:
        raise OccupancyError(
            f"{index} has {len(metrics):,} numeric metrics; a report takes 1 to {MOST_METRICS:,}.",
            _NAME_THE_OUTPUT,
        )
    keys = {
        name: field
        for name in names
        if name not in metrics and not name.endswith(".keyword") and (field := fields.groupable(name))
    }
    truncated = tuple(name for name in metrics if fields.types(name) & INTEGER_TYPES)
    return Schema(keys, metrics, truncated, fields)
