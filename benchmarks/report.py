"""A year of rows: the seconds, peak memory and size of a report in each format."""

import argparse
import contextlib
import os
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import time_process
from etl.cli.connection import ConnectionOptions
from etl.cluster import bulk, indices
from etl.profile import load_profile
from etl.sandbox.engine import running
from etl.summaries.layout import Layout
from etl.summaries.writer import mapping
from etl.timetext import format_instant

END, INTERVAL, DAY = 1767225600, 1200, 86400
CASES = [
    ("table by site", 1, "--by site --format table"),
    ("csv by site and day", 1, "--by site --period day --format csv"),
    ("html", 1, "--format html"),
    ("json by site and hour", 1 / 12, "--by site --period hour --format json"),
    ("json by site and hour", 1, "--by site --period hour --format json"),
]


def rows(metrics, days, sites):
    rng = random.Random(1)
    levels = [{name: rng.uniform(0, 1000) for name in metrics} for _ in range(5000)]
    for start in range(END - days * DAY, END, INTERVAL):
        shared = {"timestamp": format_instant(start), "count": 1, "interval": INTERVAL, "complete": True}
        for site in range(sites):
            yield bulk.put(f"{start}.{site}", {**shared, "site": f"Site{site:02}", **rng.choice(levels)})


def measure(index, days, options, out):
    span = ["--after", format_instant(END - days * DAY), "--before", format_instant(END)]
    command = [sys.executable, "-m", "etl", "report", "-q", "-i", str(index), *span, *options.split()]
    timing = time_process([*command, "--out", out])
    return timing.seconds, timing.megabytes, out.stat().st_size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a cluster to use; by default, a throwaway OpenSearch")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--sites", type=int, default=12)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        address = options.address or stack.enter_context(running()).url
        out = Path(stack.enter_context(tempfile.TemporaryDirectory()), "report")
        index = ConnectionOptions(address).open(f"occupancy-benchmark-{os.urandom(6).hex()}", "--address")
        stack.callback(indices.drop, index)
        profile = load_profile("glidein")
        settings = {"number_of_replicas": 0, "refresh_interval": -1, "requests.cache.enable": False}
        indices.create(index, mapping(Layout(profile, INTERVAL, "benchmark", END)), settings)
        loaded = bulk.send(index, rows(profile.metrics, options.days, options.sites)).done
        indices.refresh(index)
        print(f"{loaded:,} rows of {len(profile.metrics)} metrics, at {options.sites} sites\n")
        print("| Report | Days | Seconds | Peak memory (MiB) | Output (MB) |\n|---|---|---|---|---|")
        for name, share, arguments in CASES:
            days = max(1, round(options.days * share))
            seconds, memory, size = measure(index, days, arguments, out)
            print(f"| {name} | {days} | {seconds:.1f} | {memory:.0f} | {size:.2f} |", flush=True)


if __name__ == "__main__":
    main()
