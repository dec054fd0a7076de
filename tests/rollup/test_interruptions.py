"""Signals, kills, and runs that meet."""

import random
import signal
import time
from concurrent.futures import Future

import pytest

from tests.support import oracle
from tests.support.command import occupancy, signal_past_main_thread, start_warm, suggested_command
from tests.support.glideins import HOUR, T0, Job, glidein, random_pool, relabelled
from tests.support.proxy import STALL, assert_fired, first


def stall_on_request(number, matches):
    seen = []
    return first(1, lambda request: matches(request) and (seen.append(1) or len(seen) == number), STALL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_prints_the_command_that_resumes(server, proxy, number):
    job = Job.over(server, random_pool(1))
    proxy.rule = stall_on_request(3, lambda request: request.is_rollup)
    process = job.start("--chunk-bins=3", url=proxy.url)
    assert proxy.stalled.wait(120)
    process.send_signal(number)
    messages = process.communicate(timeout=60)[1]

    assert process.returncode == 128 + number
    assert "Traceback" not in messages
    assert "Bins before 2026-03-01T12:00:00 are finished" in messages
    job.before = T0 + 2 * HOUR
    job.assert_matches_oracle()
    occupancy(*suggested_command(messages))
    job.before = T0 + 4 * HOUR
    job.assert_matches_oracle()


def test_a_signal_that_misses_the_waiting_main_thread_still_stops_the_run(server, proxy):
    proxy.rule = first(1, lambda request: request.is_bulk, STALL)
    process = Job.over(server, random_pool(1)).start(url=proxy.url)
    assert proxy.stalled.wait(120)
    signal_past_main_thread(process, signal.SIGTERM)
    messages = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGTERM
    assert "To resume:" in messages


def test_the_chunk_in_hand_finishes_through_a_second_signal_and_no_other_begins(server, proxy):
    job = Job.over(server, random_pool(1))
    started = Future()

    def signal_twice_then_answer(request):
        for _ in range(2):
            started.result().send_signal(signal.SIGINT)
            time.sleep(0.5)
        return request.forward()

    proxy.rule = first(1, lambda request: request.is_bulk, signal_twice_then_answer)
    started.set_result(job.start("--chunk-bins=3", url=proxy.url))
    messages = started.result().communicate(timeout=120)[1]

    assert started.result().returncode == 128 + signal.SIGINT
    assert "Bins before 2026-03-01T11:00:00 are finished" in messages
    job.before = T0 + HOUR
    job.assert_matches_oracle()


@pytest.mark.parametrize("seed", range(6))
def test_a_rerun_repairs_a_kill_at_any_point(server, proxy, seed):
    """Records move to a new site and to an existing one, so that half-done bins count too many."""
    rng = random.Random(seed)
    job = Job.over(server, random_pool(seed))
    job.run()
    job.replace_source(relabelled(relabelled(job.records, "S1", "New"), "S3", "S2"))
    bulks = []

    def apply_a_part_then_hang(request):
        if not request.is_bulk or bulks.append(request) or len(bulks) <= seed:
            return None
        actions = request.bulk_actions()
        request.forward(b"".join(rng.sample(actions, rng.randint(1, len(actions)))))
        return STALL

    proxy.rule = apply_a_part_then_hang
    process = start_warm("summarize", *job.arguments(proxy.url), "--chunk-bins=4")
    assert proxy.stalled.wait(120)
    process.kill()
    process.communicate()

    proxy.rule = lambda request: None
    job.run(url=proxy.url)
    job.assert_matches_oracle()


def test_a_killed_relabel_does_not_open_the_door_to_retention(server, proxy):
    job = Job.over(server, [glidein(T0, T0 + 60, site) for site in "AAB"])
    job.run()
    job.replace_source(relabelled(job.records, "A", "C"))
    proxy.rule = first(1, lambda request: b'{"delete"' in request.body, STALL)
    process = job.start(url=proxy.url)
    assert proxy.stalled.wait(120)
    process.kill()
    process.communicate()
    job.replace_source(job.records[:2])
    assert "fewer records" in job.run(code=3).err


def test_a_job_never_overlaps_itself_but_a_backfill_and_a_plan_may_run_beside_it(server, proxy):
    job = Job.over(server, random_pool(2))
    proxy.rule = first(1, lambda request: request.is_rollup, STALL)
    process = job.start(url=proxy.url)
    try:
        assert proxy.stalled.wait(120)
        assert f"already running (process {process.pid})" in job.run(url=proxy.url, code=75).err
        job.run("--plan", url=proxy.url)
        job.before += HOUR
        job.run(url=proxy.url)
    finally:
        process.kill()
        process.communicate()
    job.assert_matches_oracle()


def test_a_slow_host_that_writes_an_older_view_is_put_right_by_the_next_run(server, proxy):
    """To the lock, another address is another job."""
    job = Job.over(server, random_pool(3, size=200))
    older = job.expected()

    def let_the_other_host_see_more(request):
        claim = {"occupancy.total.Cpus": 0.25}
        job.replace_source([*(record | claim for record in job.records), glidein(T0, T0 + HOUR, "New")])
        job.run()

    proxy.rule = first(1, lambda request: request.is_bulk, let_the_other_host_see_more)
    job.run(url=proxy.url)
    assert_fired(proxy.rule)
    oracle.assert_equal([row for row in job.stored().values() if row["site"] != "New"], older)
    job.run()
    job.assert_matches_oracle()
