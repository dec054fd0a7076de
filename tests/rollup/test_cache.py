"""The change cache spares work, and changes no row and no figure."""

import json
import re
import time
from dataclasses import replace

import pytest

from etl.records.survey import Signature
from etl.rollup.cache.file import LIFE, MemoryFile, Saved
from etl.rollup.cache.memory import KnownBin, Memory
from etl.summaries.row import BinSums
from etl.window import Window
from tests.support.command import occupancy
from tests.support.glideins import HOUR, MAPPING, T0, Job, figures, glidein, random_pool
from tests.support.oracle import stamp
from tests.support.proxy import Reply, always, assert_fired, engine_error

BINS = 12


def spared(result):
    found = re.search(r"(\d+) of \d+ bins have not changed", result.err)
    return int(found[1]) if found else 0


def without_time(result):
    return figures(result) | {"seconds": 0}


@pytest.fixture
def job(server):
    """Already summarized once. Each hour has records of its own."""
    starts = range(T0, T0 + 4 * HOUR, HOUR)
    records = [glidein(start + 60, start + 3000, site) for start in starts for site in "AB"]
    job = Job.over(server, records, shards=2)
    job.run()
    return job


@pytest.mark.compatibility
def test_a_rerun_computes_one_bin_and_gives_the_same_figures(server):
    job = Job.over(server, random_pool(3), shards=2)
    job.run()
    rerun = job.run("-v")
    assert spared(rerun) == BINS - 1
    assert figures(rerun)["skipped"] > 0
    assert without_time(rerun) == without_time(job.run("--no-cache"))


@pytest.mark.compatibility
def test_an_update_in_place_and_a_late_record_are_seen(server, job):
    job.records[4] |= {"TotalCpus": 9.0}
    server.load(job.source, {4: job.records[4]})
    assert 0 < spared(job.run("-v")) < BINS - 1
    job.assert_matches_oracle()
    job.records.append(glidein(T0 + HOUR, T0 + 3 * HOUR, "late"))
    server.load(job.source, {8: job.records[8]})
    job.run()
    job.assert_matches_oracle()


def test_a_deleted_record_is_held_on_every_run(server, job):
    server.remove(job.source, [7])
    assert [figures(job.run(code=3))["held"] for _ in range(2)] == [3, 3]


def test_an_index_that_is_loaded_again_repeats_its_numbers_but_is_not_trusted(server, job):
    server.call("DELETE", f"/{job.source}")
    server.call(
        "PUT", f"/{job.source}", {"settings": {"number_of_shards": 2}, "mappings": {"properties": MAPPING}}
    )
    job.replace_source([record | {"TotalCpus": 5.0} for record in job.records])
    assert spared(job.run("-v")) == 0
    job.assert_matches_oracle()


@pytest.mark.compatibility
def test_a_pattern_is_cached_until_it_gains_an_index(server):
    job = Job.over(server, [glidein(T0, T0 + 3 * HOUR)])
    job.source = job.source.rpartition("-")[0].rpartition("-")[0] + "-*-source"
    for site in "BC":
        job.records.append(glidein(T0 + HOUR, T0 + 2 * HOUR, site))
        server.load(server.create(MAPPING), {site: job.records[-1]})
        assert [spared(job.run("-v")) for _ in range(2)] == [0, BINS - 1]
        job.assert_matches_oracle()


def test_rows_that_were_lost_from_the_output_come_back(server, job):
    server.remove(job.output, sorted(job.stored())[-1:])
    assert figures(job.run())["written"] == 1
    server.call("DELETE", f"/{job.output}")
    job.run()
    job.assert_matches_oracle()


def test_another_filter_or_rewrite_computes_everything(job):
    assert spared(job.run("-v", "--rewrite")) == 0
    assert spared(job.run("-v", "--filter=site:(A OR B)")) == 0


def test_a_window_that_slides_keeps_what_it_knows(job):
    job.after, job.before = T0 + HOUR, T0 + 5 * HOUR
    slid = job.run("-v")
    assert spared(slid) >= 6
    assert without_time(slid) == without_time(job.run("--no-cache"))


def test_running_records_grow_and_bins_become_complete(server, tmp_path):
    profile = tmp_path / "calls.toml"
    profile.write_text('start = "a"\nend = "b"\nrunning = "1d"\ngroup_by = []\n[totals]\nbytes = "bytes"')
    now = int(time.time())
    records = [{"a": stamp(now - 100), "b": stamp(now - 80), "bytes": 5}, {"a": stamp(now - 20), "bytes": 7}]
    source = server.load(server.create({"a": {"type": "date"}, "b": {"type": "date"}}), records)
    output = server.name()
    flags = ["summarize", "-i", server.target(source), "-o", output, "--profile", profile, "--interval=1s"]
    occupancy(*flags, "--after=2m")
    time.sleep(1.1)
    assert spared(occupancy(*flags, "--after=2m", "-v")) > 50
    rows = sorted(server.documents(output).values(), key=lambda row: row["timestamp"])
    assert sum(row["bytes"] for row in rows) == pytest.approx(12)
    assert all(row["complete"] for row in rows[:-1])


def test_a_server_that_cannot_aggregate_sequence_numbers_costs_only_time(proxy, job):
    refusal = engine_error(400, "illegal_argument_exception", "Fielddata is not supported on field [_seq_no]")
    proxy.rule = always(lambda request: b'"_seq_no"' in request.body, refusal)
    job.replace_source([record | {"TotalCpus": 5.0} for record in job.records])
    assert "warning" not in job.run(url=proxy.url).err
    assert_fired(proxy.rule)
    job.assert_matches_oracle()


def test_a_record_that_came_during_a_run_and_went_before_the_next_is_noticed(server, proxy, job):
    def arrive(request):
        server.load(job.source, {"passing": glidein(T0, T0 + 4 * HOUR - 600, "B")})

    proxy.rule = always(lambda request: request.is_rollup, arrive)
    job.run(url=proxy.url)
    assert_fired(proxy.rule)
    proxy.rule = lambda request: None
    server.remove(job.source, ["passing"])
    cached, uncached = (job.run("--plan", *flags, url=proxy.url, code=3) for flags in ([], ["--no-cache"]))
    assert cached.rows == uncached.rows


def test_a_folder_that_cannot_be_written_costs_only_time(job, tmp_path):
    (tmp_path / "file").touch()
    result = job.run("-v", env={"OCCUPANCY_STATE_DIR": str(tmp_path / "file" / "state")})
    assert (spared(result), figures(result)["written"]) == (0, 0)


def test_a_plan_reads_the_cache_and_writes_none(job, tmp_path):
    assert spared(job.run("-v", "--plan")) == BINS - 1
    job.run("--plan", env={"OCCUPANCY_STATE_DIR": str(tmp_path)})
    assert not list(tmp_path.iterdir())


WINDOW = Window(0, 100, 10)
KNOWN = KnownBin(BinSums(1, 2, 3.0), begun=2, skipped=0)
MEMORY = Memory(
    {"a": Signature("1", 15, 30), "b": Signature("1", 70, 75)}, dict.fromkeys(WINDOW.starts, KNOWN)
)


@pytest.mark.parametrize(
    ("sketch", "kept"),
    [
        (MEMORY.sketch, [10, 20, 30, 40, 50, 60, 70, 80, 90]),
        (MEMORY.sketch | {"a": Signature("2", 25, 45)}, [50, 60, 70, 80, 90]),
        ({"a": MEMORY.sketch["a"]}, [10, 20, 30, 40, 50, 60, 80, 90]),
        (MEMORY.sketch | {"c": Signature("1", -500, 20), "d": Signature("1", 89, 900)}, [30, 40, 50, 60, 70]),
    ],
)
def test_a_changed_slice_spoils_the_bins_that_it_reached_and_reaches(sketch, kept):
    assert sorted(MEMORY.brought_up_to(sketch, WINDOW).bins) == kept


def test_only_bins_whose_stored_rows_agree_are_passed_over():
    stored = dict.fromkeys(WINDOW.starts[:-1], KNOWN.sums) | {40: BinSums(1, 2, 4.0)}
    parts, agreed = MEMORY.brought_up_to(MEMORY.sketch, WINDOW).divide(WINDOW, stored)
    assert [(part.after, part.before) for part in parts] == [(0, 10), (40, 50), (90, 100)]
    assert agreed == [KNOWN] * 7


def test_a_file_that_is_old_damaged_or_made_under_other_conditions_is_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("OCCUPANCY_STATE_DIR", str(tmp_path))
    file, now = MemoryFile("name", "conditions"), time.time()
    file.save(Saved(MEMORY, now), now)
    assert file.load(now + 1) == Saved(MEMORY, now)
    assert [file.load(now + LIFE), file.load(now - 1), replace(file, conditions="other").load(now)] == [
        None
    ] * 3
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for damaged in (b"", whole[:-9], whole.replace(b"3.0", b"4.0"), json.dumps({}).encode(), b"\xff\n\xff"):
        path.write_bytes(damaged)
        assert file.load(now) is None


def test_no_request_of_an_ordinary_run_fails(server, proxy, job):
    replies = []
    proxy.rule = lambda request: replies.append(request.forward()) or replies[-1]
    job.replace_source([*job.records, glidein(T0, T0 + HOUR, "late")])
    job.run(url=proxy.url)
    assert spared(job.run("-v", url=proxy.url)) == BINS - 1
    assert {reply.status for reply in replies} == {200}
    assert not any(reply.body.get("_shards", {}).get("failed") for reply in replies)


@pytest.mark.compatibility
def test_a_filtered_alias_over_a_read_only_index_is_cached(server):
    job, alias = Job.over(server, [glidein(T0, T0 + HOUR)], shards=2), server.name("alias")
    old = server.load(server.create(MAPPING), [glidein(T0 - 99 * HOUR, T0 - 98 * HOUR)])
    server.call("PUT", f"/{old}/_settings", {"index.blocks.write": True})
    recent = {"range": {"LastHeardFrom": {"gte": stamp(T0)}}}
    server.call("PUT", f"/{job.source},{old}/_alias/{alias}", {"filter": recent})
    job.source = alias
    job.run()
    assert spared(job.run("-v")) == BINS - 1
    job.assert_matches_oracle()


def test_a_role_that_may_not_read_settings_does_without_and_doctor_names_the_privilege(job, proxy):
    proxy.rule = always(lambda request: "_settings" in request.path, engine_error(403, "security_exception"))
    results = [job.run("-v", url=proxy.url) for _ in range(2)]
    assert (spared(results[1]), "warning" in results[1].err) == (0, False)
    assert re.search(
        r"warning +cache .*\n.*view_index_metadata", job.run(command="doctor", url=proxy.url).out
    )


@pytest.mark.parametrize("step", [b"_settings", b'"_seq_no"'])
@pytest.mark.parametrize(
    "reply",
    [
        Reply(503, b"", None),
        Reply(200, {"odd": 1}),
        Reply(200, {"_shards": {"total": 1}, "aggregations": {}}),
    ],
    ids=["an outage", "nonsense", "an empty answer"],
)
def test_whatever_goes_wrong_in_the_cache_costs_only_time(job, proxy, step, reply):
    proxy.rule = always(lambda request: step in request.path.encode() + request.body, reply)
    job.replace_source([*job.records, glidein(T0, T0 + HOUR, "late")])
    job.run("--retry-for=0s", url=proxy.url)
    assert_fired(proxy.rule)
    job.assert_matches_oracle()
