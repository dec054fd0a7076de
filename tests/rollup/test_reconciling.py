"""Whole runs in process, against a model of a source whose records come, change and go."""

import contextlib
import itertools
import json
import uuid
from dataclasses import dataclass, replace
from fractions import Fraction

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from etl.cluster.bulk import Applied
from etl.profile import Profile
from etl.rollup.job import Job
from etl.rollup.options import Manner, Overrides
from etl.rollup.run import Run
from etl.window import Window
from tests.support.memory import MemorySource, MemoryStore

BIN = 100
WINDOW = Window(1000, 1400, BIN)
NOW = 10**6
EVERY_OVERRIDE = Overrides(*[True] * 6)

SETTINGS = {
    "start": "start",
    "end": "end",
    "group_by": ["site", "state"],
    # Groups that differ in state then compete for an id.
    "id": ["site"],
    "changing_keys": ["state"],
    "provisional": "is_running",
    "drifting": ["claimed"],
    "metrics": {"cpus": "cpus", "claimed": ["cpus", "share"]},
}
EDITS = [
    {"metrics": SETTINGS["metrics"] | {"share": "share"}, "drifting": ["claimed", "share"]},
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


class CutOff(Exception):
    pass


sites = st.sampled_from("ABC")
positions = st.integers(0, 100)
has_records = precondition(lambda self: self.records)


class Pool(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.records, self.expired = {}, set()
        self.numbers = itertools.count(1)
        self.settings = SETTINGS
        self.name = uuid.uuid4().hex
        self.documents = {}
        self.counted = {}
        """The bin and the records of each stored row, by its id."""
        self.agreed = dict.fromkeys(WINDOW.starts, ())
        """Each bin's records, when its rows were last right."""
        self.cut_off = set()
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
        pool=st.lists(st.tuples(positions, sites, st.sampled_from([1, 8]), st.booleans()), max_size=6)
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
        number = next(self.numbers)
        # No two records start at the same instant: docs/history.md lists those as not told apart.
        start = WINDOW.after + at + Fraction(number, 1000)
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
        self.expired.add(self.records.pop(self.pick(position).id).id)

    @rule(edit=st.sampled_from(EDITS))
    def edit_the_profile(self, edit):
        self.events.add("edit")
        self.settings = self.settings | edit

    @rule(phase=st.integers(0, 3), landed=st.integers(0, 255))
    def run_and_be_cut_off(self, phase, landed):
        """The phases before `phase` are done, and of that one, the steps whose bits are set."""
        phases = itertools.count()

        def write(steps):
            is_last = next(phases) == phase
            self.cut_off |= {self.bin_of(id) for id, _ in steps}
            self.keeping_history(step for n, step in enumerate(steps) if not is_last or landed >> n % 8 & 1)
            if is_last:
                raise CutOff

        with contextlib.suppress(CutOff):
            self.run(Manner(), write)

    @rule()
    def run_to_the_end(self):
        outcome = self.run(Manner(), self.keeping_history)
        held = [start for change in outcome.holds for start in change.window.starts]
        assert not (held and any(self.events <= events for events in ORDINARY)), "a false alarm"
        self.assert_right(set(WINDOW.starts) - set(held))
        again = self.run(Manner(plan=True))
        assert again.written == again.deleted == 0
        if not held:
            self.events = set()

    @precondition(lambda self: "expire" in self.events or len(self.events) > 2)
    @rule()
    def override(self):
        self.run(Manner(overrides=EVERY_OVERRIDE), lambda steps: list(itertools.starmap(self.apply, steps)))
        self.assert_right(WINDOW.starts)
        self.events = set()

    def run(self, manner, write=None):
        """`write` stands in for the store's writes. Only runs that write use the cache."""
        source = MemorySource(self.name, Profile(**self.settings).shape, self.records.values())
        store = MemoryStore({"summaries": self.documents})
        store.apply = lambda steps: [write(steps), Applied(len(steps))][1]
        job = Job(source, store, WINDOW, NOW, "origin", manner, uses_cache=manner.is_writing)
        self.fresh, self.members = {}, {}

        def note(rows):
            groups = source.groups_in(WINDOW.since(rows.start).head(1)).values()
            self.members |= {id: (rows.start, records) for id, records in zip(rows.ids, groups, strict=True)}
            self.fresh |= dict(zip(rows.ids, map(json.loads, job.encoder.documents(rows)), strict=True))

        Run(replace(job, manner=Manner(dry_run=True)), note).execute()
        return Run(job).execute()

    def bin_of(self, id):
        return (self.members.get(id) or self.counted[id])[0]

    def apply(self, id, document):
        if document is None:
            del self.documents[id], self.counted[id]
        else:
            self.documents[id] = document
            if "settling_count" not in document:
                self.counted[id] = self.members[id]

    def keeping_history(self, steps):
        """After every single write, each record that rows counted is still counted, or has an excuse."""
        for step in steps:
            before = self.places()
            self.apply(*step)
            after = self.places()
            for (start, id), copies in before.items():
                if (start, id) not in after and not any(record.is_running for record in copies):
                    if id in self.expired:
                        assert self.was_replaced(start, copies[0]), "an expired record's hours vanished"
                    else:
                        assert self.is_half_done(start), (
                            "a record that moves is in no row, and no mark says so"
                        )

    def is_half_done(self, start):
        marked = (id for id, document in self.documents.items() if "settling_count" in document)
        return any(self.counted[id][0] == start for id in marked)

    def places(self):
        found = {}
        for start, records in self.counted.values():
            for record in records:
                found.setdefault((start, record.id), []).append(record)
        return found

    def was_replaced(self, start, record):
        """The limit that docs/history.md states: the group, or a half-done bin, gained another record."""
        known = {old.id for old in self.agreed[start] if not old.is_running}
        newcomers = [new for new in self.records.values() if new.is_in(start) and new.id not in known]
        return any(start in self.cut_off or new.site in self.kin[record.site] for new in newcomers)

    def assert_right(self, starts):
        for start in starts:
            stored = {id: self.documents[id] for id, (place, _) in self.counted.items() if place == start}
            assert stored == {id: row for id, row in self.fresh.items() if self.bin_of(id) == start}
            self.agreed[start] = [record for record in self.records.values() if record.is_in(start)]
            self.cut_off.discard(start)


TestPool = Pool.TestCase
TestPool.settings = settings(
    max_examples=250,
    stateful_step_count=16,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
