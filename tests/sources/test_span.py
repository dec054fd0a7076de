"""The span record, its index, and the `spans` profile."""

import tomllib
from dataclasses import replace
from importlib.resources import files

import pytest

from etl.cluster.connection import Connection
from etl.cluster.errors import ClusterError
from etl.profile import load_profile
from etl.spans import schema, span
from etl.spans.store import Saved, SpanStore, Wanted, newer_account
from tests.support.command import occupancy

TEN = 1772359200
"""2026-03-01 10:00 UTC."""
MACHINE = span.Span("slurm", "lab", "node1", TEN, TEN + 7200, span.offered({"Cpus": 16, "GPUs": None}))
RUN = span.Span(
    *("slurm", "lab", "7@1", TEN + 1800, TEN + 4500.25),
    span.claimed("running", {"Cpus": 8, "GPUs": 1}) | span.used({"Cpus": 0}),
    span.slot_type(1),
    account="physics",
    labels={"job": "2026-03-01"},
)


@pytest.fixture
def index(server):
    return Connection().open(server.target(server.name("spans")), "-o", for_writing=True)


def test_a_document_has_flat_float_amounts_and_leaves_out_what_is_unknown():
    assert RUN.document() == {
        "source": "slurm",
        "pool": "lab",
        "account": "physics",
        "slot_type": "GPU",
        "job": "2026-03-01",
        "start": "2026-03-01T10:30:00Z",
        "end": "2026-03-01T11:15:00.250Z",
        "used.Cpus": 0,
        "claimed.running.Cpus": 8,
        "claimed.total.Cpus": 8,
        "claimed.running.GPUs": 1,
        "claimed.total.GPUs": 1,
    }
    assert MACHINE.amounts == {"offered.Cpus": 16}
    assert {type(level) for level in RUN.amounts.values()} == {float}


def test_an_id_depends_on_the_source_pool_and_identity_alone():
    assert replace(RUN, end=TEN + 9000, amounts={}, site="north").id == RUN.id
    others = [{"source": "htcondor"}, {"pool": "la", "identity": "b7@1"}, {"identity": "7@2"}, {}]
    assert len({replace(RUN, **change).id for change in others}) == 4
    # Stored spans are overwritten by id, so its formula may never change.
    assert RUN.id == "d8a1cc8fb228ae4c6b988c10f0ae151e"


def test_the_profile_covers_every_key_and_amount():
    profile = tomllib.loads(files("etl").joinpath("profile/built_in/spans.toml").read_text())
    assert profile["metrics"] == {name: name for name in schema.AMOUNTS}
    assert (profile["group_by"], profile["input"]) == (list(schema.KEYS), schema.DEFAULT_INDEX)
    by_user, queue = load_profile("spans-by-user"), load_profile("spans-queue")
    assert set(by_user.keys) == set(queue.keys) == {*schema.KEYS, "user"}
    assert list(by_user.columns) == [*schema.AMOUNTS, *(f"measured.{name}" for name in schema.RESOURCES)]
    assert set(queue.value_fields) == {*queue.keys, *schema.WAITING_AMOUNTS, schema.WAIT}


def test_a_running_span_is_overwritten_whole_when_it_ends(server, index):
    assert SpanStore(index).save([MACHINE, RUN]).spans == 2
    ended = replace(RUN, end=TEN + 5400, amounts=span.claimed("finished", {"Cpus": 8}))
    SpanStore(index).save([ended])
    assert server.documents(index.name) == {MACHINE.id: MACHINE.document(), RUN.id: ended.document()}


def test_the_mapping_does_not_follow_the_first_values(server, index):
    SpanStore(index).save([RUN])
    fields = server.call("GET", f"/{index.name}/_field_caps?fields=*")["fields"]
    expected = {"job": "keyword", "site": "keyword", "start": "date"} | dict.fromkeys(
        schema.AMOUNTS, "double"
    )
    assert {name: next(iter(fields[name])) for name in expected} == expected


def test_an_index_of_something_else_is_refused(server, index):
    server.load(index.name, [{"timestamp": "2026-03-01T10:00:00"}])
    with pytest.raises(ClusterError, match="is not an index of spans"):
        SpanStore(index).save([RUN])
    assert len(server.documents(index.name)) == 1


def test_a_claim_lands_in_the_bins_where_it_happened_and_sources_stay_apart(server, index):
    run = replace(RUN, end=TEN + 4500, amounts=RUN.amounts | span.used({"Cpus": 6.1}))
    SpanStore(index).save([MACHINE, run, replace(MACHINE, source="node", end=TEN + 900)])
    window = ["--after", "2026-03-01 10:00", "--before", "2026-03-01 12:00", "--interval", "1h"]
    rows = occupancy("summarize", "--profile", "spans", "-i", server.target(index.name), *window, "-y").rows
    found = {
        (row["timestamp"][11:16], row["source"], row["account"]): (
            row["offered.Cpus"],
            row["claimed.running.Cpus"],
            row["used.Cpus"],
        )
        for row in rows
    }
    assert found == {
        ("10:00", "slurm", "unknown"): (16, 0, 0),
        ("11:00", "slurm", "unknown"): (16, 0, 0),
        ("10:00", "node", "unknown"): (4, 0, 0),
        ("10:00", "slurm", "physics"): (0, 4, pytest.approx(3.05)),
        ("11:00", "slurm", "physics"): (0, 2, pytest.approx(1.525)),
    }


ENDED = replace(RUN, end=TEN + 5400, amounts=span.claimed("finished", {"Cpus": 8}))
LATER = replace(RUN, end=TEN + 9000)
CUT = replace(RUN, end=TEN + 2000, seen=TEN + 99000)
PENDING = replace(RUN, amounts=span.waiting({"Cpus": 8}), labels={schema.WAIT: schema.PENDING})
STARTED = replace(PENDING, end=TEN + 4000, labels={schema.WAIT: schema.STARTED})


@pytest.mark.parametrize(
    ("older", "newer"), [(RUN, ENDED), (LATER, ENDED), (RUN, LATER), (LATER, CUT), (PENDING, STARTED)]
)
def test_the_newer_account_wins_in_either_order(older, newer):
    assert newer_account(older.document(), newer.document()) == newer.document()
    assert newer_account(newer.document(), older.document()) is None


def test_an_older_account_never_replaces_a_newer_one(server, index, monkeypatch):
    store = SpanStore(index)
    assert store.save([ENDED, RUN]) == Saved(spans=1, outdated=1)
    assert store.save([RUN, ENDED]) == Saved(spans=1, unchanged=1, outdated=1)
    # In batches of one, the second is compared before the first can be searched.
    monkeypatch.setattr("etl.spans.store._BATCH", 1)
    other_ended, other_running = (replace(one, identity="8@1") for one in (ENDED, RUN))
    assert store.save([other_ended, other_running]) == Saved(spans=1, outdated=1)
    assert server.documents(index.name) == {one.id: one.document() for one in (ENDED, other_ended)}


def test_retired_spans_are_deleted_only_once_the_collection_is_stored(server, index):
    def collection(store, is_failing):
        store.retire(store.find(Wanted("slurm", having=[schema.OPEN_MARK])))
        yield MACHINE
        if is_failing:
            raise ClusterError("the scheduler is gone")

    first, second = SpanStore(index), SpanStore(index)
    first.save([RUN])
    with pytest.raises(ClusterError, match="is gone"):
        first.save(collection(first, True))
    assert RUN.id in server.documents(index.name)
    assert second.save(collection(second, False)) == Saved(spans=1, deleted=1)
    assert list(server.documents(index.name)) == [MACHINE.id]
