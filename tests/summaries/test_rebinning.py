from dataclasses import replace

from etl.cluster.connection import Connection
from etl.summaries import rebinning
from etl.summaries.cluster_store import ClusterStore
from etl.tiers.tier import Tier
from etl.window import Window
from tests.report.rows import DAY, HOUR, MARCH, cpus, steady, store
from tests.support.proxy import assert_fired, first

WEEK = Window(MARCH, MARCH + 7 * DAY, DAY)


def chunks(url, index, **tuning):
    tier = Tier.open(ClusterStore(Connection().open(f"{url}/{index}")))
    return list(replace(tier.rebinner(tier.keys, tier.schema.kinds), **tuning).chunks(WEEK))


def two_sites(server):
    return store(
        server, [row for name in "AB" for row in steady({"site": name, **cpus(1)}, MARCH, 5 * DAY, 6 * HOUR)]
    )


def test_chunks_cover_the_window_within_their_bound_and_change_no_value(server, monkeypatch):
    index = two_sites(server)
    (whole,) = chunks(server.url, index)
    monkeypatch.setattr(rebinning, "_ROWS_PER_CHUNK", 20)
    parts = chunks(server.url, index, page_size=1)
    assert [(chunk.window.bins, chunk.records) for chunk in parts] == [(2, 16), (2, 16), (3, 8)]
    assert {start: tallies for chunk in parts for start, tallies in chunk.bins.items()} == whole.bins


def test_a_row_that_moves_between_two_pages_is_not_counted_twice(server, proxy):
    index = two_sites(server)

    def relabel(request):
        server.load(index, steady({"site": "Z", **cpus(1)}, MARCH, 6 * HOUR, 6 * HOUR))

    proxy.rule = first(1, lambda request: b'"after"' in request.body, relabel)
    (chunk,) = chunks(proxy.url, index, page_size=1)
    assert_fired(proxy.rule)
    assert not chunk.is_miscounted
    assert [(tally.key, tally.records) for tally in chunk.bins[MARCH]] == [
        (("A",), 3),
        (("B",), 4),
        (("Z",), 1),
    ]
