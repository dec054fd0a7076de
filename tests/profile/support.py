from collections import Counter, defaultdict

from etl.profile.settings import entries_of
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


def summarized(server, profile, output, after, before, *flags):
    """Run as cron would, and add up the stored rows: levels in resource-seconds, and peaks by the highest."""
    window = ["--after", stamp(after), "--before", stamp(before), "--interval=20m"]
    occupancy("summarize", "-a", server.url, f"--profile={profile}", "-o", output, *window, *flags)
    totals = Counter()
    for row in server.documents(output).values():
        kinds = {name: kind for kind, _, name in (entry.partition(":") for entry in row.get("_kinds", ()))}
        for name, value in entries_of(row):
            if isinstance(value, float) and kinds.get(name) == "peak":
                totals[name] = max(totals[name], value)
            elif isinstance(value, float):
                totals[name] += value * (1 if name in kinds else 1200)
    return totals
