"""The rollup in rational arithmetic, from its definition. It imports nothing of the product."""

import bisect
import math
from datetime import UTC, datetime
from fractions import Fraction
from typing import NamedTuple

import pytest

RESOURCES = ("GPUs", "Cpus", "Memory", "Disk")
STATUSES = ("evicted", "removed", "finished", "failed", "total")
KEYS = ("site", "country", "institution", "resource", "slot_type")
METRICS = [f"offered.{r}" for r in RESOURCES] + [f"claimed.{s}.{r}" for s in STATUSES for r in RESOURCES]


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def seconds(text):
    whole, _, digits = text.partition(".")
    return int(datetime.fromisoformat(whole).replace(tzinfo=UTC).timestamp()) + Fraction(f"0.{digits or 0}")


def lifetime(record):
    """None for a record that is skipped."""
    if "DaemonStartTime" in record and "LastHeardFrom" in record:
        start, end = seconds(record["DaemonStartTime"]), seconds(record["LastHeardFrom"])
        if 0 < start <= end:
            return start, end
    return None


def amounts(record):
    found = {}
    for resource in RESOURCES:
        capacity = found[f"offered.{resource}"] = Fraction(record.get(f"Total{resource}", 0))
        for status in STATUSES:
            found[f"claimed.{status}.{resource}"] = capacity * Fraction(
                record.get(f"occupancy.{status}.{resource}", 0)
            )
    return {name: amount for name, amount in found.items() if amount}


def expected_rows(records, after, before, interval):
    """Of glideins: the count and metrics, by (timestamp, *keys)."""
    lives = [Life(*life, _key(record), amounts(record)) for record in records if (life := lifetime(record))]
    rows = expected_bins(lives, dict.fromkeys(METRICS, "level"), after, before, interval)
    return {(stamp(edge), *key): row for (edge, key), row in rows.items()}


def _key(record):
    slot_type = "GPU" if record.get("TotalGPUs", 0) > 0 else "CPU"
    return (*(record.get(name, "unknown") for name in KEYS[:4]), slot_type)


class Life(NamedTuple):
    """A record of any profile. Times are epoch seconds, whole or as fractions; an absent amount is 0."""

    start: Fraction
    end: Fraction
    key: tuple
    amounts: dict
    is_open: bool = False


def life_of(times, now, running=0, still_open=math.inf):
    """The start, the end and whether it is open, or None for a record that is skipped.

    `times` has some of start, end and duration. `running` is 0 if the profile has none, and may be infinite.
    """
    start, end, duration = (times.get(role) for role in ("start", "end", "duration"))
    if end is not None and not 0 < end < still_open:
        end = None
    if duration is not None:
        start, end = (start, start + duration) if start is not None else (end and end - duration, end)
    if start is None or start <= 0:
        return None
    if end is None:
        return (start, max(start, min(now, start + running)), True) if running else None
    return (start, end, False) if start <= end else None


def lives_by_row(lives, after, before, interval):
    """The records that each row counts, by (bin start, key)."""
    rows = {}
    for life in lives:
        first = max(after, life.start // interval * interval)
        for edge in range(first, min(before, int(life.end) + 1), interval):
            rows.setdefault((edge, life.key), []).append(life)
    return rows


def expected_bins(lives, kinds, after, before, interval):
    """The count and metrics, by (bin start, key).

    `kinds` gives each metric's: level, total, at_start, at_end, peak or distribution (a count).
    """
    return {
        (edge, key): {
            "count": len(members),
            **{name: _value(members, name, kind, edge, edge + interval) for name, kind in kinds.items()},
        }
        for (edge, key), members in lives_by_row(lives, after, before, interval).items()
    }


def distributed(lives, name, after, before):
    """The amounts that a distribution counts from `after` to `before`, in order."""
    amounts = (life.amounts.get(name, -1) for life in lives if after <= life.start < before)
    return sorted(amount for amount in amounts if amount >= 0)


def bucket(amount):
    """Bucket 81 + k has the amounts whose 16th power is from 2^(2k - 1) up to 2^(2k + 1)."""
    power = Fraction(amount) ** 16
    return bisect.bisect_right(
        range(1, 483), power, key=lambda number: Fraction(2) ** (2 * (number - 81) - 1)
    )


def nearest_rank(amounts, percent):
    """The lowest of the sorted amounts that so many percent of them do not exceed."""
    return amounts[max(1, math.ceil(Fraction(str(percent)) * len(amounts) / 100)) - 1]


def _value(lives, name, kind, after, before):
    if kind == "distribution":
        return len(distributed(lives, name, after, before))
    holders = [(life, Fraction(life.amounts[name])) for life in lives if name in life.amounts]
    if kind != "peak":
        return sum(amount * _weight(life, kind, after, before) for life, amount in holders)
    changes = {time for life, _ in holders for time in (life.start, life.end) if after < time < before}
    return max(
        sum(amount for life, amount in holders if life.start <= instant < life.end)
        for instant in {after, *changes}
    )


def _weight(life, kind, after, before):
    overlap = Fraction(min(life.end, before) - max(life.start, after))
    if kind == "level":
        return overlap / (before - after)
    if kind == "total":
        return overlap / (life.end - life.start) if life.end > life.start else 1
    if kind == "at_start":
        return after <= life.start < before
    assert kind == "at_end", kind
    return after <= life.end < before and not life.is_open


def member_hash(start):
    """The top 24 bits of SplitMix64's output function, of the start in whole milliseconds."""
    mixed = int(start * 1000)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> shift) * factor % 2**64
    return mixed >> 40


def by_place(rows):
    rows = list(rows)
    placed = {(row["timestamp"], *(row[key] for key in KEYS)): row for row in rows}
    assert len(placed) == len(rows), "a row is there twice"
    return placed


def assert_equal(rows, expected, rel=1e-12):
    placed = by_place(rows)
    assert placed.keys() == expected.keys()
    for place, want in expected.items():
        row = placed[place]
        assert row["count"] == want["count"], place
        assert "settling_count" not in row, place
        for name in METRICS:
            assert isinstance(row[name], float), (place, name)
            if abs(row[name] - float(want[name])) > rel * abs(want[name]):
                pytest.fail(f"{place} {name}: {row[name]!r}, but the oracle has {float(want[name])!r}")
