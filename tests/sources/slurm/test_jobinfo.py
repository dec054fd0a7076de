"""`jobinfo`, on replayed commands."""

import subprocess
import sys

import pytest

from tests.sources.slurm.support import DAY, LABELS, T0, VERSIONS, captured, job, labelled, step
from tests.support.command import environment, occupancy

DOWN = "import sys; sys.exit('sacct: error: Problem talking to the database: Connection refused')"
QUEUED = {
    "JobID": 5,
    "JobIDRaw": 5,
    "State": "PENDING",
    "Reason": "Priority",
    "SubmitTime": T0,
    "UserName": "alice",
}


def test_a_whole_report(slurm, jobinfo):
    slurm.load_capture("22.05")
    assert jobinfo(5).out.splitlines() == [
        "Job ID              : 5",
        "Name                : completed",
        "User                : alice",
        "Partition           : main",
        "Nodes               : node1",
        "Number of Nodes     : 1",
        "Cores               : 1",
        "Number of Tasks     : 1",
        "State               : COMPLETED",
        "Submit              : 2026-12-25T08:07:08",
        "Start               : 2026-12-25T08:07:08",
        "End                 : 2026-12-25T08:07:20",
        "Reserved walltime   : 00:05:00",
        "Used walltime       : 00:00:12",
        "Used CPU time       : 00:00:02 (efficiency: 16.88%)",
        "% User (Computation): 81.57%",
        "% System (I/O)      : 18.43%",
        "Mem reserved        : 500M",
        "Max Mem (Node/step) : 109.63M (node1, per node)",
        "Full Max Mem usage  : 109.63M (efficiency: 21.93%)",
        "Total Disk Read     : 4.83M",
        "Total Disk Write    : 4.77M",
        "Account             : physics",
        "Comment             : a comment",
        "Exit code           : 0",
        "Suggested next time : --mem=200M --time=00:05:00 --cpus-per-task=1",
    ]
    assert labelled(jobinfo(5, env={"TZ": "LAB-2"}).out)["Start"] == "2026-12-25T10:07:08"


@pytest.mark.parametrize("version", VERSIONS)
def test_each_kind_of_captured_job(slurm, jobinfo, version):
    slurm.load_capture(version)
    expected = {
        "2": {"Cores": "2", "Mem reserved": "8G", "Used CPU time": "00:00:01 (efficiency:  0.27%)"},
        "3": {"State": "TIMEOUT", "Reserved walltime": "00:01:00"},
        "6": {"State": "FAILED", "Exit code": "3"},
        "7": {"Number of Tasks": "2", "Reserved walltime": "1-02:00:00", "Mem reserved": "600M"},
        "7.1": {"Name": "python3", "User": "alice", "Number of Tasks": "1"},
        "8": {"Name": "a|b größe 作业", "Comment": "x|y", "User": "bob"},
        "9": {"GPUs": "1", "Mem reserved": "1.50G"},
        "10_2": {"State": "FAILED"},
        "14_3": {"State": "PENDING (Dependency) (afterok:4(unfulfilled))", "Cores": "1", "Start": "--"},
        "15": {"State": "CANCELLED by 42002", "Start": "--", "Reserved walltime": "--", "Cores": "1"},
        "17": {"State": "COMPLETED", "Used walltime": "00:00:14"},
        "18+1": {"State": "PENDING (JobHeldAdmin)", "Cores": "2", "Mem reserved": "200M"},
        "20": {"Name": "snow☃man"},
        "21": {"Name": "two\\nlines"},
        "22": {"Name": "instant", "Full Max Mem usage": "--"},
        "23": {"Suspended": "00:00:10"},
        "24": {"Name": "srun-only", "State": "COMPLETED"},
    }
    reports = [labelled(report) for report in jobinfo(*expected).out.split("\n\n")]
    assert [report["Job ID"] for report in reports] == list(expected)
    for report in reports:
        assert list(report)[: len(LABELS)] == LABELS
        assert report.items() >= expected[report["Job ID"]].items()
    assert reports[10]["Earlier run"].startswith("REQUEUED after 00:00:06 on node1")


def test_an_array_has_a_line_per_task_though_its_id_is_also_a_tasks(slurm, jobinfo):
    slurm.load_capture("22.05")
    text = jobinfo(10).out
    assert [line.split() for line in text.splitlines() if line.startswith("10_")] == [
        ["10_1", "00:00:05", "00:00:00", "6.10%", "19.55M", "19.55%", "0:0", "node1", "COMPLETED"],
        ["10_2", "00:00:08", "00:00:00", "3.84%", "19.75M", "19.75%", "1:0", "node1", "FAILED"],
        ["10_3", "00:00:11", "00:00:00", "2.78%", "19.62M", "19.62%", "0:0", "node1", "COMPLETED"],
    ]
    assert labelled(text)["Tasks"] == "3 (2 COMPLETED, 1 FAILED)"
    array, by_raw_id, some, waiting, parts = jobinfo("--json", "10,12", "10_[2-9]", "14", "18").rows
    assert array["summary"]["cpu_efficiency_percent"] == pytest.approx(100 * 0.918 / 24)
    assert (by_raw_id["kind"], by_raw_id["job_id"]) == ("job", "10_1")
    assert [task["job_id"] for task in some["tasks"]] == ["10_2", "10_3"]
    assert waiting["summary"]["states"] == {"PENDING": 16}
    assert [(part["job_id"], part["cores"]) for part in parts["components"]] == [("18+0", 1), ("18+1", 2)]


def test_a_running_job_has_its_live_steps_and_its_finished_one(slurm, jobinfo):
    slurm.load_capture("22.05")
    (found,) = jobinfo("--json", 4).rows
    assert (found["cpu_seconds"], found["memory_used_bytes"]) == (1.505, 177108 * 1024)
    assert (found["disk_read_bytes"], found["partial"]) == (52047 + 46779 + 93558, False)
    slurm.set(sstat=[])
    assert labelled(jobinfo(4).out)["Full Max Mem usage"] == "28.24M (Until last completed step)"


def test_a_job_whose_node_failed_is_not_judged_by_its_lost_steps(slurm, jobinfo):
    slurm.set(sacct=captured("22.05", "sacct-D-after-node-fail.psv")[:4])
    (found,) = jobinfo("--json", 4).rows
    assert (found["state"], found["partial"], found["cpu_efficiency_percent"], found["hints"]) == (
        "NODE_FAIL",
        True,
        None,
        [],
    )


def test_a_reused_id_is_two_jobs(slurm, jobinfo):
    slurm.set(sacct=[job(5, state="NODE_FAIL"), job(5, T0 + 900 * DAY, 60)])
    result = jobinfo("--json", 5)
    assert [(row["elapsed_seconds"], row["earlier_runs"]) for row in result.rows] == [(60, [])]
    assert "2 jobs have had the id 5" in result.err
    assert [row["state"] for row in jobinfo("--json", "--all", 5).rows] == ["NODE_FAIL", "COMPLETED"]


def test_a_resized_job_is_one_run(slurm, jobinfo):
    slurm.set(
        sacct=[job(5, T0, 100, "RESIZING", 4), step("5.0", T0, 50, cpu=300), job(5, T0, 300, Submit=T0 + 100)]
    )
    (found,) = jobinfo("--json", 5).rows
    assert (found["elapsed_seconds"], found["cpu_efficiency_percent"], found["earlier_runs"]) == (300, 50, [])


def test_the_queue_is_ahead_of_accounting(slurm, jobinfo):
    slurm.set(squeue=[QUEUED | {"StartTime": T0 + 60, "EndTime": T0 + 99}])
    report = labelled(jobinfo(5).out)
    assert [report[label] for label in ("State", "Start", "End", "Expected start")] == [
        *("PENDING (Priority)", "--", "--", "2023-11-14T00:01:00")
    ]
    slurm.set(
        sacct=[job(5, state="PENDING", Start="Unknown", End="Unknown")],
        squeue=[QUEUED | {"State": "RUNNING", "NodeList": "node7", "StartTime": T0, "TimeUsed": "0:03"}],
    )
    report = labelled(jobinfo(5).out)
    assert [report[label] for label in ("State", "Nodes", "Used walltime")] == [
        "RUNNING",
        "node7",
        "00:00:03",
    ]


def test_either_daemon_alone_gives_what_it_knows(slurm, jobinfo):
    slurm.set(squeue=[QUEUED], sacct=[job(6, state="RUNNING")])
    squeue = (slurm.folder / "squeue").read_text()
    slurm.replace("squeue", "import sys; sys.exit('Unable to contact slurm controller')")
    assert "only what accounting knows" in jobinfo(6).err
    assert "Check that slurmctld is running" in jobinfo(5, code=1).err
    slurm.replace("squeue", squeue)
    slurm.replace("sacct", DOWN)
    result = jobinfo(5)
    assert labelled(result.out)["State"] == "PENDING (Priority)"
    assert "only what the queue knows" in result.err
    assert "Check that slurmdbd is running" in jobinfo(6, code=1).err


def test_a_missing_or_hung_sacct(slurm, jobinfo):
    slurm.settings.write_text("slurm.timeout_seconds = 2")
    slurm.replace("sacct", "import time; time.sleep(600)")
    assert "sacct did not answer within 2s" in jobinfo(5, code=1).err
    assert "cannot run sacct" in jobinfo(5, code=1, env={"PATH": "/nonexistent"}).err


def test_an_unknown_id_does_not_stop_the_others(slurm, jobinfo):
    slurm.set(sacct=[job(5)])
    result = jobinfo("--json", 999, "5_1", "5.3", 5, code=1)
    assert [row["job_id"] for row in result.rows] == ["5"]
    assert result.err.count("No such job") == 3


@pytest.mark.parametrize("text", ["abc", "5;id", "$(id)", "", "5_[9-1]"])
def test_a_bad_id_reaches_no_command(slurm, jobinfo, text):
    assert "is not a" in jobinfo(5, text, code=1).err
    assert not slurm.calls("sacct")


def test_a_name_sends_no_control_codes_and_forges_no_line(slurm, jobinfo):
    name = "\x1b[2J\x9b0m\u202e\r\x07\nState               : FAKE|"
    slurm.set(sacct=[job(5, JobName=name, Comment=name), job("6_1", JobName=name)])
    text = jobinfo(5, 6).out
    assert text.replace("\n", "").isprintable()
    assert labelled(text)["State"] == "COMPLETED"
    as_json = jobinfo("--json", 5)
    assert as_json.out.isascii()
    assert as_json.rows[0]["name"] == name


def test_a_terminal_that_lacks_a_letter(slurm, jobinfo):
    slurm.set(sacct=[job(5, JobName="☃")])
    assert labelled(jobinfo(5, env={"PYTHONIOENCODING": "ascii"}).out)["Name"] == "\\u2603"


def test_its_own_entry_point(slurm):
    slurm.set(sacct=[job(5)])
    assert labelled(python("import etl.cli.main as m; m.jobinfo()", slurm, "5"))["Job ID"] == "5"


def test_a_plain_call_loads_no_heavy_library(slurm, jobinfo):
    slurm.set(sacct=[job(5), job(5, T0 + 900 * DAY)])
    arguments = ["5", "--json", "--all", "--config", str(slurm.settings)]
    program = (
        "import atexit, sys, etl.cli.main as m; atexit.register(lambda: print(*sys.modules)); m.jobinfo()"
    )
    *reports, modules = python(program, slurm, *arguments).splitlines()
    assert reports == jobinfo(*arguments).out.splitlines()
    heavy = {"elasticsearch", "elastic_transport", "rich", "ClusterShell"}
    assert not heavy & set(modules.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "Missing argument"), (["5", "--nope"], "--nope"), (["5", "--config"], "--config")],
)
def test_a_mistake_in_the_arguments_is_named(arguments, message):
    assert message in occupancy("jobinfo", *arguments, code=2).err


def python(program, slurm, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.check_output(command, env=environment(slurm.env), text=True)
