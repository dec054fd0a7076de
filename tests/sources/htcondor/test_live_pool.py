"""The real command and the real bindings, between a real pool and a real engine."""

import subprocess
import time

import pytest

from tests.sources.htcondor import live
from tests.sources.htcondor.pipeline import assert_within_offer, summarize_and_report
from tests.sources.htcondor.support import (
    assert_agrees_with_log,
    assert_waits_agree_with_log,
    claims,
    length,
    logged_runs,
    offers,
    seconds,
    status,
    waits,
)

pytestmark = pytest.mark.scheduler


@pytest.fixture
def pool(tmp_path, engine_url):
    with live.running(tmp_path, engine_url) as started:
        yield started


@pytest.fixture
def stored(server, index):
    return lambda: list(server.documents(index).values())


def test_report_agrees_with_the_event_log(pool, server, index, stored, convert):
    seen = set()
    with subprocess.Popen(["bash", live.SCRIPTS / "condor-jobs.sh", pool.folder]) as jobs:
        while jobs.poll() is None:
            pool.collect(index, "--waiting")
            seen |= {status(span) for span in claims(stored())}
            time.sleep(2)
    assert jobs.returncode == 0
    assert "running" in seen
    result = pool.collect(index, "--waiting")
    assert "no epoch history at plain@node1," in result.err
    assert result.err.count("warning: ") == 1

    log = pool.folder / "jobs/events.log"
    runs = claims(stored())
    assert len(runs) == len(logged_runs(log)) == 14
    assert {span["record"] for span in runs} == {"epoch"}
    assert {span["account"] for span in runs} == {"alice", "physics"}
    used = sum(span["used.Cpus"] * length(span) for span in runs)
    assert used >= 2
    assert used == pytest.approx(sum(run.used_seconds for run in logged_runs(log)), abs=1)

    rows, totals = summarize_and_report(server, index)
    assert_agrees_with_log(totals, log)
    assert_within_offer(rows)
    assert_waits_agree_with_log(stored(), log)

    # An eviction overwrites the time of the one before it, so only a poll can know such a run's wait.
    for span in runs:
        if span["run"] != "1" and status(span) == "evicted":
            span.pop("waited_seconds", None)

    # The schedd's own files, and what its commands print, tell the same as the bindings.
    machine = pool.do("condor_status -long") + "\n\n"
    assert claims(convert(machine, *(pool.folder / "main/spool").glob("*history"))) == runs
    assert claims(convert(machine, pool.do("condor_history -epochs -long") + "\n")) == runs

    # Only the machine's span grows. And one late collection gives what all the polls gave.
    versions = server.versions(index)
    pool.collect(index)
    changed = {id for id, version in server.versions(index).items() if version != versions.get(id)}
    assert {server.documents(index)[id]["record"] for id in changed} <= {"machine"}
    late = server.name("late")
    pool.collect(late)
    assert claims(server.documents(late).values()) == runs

    last = max(span["end"] for span in runs)
    recent = claims(pool.collect(index, "-y", "--after", last).rows)
    assert [span["job"] for span in recent] == [span["job"] for span in runs if span["end"] == last]


def test_waits_follow_the_queue(pool, server, index, stored):
    def collect():
        assert "warning: waits" not in pool.collect(index, "--waiting").err
        return {span["job"].split("#")[1]: span for span in waits(stored())}

    lines = "executable=/bin/sleep arguments=600 transfer_executable=false request_cpus=64 'queue 3'"
    pool.do(f"printf '%s\\n' {lines} | condor_submit")
    time.sleep(2)
    first = collect()
    assert [(span["wait"], span["waiting.Cpus"]) for span in first.values()] == [("pending", 64)] * 3

    pool.do("condor_rm 1.0; condor_hold 1.1")
    pool.until("condor_history 1.0 -af JobStatus", "3")
    second = collect()
    assert [span["wait"] for span in second.values()] == ["withdrawn", "withdrawn", "pending"]
    assert [span["start"] for span in second.values()] == [span["start"] for span in first.values()]

    # The time on hold is no wait.
    time.sleep(2)
    pool.do("condor_release 1.1")
    released = collect()["1.1"]
    assert (released["wait"], released["start"] > second["1.1"]["end"]) == ("pending", True)

    # A throttled schedd marks both as running, and starts only one.
    with (pool.folder / "etc/main").open("a") as settings:
        settings.write("JOB_START_COUNT = 1\nJOB_START_DELAY = 600\n")
    pool.do("condor_reconfig; condor_qedit 1 RequestCpus 1; condor_reschedule")
    pool.until("condor_q -af JobStatus 'ShadowBday =!= undefined' | sort", "2 false\n2 true")
    last = collect()
    assert sorted(span["wait"] for span in last.values()) == ["pending", "started", "withdrawn"]
    assert (last["1.1"]["start"], last["1.2"]["start"]) == (released["start"], first["1.2"]["start"])
    (run,) = claims(stored())
    assert last[run["job"].split("#")[1]]["end"] == run["start"]


def test_a_schedd_with_no_epoch_history(pool, index, stored):
    job = pool.start_job("plain")
    time.sleep(2)
    pool.collect(index)
    (seen,) = claims(stored())
    assert (status(seen), seen["site"], seen["slot_type"]) == ("running", "LabSite", "GPU")

    # A schedd that restarts gives the same run a new shadow.
    pool.do("condor_restart -fast -daemon schedd", "plain")
    pool.until(f"condor_q {job} -af NumShadowStarts JobStatus", "2 2", "plain")
    address = pool.do("head -1 $(condor_config_val SCHEDD_ADDRESS_FILE)", "plain")
    pool.until("condor_status -schedd plain@node1 -af MyAddress", address)
    pool.collect(index)
    (seen,) = claims(stored())
    assert (status(seen), seen["run"]) == ("running", "2")

    # Evicted and restarted between two polls: nothing tells of the first run any more.
    pool.until(
        f"condor_vacate_job {job} >/dev/null; sleep 3; condor_q {job} -af 'NumShadowStarts > 2'",
        "true",
        "plain",
    )
    pool.until(
        f"condor_q {job} -af 'JobStatus == 2 && JobCurrentStartExecutingDate >= ShadowBday'", "true", "plain"
    )
    pool.remove_job(job, "plain")
    assert "runs that vanished" in pool.collect(index).err
    first, last = claims(stored())
    assert (status(first), first["record"], first["end"]) == ("evicted", "lost", seen["end"])
    assert (status(last), last["record"], last["site"]) == ("removed", "history", "LabSite")


def test_an_unreachable_schedd_keeps_its_runs_and_costs_no_other(pool, index, stored):
    main, _ = pool.start_job("main"), pool.start_job("plain")
    pool.collect(index)
    _, before = claims(stored())

    ad = pool.do("condor_status -schedd plain@node1 -long")
    pool.do("condor_off -fast -daemon schedd", "plain")
    pool.until("condor_status -schedd -af Name", "main@node1")
    pool.collect(index)
    assert claims(stored())[1] == before

    # A schedd that crashes leaves its ad behind.
    (pool.folder / "jobs/schedd.ad").write_text(ad + "\n")
    (pool.folder / "jobs/schedd.ad").chmod(0o644)
    pool.do("condor_advertise UPDATE_SCHEDD_AD schedd.ad")
    pool.until("condor_status -schedd plain@node1 -af Name", "plain@node1")
    pool.remove_job(main, "main")
    assert "the schedd plain@node1 did not answer" in pool.collect(index, code=3).err
    ended, after = claims(stored())
    assert status(ended) == "removed"
    assert after == before

    result = pool.collect(index, "--collector", "127.0.0.1:9617", code=3)
    assert "the collector 127.0.0.1:9617 did not answer" in result.err


def test_a_restarted_startd_is_offered_once(pool, server, index, stored):
    job = pool.start_job("main")
    time.sleep(2)
    pool.collect(index)
    (first,) = offers(stored())
    pool.do("condor_restart -fast -daemon startd")
    later = f"DaemonStartTime > {seconds(first['start'])}"
    pool.until(f"condor_status slot1@node1 -af '{later}' | head -1", "true")
    pool.remove_job(job, "main")
    pool.collect(index, env={"_CONDOR_COLLECTOR_HOST": live.COLLECTOR})

    old, new = offers(stored())
    assert old["start"] == first["start"]
    assert first["end"] <= old["end"] <= new["start"]
    rows, _ = summarize_and_report(server, index)
    assert max(row["offered.Cpus"] for row in rows) == 8

    renamed = pool.collect(index, "-y", "--site-attribute", "GLIDEIN_ResourceName").rows
    assert {span["site"] for span in renamed} == {"LabSite_CE1"}


def test_history_since_the_last_collection_and_history_that_has_rotated(pool, index, stored):
    def run_a_job():
        job = pool.start_job("main")
        time.sleep(1)
        pool.remove_job(job, "main")

    run_a_job()
    pool.collect(index)
    run_a_job()
    time.sleep(1.5)
    pool.collect(index, "--after", "now")
    earlier = claims(stored())
    assert len(earlier) == 2

    run_a_job()
    pool.do("rm $(condor_config_val JOB_EPOCH_HISTORY)")
    run_a_job()

    assert "main@node1 no longer reaches back" in pool.collect(index, code=3).err
    runs = claims(stored())
    assert runs[:2] == earlier
    assert [(status(run), run["record"]) for run in runs[2:]] == [
        ("removed", "history"),
        ("removed", "epoch"),
    ]
    pool.collect(index)
