"""One set of tests holds the store in memory to the behaviour of the one in a cluster."""

import json
from dataclasses import replace

import pytest

from etl.cluster.connection import Connection
from etl.profile import Profile
from etl.ranges import Range
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.coverage import Coverage, Pruned
from etl.summaries.grouping import Bucket, How, Segments, Steps, Summed
from etl.summaries.row import BinSums
from etl.summaries.selection import (
    ANY_ROW,
    INCOMPLETE,
    Above,
    Among,
    Either,
    Has,
    Starting,
    groups_in,
    key_in,
    rows_in,
    with_value,
)
from etl.window import Window
from tests.support.glideins import T0
from tests.support.memory import MemoryStore
from tests.support.oracle import stamp

pytestmark = pytest.mark.compatibility

SHAPE = Profile(start="s", end="e", group_by=["site", "a__b"], metrics={"cpus": "x", "gpus": "y"}).shape
WINDOW = Window(T0, T0 + 3600, 1200)
SHARED = {"interval": 1200, "origin": "pool", "complete": True}
ROWS = {
    "a0": {"site": "A", "a__b": "x", "count": 2, "digest": 5, "cpus": 1.5, **SHARED},
    "b0": {"site": "B", "a__b": "y", "count": 1, "digest": 70, "cpus": 4.0, "gpus": 1.0, **SHARED},
    "a1": {"site": "A", "a__b": "y", "count": 3, "digest": 9, "cpus": 2.0, **SHARED, "complete": False},
    "u1": {"site": "unknown", "count": 1, "digest": 1, "cpus": 8.0, **SHARED, "_coarsened_from": ["f", "g"]},
    "n2": {"count": 7, "cpus": 0.0},
}
ROWS = {id: {"timestamp": stamp(T0 + 1200 * int(id[1])), **row} for id, row in ROWS.items()}


@pytest.fixture(params=["memory", pytest.param("cluster", marks=pytest.mark.engine)])
def opened(request):
    """Each call opens the same store anew, as each run does."""
    if request.param == "memory":
        indices = {}
        return lambda: MemoryStore(indices)
    server = request.getfixturevalue("server")
    index = Connection().open(server.target(server.name()))
    return lambda: ClusterStore.as_output(index)


@pytest.fixture
def store(opened):
    first = opened()
    first.create(SHAPE)
    assert first.put((id, json.dumps(row).encode()) for id, row in ROWS.items()).done == len(ROWS)
    first.change_coverage(lambda coverage: replace(coverage, unfinished=Range(1, 2)))
    return opened()


def ids(store, rows):
    return "".join(sorted(store.read(rows, lambda hits: [hit.id for hit in hits], ids_only=True)))


def test_a_store_that_does_not_exist_is_empty(opened):
    store = opened()
    assert (store.exists, store.extent(), store.coverage.pruned, store.has_any(ANY_ROW)) == (
        False,
        None,
        None,
        False,
    )
    assert (store.bins(WINDOW), store.variants(ANY_ROW), ids(store, ANY_ROW)) == ({}, [], "")
    assert store.figures(ANY_ROW, [Summed("cpus"), Summed("cpus", How.HIGHEST)]) == Bucket((), 0, [0.0, None])
    assert not store.neighbour("no-such-index-of-summaries").exists


def test_selections(store):
    for rows, expected in [
        (ANY_ROW, "a0a1b0n2u1"),
        (Starting(T0 + 1, T0 + 2400), "a1u1"),
        (Starting(before=T0 + 1) | INCOMPLETE, "a0a1b0"),
        (key_in("site", ["B", "unknown"]) & ANY_ROW, "b0n2u1"),
        (with_value("site", None) & ANY_ROW, "n2"),
        (~Has("gpus") & Above("cpus", 1.5), "a1u1"),
        (groups_in(["site", "a__b"], [("A", "y"), ("unknown", "unknown")]) & ANY_ROW, "a1n2u1"),
        (Among("digest", [5, 9]) & ~Among("digest", []), "a0a1"),
        (Either([]), ""),
        (rows_in(Window(T0, T0 + 1200, 1200), Window(T0 + 2400, T0 + 3600, 1200)), "a0b0n2"),
    ]:
        assert ids(store, rows) == expected, rows
        assert store.has_any(rows) == bool(expected)


@pytest.mark.parametrize("page", [1, 5000])
def test_buckets_come_in_order_whatever_the_page(store, page):
    figures = [Summed("gpus"), Summed("gpus", How.KNOWN_SUM), Summed("cpus", How.HIGHEST, Has("interval"))]
    assert list(store.buckets(ANY_ROW, ["site"], figures, page)) == [
        Bucket((None,), 1, [0.0, None, None]),
        Bucket(("A",), 2, [0.0, None, 2.0]),
        Bucket(("B",), 1, [1.0, 1.0, 4.0]),
        Bucket(("unknown",), 1, [0.0, None, 8.0]),
    ]
    segments = Segments([(T0, T0 + 1), (T0 + 1, T0 + 2), (T0 + 2, T0 + 9000)])
    assert list(store.buckets(key_in("site", "AB"), ["site", segments], [Summed("cpus")], page)) == [
        Bucket(("A", 0), 1, [1.5]),
        Bucket(("A", 2), 1, [2.0]),
        Bucket(("B", 0), 1, [4.0]),
    ]
    by_digest = store.buckets(ANY_ROW, [Steps("digest", 64)], page=page)
    assert [(bucket.values, bucket.rows) for bucket in by_digest] == [((0,), 3), ((64,), 1)]


def test_what_is_derived_from_buckets(store):
    assert store.bins(WINDOW) == {
        T0: BinSums(2, 3, 75),
        T0 + 1200: BinSums(2, 4, 10),
        T0 + 2400: BinSums(1, 7, 0),
    }
    assert (store.extent(), store.past_extent(T0 + 2399)) == ((T0, T0 + 2400), (T0, T0 + 1200))
    assert list(store.timestamps(Has("site"))) == [T0, T0 + 1200]
    assert sorted((hit.start, hit.document.get("origin", "")) for hit in store.variants(ANY_ROW)) == [
        (T0 + 1200, "pool"),
        (T0 + 2400, ""),
    ]
    assert (store.finer_indices(), store.bins_with(INCOMPLETE, WINDOW)) == (["f", "g"], [T0 + 1200])


def test_amending_and_deleting_what_is_gone_is_no_fault(store, opened):
    amended = store.amend([("a0", {"settling_count": 3}), ("gone", {"settling_count": 3})])
    deleted = store.delete(["b0", "gone too"])
    assert (amended.done, deleted.done, amended.rejected | deleted.rejected) == (2, 2, {})
    store.refresh()
    assert opened().half_done(WINDOW) == [T0]
    (hit,) = opened().read(Starting(before=T0 + 1), list)
    assert hit == (T0, "a0", ROWS["a0"] | {"settling_count": 3})


def test_two_runs_each_keep_their_change_of_the_coverage(store, opened):
    other = opened()
    assert store.coverage == other.coverage == Coverage(unfinished=Range(1, 2))
    assert store.change_coverage(lambda coverage: replace(coverage, pruned=Pruned(7, "coarse")))
    assert other.change_coverage(lambda coverage: replace(coverage, summarized=[Range(3, 4)]))
    assert opened().coverage == Coverage([Range(3, 4)], unfinished=Range(1, 2), pruned=Pruned(7, "coarse"))
    assert not other.change_coverage(lambda coverage: replace(coverage, summarized=[Range(3, 4)]))


def test_a_long_coverage_fits_a_keyword_and_comes_back(store, opened):
    runs = [Range(T0 + 20 * number, T0 + 20 * number + 10) for number in range(2000)]
    store.change_coverage(lambda coverage: replace(coverage, summarized=runs, kept=runs))
    assert (opened().coverage.summarized, opened().coverage.kept) == (runs, runs)
