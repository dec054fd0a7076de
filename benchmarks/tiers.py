"""Writes a year of rows, coarsens and prunes it, and reports on ten years. Prints times and bytes per row."""

import argparse
import contextlib
import os
import sys

from benchmarks.timing import Timing, in_turns, time_process
from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.cluster.connection import Connection
from etl.cluster.target import index_path
from etl.records.loading import load
from etl.sandbox.engine import running
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.selection import ANY_ROW
from etl.timetext import format_instant
from tests.support.pools import Pool

END, DAY = 1767225600, 86400


def occupancy(*arguments: object) -> Timing:
    return time_process([sys.executable, "-m", "etl", *arguments])


def span(seconds: int) -> list[str]:
    return ["--after", format_instant(END - seconds), "--before", format_instant(END)]


def show(case: str, timing: Timing, note: str = "") -> None:
    print(f"| {case} | {timing.seconds:.1f} | {timing.megabytes:.0f} | {note} |", flush=True)


def size(index: Index) -> str:
    """Of the primary shard, merged, as an index ends up whose old rows no longer change."""
    for step, params in (("_forcemerge", {"max_num_segments": "1"}), ("_refresh", {}), ("_flush", {})):
        index.cluster.request("POST", index_path(index.name, step), doing="merging", params=params)
    segments = index.cluster.request("GET", index_path(index.name, "_segments"), doing="measuring")
    shards = segments["indices"][index.name]["shards"].values()
    primaries = [copy for copies in shards for copy in copies if copy["routing"]["primary"]]
    live = [segment for copy in primaries for segment in copy["segments"].values() if segment["search"]]
    rows = sum(segment["num_docs"] for segment in live)
    return f"{rows:,} rows of {sum(segment['size_in_bytes'] for segment in live) / rows:.0f} bytes"


def repeat(daily: Index, seconds: int, times: int) -> None:
    """Copies the tier's rows into the stretches before them."""
    hits = ClusterStore(daily).read(ANY_ROW, list)
    copies = (
        bulk.put(
            f"{number}.{hit.id}", hit.document | {"timestamp": format_instant(hit.start - number * seconds)}
        )
        for number in range(1, times)
        for hit in hits
    )
    bulk.send_all(daily, copies)
    indices.refresh(daily)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a cluster to use; by default, a throwaway OpenSearch")
    parser.add_argument(
        "--days", type=int, default=365, help="of fine rows; the daily tier gets ten times as many"
    )
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--resources", type=int, default=10)
    options = parser.parse_args()
    year = options.days * DAY
    with contextlib.ExitStack() as stack:
        address = options.address or stack.enter_context(running()).url
        prefix = f"{address}/occupancy-benchmark-{os.urandom(6).hex()}"
        source, fine, daily = (
            Connection(timeout="15m").open(f"{prefix}-{name}") for name in ("source", "fine", "daily")
        )
        for index in (source, fine, daily):
            stack.callback(indices.drop, index)
        load(source, Pool(END, year, options.records, options.resources, has_heartbeats=False).glideins())

        print("| Case | Seconds | Peak MB | Result |\n|---|--:|--:|---|")
        written = occupancy("summarize", "-i", source, "-o", fine, *span(year))
        show(f"summarize, {options.days} days", written, size(fine))
        coarsened = occupancy("coarsen", "-i", fine, "-o", daily, *span(year))
        show("coarsen them to 1d", coarsened, size(daily))
        show("coarsen again, nothing changed", occupancy("coarsen", "-i", fine, "-o", daily, *span(year)))

        repeat(daily, year, 10)
        for index in (fine, daily):
            uncached = {"index.requests.cache.enable": False}
            index.cluster.request("PUT", index_path(index.name, "_settings"), uncached, doing="configuring")
        report = ["report", "-q", "--by", "site", "--period", "month", "--format", "csv", "-i"]
        reports = {
            f"report by site and month, {options.days} days of 20m rows": lambda: occupancy(
                *report, fine, *span(year)
            ),
            f"the same, {10 * options.days} days of 1d rows": lambda: occupancy(
                *report, daily, *span(10 * year)
            ),
        }
        for case, timing in in_turns(3, reports).items():
            show(case, timing)
        show(
            "prune every fine row",
            occupancy("prune", "-i", fine, "--kept-in", daily, "--before", format_instant(END)),
        )


if __name__ == "__main__":
    main()
