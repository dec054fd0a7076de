"""A year of hourly rows for 500 accounts: the seconds and peak memory of each kind of report.

With --statistics, it times --stat beside an earlier release, on that year and on a month of 2,000 users.
"""

import argparse
import contextlib
import os
import random
import shlex
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.stage import beside_the_release
from benchmarks.timing import in_turns, time_process
from etl.cluster import bulk, indices
from etl.cluster.connection import Connection
from etl.profile import build_profile
from etl.sandbox.engine import running
from etl.summaries.mapping import mapping
from etl.summaries.names import COMPLETE, COUNT, INTERVAL, TIMESTAMP
from etl.timetext import format_instant

HOUR = 3600
YEAR = range(1735689600, 1767225600, HOUR)  # 2025
METRICS = [f"claimed.{status}.{name}" for status in ("total", "finished") for name in ("Cpus", "GPUs")]
METRICS += ["claimed.total.Memory", "used.Cpus", "measured.Cpus"]
RATES = "resource,partition,from,rate\nCpus,,,0.01\nCpus,,2025-07-15,0.012\nCpus,gpu,,0.02\nGPUs,,,0.5\n"
CASES = {
    "year: total": "--during 2025",
    "year: cost of each month": "--during 2025 --period month --rates {rates}",
    "year: cost of each month, with allocations": (
        "--during 2025 --period month --rates {rates} --allocations {allocations}"
    ),
    "December: total": "--during 2025-12",
    "December: cost": "--during 2025-12 --rates {rates}",
    "December: cost, compared with November": "--during 2025-12 --rates {rates} --compare",
    "December: cost, with the year's allocations": (
        "--during 2025-12 --rates {rates} --allocations {allocations}"
    ),
    "December: mean, p95 and max": "--during 2025-12 --only Cpus --stat mean,p95,max",
    "year: mean, p95 and max": "--during 2025 --only Cpus --stat mean,p95,max",
    "year: distinct partitions of each month": "--during 2025 --period month --distinct partition",
    "year: table": "--during 2025 --format table",
    "year: page": "--during 2025 --format html",
}


def rows(accounts, hours, share_active=1.0):
    rng = random.Random(1)
    levels = [{name: round(rng.uniform(0, 100), 3) for name in METRICS} for _ in range(5000)]
    for start in hours:
        shared = {TIMESTAMP: format_instant(start), COUNT: 1, INTERVAL: HOUR, COMPLETE: True}
        for number in rng.sample(range(accounts), round(accounts * share_active)):
            keys = {"account": f"account{number:03}", "partition": rng.choice(("batch", "gpu"))}
            yield bulk.put(f"{start}.{number}", {**shared, **keys, **rng.choice(levels)})


def load(index, accounts, hours=YEAR, share_active=1.0):
    metrics = dict.fromkeys(METRICS, "amount")
    profile = build_profile(
        {"start": "a", "end": "b", "group_by": ["account", "partition"], "metrics": metrics}
    )
    settings = {"number_of_replicas": 0, "refresh_interval": -1, "requests.cache.enable": False}
    indices.create(index, mapping(profile.shape), settings)
    loaded = bulk.send_all(index, rows(accounts, hours, share_active))
    indices.refresh(index)
    print(f"Loaded {loaded:,} rows of {len(METRICS)} metrics.\n", flush=True)


def write_files(folder, accounts):
    """The allocations run out all through the year's second half, or last beyond it."""
    lines = [f"account{number:03},Cpus,{250_000 + 1000 * number},2025-01-01" for number in range(accounts)]
    texts = {"rates": RATES, "allocations": "\n".join(["account,resource,allocation,from", *lines])}
    for name, text in texts.items():
        (folder / name).write_text(text)
    return {name: shlex.quote(str(folder / name)) for name in texts}


def compare_statistics(year, options, stack):
    """A tenth of the users have a row in each hour."""
    month = Connection().open(f"{year}-users")
    stack.callback(indices.drop, month)
    load(month, 4 * options.accounts, YEAR[-31 * 24 :], share_active=0.1)
    print("| Report | Seconds | Peak memory (MiB) |\n|---|---|---|")
    for case, index, flags in (
        (f"a year of {options.accounts:,} accounts", year, ["--during=2025", "--only=Cpus"]),
        (f"a month of {4 * options.accounts:,} users", month, ["--during=2025-12"]),
    ):
        words = ["report", "-i", str(index), "--by=account", "--format=csv", "--stat=mean,p95,max", *flags]
        beside_the_release(case, *words, runs=options.runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a cluster to use; by default, a throwaway OpenSearch")
    parser.add_argument("--index", help="load this index if it does not exist, and keep it for the next time")
    parser.add_argument("--accounts", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="*", default=[""], help="the cases whose names hold one of these")
    parser.add_argument("--statistics", action="store_true", help="time --stat beside an earlier release")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        address = options.address or stack.enter_context(running()).url
        index = Connection(address=address).open(
            options.index or f"occupancy-benchmark-{os.urandom(6).hex()}"
        )
        if not options.index:
            stack.callback(indices.drop, index)
        if indices.inspect_output(index) is None:
            load(index, options.accounts)
        if options.statistics:
            compare_statistics(index, options, stack)
            return
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = write_files(folder, options.accounts)
        command = [sys.executable, "-m", "etl", "report", "-i", index, "--by", "account", "--format", "csv"]
        cases = {
            name: partial(time_process, [*command, *shlex.split(arguments.format(**files))])
            for name, arguments in CASES.items()
            if any(words in name for words in options.only)
        }
        print("| Report by account | Seconds | Peak memory (MiB) |\n|---|---|---|")
        for name, timing in in_turns(options.runs, cases, warm_ups=0).items():
            print(f"| {name} | {timing.seconds:.1f} | {timing.megabytes:.0f} |")


if __name__ == "__main__":
    main()
