from collections import Counter, defaultdict

from tests.support.command import occupancy
from tests.support.oracle import stamp


def rolled_up(server, index, profile, after, before, *flags, by=()):
    """By the values of the keys `by`: each level in resource-seconds, and each other metric as it is."""
    window = ["--after", stamp(after), "--before", stamp(before), "--interval=1m"]
    result = occupancy("summarize", "-y", f"--profile={profile}", "-i", server.target(index), *window, *flags)
    assert "skipped=0" in result.err
    totals = defaultdict(Counter)
    for row in result.rows:
        counted = {entry.partition(":")[2] for entry in row.get("_kinds", ())}
        for name, value in row.items():
            if isinstance(value, float):
                totals[tuple(row[key] for key in by)][name] += value * (1 if name in counted else 60)
    return totals
