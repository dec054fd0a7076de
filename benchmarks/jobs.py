"""Jobs by user: many groups, with few records each."""

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import orjson

from benchmarks.stage import DAY, END, ROOT, Program, Stage, beside_the_release, command_from, figure
from benchmarks.tiers import size
from benchmarks.timing import Timing, in_turns, time_process
from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.timetext import format_instant
from etl.window import snap
from tests.support.pools import JOB_MAPPING, JobPool

HOUR = 3600
SPAN = 30 * DAY
TICK = 1200
POOL = JobPool(END)
POOLS = {"jobs": POOL, "jobs-tenfold": replace(POOL, records=10 * POOL.records, users=10 * POOL.users)}
_PEER = "jobs: scroll and DuckDB"
_DRY_RUN = "jobs: dry run"


def pool(stage: Stage, name: str) -> Index:
    return stage.pool(name, POOLS[name].records, POOLS[name].jobs, JOB_MAPPING)


def _flags(profile: str = "jobs") -> list[str]:
    return ["--interval=1h", f"--profile={ROOT}/benchmarks/profiles/{profile}.toml"]


def _dry_run(stage: Stage, program: Program, source: Index, profile: str = "jobs") -> Timing:
    return program.run(source, stage.index("output"), END - SPAN, END, "-y", *_flags(profile))


def _peer(source: Index, after: int = END - SPAN) -> list[str]:
    return [sys.executable, "-m", "benchmarks.peer", *_window_of(source, after)]


def _window_of(source: Index, after: int) -> list[str]:
    return ["-i", str(source), "--after", format_instant(after), "--before", format_instant(END)]


def _check_peer(stage: Stage, source: Index) -> None:
    """A comparison is only worth printing if both give the same rows."""

    def rows(command: list[str]) -> list[dict[str, Any]]:
        printed = subprocess.check_output(
            command, env={**os.environ, **stage.ours.env}, stderr=subprocess.PIPE
        )
        return list(map(orjson.loads, printed.splitlines()))

    after = END - DAY
    ours = rows([*stage.ours.words, *_window_of(source, after), "-y", *_flags()])
    for our_row, their_row in zip(ours, rows(_peer(source, after)), strict=True):
        for name, value in their_row.items():
            if value != our_row[name] and not (
                isinstance(value, float) and math.isclose(value, our_row[name])
            ):
                sys.exit(f"The peer gives {their_row}, and occupancy {our_row}.")


class _Feeder:
    """Lets more jobs end after the pool's last, and keeps a 30-day window over the newest."""

    def __init__(self, source: Index) -> None:
        self._source = source
        self._now = END
        self._added: list[str] = []

    def advance(self) -> None:
        self._now += TICK
        jobs = dict(replace(POOL, end=self._now, span=TICK, records=700, seed=self._now).jobs())
        self._added += jobs
        self._send(map(bulk.put, jobs, jobs.values()))

    def take_back(self) -> None:
        self._send(map(bulk.delete, self._added))

    def summarize(self, program: Program, output: Index) -> Timing:
        before = snap(self._now + HOUR - 1, HOUR)
        return program.run(self._source, output, before - SPAN, before, *_flags())

    def _send(self, actions: Iterator[bulk.Action]) -> None:
        bulk.send_all(self._source, actions)
        indices.refresh(self._source)


def beside_the_peer(stage: Stage) -> None:
    source, earlier = pool(stage, "jobs"), f", {stage.revision}"
    _check_peer(stage, source)
    outputs = {earlier: stage.index("earlier-output"), "": stage.index("output")}
    programs = {earlier: stage.earlier, "": stage.ours}
    first_writes = {
        f"jobs: first write (once){which}": program.into_empty(
            source, outputs[which], END - SPAN, END, *_flags()
        )
        for which, program in programs.items()
    }
    feeder = _Feeder(source)

    def tick() -> Timing:
        feeder.advance()
        return feeder.summarize(stage.ours, outputs[""])

    cases = {
        _PEER: partial(time_process, _peer(source)),
        _DRY_RUN + earlier: partial(_dry_run, stage, stage.earlier, source),
        _DRY_RUN: partial(_dry_run, stage, stage.ours, source),
        "jobs: rerun" + earlier: partial(feeder.summarize, stage.earlier, outputs[earlier]),
        "jobs: rerun": partial(feeder.summarize, stage.ours, outputs[""]),
        "jobs: tick": tick,
        "jobs: tick" + earlier: partial(feeder.summarize, stage.earlier, outputs[earlier]),
    }
    try:
        timings = in_turns(stage.runs, cases) | first_writes
    finally:
        feeder.take_back()
    for output in outputs.values():
        indices.drop(output)
    stage.row(_PEER, timings.pop(_PEER))
    for case in [case for case in timings if not case.endswith(earlier)]:
        timing = timings[case]
        stage.row(case + earlier, timings[case + earlier])
        beside_peer = "" if case in first_writes else stage.faster(timing, _PEER)
        work = figure(timing, "rows" if case == _DRY_RUN else "written")
        stage.row(case, timing, work, beside_peer, stage.faster(timing, case + earlier))


def kinds(stage: Stage) -> None:
    plain = "jobs: dry run of levels alone"
    profiles = {
        plain: "jobs",
        "jobs: with an expression and a total": "jobs-total",
        "jobs: with a peak": "jobs-peak",
        "jobs: with an identity": "jobs-identity",
    }
    run = partial(_dry_run, stage, stage.ours, pool(stage, "jobs"))
    cases = {case: partial(run, profile) for case, profile in profiles.items()}
    for case, timing in in_turns(stage.runs, cases).items():
        stage.row(case, timing, stage.times(timing, plain))


def distribution(stage: Stage) -> None:
    """Time each kind of run without and with a distribution of run times, and weigh the rows."""
    source, daily = pool(stage, "jobs"), stage.index("daily")
    output, coarsen = stage.index("output"), command_from(ROOT, "coarsen")
    plain = "jobs: {} of levels alone"
    for profile, case in {"jobs": plain, "jobs-distribution": "jobs: {} with a distribution"}.items():
        dry_run = partial(_dry_run, stage, stage.ours, source, profile)
        timings = in_turns(stage.runs, {"dry run": dry_run})
        timings["first write (once)"] = stage.ours.into_empty(
            source, output, END - SPAN, END, *_flags(profile)
        )
        weight = size(output)
        timings["coarsening (once)"] = coarsen.into_empty(output, daily, END - SPAN, END)
        for work, timing in timings.items():
            notes = [weight] if "write" in work else []
            notes += [] if case == plain else [stage.times(timing, plain.format(work))]
            stage.row(case.format(work), timing, *notes)
    for index in (output, daily):
        indices.drop(index)


def statistics(stage: Stage) -> None:
    """Time a report of each user's statistics over the month, beside the plain totals."""
    output = stage.index("output")
    stage.ours.into_empty(pool(stage, "jobs"), output, END - SPAN, END, *_flags())
    window = ["--after", format_instant(END - SPAN), "--before", format_instant(END)]
    words = ["report", "-i", str(output), *window, "--by=user", "--format=csv"]
    beside_the_release("jobs: totals by user", *words, runs=stage.runs)
    beside_the_release("jobs: mean, p95 and max by user", *words, "--stat=mean,p95,max", runs=stage.runs)
    indices.drop(output)


def tenfold(stage: Stage) -> None:
    timing = _dry_run(stage, stage.ours, pool(stage, "jobs-tenfold"))
    case = "ten times the jobs and users: dry run (once)"
    stage.row(case, timing, figure(timing, "rows"), stage.times(timing, _DRY_RUN))
