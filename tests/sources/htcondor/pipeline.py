"""summarize and report, over an index of spans."""

from collections import Counter

from tests.sources.htcondor.support import STATUSES
from tests.support.command import occupancy


def summarize_and_report(server, spans):
    """The rows of one-second bins, and the report's CPU-seconds by outcome, all of which are at LabSite."""
    documents = server.documents(spans).values()
    after, before = min(span["start"] for span in documents), max(span["end"] for span in documents)
    window = ("--after", after, "--before", before)
    rows = server.name("summaries")
    occupancy(
        "summarize", "--profile", "spans", "-i", server.target(spans), "-o", rows, "--interval", "1s", *window
    )
    (line,) = occupancy("report", "-i", server.target(rows), "--by", "site", "--format", "json", *window).rows
    assert line["site"] == "LabSite"
    totals = {status: 3600 * line[f"claimed.{status}.Cpus"] for status in STATUSES}
    return list(server.documents(rows).values()), totals


def assert_within_offer(rows):
    """In every bin, at each site and slot type."""
    idle = Counter()
    for row in rows:
        for resource in ("Cpus", "GPUs", "Memory", "Disk"):
            key = row["timestamp"], row["site"], row["slot_type"], resource
            idle[key] += row[f"offered.{resource}"] - row[f"claimed.total.{resource}"]
    assert any(row["claimed.total.Cpus"] for row in rows)
    assert {key: amount for key, amount in idle.items() if amount < 0} == {}
