"""Whole runs in process, against a model of a source whose records come, change and go."""

import contextlib
import functools
import itertools
import json
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from etl.cluster.bulk import Applied
from etl.profile import Profile
from etl.ranges import holds
from etl.rollup.job import Job
from etl.rollup.options import Manner, Overrides
from etl.rollup.run import Run
from etl.summaries import coverage
from etl.window import Window
from tests.support import oracle
from tests.support.memory import MemorySource, MemoryStore

BIN = 100
WINDOW = Window(1000, 1400, BIN)
NOW = 10**6
EVERY_OVERRIDE = Overrides(*[True] * 6)
STEPS, FIRST_RECORDS = 16, 6
# Each record has a metric of its own, which is 1 in every bin that it touches. It tells who a row counts.
TRACERS = [f"record{number}" for number in range(STEPS + FIRST_RECORDS)]

SETTINGS = {
    "start": "start",
    "end": "end",
    "group_by": ["site", "state"],
    # Groups that differ in state then compete for an id.
    "id": ["site"],
    "changing_keys": ["state"],
    "provisional": "is_running",
    "drifting": ["claimed", "record*"],
    "metrics": {"cpus": "cpus", "claimed": ["cpus", "share"]} | dict.fromkeys(TRACERS, 1),
}
EDITS = [
    {"metrics": SETTINGS["metrics"] | {"share": "share"}, "drifting": ["claimed", "share", "record*"]},
    {"group_by": ["site", "state", "rack"]},
]

# Any mixture within one of these goes through with no person.
ORDINARY = [
    {"arrive", "drift", "live on", "finish", "edit"},
    {"relabel", "drift", "edit"},
    {"restate", "drift"},
]


@dataclass(frozen=True)
class Record:
    id: int
    start: int
    end: int
    site: str
    rack: str
    cpus: int
    is_running: bool
    state: str = "new"
    share: float = 0.5
    seq_no: int = 0

    def amounts(self):
        return {"cpus": self.cpus, "claimed": self.cpus * self.share, "share": self.share}

    def is_in(self, start):
        return self.start < start + BIN and self.end >= start


class TracedSource(MemorySource):
    def _tally(self, key, records, bin):
        tally, present = super()._tally(key, records, bin), {TRACERS[record.id] for record in records}
        pairs = zip(self.shape.metrics, tally.values, strict=True)
        return tally._replace(values=tuple(1.0 if name in present else value for name, value in pairs))


class CutOff(Exception):
    pass


sites = st.sampled_from("ABC")
positions = st.integers(0, 100)
has_records = precondition(lambda self: self.records)


class Pool(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.records, self.expired = {}, {}
        self.numbers = itertools.count(1)
        self.settings = SETTINGS
        self.name = uuid.uuid4().hex
        self.documents = {}
        self.seen = set()
        """Each bin, with each finished record that a whole run has seen in it."""
        self.agreed = dict.fromkeys(WINDOW.starts, ())
        """Each bin's records, when its rows were last right."""
        self.cut_off = set()
        self.has_kept = False
        self.events = set()
        self.kin = {site: {site} for site in "ABC"}
        """The sites that have traded records."""

    def put(self, event, record, **changes):
        self.events.add(event)
        self.records[record.id] = replace(record, **changes, seq_no=next(self.numbers))

    def pick(self, position, among=None):
        records = list(self.records.values()) if among is None else among
        return records[position % len(records)]

    def running(self):
        return [record for record in self.records.values() if record.is_running]

    @initialize(
        pool=st.lists(
            st.tuples(positions, sites, st.sampled_from([1, 8]), st.booleans()), max_size=FIRST_RECORDS
        )
    )
    def begin(self, pool):
        for position, site, cpus, is_running in pool:
            self.arrive(position * 2, 200, site, cpus, is_running)
        self.run_to_the_end()

    @rule(
        at=st.integers(0, 399),
        length=st.integers(0, 400),
        site=sites,
        cpus=st.sampled_from([1, 8, 1000]),
        is_running=st.booleans(),
    )
    def arrive(self, at, length, site, cpus, is_running):
        number = len(self.records) + len(self.expired)
        # No two records start at the same instant: docs/history.md lists those as not told apart.
        start = WINDOW.after + at + Fraction(number + 1, 1000)
        self.put("arrive", Record(number, start, start + length, site, "xy"[number % 2], cpus, is_running))

    @has_records
    @rule(position=positions, share=st.sampled_from([0.0, 0.25, 1.0]), state=st.sampled_from(["new", "old"]))
    def drift(self, position, share, state):
        self.put("drift", self.pick(position), share=share, state=state)

    @precondition(running)
    @rule(position=positions, seconds=st.integers(1, 150))
    def live_on(self, position, seconds):
        record = self.pick(position, self.running())
        self.put("live on", record, end=record.end + seconds)

    @precondition(running)
    @rule(position=positions, length=st.integers(0, 400))
    def finish_perhaps_shorter(self, position, length):
        record = self.pick(position, self.running())
        self.put("finish", record, end=record.start + length, is_running=False, state="done")

    @has_records
    @rule(position=positions, site=sites, is_whole_site=st.booleans())
    def relabel(self, position, site, is_whole_site):
        chosen = self.pick(position)
        for member in (kin := self.kin[chosen.site] | self.kin[site]):
            self.kin[member] = kin
        for record in list(self.records.values()):
            if record is chosen or (is_whole_site and record.site == chosen.site):
                self.put("relabel", record, site=site)

    @has_records
    @rule(position=positions, cpus=st.sampled_from([1, 8]))
    def restate(self, position, cpus):
        self.put("restate", self.pick(position), cpus=cpus)

    @has_records
    @rule(position=positions)
    def expire(self, position):
        self.events.add("expire")
        record = self.records.pop(self.pick(position).id)
        self.expired[record.id] = record

    @rule(edit=st.sampled_from(EDITS))
    def edit_the_profile(self, edit):
        self.events.add("edit")
        self.settings = self.settings | edit

    @rule(phase=st.integers(0, 4), landed=st.integers(0, 255))
    def run_and_be_cut_off(self, phase, landed):
        """The phases before `phase` are done, and of that one, the steps whose bits are set."""
        phases = itertools.count()

        def write(steps):
            is_last = next(phases) == phase
            self.cut_off |= {bin_of(id) for id, _ in steps if id != coverage.ID}
            self.keeping_history(step for n, step in enumerate(steps) if not is_last or landed >> n % 8 & 1)
            if is_last:
                raise CutOff

        with contextlib.suppress(CutOff):
            self.run(Manner(), write)

    @rule()
    def run_to_the_end(self):
        outcome = self.run(Manner(), self.keeping_history)
        held = {start for change in outcome.holds for start in change.window.starts}
        assert not (held and any(self.events <= events for events in ORDINARY)), "a false alarm"
        self.assert_accounted_for(held)
        again = self.run(Manner(plan=True))
        assert again.written == again.deleted == 0 or held
        if not self.coverage().kept:
            self.events = set()

    @precondition(lambda self: "expire" in self.events)
    @rule()
    def keep(self):
        """A person says that what is missing is gone, and so that no gain is one of those records."""
        self.run(Manner(overrides=Overrides(keep=True)), self.keeping_history)
        assert not self.run(Manner(), self.keeping_history).holds, "the printed command did not end the alarm"
        self.seen = {place for place in self.seen if place[1] in self.records or place in self.counts()}
        self.has_kept = True
        self.assert_accounted_for(held=set())

    @precondition(lambda self: "expire" in self.events or len(self.events) > 2)
    @rule()
    def override(self):
        manner = Manner(overrides=EVERY_OVERRIDE, rewrite=True)
        self.run(manner, lambda steps: list(itertools.starmap(self.apply, steps)))
        assert not (self.coverage().kept or self.coverage().short)
        self.seen, self.events, self.has_kept = set(), set(), False
        self.assert_accounted_for(held=set())

    def run(self, manner, write=None):
        """`write` stands in for the store's writes. Only runs that write use the cache."""
        source = TracedSource(self.name, shape_of(json.dumps(self.settings)), self.records.values())
        store = MemoryStore({"summaries": self.documents})
        store.apply = lambda steps: [write(steps), Applied(len(steps))][1]
        uses_cache = manner.is_writing and not manner.overrides.flags
        job = Job(source, store, WINDOW, NOW, "origin", manner, uses_cache=uses_cache)
        self.fresh = {}

        def note(rows):
            self.fresh |= dict(zip(rows.ids, map(json.loads, job.encoder.documents(rows)), strict=True))

        Run(replace(job, manner=Manner(dry_run=True)), note).execute()
        return Run(job).execute()

    def coverage(self):
        return MemoryStore({"summaries": self.documents}).coverage

    def rows(self, start):
        return {id: row for id, row in self.documents.items() if id != coverage.ID and bin_of(id) == start}

    def counts(self):
        """How many times each bin's rows count each record."""
        found = Counter()
        for start in WINDOW.starts:
            for row in self.rows(start).values():
                found.update({(start, id): row[name] for id, name in enumerate(TRACERS) if row[name]})
        return found

    def apply(self, id, document):
        if document is None:
            del self.documents[id]
        else:
            self.documents[id] = document

    def keeping_history(self, steps):
        """After every single write, each record that rows counted is still counted, or has an excuse."""
        for step in steps:
            before = self.counts()
            self.apply(*step)
            for start, id in before.keys() - self.counts().keys():
                if (start, id) not in self.seen:
                    continue
                if id in self.expired:
                    assert self.was_replaced(start, self.expired[id]), "an expired record's hours vanished"
                    self.seen.remove((start, id))
                else:
                    is_excused = self.is_half_done(start) or self.was_replaced(start, self.records[id])
                    assert is_excused, "a record that moves is in no row, and no mark says so"

    def is_half_done(self, start):
        return any("settling_count" in row for row in self.rows(start).values())

    def was_replaced(self, start, record):
        """The limit that docs/history.md states: the group, or a half-done bin, gained another record."""
        known = {old.id for old in self.agreed[start] if not old.is_running}
        newcomers = [new for new in self.records.values() if new.is_in(start) and new.id not in known]
        return any(start in self.cut_off or new.site in self.kin[record.site] for new in newcomers)

    def is_outweighed(self, start, record):
        """The limit that docs/history.md states: the group has lost more records than it gained."""
        return (
            sum(lost.is_in(start) and lost.site in self.kin[record.site] for lost in self.expired.values())
            > 1
        )

    def assert_accounted_for(self, held):
        """Each record that a run has seen is stored once, or an alarm named its bin, which reports flag."""
        counts, known = self.counts(), self.coverage()
        for start in WINDOW.starts:
            present = [record for record in self.records.values() if record.is_in(start)]
            is_short = holds(known.short, start, start + 1)
            for record in (record for record in present if not counts[start, record.id]):
                assert start in held, "a gain was withheld with no alarm"
                assert is_short or self.is_outweighed(start, record), "no report flags a withheld gain"
            is_short |= any(not counts[start, record.id] for record in present)
            self.seen |= {
                (start, record.id) for record in present if counts[start, record.id] and not record.is_running
            }
            if not (self.has_kept or start in self.cut_off):
                assert all(counts[start, record.id] <= 1 for record in present), "a record counts twice"
            if not is_short:
                lost = [id for place, id in self.seen if place == start and not counts[start, id]]
                assert not lost, "hours that a run saw are not stored, and nothing says so"
                seconds = (min(record.end, start + BIN) - max(record.start, start) for record in present)
                least = sum(record.cpus * own for record, own in zip(present, seconds, strict=True)) / BIN
                assert sum(row["cpus"] for row in self.rows(start).values()) >= least * (1 - 1e-9)
            if not holds(known.kept, start, start + 1):
                assert self.rows(start) == {id: row for id, row in self.fresh.items() if bin_of(id) == start}
                self.agreed[start] = present
                self.cut_off.discard(start)


def bin_of(id):
    return int(oracle.seconds(id[:19]))


@functools.cache
def shape_of(settings):
    return Profile(**json.loads(settings)).shape


TestPool = Pool.TestCase
TestPool.settings = settings(
    max_examples=150,
    stateful_step_count=STEPS,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
