"""Ten days of telephone calls, summarized by a profile that has none of the report's vocabulary."""

from tests.report.rows import DAY, HOUR, MARCH
from tests.support.command import occupancy
from tests.support.oracle import stamp

TEN_DAYS = ("--after", "2026-03-01", "--before", "2026-03-11")
PROFILE = """
start = "start"
end = "end"
group_by = ["trunk"]
metrics.concurrent = 1
totals.bytes = "bytes"
at_start.calls = 1
peaks.most = 1
"""
LABELS = """
labels = { concurrent = "Calls in progress", bytes = "Data sent", most = "Most at once" }
units = { concurrent = "calls", most = "calls" }
"""


def _call(trunk, start, seconds, sent):
    return {"trunk": trunk, "start": stamp(start), "end": stamp(start + seconds), "bytes": sent}


def records():
    """Each day has an hour's call on each trunk. On 4 March, 17 calls of 10 minutes overlap on one."""
    daily = [
        _call(trunk, MARCH + day * DAY + hour * HOUR, HOUR, 1e8)
        for day in range(10)
        for trunk, hour in (("north", 9), ("south", 11))
    ]
    return daily + [_call("south", MARCH + 3 * DAY + 15 * HOUR + 1200, 600, 1e8)] * 17


def load(server):
    mapping = {"start": "date", "end": "date", "trunk": "keyword", "bytes": "double"}
    return server.load(server.create({name: {"type": kind} for name, kind in mapping.items()}), records())


def summarize(server, source, output, profile):
    occupancy("summarize", "--profile", profile, "-i", server.target(source), "-o", output, *TEN_DAYS)
    return output
