"""Glideins by site: few groups, with many records each."""

from collections.abc import Callable
from functools import partial

from benchmarks.stage import DAY, END, Program, Stage, figure
from benchmarks.timing import Timing, in_turns, median_of
from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.records.loading import load
from etl.timetext import format_instant
from tests.support.pools import Pool

INTERVAL = 1200
SPAN = 2 * DAY
POOLS = {
    "standard": Pool(END),
    "tenfold": Pool(END, records=2_000_000),
    "year": Pool(END, span=365 * DAY, records=1_000_000, has_heartbeats=False),
    "wide": Pool(END, 180 * DAY, 200_000, 10_000, 60 * DAY, 180 * DAY, has_heartbeats=False),
    "sparse": Pool(END, records=100_000, resources=10_000, median_life=600, has_heartbeats=False),
}
_DRY_RUN = "glideins: dry run"
# The engine compiles hot scripts further, which takes a few short runs.
_WARM_UPS = 3


def pool(stage: Stage, name: str) -> Index:
    return stage.pool(name, POOLS[name].records, POOLS[name].glideins)


def _dry_run(stage: Stage, program: Program, source: Index) -> Timing:
    return program.run(source, stage.index("output"), END - SPAN, END, "-y")


class _Feeder:
    """Keeps a copy of the standard pool as it stood a few intervals ago, and moves it on."""

    def __init__(self, stage: Stage, steps: int) -> None:
        self._source = stage.index("tick")
        self._now = END - steps * INTERVAL
        indices.drop(self._source)
        load(self._source, POOLS["standard"].as_of(self._now))

    def advance(self) -> None:
        alive_since = format_instant(self._now)
        self._now += INTERVAL
        records = POOLS["standard"].as_of(self._now)
        changed = (bulk.put(id, record) for id, record in records if record["LastHeardFrom"] > alive_since)
        bulk.send_all(self._source, changed)
        indices.refresh(self._source)

    def summarize(self, program: Program, output: Index) -> Timing:
        return program.run(self._source, output, self._now - SPAN, self._now)


def standard(stage: Stage) -> None:
    source, earlier = pool(stage, "standard"), f", {stage.revision}"
    programs = {earlier: stage.earlier, "": stage.ours}
    cases: dict[str, Callable[[], Timing]] = {}
    for number, (which, program) in enumerate(programs.items()):
        job = (source, stage.index(f"output-{number}"), END - SPAN, END)
        cases[_DRY_RUN + which] = partial(_dry_run, stage, program, source)
        cases[f"glideins: first write{which}"] = partial(program.into_empty, *job)
        cases[f"glideins: rerun{which}"] = partial(program.run, *job)
    timings = in_turns(3 * stage.runs, cases, _WARM_UPS) | _ticks(stage, programs)
    theirs = _predecessor(stage, source)
    for case in [case for case in timings if not case.endswith(earlier)]:
        timing, is_dry = timings[case], case == _DRY_RUN
        stage.row(case + earlier, timings[case + earlier])
        beside = [stage.faster(timing, case + earlier), stage.faster(timing, theirs[0 if is_dry else 1])]
        stage.row(case, timing, figure(timing, "rows" if is_dry else "written"), *beside)


def _ticks(stage: Stage, programs: dict[str, Program]) -> dict[str, Timing]:
    feeder = _Feeder(stage, steps=stage.runs + 1)
    cases = {}
    for number, (which, program) in enumerate(programs.items()):
        output = stage.index(f"output-{number}")
        indices.drop(output)
        cases[f"glideins: tick{which}"] = partial(feeder.summarize, program, output)
    return in_turns(stage.runs, cases, before_each=feeder.advance)


def _predecessor(stage: Stage, source: Index) -> tuple[str, str]:
    """Prints its rows, if it was given. Returns the names of its dry run and its writing run."""
    dry_run, writing = (
        "glideins: dry run (once), the predecessor",
        "glideins: writing (once), the predecessor",
    )
    if stage.predecessor:
        stage.row(dry_run, _dry_run(stage, stage.predecessor, source))
        stage.row(writing, stage.predecessor.into_empty(source, stage.index("output"), END - SPAN, END))
    return dry_run, writing


def tenfold(stage: Stage) -> None:
    timing = median_of(stage.runs, partial(_dry_run, stage, stage.ours, pool(stage, "tenfold")))
    stage.row("ten times the glideins: dry run", timing, stage.times(timing, _DRY_RUN))


def year(stage: Stage) -> None:
    source = pool(stage, "year")
    for days in (30, 365):
        timing = stage.ours.into_empty(source, stage.index("output"), END - days * DAY, END)
        pace = f"{timing.seconds / days:.2f} s a day"
        stage.row(f"glideins: backfill of {days} days (once)", timing, figure(timing, "rows"), pace)


def wide(stage: Stage) -> None:
    timing = stage.ours.into_empty(
        pool(stage, "wide"), stage.index("output"), END - 1800, END, "--interval=1m"
    )
    case = "10,000 resources, lifetimes of months: writing 30 bins of 1m (once)"
    stage.row(case, timing, figure(timing, "rows"))
    timing = _dry_run(stage, stage.ours, pool(stage, "sparse"))
    stage.row("10,000 resources, lifetimes of minutes: dry run (once)", timing, figure(timing, "rows"))
