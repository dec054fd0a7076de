"""Times `occupancy summarize` beside its predecessor and two baselines, and prints a Markdown table."""

import argparse
import compileall
import contextlib
import shlex
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import baselines
from benchmarks.timing import Timing, in_turns, median_of, time_process
from etl.cluster import bulk, indices
from etl.cluster.client import Access, Cluster, Index
from etl.cluster.target import parse_address
from etl.sandbox import engine
from etl.sandbox.pool import Pool, load
from etl.timetext import format_instant
from etl.window import Window

END = 1772323200
DAY = 86400
INTERVAL = 1200
PREFIX = "occupancy-bench-"
OCCUPANCY = str(Path(sys.executable).with_name("occupancy"))
POOLS = {
    "standard": Pool(END),
    "tenfold": Pool(END, records=2_000_000),
    "year": Pool(END, span=365 * DAY, records=1_000_000, has_heartbeats=False),
    "wide": Pool(END, 180 * DAY, 200_000, 10_000, 60 * DAY, 180 * DAY, has_heartbeats=False),
    "sparse": Pool(END, records=100_000, resources=10_000, median_life=600, has_heartbeats=False),
}
THEIR_DRY_RUN = "predecessor, dry run"
THEIR_WRITE = "predecessor, writing"
WARM_UPS = 5
CASES = ("standard", "request", "tenfold", "year", "wide", "help")


class Bench:
    def __init__(self, url: str, predecessor: list[str], runs: int) -> None:
        self.url = url
        self.cluster = Cluster(parse_address(url, "--address"), Access(timeout=900))
        self.predecessor = predecessor
        self.runs = runs
        self.output = Index(self.cluster, f"{PREFIX}output")
        self.known: dict[str, Timing] = {}
        template = {
            "index_patterns": [f"{PREFIX}*"],
            "template": {"settings": {"requests.cache.enable": False}},
        }
        self.cluster.request("PUT", f"/_index_template/{PREFIX}uncached", template, doing="adding a template")

    def pool(self, name: str) -> Index:
        """Loads the pool, unless an earlier run left it whole."""
        index, pool = Index(self.cluster, PREFIX + name), POOLS[name]
        count = {"size": 0, "track_total_hits": True}
        if not indices.inspect_output(index) or index.search(count)["hits"]["total"]["value"] != pool.records:
            print(f"Loading {pool.records:,} records into {index}.", file=sys.stderr)
            indices.drop(index)
            load(index, pool.glideins())
        return index

    def run(
        self, program: list[str], source: Index, *flags: str, end: int = END, span: int = 2 * DAY
    ) -> Timing:
        window = ["--after", format_instant(end - span), "--before", format_instant(end)]
        return time_process([*program, "-i", str(source), "-o", str(self.output), *window, *flags])

    def ours(self, source: Index, *flags: str, end: int = END, span: int = 2 * DAY) -> Timing:
        return self.run([OCCUPANCY, "summarize"], source, *flags, end=end, span=span)

    def into_empty(self, program: list[str], source: Index, *flags: str, span: int = 2 * DAY) -> Timing:
        indices.drop(self.output)
        return self.run(program, source, *flags, span=span)

    def row(self, case: str, timing: Timing, *comparisons: str) -> None:
        self.known[case] = timing
        memory = f"{timing.megabytes:.0f}" if timing.megabytes else ""
        notes = "; ".join(filter(None, comparisons))
        print(
            f"| {case} | {timing.seconds:.{2 if timing.seconds < 20 else 0}f} | {memory} | {notes} |",
            flush=True,
        )

    def faster(self, timing: Timing, than: str) -> str:
        return (
            f"{self.known[than].seconds / timing.seconds:.1f}x as fast as: {than}"
            if than in self.known
            else ""
        )

    def times(self, timing: Timing, base: str) -> str:
        return (
            f"{timing.seconds / self.known[base].seconds:.1f}x the time of: {base}"
            if base in self.known
            else ""
        )

    def standard(self) -> None:
        source, ticking = self.pool("standard"), self.ticking_pool()
        scrolling = [sys.executable, "-m", "benchmarks.baselines", self.url, source.name]
        theirs = {
            THEIR_DRY_RUN: partial(self.run, self.predecessor, source, "-y"),
            THEIR_WRITE: partial(self.into_empty, self.predecessor, source),
        }
        ours = {
            "dry run": partial(self.ours, source, "-y"),
            "first write": partial(self.into_empty, [OCCUPANCY, "summarize"], source),
            "rerun": partial(self.ours, source),
            "cron tick": partial(next, ticking),
        }
        # The engine compiles hot scripts further; a run of the predecessor is long enough to do that itself.
        median_of(WARM_UPS, ours["first write"])
        cases = {
            **(theirs if self.predecessor else {}),
            "baseline: scrolling the doc values": partial(time_process, scrolling),
            **ours,
        }
        for case, timing in in_turns(self.runs, cases).items():
            if case == "dry run":
                self.row(case, timing, self.faster(timing, THEIR_DRY_RUN))
            elif case in ours:
                self.row(case, timing, self.faster(timing, THEIR_WRITE), _figure(timing, "written"))
            else:
                self.row(case, timing)

    def ticking_pool(self) -> Iterator[Timing]:
        """Each step moves a copy of the standard pool on by one interval, and times the run that follows."""
        pool, source = POOLS["standard"], Index(self.cluster, f"{PREFIX}tick")
        output = Index(self.cluster, f"{PREFIX}tick-output")
        start = END - (self.runs + 1) * INTERVAL
        indices.drop(source)
        indices.drop(output)
        load(source, pool.as_of(start))
        self.ours(source, "-o", str(output), end=start)
        for now in range(start + INTERVAL, END + 1, INTERVAL):
            alive_since = format_instant(now - INTERVAL)
            changed = (pair for pair in pool.as_of(now) if pair[1][baselines.PROFILE.end] > alive_since)
            bulk.send(source, (bulk.put(*pair) for pair in changed))
            indices.refresh(source)
            yield self.ours(source, "-o", str(output), end=now)

    def request(self) -> None:
        source, window = self.pool("standard"), Window(END - 2 * DAY, END, INTERVAL)
        sums = "baseline: native sums"
        bodies = {
            sums: baselines.native_sums(window),
            "baseline: a script that only reads the fields": baselines.only_reading(source, window),
            "aggregation request": baselines.aggregation(source, window),
        }
        cases = {case: partial(baselines.time_request, source, body) for case, body in bodies.items()}
        for case, timing in in_turns(3 * self.runs, cases, WARM_UPS).items():
            self.row(case, timing, self.times(timing, sums))

    def tenfold(self) -> None:
        source, theirs = self.pool("tenfold"), f"{THEIR_DRY_RUN}, 2 million records"
        timing = median_of(self.runs, partial(self.ours, source, "-y"))
        if self.predecessor:
            self.row(theirs, self.run(self.predecessor, source, "-y"))
        self.row(
            "dry run, 2 million records", timing, self.faster(timing, theirs), self.times(timing, "dry run")
        )

    def year(self) -> None:
        source = self.pool("year")
        for days in (30, 91, 365):
            timing = self.into_empty([OCCUPANCY, "summarize"], source, span=days * DAY)
            self.row(
                f"backfill, {days} days",
                timing,
                f"{timing.seconds / days:.2f} s a day",
                _figure(timing, "rows"),
            )

    def wide(self) -> None:
        timing = self.into_empty([OCCUPANCY, "summarize"], self.pool("wide"), "--interval=1m", span=1800)
        self.row(
            "10,000 resources, lifetimes of months, 30 bins of 1m, writing", timing, _figure(timing, "rows")
        )
        timing = self.ours(self.pool("sparse"), "-y")
        self.row("10,000 resources, lifetimes of minutes, dry run", timing, _figure(timing, "rows"))

    def help(self) -> None:
        for words in (["--help"], ["summarize", "--help"]):
            self.row(
                f"`{' '.join(words)}`", median_of(3 * self.runs, partial(time_process, [OCCUPANCY, *words]))
            )


def _figure(timing: Timing, name: str) -> str:
    return f"{int(timing.last_line.partition(f' {name}=')[2].split()[0]):,} {name}"


@contextlib.contextmanager
def _engine_url(address: str | None) -> Iterator[str]:
    if address:
        yield address
    else:
        with engine.running() as local:
            yield local.url


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predecessor", metavar="SCRIPT", help="the path of the script to compare with")
    parser.add_argument("--runner", default="uv run", help="what runs that script (default: uv run)")
    parser.add_argument(
        "--address", help=f"use this cluster, and leave the {PREFIX}* indices for the next run"
    )
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each case that is repeated")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    predecessor = [*shlex.split(options.runner), options.predecessor] if options.predecessor else []
    # As pip does on installing; a checkout may have no bytecode.
    compileall.compile_dir(Path(__file__).parent.parent / "etl", quiet=1)
    with _engine_url(options.address) as url:
        bench = Bench(url, predecessor, options.runs)
        print("| Case | Seconds | Peak MB | Notes |\n|---|--:|--:|---|")
        for case in options.only:
            getattr(bench, case)()


if __name__ == "__main__":
    main()
