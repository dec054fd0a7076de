"""After any fault the output is right or untouched, and the exit code says which."""

import json

import pytest

from tests.support.binning import pages_asked
from tests.support.glideins import T0, Job, figures, glidein, random_pool, relabelled
from tests.support.proxy import RESET, STALL, Reply, always, assert_fired, engine_error, first

BUSY = engine_error(429, "es_rejected_execution_exception")
UNAVAILABLE = Reply(503, b"upstream is down", None)
LOGIN_PAGE = Reply(200, b"<html>Please sign in</html>", "text/html")
STEPS = {
    "first contact": lambda request: "_field_caps" in request.path,
    "page two": lambda request: request.is_later_page,
    "reading rows": lambda request: "scroll=" in request.path,
    "bulk": lambda request: request.is_bulk,
}


@pytest.fixture
def proxy(proxy):
    """Every test here injects a fault, and fails unless it fired."""
    yield proxy
    assert_fired(proxy.rule)


@pytest.fixture
def job(server):
    """Summarized once, and since then relabelled, so that the next run reads, writes and deletes."""
    job = Job.over(server, random_pool(1))
    job.run()
    job.replace_source(relabelled(job.records, "S1", "New"))
    return job


def run(job, proxy, *flags, **expectations):
    return job.run("--page-size=4", *flags, url=proxy.url, **expectations)


def assert_untouched_then_repaired(job, proxy, message, *flags):
    stored = job.stored()
    result = run(job, proxy, *flags, code=1)
    assert message in result.err
    assert job.stored() == stored
    job.run()
    job.assert_matches_oracle()
    return result


def writes_rows(request):
    return request.is_bulk and request.body.startswith(b'{"index"')


def lose_the_answer(request):
    request.forward()
    return RESET


@pytest.mark.parametrize("step", STEPS)
def test_transient_faults_are_retried(job, proxy, step):
    faults = iter([BUSY, UNAVAILABLE, RESET, lose_the_answer])
    proxy.rule = first(
        4, STEPS[step], lambda request: fault(request) if callable(fault := next(faults)) else fault
    )
    run(job, proxy)
    assert proxy.rule.hits == 4
    job.assert_matches_oracle()


@pytest.mark.parametrize("step", ["page two", "bulk"])
def test_a_stall_times_out_and_is_retried(job, proxy, step):
    proxy.rule = first(1, STEPS[step], STALL)
    run(job, proxy, "--timeout=3s")
    assert proxy.rule.hits == 1
    job.assert_matches_oracle()


@pytest.mark.parametrize("step", ["page two", "bulk"])
def test_retries_end_after_retry_for(job, proxy, step):
    proxy.rule = always(STEPS[step], UNAVAILABLE)
    assert_untouched_then_repaired(job, proxy, "HTTP 503", "--retry-for=1s")
    assert proxy.rule.hits > 1


@pytest.mark.parametrize("fault", [STALL, UNAVAILABLE], ids=["stall", "503"])
def test_a_first_contact_gives_up_long_before_retry_for(job, proxy, fault):
    proxy.rule = always(STEPS["first contact"], fault)
    result = assert_untouched_then_repaired(
        job, proxy, "Nothing was written", "--retry-for=1h", "--deadline=1m"
    )
    assert "deadline" not in result.err


@pytest.mark.parametrize(
    ("status", "kind"), [(429, "rejected_execution_exception"), (503, "unavailable_shards")]
)
def test_busy_items_are_retried_alone(job, proxy, status, kind):
    proxy.rule = first(1, STEPS["bulk"], lambda request: request.forward_except({1, 3}, status, kind))
    run(job, proxy)
    refused, retry, *_ = (request.bulk_actions() for request in proxy.requests if request.is_bulk)
    assert retry == [refused[1], refused[3]]
    job.assert_matches_oracle()


def test_a_rejected_item_is_named_and_keeps_the_row_that_it_would_replace(job, proxy):
    stored = job.stored()
    proxy.rule = first(
        1, writes_rows, lambda request: request.forward_except({0}, 400, "mapper_parsing_exception")
    )
    result = run(job, proxy, code=1)
    id = json.loads(next(filter(writes_rows, proxy.requests)).body.splitlines()[0])["index"]["_id"]
    assert f"{id}: mapper_parsing_exception: injected" in result.err
    left = {key for key, row in job.stored().items() if row["site"] == "S1"}
    assert (
        left == {key for key, row in stored.items() if row["site"] == "S1" and key[:19] == id[:19]} != set()
    )
    job.run()
    job.assert_matches_oracle()


def test_a_batch_is_split_on_413(job, proxy):
    proxy.rule = always(lambda request: request.is_bulk and len(request.body) > 3000, Reply(413, b"", None))
    run(job, proxy)
    assert proxy.rule.hits > 1
    job.assert_matches_oracle()


def test_pages_shrink_when_a_breaker_trips(job, proxy):
    proxy.rule = always(
        lambda request: request.is_rollup and not request.is_page,
        engine_error(429, "circuit_breaking_exception"),
    )
    job.run(url=proxy.url)
    assert proxy.rule.hits > 2
    job.assert_matches_oracle()


def test_a_breaker_that_trips_on_the_smallest_page_is_waited_out(job, proxy):
    proxy.rule = first(10, lambda request: request.is_rollup, engine_error(429, "circuit_breaking_exception"))
    job.run(url=proxy.url)
    ninth, tenth, eleventh = pages_asked(proxy)[8:11]
    assert ninth == tenth == eleventh
    job.assert_matches_oracle()


def changed(change):
    def fault(request):
        reply = request.forward()
        change(reply.body)
        return reply

    return fault


PARTIAL = {
    "failed shard": lambda answer: answer["_shards"].update(failed=1),
    "timed out": lambda answer: answer.update(timed_out=True),
    "no shards": lambda answer: answer["_shards"].update(total=0, successful=0),
    "skipped cluster": lambda answer: answer.update(_clusters={"total": 2, "skipped": 1}),
    "no aggregations": lambda answer: answer.pop("aggregations"),
}


@pytest.mark.parametrize("flaw", PARTIAL)
def test_a_partial_page_two_is_refused(job, proxy, flaw):
    proxy.rule = always(STEPS["page two"], changed(PARTIAL[flaw]))
    assert_untouched_then_repaired(job, proxy, "partial answer", "--retry-for=0s")


@pytest.mark.parametrize("flaw", PARTIAL)
def test_a_partial_answer_for_all_groups_at_once_is_refused(job, proxy, flaw):
    proxy.rule = always(lambda request: request.is_rollup, changed(PARTIAL[flaw]))
    assert_untouched_then_repaired(job, proxy, "partial answer", "--retry-for=0s", "--page-size=2000")
    assert not any(request.is_page for request in proxy.requests)


def test_a_lost_result_is_not_taken_for_an_empty_source(job, proxy):
    emptied = changed(
        lambda answer: answer["aggregations"]["groups"]["buckets"][0]["bins"].update(value=None)
    )
    proxy.rule = always(lambda request: request.is_rollup, emptied)
    assert_untouched_then_repaired(job, proxy, "partial answer", "--force", "--allow-empty", "--retry-for=0s")


@pytest.mark.parametrize("fault", [STALL, changed(PARTIAL["timed out"])], ids=["no answer", "cut short"])
def test_a_search_that_stays_too_slow_is_asked_for_in_smaller_pieces(job, proxy, fault):
    proxy.rule = always(lambda request: request.is_rollup and request.part["bins"] > 3, fault)
    job.run("--timeout=2s", url=proxy.url)
    assert [page["bins"] for page in pages_asked(proxy)] == [12, 12, 3, 3, 3, 3]
    job.assert_matches_oracle()


def test_a_partial_answer_that_passes_is_survived(job, proxy):
    proxy.rule = first(1, STEPS["page two"], changed(PARTIAL["failed shard"]))
    run(job, proxy)
    job.assert_matches_oracle()


def test_stored_rows_that_end_early_are_refused(job, proxy):
    proxy.rule = always(STEPS["reading rows"], changed(lambda answer: answer["hits"]["hits"].pop()))
    assert_untouched_then_repaired(job, proxy, "1 documents early", "--retry-for=0s")


def test_a_repeated_after_key_stops_the_run(job, proxy):
    def first_page_again(request):
        body = json.loads(request.body)
        composite = body["aggs"]["groups"]["composite"]
        composite.pop("after", None)
        reply = request.forward(json.dumps(body))
        reply.body["aggregations"]["groups"]["buckets"] *= composite["size"]
        return reply

    proxy.rule = always(lambda request: b'{"sum":{"field":"digest"}}' in request.body, first_page_again)
    assert_untouched_then_repaired(job, proxy, "after_key repeats")


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        ("first contact", LOGIN_PAGE),
        ("first contact", Reply(302)),
        ("page two", LOGIN_PAGE),
        ("bulk", LOGIN_PAGE),
    ],
)
def test_a_login_page_is_not_taken_for_success(job, proxy, step, reply):
    proxy.rule = always(STEPS[step], reply)
    assert_untouched_then_repaired(job, proxy, "login page")


@pytest.mark.parametrize("block", ["write", "read_only_allow_delete"])
def test_a_read_only_index(server, job, block):
    stored = job.stored()
    server.call("PUT", f"/{job.output}/_settings", {f"index.blocks.{block}": True})
    try:
        assert "write block" in job.run("--retry-for=1s", code=1).err
        assert job.stored() == stored
    finally:
        server.call("PUT", f"/{job.output}/_settings", {f"index.blocks.{block}": None})
    job.run()
    job.assert_matches_oracle()


def test_the_deadline_ends_a_hung_run_and_frees_its_lock(job, proxy):
    proxy.rule = first(1, STEPS["page two"], STALL)
    assert "--deadline of 3s has passed" in run(job, proxy, "--deadline=3s", code=1).err
    assert figures(run(job, proxy))["deleted"] > 0
    job.assert_matches_oracle()


@pytest.mark.parametrize("new", ["A", "B", "Z"])
def test_a_relabel_between_two_pages_counts_each_record_once(server, proxy, new):
    job = Job.over(server, random_pool(1))
    moved = [record | {"site": new, "resource": new} for record in job.records]
    proxy.rule = first(1, STEPS["page two"], lambda request: job.replace_source(moved))
    run(job, proxy)
    assert job.records == moved
    job.assert_matches_oracle()


def test_records_that_arrive_between_pages_cause_no_second_reading(server, proxy):
    job = Job.over(server, random_pool(1))
    arrivals = [glidein(T0, T0 + 60, site) for site in ("A", "Z")]
    proxy.rule = always(STEPS["page two"], lambda request: job.replace_source(job.records + arrivals))
    run(job, proxy)
    assert sum(request.is_rollup and not request.is_page for request in proxy.requests) == 1
    job.run()
    job.assert_matches_oracle()


def test_a_chunk_that_stays_miscounted_is_held_whatever_the_flags(job, proxy):
    original, moved = job.records, [record | {"site": "A", "resource": "A"} for record in job.records]
    stored = job.stored()
    proxy.rule = always(
        lambda request: request.is_rollup,
        lambda request: job.replace_source(moved if request.is_later_page else original),
    )
    assert "kept changing while they were read" in run(job, proxy, "--force", "--allow-empty", code=3).err
    assert job.stored() == stored
    job.replace_source(original)
    job.run()
    job.assert_matches_oracle()
