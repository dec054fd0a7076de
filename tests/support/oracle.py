"""The glidein rollup in rational arithmetic, from its definition. It imports nothing of the product."""

from datetime import UTC, datetime
from fractions import Fraction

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
    """The count and metrics, by (timestamp, *keys)."""
    rows = {}
    for record in records:
        if not (life := lifetime(record)):
            continue
        start, end = life
        key = (
            *(record.get(name, "unknown") for name in KEYS[:4]),
            "GPU" if record.get("TotalGPUs", 0) > 0 else "CPU",
        )
        levels = amounts(record)
        for edge in range(max(after, start // interval * interval), min(before, int(end) + 1), interval):
            row = rows.setdefault((stamp(edge), *key), dict.fromkeys(["count", *METRICS], 0))
            row["count"] += 1
            weight = Fraction(min(end, edge + interval) - max(start, edge), interval)
            for name, level in levels.items():
                row[name] += weight * level
    return rows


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
