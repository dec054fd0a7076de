"""`jobinfo` and `collect slurm` against a real Slurm, and a real Prometheus.

The tests share one cluster and run in order; the last ones disturb it. With SLURM_ROOTFS=DIR, Slurm comes
from that tree (mmdebstrap), which is how another version is tried.
"""

import json
import os
import subprocess
import time
from datetime import datetime

import pytest

from tests.schedulers.slurm_servers import HERE, Cluster, prometheus, until
from tests.sources.slurm.support import DAY, LABELS, Replay, job, labelled, totals
from tests.support.command import occupancy
from tests.support.oracle import stamp

pytestmark = pytest.mark.scheduler


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.script(
            "slurm-start.sh", NODES="3", DBD_TZ=cluster.zone, ROOTFS=os.environ.get("SLURM_ROOTFS", "")
        )
        held = cluster.submit("--gres=gpu:1", "--wrap", "sleep 15")
        until(lambda: cluster.ask("squeue", "-h", "-j", held, "-o", "%T") == "RUNNING")
        cluster.ask("scontrol", "suspend", held)
        cluster.ask("scontrol", "update", "node=node3", "state=down", "reason=power | test")
        time.sleep(3)
        cluster.ask("scontrol", "resume", held)
        cluster.ask("scontrol", "update", "node=node3", "state=resume")
        submitted = (line.split(" ", 1) for line in cluster.script("slurm-jobs.sh").splitlines())
        cluster.ids = {name: id for id, name in submitted}
        cluster.ids["srun-only"] = until(
            lambda: cluster.ask("sacct", "-aXnP", "--name=srun-only", "-o", "JobID")
        )
        yield cluster
    finally:
        cluster.script("slurm-stop.sh")


@pytest.fixture(scope="module")
def finished(cluster):
    """Every job that will end has ended."""
    running = [cluster.ids["running"]]
    until(lambda: cluster.ask("sacct", "-aXnP", "-s", "R,S", "-o", "JobID").split() == running)
    return cluster


def test_pending_jobs(cluster):
    dependency = f"PENDING (Dependency) (afterok:{cluster.ids['running']}(unfulfilled))"
    array, het = cluster.ids["pending-array"], cluster.ids["het"]
    for id in (cluster.ids["pending-dependency"], f"{array}_3"):
        report = labelled(cluster.jobinfo(id).out)
        assert list(report)[: len(LABELS)] == LABELS
        assert (report["Job ID"], report["State"], report["Cores"], report["Start"]) == (
            id,
            dependency,
            "1",
            "--",
        )
    assert cluster.figures(array)["summary"]["states"] == {"PENDING": 16}
    assert "No such job" in cluster.jobinfo(f"{array}_2", code=1).err
    parts = [
        (part["job_id"], part["cores"], part["memory_reserved_bytes"] / 2**20)
        for part in cluster.figures(het)["components"]
    ]
    assert parts == [(f"{het}+0", 1, 100), (f"{het}+1", 2, 200)]


def test_a_running_job_is_live_for_its_owner_and_partial_for_others(cluster):
    found = cluster.figures("running")
    assert (found["state"], found["time_limit_seconds"], found["tasks"], found["partial"]) == (
        "RUNNING",
        10 * DAY,
        2,
        False,
    )
    assert 160 < found["memory_used_bytes"] / 2**20 < 220
    assert found["cpu_seconds"] > 1
    found = cluster.figures("running", user="bob")
    assert found["partial"]
    assert 20 < found["memory_used_bytes"] / 2**20 < 50


def test_finished_jobs(finished):
    expected = {
        "timeout": {"state": "TIMEOUT", "time_limit_seconds": 60},
        "completed": {"state": "COMPLETED", "comment": "a comment", "memory_reserved_bytes": 500 * 2**20},
        "failed": {"state": "FAILED", "exit_code": "3:0", "user": "bob", "suggestion": None},
        "multistep": {"state": "COMPLETED", "tasks": 2, "time_limit_seconds": 93600, "max_rss_step": "1"},
        "gpu": {"gpus": 1, "cores": 2, "memory_reserved_bytes": 1536 * 2**20},
        "cancelled-pending": {"state": "CANCELLED", "start": None, "elapsed_seconds": None},
        "cancelled-running": {"state": "CANCELLED", "cancelled_by": "42002", "nodes": "node1"},
        **{
            name: {"state": "COMPLETED", "name": name}
            for name in ("requeued", "instant", "suspended", "srun-only")
        },
    }
    found = {name: finished.figures(name) for name in expected}
    for name, figures in found.items():
        assert {key: figures[key] for key in expected[name]} == expected[name], name
        assert (figures["elapsed_seconds"] or 0) == int(finished.sacct(figures["job_id"], "ElapsedRaw")[-1])
    assert 2 <= found["completed"]["cpu_seconds"] < 3
    assert 20 < found["completed"]["memory_efficiency_percent"] < 25
    assert 5e6 <= found["completed"]["disk_write_bytes"] < 5.1e6
    assert 120 < found["multistep"]["memory_used_bytes"] / 2**20 < 160
    assert [run["state"] for run in found["requeued"]["earlier_runs"]] == ["REQUEUED"]
    assert found["suspended"]["suspended_seconds"] >= 10
    start = datetime.fromisoformat(labelled(finished.jobinfo(finished.ids["gpu"]).out)["Start"] + "+09:00")
    assert [f"{start.timestamp():.0f}"] == finished.sacct(finished.ids["gpu"], "Start")


def test_odd_names(finished):
    names = {
        row["name"]: row["comment"]
        for row in finished.jobinfo("--json", *finished.ids.values()).rows
        if "name" in row
    }
    assert names.items() >= {"a|b größe 作业": "x|y", "snow☃man": None, "two\nlines": None}.items()


def test_an_array(finished):
    id = finished.ids["array"]
    tasks = finished.figures(id)["tasks"]
    assert [(task["job_id"], task["state"]) for task in tasks] == [
        (f"{id}_1", "COMPLETED"),
        (f"{id}_2", "FAILED"),
        (f"{id}_3", "COMPLETED"),
    ]
    assert all(0.3 <= task["cpu_seconds"] < 0.6 for task in tasks)
    assert [task["elapsed_seconds"] for task in tasks] == [
        int(*finished.sacct(task["job_id"], "ElapsedRaw")) for task in tasks
    ]


def test_hints_and_suggestions(finished):
    one, two = finished.figures("hint-mem16G"), finished.figures("hint-mem-per-cpu")
    assert [hint["code"] for hint in one["hints"]] == ["check-io", "unused-memory"]
    assert [hint["code"] for hint in two["hints"]] == ["not-parallel", "unused-memory"]
    options = labelled(finished.jobinfo(two["job_id"]).out)["Suggested next time"].split()
    assert options[::2] == ["--mem=100M", "--cpus-per-task=1"]
    finished.ask("-u", "alice", "sbatch", "--test-only", *options, "--wrap", "true")


def test_collect_summarize_report_equals_sreport(finished, server):
    end = finished.hour_end
    local = [time.strftime("%FT%T", time.gmtime(edge + -end % 3600)) for edge in (end - 3600, end)]
    command = [
        "env",
        f"TZ={finished.zone}",
        "sreport",
        "-nP",
        "-t",
        "seconds",
        "-T",
        "cpu,mem,gres/gpu",
        "cluster",
    ]
    command += ["utilization", f"start={local[0]}", f"end={local[1]}", "format=Allocated,Down,Reported"]
    until(lambda: time.time() > end)
    lines = until(lambda: finished.ask(*command)).splitlines()
    spans, summaries = server.target(server.name("spans")), server.target(server.name("summaries"))
    window = [
        "--after",
        f"{time.strftime('%FT%T', time.gmtime(end - 3600))}",
        "--before",
        time.strftime("%FT%T", time.gmtime(end)),
    ]
    for arguments in (["--after", "3h", "--slice", "1h"], []):
        finished.collect("-o", spans, *arguments)
    occupancy("summarize", "--profile", "spans", "-i", spans, "-o", summaries, "--interval", "1m", *window)
    (report,) = occupancy("report", "-i", summaries, "--by", "pool", "--format", "json", *window).rows
    for name, line in zip(("Cpus", "Memory", "GPUs"), lines, strict=True):
        allocated, down, reported = map(int, line.split("|"))
        ours = report[f"claimed.total.{name}"] * 3600, report[f"offered.{name}"] * 3600
        print(f"{name}: sreport allocated {allocated}, offered {reported} - {down}; report {ours}")
        assert allocated > 0
        assert down > 0 or name == "GPUs"
        assert ours == pytest.approx((allocated, reported - down), rel=1e-9)


def test_billing_by_account_equals_sreport(finished, server):
    """The weights are taken with MAX_TRES, and the jobs include suspended, requeued and running ones."""
    end = finished.hour_end
    first, last = (time.strftime("%FT%T", time.gmtime(edge + -end % 3600)) for edge in (end - 3600, end))
    sreport = ["env", f"TZ={finished.zone}", "sreport", "-nP", "-t", "seconds", "-T", "billing", "cluster"]
    sreport += ["UserUtilizationByAccount", f"start={first}", f"end={last}", "format=Account,Used"]
    until(lambda: time.time() > end)
    expected = dict(line.split("|") for line in until(lambda: finished.ask(*sreport)).splitlines())
    spans, rows = server.target(server.name("spans")), server.target(server.name("accounting"))
    window = ["--after", stamp(end - 3600), "--before", stamp(end)]
    finished.collect("-o", spans)
    occupancy("summarize", "--profile=spans-accounting", "-i", spans, "-o", rows, "--interval=1m", *window)
    lines = occupancy("report", "-i", rows, "--by=account", "--format=json", *window).rows
    hours = {line["account"]: line for line in lines if line["claimed.total.Cpus"]}
    found = {account: line["claimed.total.Billing"] * 3600 for account, line in hours.items()}
    print(f"billing-seconds by sreport: {expected}; by spans-accounting: {found}")
    assert found == pytest.approx({account: int(used) for account, used in expected.items()}, rel=1e-9)
    assert hours["physics"]["claimed.total.Billing"] > 1.2 * hours["physics"]["claimed.total.Cpus"]


def test_a_saved_file_gives_the_same_spans_as_the_cluster(finished):
    saved = finished.ask(
        "env", "TZ=America/Chicago", "sacct", "-aDP", "--noconvert", "-S", "now-1hour", "-o", "ALL"
    )
    loaded = occupancy(
        "collect", "slurm", "-y", "--file", "-", "--timezone", "America/Chicago", stdin=saved
    ).rows
    live = finished.collect("-y").rows
    ended = [[row for row in rows if row.get("state", "RUNNING") != "RUNNING"] for rows in (loaded, live)]
    assert len(ended[0]) == 20
    assert ended[0] == ended[1]


def test_gpu_use_of_a_real_job(finished, tmp_path):
    id, settings = finished.ids["gpu"], tmp_path / "site.toml"
    start = int(*finished.sacct(id, "Start"))
    with prometheus(
        tmp_path, [("node1", 0, start - 5, 0.9), ("node1", 1, start - 5, 0.6), ("node10", 0, start - 5, 0)]
    ) as text:
        settings.write_text(text)
        assert (
            labelled(finished.jobinfo(id, "--config", settings).out)["Average GPU usage"] == "75.0% (node1)"
        )
        settings.write_text(text + "query = 'avg('")
        assert "HTTP 400" in labelled(finished.jobinfo(id, "--config", settings).out)["Average GPU usage"]
    report = labelled(finished.jobinfo(id, "--config", settings).out)
    assert (report["State"], report["Average GPU usage"][:27]) == ("COMPLETED", "-- (cannot reach Prometheus")


def test_gpu_use_per_node_over_more_points_than_one_query_allows(tmp_path):
    slurm, start, minutes = Replay(tmp_path / "bin"), int(time.time()) - 10 * DAY, 12_000
    slurm.set(sacct=[job(1, start, (minutes - 1) * 60, NodeList="gpu[01-03]", AllocTRES="cpu=3,gres/gpu=3")])
    samples = [("gpu01", 0, start + 60 * n, int(n >= 9000)) for n in range(minutes)]
    samples += [
        ("gpu02", 0, start + 60 * n, 0.5 if 0 <= n < minutes else 1) for n in range(-10, minutes + 10)
    ]
    with prometheus(tmp_path, samples) as text:
        slurm.settings.write_text(text)
        (found,) = occupancy("jobinfo", "--json", 1, env=slurm.env).rows
    assert found["gpu_percent"] == {"gpu01": 25, "gpu02": 50, "gpu03": None}


def test_a_heterogeneous_job_that_ran_and_live_array_tasks(finished):
    finished.ask("scancel", finished.ids["het"])
    het = finished.submit("-n1", "--wrap", "srun sleep 3 : sleep 3", ":", "-n2", "-p", "wide")
    array = finished.submit("--array=1-200%2", "--wrap", "sleep 600")
    until(lambda: finished.sacct(het, "State") == ["COMPLETED"] * 2)
    assert [(part["cores"], part["state"]) for part in finished.figures(het)["components"]] == [
        (1, "COMPLETED"),
        (2, "COMPLETED"),
    ]
    until(lambda: sum(bool(task["memory_used_bytes"]) for task in finished.figures(array)["tasks"]) == 2, 60)
    assert finished.figures(array)["summary"]["states"] == {"PENDING": 198, "RUNNING": 2}
    finished.ask("scancel", array)
    until(lambda: finished.figures(array)["summary"]["states"] == {"CANCELLED": 200}, 60)


def test_running_spans_are_corrected_after_a_resize_and_a_node_failure(finished, server):
    spans = server.name("spans")
    shrinks, fails = finished.submit("-p", "wide", "-N2", "--wrap", "sleep 600"), finished.ids["running"]
    until(
        lambda: (
            finished.sacct(shrinks, "State") == ["RUNNING"]
            and int(*finished.sacct(shrinks, "ElapsedRaw")) > 1
        )
    )
    finished.collect("-o", server.target(spans))
    finished.ask("scontrol", "update", f"job={shrinks}", "NumNodes=1")
    # Without the drain, the node would return to service at its next answer.
    for state in ("drain", "down"):
        finished.ask("scontrol", "update", "node=node1", f"state={state}", "reason=test")
    time.sleep(3)
    finished.ask("scancel", shrinks)
    until(
        lambda: (
            finished.sacct(shrinks, "State")[-1].startswith("CANCELLED")
            and finished.sacct(fails, "State")[0] == "NODE_FAIL"
        )
    )
    finished.collect("-o", server.target(spans))
    stored = server.documents(spans).values()
    (start, *_), (resize, end) = (map(int, finished.sacct(shrinks, column)) for column in ("Start", "End"))
    assert (
        totals(span for span in stored if span.get("job") == shrinks)["claimed.total.Cpus"]
        == 2 * (resize - start) + end - resize
    )
    assert [span["state"] for span in stored if span.get("job") == fails] == ["NODE_FAIL"]
    assert totals(stored)["claimed.running.Cpus"] == 0
    assert totals(stored, end - 1, end)["offered.Cpus"] == 8
    assert finished.figures(shrinks)["elapsed_seconds"] == end - start


def test_with_slurmdbd_down(finished):
    subprocess.run(
        ["bash", "-c", '. "$0"; scratch "$1"; halt_one slurmdbd', HERE / "lib.sh", finished.scratch],
        check=True,
    )
    assert "Check that slurmdbd is running" in finished.collect("-y", code=1).err
    assert "Check that slurmdbd is running" in finished.jobinfo(999999, code=1).err
    result = finished.jobinfo("--json", finished.ids["pending-dependency"])
    assert json.loads(result.out)["state"] == "PENDING"
    assert "only what the queue knows" in result.err
