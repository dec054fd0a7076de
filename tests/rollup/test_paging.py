"""The rollup is a paged composite aggregation, and no page changes a row."""

import json
import random

import pytest
from elastic_transport import Transport

from etl.records.binning import pace
from etl.window import Window
from tests.support.binning import assert_matches_oracle, chunks_of, counts_of, source_of, tallies_of
from tests.support.glideins import HOUR, T0
from tests.support.oracle import Life, stamp

pytestmark = pytest.mark.compatibility

WINDOW = Window(T0, T0 + HOUR, 1200)
TIMES = {"from": {"type": "date"}, "to": {"type": "date"}}
SETTINGS = {"start": "from", "end": "to", "metrics": {"level": "x"}, "peaks": {"peak": "x"}}


def record(number, **keys):
    return {"from": stamp(T0 + number * 7), "to": stamp(T0 + number * 7 + 900), "x": number + 1, **keys}


def source(server, records, keys, url=None, **settings):
    """`keys` has each key's type, or its whole mapping."""
    mapping = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in keys.items()}
    index = server.load(server.create(TIMES | mapping, shards=2), records)
    return source_of(url or server.url, index, SETTINGS | {"group_by": list(keys)} | settings)


def assert_same_in_pages(source, *page_sizes):
    at_once = chunks_of(source, WINDOW)
    for page_size in page_sizes:
        paged = chunks_of(source, WINDOW, page_size=page_size)
        assert list(tallies_of(paged).items()) == list(tallies_of(at_once).items())
        assert counts_of(paged) == counts_of(at_once)
    return at_once


def sources_asked(proxy):
    return {request.source_field for request in proxy.requests if request.is_rollup} - {None}


def is_hashed(proxy):
    return any(request.is_rollup and request.part["hashes_from"] for request in proxy.requests)


def test_paged_composites_go_through_the_official_client(server, monkeypatch):
    sent, perform = [], Transport.perform_request

    def noting(self, method, target, **request):
        answer = perform(self, method, target, **request)
        if b"scripted_metric" in (request["body"] or b""):
            sent.append(
                (json.loads(request["body"])["aggs"]["groups"], answer.body["aggregations"]["groups"])
            )
        return answer

    monkeypatch.setattr(Transport, "perform_request", noting)
    records = [record(number, k=f"k{number:02}") for number in range(20)]
    chunks = chunks_of(source(server, records, {"k": "keyword"}), WINDOW, page_size=6)
    lives = [
        Life(T0 + n * 7, T0 + n * 7 + 900, (f"k{n:02}",), {"level": n + 1, "peak": n + 1}) for n in range(20)
    ]
    assert_matches_oracle(chunks, lives, SETTINGS, WINDOW)

    assert all("composite" in asked and "scripted_metric" in asked["aggs"]["bins"] for asked, _ in sent)
    pages = [pair for pair in sent if pair[0]["composite"]["sources"][0]["key"]["terms"]["field"] == "k"]
    assert [asked["composite"].get("after") for asked, _ in pages] == [
        None,
        *(answer["after_key"] for _, answer in pages[:-1]),
    ]
    assert len(pages) > 3


def test_groups_that_fit_share_one_bucket(server, proxy):
    chunks_of(source(server, [record(n, k=str(n)) for n in range(50)], {"k": "keyword"}, proxy.url), WINDOW)
    assert [request.source_field for request in proxy.requests if request.is_rollup] == [None]


def test_a_page_takes_no_more_keys_than_it_needs(server, proxy):
    records = [record(n, user=f"u{n}", account=f"a{n % 20}", queue=f"q{n % 2}") for n in range(60)]
    assert_same_in_pages(
        source(server, records, dict.fromkeys(["user", "account", "queue"], "keyword"), proxy.url), 30
    )
    assert (sources_asked(proxy), is_hashed(proxy)) == ({"account"}, False)


def test_a_value_that_is_too_much_is_divided_by_the_next_key(server, proxy):
    records = [record(n, site=f"s{n if n < 20 else 0}", user=f"u{max(n, 19)}") for n in range(45)]
    assert_same_in_pages(source(server, records, {"site": "keyword", "user": "keyword"}, proxy.url), 8)
    assert (sources_asked(proxy), is_hashed(proxy)) == ({"site", "user"}, False)


def test_computed_keys_are_divided_by_hash_in_one_bucket(server, proxy):
    computed = {"group_by": ["size"], "fields": {"size": "x * 2"}}
    assert_same_in_pages(source(server, list(map(record, range(20))), {}, proxy.url, **computed), 6)
    assert (sources_asked(proxy), is_hashed(proxy)) == (set(), True)


def test_a_missing_key_and_the_text_unknown_are_one_group_with_one_peak(server):
    records = [record(0), record(1, k="unknown"), record(200), *(record(n, k=f"k{n}") for n in range(2, 8))]
    tallies = tallies_of(assert_same_in_pages(source(server, records, {"k": "keyword"}), 1, 3))
    assert tallies[T0, ("unknown",)].values[1] == 3.0


@pytest.mark.parametrize(
    ("mapping", "values"),
    [
        ("keyword", ["a", "b", "unknown", "z", "é", "\U0001f600", "\uffee"]),
        ({"type": "keyword", "normalizer": "lowercase"}, ["A", "a", "B", "Unknown", "c"]),
        ({"type": "keyword", "index": False}, ["a", "b", "c", "unknown"]),
        ({"type": "keyword", "ignore_above": 3}, ["a", "b", "c", "too long"]),
        ("long", [-3, 0, 7, 10, 2**60]),
        ("boolean", [True, False]),
        ("ip", ["10.0.0.1", "9.0.0.1", "::1", "2001:db8::1"]),
    ],
)
def test_a_record_with_several_values_or_none_counts_once(server, mapping, values):
    rng = random.Random(str(values))
    records = [record(number, k=rng.choices(values, k=rng.randrange(4))) for number in range(60)]
    records += [{"from": stamp(T0 + 9), "to": stamp(T0), "k": values}]
    chunks = assert_same_in_pages(source(server, records, {"k": mapping}), 1, 2)
    assert counts_of(chunks) == (60, 1)


@pytest.mark.parametrize("kind", ["keyword", "long"])
def test_an_index_may_lack_the_key(server, kind):
    with_key = server.load(server.create(TIMES | {"k": {"type": kind}}), [record(n, k=n) for n in range(9)])
    without = server.load(server.create(TIMES), [record(20), record(21)])
    assert_same_in_pages(source_of(server.url, f"{with_key},{without}", SETTINGS | {"group_by": ["k"]}), 3)


def test_the_buckets_of_a_page_share_one_bound_on_memory(server, proxy, monkeypatch):
    monkeypatch.setattr(pace, "_CHUNK_VALUES", 14 * 40)
    records = [record(n, k=f"k{n % 30}", other=f"o{n}") for n in range(120)]
    both = source(server, records, {"k": "keyword", "other": "keyword"}, proxy.url)
    assert len(tallies_of(chunks_of(both, WINDOW))) > 120
    pages = [request for request in proxy.requests if request.is_rollup and request.source_field]
    assert any(page.composite["size"] > 1 for page in pages)
    for page in pages:
        limits = page.params["limits"]
        assert limits["most_rows"] * page.composite["size"] <= 40
        assert limits["most_words"] * page.composite["size"] <= pace._SHARD_WORDS
