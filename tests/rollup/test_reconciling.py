"""Reconciling, in process, against a model of a source whose records come, change and go."""

import itertools
import json
import subprocess
import sys
from dataclasses import dataclass, replace
from fractions import Fraction

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from etl.profile import Profile
from etl.rollup.cache.memory import KnownBin, Memory, Signature
from etl.rollup.history import Evidence
from etl.rollup.reconcile import Reconciler
from etl.rollup.risks import Overrides
from etl.summaries.changes import Deletion, Mark
from etl.summaries.comparison import sort_out
from etl.summaries.layout import Layout
from etl.summaries.row import BinSums, Rows, Tallies, Tally
from etl.summaries.store import Hit
from etl.window import Window
from tests.support import oracle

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


def tallies(records, layout, start):
    groups = {}
    for record in records:
        groups.setdefault(tuple(getattr(record, key) for key in layout.keys), []).append(record)
    for key, members in sorted(groups.items()):
        lives = [oracle.Life(record.start, record.end, key, record.amounts()) for record in members]
        (row,) = oracle.expected_bins(
            lives, dict.fromkeys(layout.columns, "level"), start, start + BIN, BIN
        ).values()
        hashes = sum(oracle.member_hash(record.start) for record in members)
        values = tuple(float(row[name]) for name in layout.columns)
        yield Tally(key, len(members), sum(record.is_running for record in members), hashes, values), members


sites = st.sampled_from("ABC")
positions = st.integers(0, 100)
has_records = precondition(lambda self: self.records)


class Pool(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.records, self.expired = {}, set()
        self.numbers = itertools.count(1)
        self.settings = SETTINGS
        self.layout = Layout(Profile(**SETTINGS), BIN, "origin", NOW)
        self.memory = Memory({}, {})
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
        self.layout = Layout(Profile(**self.settings), BIN, "origin", NOW)
        self.memory = Memory({}, {})

    @rule(phase=st.integers(0, 3), landed=st.integers(0, 255))
    def run_and_be_cut_off(self, phase, landed):
        """The phases before `phase` are done, and of that one, the steps whose bits are set."""
        plans = self.plan(Overrides())
        self.cut_off |= {plan.window.after for plan in plans if plan.changes}
        phases = [[step for plan in plans for step in plan.changes.phases[n]] for n in range(phase + 1)]
        phases[-1] = [step for place, step in enumerate(phases[-1]) if landed >> place % 8 & 1]
        self.keeping_history(itertools.chain(*phases))

    @rule()
    def run_to_the_end(self):
        plans = self.plan(Overrides())
        self.keeping_history(step for plan in plans for step in plan.changes)
        held = [plan.window.after for plan in plans if plan.holds]
        assert not (held and any(self.events <= events for events in ORDINARY)), "a false alarm"
        self.assert_right(set(WINDOW.starts) - set(held))
        assert not any(plan.changes for plan in self.plan(Overrides()))
        if not held:
            self.events = set()

    @precondition(lambda self: "expire" in self.events or len(self.events) > 2)
    @rule()
    def override(self):
        for plan in self.plan(EVERY_OVERRIDE):
            for step in plan.changes:
                self.apply(step)
        self.assert_right(WINDOW.starts)
        self.events = set()

    def compute(self):
        self.fresh, self.members = {}, {}
        for start in WINDOW.starts:
            groups = list(tallies([r for r in self.records.values() if r.is_in(start)], self.layout, start))
            found = [tally for tally, _ in groups]
            self.fresh[start] = list(self.layout.rows(start, Tallies.of(found))) if found else []
            self.members |= {row.id: group[1] for row, group in zip(self.fresh[start], groups, strict=True)}

    def plan(self, overrides):
        self.compute()
        hits = [Hit(self.counted[id][0], id, document) for id, document in self.documents.items()]
        stored = sort_out(self.layout, self.fresh, hits)
        evidence = Evidence(min((record.start for record in self.records.values()), default=None))
        plans = Reconciler(self.layout, overrides).plans(WINDOW.cut_every(BIN), self.fresh, stored, evidence)
        computed = self.bins_that_the_cache_computes(hits)
        assert all(plan.window.after in computed for plan in plans if plan.changes or plan.holds)
        return plans

    def bins_that_the_cache_computes(self, hits):
        slices = {}
        for record in self.records.values():
            slices.setdefault(record.end // 50 * 50, []).append(record)
        sketch = {
            str(first): Signature(
                f"{len(some)} {sum(r.seq_no for r in some)}", int(min(r.start for r in some)), first + 50
            )
            for first, some in slices.items()
        }
        stored = {}
        for start, _, document in hits:
            rows, records, digests = stored.get(start, BinSums())
            stored[start] = BinSums(rows + 1, records + document["count"], digests + document["digest"])
        memory = self.memory.brought_up_to(sketch, WINDOW)
        computed = [start for part in memory.divide(WINDOW, stored)[0] for start in part.starts]
        learned = {start: KnownBin(BinSums.of(self.fresh[start]), 0, 0) for start in computed}
        self.memory = Memory(sketch, memory.bins | learned)
        return computed

    def apply(self, step):
        if isinstance(step, Mark):
            self.documents[step.id] = self.documents[step.id] | self.layout.settling_mark(step.whole_bin)
        elif isinstance(step, Deletion):
            del self.documents[step.id], self.counted[step.id]
        else:
            self.documents[step.id] = self.document(step)
            self.counted[step.id] = (step.start, self.members[step.id])

    def document(self, row):
        return json.loads(*self.layout.documents(Rows.of([row])))

    def keeping_history(self, steps):
        """After every single write, each record that rows counted is still counted, or has an excuse."""
        for step in steps:
            before = self.places()
            self.apply(step)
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
            assert stored == {row.id: self.document(row) for row in self.fresh[start]}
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


def test_reconciling_imports_no_http_client():
    program = "import sys, etl.rollup.reconcile; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"urllib3", "elastic_transport", "etl.cluster"} & set(modules.stdout.split())
