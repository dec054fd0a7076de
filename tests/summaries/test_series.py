"""A store's series are the same from the script, without it, and in memory."""

import random
from collections import Counter

import pytest

from etl.cluster.connection import Connection
from etl.summaries import names, series, store
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.selection import key_in
from etl.window import Window
from tests.report import rows as stored
from tests.support.memory import MemoryStore
from tests.support.oracle import stamp

HOUR, MARCH = stored.HOUR, stored.MARCH
BINS = Window(MARCH + 2 * HOUR, MARCH + 40 * HOUR, 2 * HOUR)
METRICS = ["a", "b", "unmapped"]


def some_rows():
    rng = random.Random(3)
    for _ in range(300):
        start = MARCH + rng.randrange(48) * HOUR
        row = {"user": rng.choice("uvwx"), "a": float(rng.randrange(9)), "b": rng.randrange(-8, 8) / 4}
        yield start, {name: value for name, value in row.items() if rng.random() < 0.9}


def sums_of(found):
    sums = Counter()
    for values, places, columns in found:
        for metric, column in zip(METRICS, columns, strict=True):
            for place, value in zip(places, column, strict=True):
                sums[values, place, metric] += value
    return {cell: value for cell, value in sums.items() if value}


@pytest.mark.parametrize("keys", [[], ["user"]])
def test_every_way_gives_the_sums_of_the_rows(server, monkeypatch, keys):
    expected = Counter()
    for start, row in some_rows():
        for metric in METRICS if BINS.after <= start < BINS.before and row.get("user") != "x" else ():
            place = (start - BINS.after) // BINS.interval
            expected[tuple(map(row.get, keys)), place, metric] += row.get(metric, 0)
    expected = {cell: value for cell, value in expected.items() if value}
    documents = [{"timestamp": stamp(start), **row} for start, row in some_rows()]
    index = Connection().open(server.target(stored.store(server, documents, shards=3)))
    question = (~key_in("user", ["x"]), keys, METRICS, BINS)
    monkeypatch.setattr(series, "_MOST_NUMBERS", 120)
    monkeypatch.setattr(store, "_SERIES_PAGE", 20)

    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "series", lambda *_: None)
        assert sums_of(ClusterStore(index).series(*question)) == expected
    assert sums_of(MemoryStore({"summaries": dict(enumerate(documents))}).series(*question)) == expected
    # The engine answers this as it does a banned script, with HTTP 400.
    monkeypatch.setattr(series, "painless_text", lambda _: "not a script")
    assert sums_of(ClusterStore(index).series(*question)) == expected


def distributed_rows():
    rng = random.Random(4)
    for start, row in some_rows():
        counts = Counter(rng.choices([0, 81, 82, 137, 482], k=rng.randrange(4)))
        yield start, row.get("user"), counts


@pytest.mark.parametrize("keys", [[], ["user"]])
def test_every_way_gives_the_buckets_of_the_rows(server, monkeypatch, keys):
    expected, documents = Counter(), []
    for start, user, counts in distributed_rows():
        fields = {names.bucket_field("wait", bucket): records for bucket, records in counts.items()}
        documents.append({"timestamp": stamp(start), "wait": counts.total(), **fields})
        documents[-1] |= {"user": user} if user else {}
        for bucket, records in counts.items() if BINS.after <= start < BINS.before and user != "x" else ():
            expected[(user,) * len(keys), (start - BINS.after) // BINS.interval, bucket] += records
    index = Connection().open(server.target(stored.store(server, documents, shards=3)))
    fields = {bucket: names.bucket_field("wait", bucket) for bucket in (137, 0, 5, 81, 82, 482)}
    monkeypatch.setattr(series, "_MOST_NUMBERS", 12)
    monkeypatch.setattr(store, "_SERIES_SUMS", 60)

    def counted_by(summaries):
        found = Counter()
        for values, *columns in summaries.counts(~key_in("user", ["x"]), keys, "wait", fields, BINS):
            for place, bucket, records in zip(*columns, strict=True):
                found[values, place, bucket] += records
        return found

    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "counts", lambda *_: None)
        assert counted_by(ClusterStore(index)) == expected
    assert counted_by(MemoryStore({"summaries": dict(enumerate(documents))})) == expected
    monkeypatch.setattr(series, "painless_text", lambda _: "not a script")
    assert counted_by(ClusterStore(index)) == expected
