"""Reads records from `_source`, which is what the feeder sent, and not from what the engine indexed."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from etl.cluster.client import Json
from etl.cluster.fields import INTEGER_TYPES
from etl.cluster.paging import scroll
from etl.cluster.queries import UNKNOWN
from etl.rollup.scripted.query import records_in
from etl.rollup.source import Source
from etl.window import Window

NANOSECONDS = 10**9


@dataclass(frozen=True, slots=True)
class Record:
    start: int
    end: int
    """Nanoseconds since the epoch."""
    key: tuple[str, ...]
    numbers: dict[str, float]


def flatten(document: Json, prefix: str = "") -> dict[str, list[Any]]:
    """Every value under its dotted name, however the document nests them."""
    flat: dict[str, list[Any]] = {}
    for name, value in document.items():
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, list):
                pending += item
            elif isinstance(item, dict):
                for inner, values in flatten(item, f"{prefix}{name}.").items():
                    flat.setdefault(inner, []).extend(values)
            elif item is not None:
                flat.setdefault(prefix + name, []).append(item)
    return flat


def read_records(source: Source, window: Window) -> Iterator[Record]:
    """The valid records that overlap the window, and perhaps a few that do not."""
    profile = source.profile
    number_fields = profile.number_fields
    integer_keys = {key for key in profile.group_by if source.fields.types(key) & INTEGER_TYPES}
    body = {
        "query": records_in(profile, window).to_dict(),
        "_source": [*profile.group_by, *number_fields],
        # `fields` also reads `_source`, and knows the mapping's date format, which read rights do not reveal.
        "fields": [
            {"field": name, "format": "strict_date_optional_time_nanos"}
            for name in (profile.start, profile.end)
        ],
    }
    for hit in scroll(source.index, body):
        times = hit.get("fields", {})
        start = min(map(_nanoseconds, times.get(profile.start, ())), default=0)
        end = max(map(_nanoseconds, times.get(profile.end, ())), default=0)
        if not 0 < start <= end:
            continue
        values = flatten(hit.get("_source", {}))
        numbers = {name: _lowest_number(values.get(name, [])) for name in number_fields}
        key = [_lowest_key(values.get(name, []), name in integer_keys) for name in profile.group_by]
        key += [
            split.positive if numbers[split.field] > 0 else split.otherwise
            for split in profile.split.values()
        ]
        yield Record(start, end, tuple(key), numbers)


def _nanoseconds(text: str) -> int:
    whole, _, fraction = text.removesuffix("Z").partition(".")
    try:
        seconds = int(datetime.fromisoformat(whole).replace(tzinfo=UTC).timestamp())
    except ValueError:
        # A year that Python cannot hold: before year 1, or after 9999.
        seconds = -1 if text.startswith(("-", "0000")) else 2**40
    return seconds * NANOSECONDS + int(fraction.ljust(9, "0"))


def _numbers(values: list[Any]) -> Iterator[float]:
    for value in values:
        try:
            yield float(value)
        except ValueError:
            # The engine dropped it too: it was empty, or the mapping has `ignore_malformed`.
            continue


def _lowest_number(values: list[Any]) -> float:
    return min(_numbers(values), default=0.0)


def _lowest_key(values: list[Any], is_integer: bool) -> str:
    if is_integer:
        whole = [value for value in values if isinstance(value, int)] or [int(n) for n in _numbers(values)]
        return str(min(whole, default=UNKNOWN))
    return min(
        (str(value).lower() if isinstance(value, bool) else str(value) for value in values), default=UNKNOWN
    )
