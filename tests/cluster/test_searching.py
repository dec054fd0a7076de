"""What every search sends, and what becomes of a slow one."""

from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from etl.cluster.errors import PartialAnswerError, TooSlowError
from etl.cluster.queries import EVERYTHING
from etl.cluster.searching import read_hits
from tests.support.opening import ANY_SEARCH, open_index
from tests.support.proxy import STALL, Reply, always, engine_error, first

WHOLE = {"_shards": {"total": 2, "successful": 2, "failed": 0}, "hits": {"hits": []}}
FAILED_SHARD = Reply(200, WHOLE | {"_shards": {"total": 2, "successful": 1, "failed": 1}})
SLOW = {
    "no answer": STALL,
    "timed_out": Reply(200, WHOLE | {"timed_out": True}),
    "a proxy gives up": Reply(504, b"<html>", "text/html"),
    "the engine gives up": engine_error(500, "query_phase_execution_exception", "Time exceeded"),
}


def anything(request):
    return True


@pytest.fixture
def index(proxy):
    """An index whose cluster has answered once."""
    opened = open_index(f"{proxy.url}/jobs")
    proxy.rule = always(anything, Reply(200, WHOLE))
    opened.search(ANY_SEARCH)
    proxy.requests.clear()
    return opened


@pytest.fixture
def every_partial_answer_is_slow(monkeypatch):
    monkeypatch.setattr(PartialAnswerError, "patience", 1e-9)


def failing(times, fault):
    rule = first(times, anything, fault)
    return lambda request: rule(request) or Reply(200, WHOLE)


@pytest.mark.parametrize("fault", SLOW)
def test_a_search_that_is_slow_twice_is_handed_back_to_be_shrunk(index, proxy, fault):
    if SLOW[fault] is STALL:
        index.cluster.access = replace(index.cluster.access, timeout=0.5)
    proxy.rule = always(anything, SLOW[fault])
    with pytest.raises(TooSlowError):
        index.search(ANY_SEARCH, can_shrink=True)
    assert SLOW[fault] is STALL or len(proxy.requests) == 2


def test_a_search_that_cannot_shrink_is_retried_on(index, proxy):
    proxy.rule = failing(3, SLOW["a proxy gives up"])
    assert index.search(ANY_SEARCH) == WHOLE


def test_a_slow_partial_answer_is_retried(index, proxy, every_partial_answer_is_slow):
    proxy.rule = failing(1, FAILED_SHARD)
    assert index.search(ANY_SEARCH) == WHOLE
    proxy.rule = failing(2, FAILED_SHARD)
    with pytest.raises(PartialAnswerError):
        index.search(ANY_SEARCH)
    proxy.rule = failing(2, FAILED_SHARD)
    with pytest.raises(TooSlowError, match="partial answer"):
        index.search(ANY_SEARCH, can_shrink=True)


def test_a_quick_partial_answer_is_no_reason_to_shrink(index, proxy):
    proxy.rule = failing(2, FAILED_SHARD)
    assert index.search(ANY_SEARCH, can_shrink=True) == WHOLE


def test_searches_and_scrolls_take_in_frozen_indices_and_read_the_same_copies(server, proxy):
    index = open_index(f"{proxy.url}/{server.load(server.create(), [{'a': 1}])}")
    assert len(index.search(ANY_SEARCH)["hits"]["hits"]) == len(read_hits(index, EVERYTHING, list)) == 1
    searched, scrolled = (parse_qs(urlsplit(request.path).query) for request in proxy.requests[:2])
    assert searched["ignore_throttled"] == scrolled["ignore_throttled"] == ["false"]
    assert searched["preference"] == scrolled["preference"]
