"""`jobinfo`'s hints, suggestions and settings."""

import dataclasses
import socket
from pathlib import Path

import pytest

from etl.errors import UsageError
from etl.jobinfo import settings
from tests.sources.slurm.support import T0, job, labelled, step


def finished(id, cpu, used="900M", seconds=600, tasks=1, **more):
    return [job(id, T0, seconds, **more), step(f"{id}.0", T0, seconds, cpu, used, NTasks=tasks, MaxRSS="")]


HINTS = [
    ({"cpu": 450}, []),
    ({"cpu": 449}, ["check-io"]),
    ({"cpu": 600, "cpus": 4}, ["not-parallel"]),
    ({"cpu": 601, "cpus": 4}, ["idle-cores"]),
    ({"cpu": 1800, "cpus": 4}, []),
    ({"cpu": 1, "seconds": 180}, ["check-io"]),
    ({"cpu": 1, "seconds": 179}, []),
    ({"cpu": 0, "mem": "16G"}, []),
    ({"cpu": 1, "Partition": "gpushort"}, []),
    ({"cpu": 1, "state": "RUNNING"}, []),
    ({"cpu": 1, "mem": "16G"}, ["check-io", "unused-memory"]),
    ({"cpu": 600, "mem": "16G", "used": "12G"}, []),
    ({"cpu": 1200, "cpus": 2, "mem": "4G", "used": "1G"}, []),
    ({"cpu": 1200, "cpus": 2, "mem": "4G", "used": "1023M"}, ["unused-memory"]),
    ({"cpu": 9600, "cpus": 16, "mem": "60G", "NodeList": "n[01-02]", "NNodes": 2}, []),
    ({"cpu": 9000, "cpus": 15, "mem": "60G", "NodeList": "n[01-02]", "NNodes": 2}, ["unused-memory"]),
]
SUGGESTIONS = [
    ({"cpu": 600}, ["1200M", "00:15:00", 1]),
    ({"cpu": 1300, "cpus": 8, "used": "10G", "mem": "64G"}, ["13G", "00:15:00", 3]),
    ({"cpu": 4000, "cpus": 8}, ["1200M", "00:15:00", 8]),
    ({"cpu": 2400, "cpus": 16, "tasks": 4, "NNodes": 2, "used": "16G", "mem": "64G"}, ["10G", "00:15:00", 1]),
    ({"cpu": 90000, "seconds": 90000}, ["1200M", "1-08:00:00", 1]),
    ({"cpu": 600, "state": "TIMEOUT", "Timelimit": "00:10:00"}, ["1200M", "00:20:00", 1]),
    ({"cpu": 600, "state": "OUT_OF_MEMORY"}, ["2100M", None, None]),
    *(({"cpu": 600, "state": state}, None) for state in ("FAILED", "CANCELLED", "RUNNING")),
]


def reports(slurm, jobinfo, cases):
    rows = [row for id, (case, _) in enumerate(cases, 1) for row in finished(id, **case)]
    slurm.set(sacct=rows, sinfo=[{"node": name, "cpus": 8} for name in ("node1", "n01", "n02", "n02")])
    return jobinfo("--json", *range(1, len(cases) + 1)).rows


def test_hints_at_their_thresholds(slurm, jobinfo):
    found = [[hint["code"] for hint in row["hints"]] for row in reports(slurm, jobinfo, HINTS)]
    assert found == [codes for _, codes in HINTS]


def test_suggestions(slurm, jobinfo):
    found = [
        row["suggestion"] and list(row["suggestion"].values()) for row in reports(slurm, jobinfo, SUGGESTIONS)
    ]
    assert found == [expected for _, expected in SUGGESTIONS]


def test_four_tasks_of_one_gib_use_half_of_eight(slurm, jobinfo):
    slurm.set(
        sacct=[
            job(1, cpus=4, mem="8G"),
            step("1.batch", mem="5M"),
            step("1.0", mem="4G", MaxRSS="1G", NTasks=4),
        ]
    )
    report = labelled(jobinfo(1).out)
    assert report["Max Mem (Node/step)"] == "1.00G (node1, per task)"
    assert report["Full Max Mem usage"] == "4.00G (efficiency: 50.00%)"


def test_an_arrays_advice_fits_its_largest_task(slurm, jobinfo):
    slurm.set(sacct=[*finished("7_1", 600, "700M"), *finished("7_2", 60, "100M", seconds=2400)])
    report = labelled(jobinfo(7).out)
    assert report["Suggested next time"] == "--mem=900M --time=00:50:00 --cpus-per-task=1"
    assert "one core was often idle" in report["Hints and tips"]


def test_a_sites_settings_steer_the_advice(slurm, jobinfo):
    slurm.set(sacct=finished(1, 50, seconds=60, Partition="gpu"))
    slurm.settings.write_text(
        "[hints]\nmin_seconds = 60\nignored-partitions = []\nCPU_percent = 90\n"
        'more_help = "Ask the helpdesk."\n'
        "[suggestions]\nheadroom_percent = 100\n"
    )
    text = jobinfo(1).out
    assert "--mem=1800M" in text
    assert "often idle" in text
    assert text.endswith("  Ask the helpdesk.\n")


def test_an_unreachable_prometheus_costs_only_its_line(slurm, jobinfo):
    slurm.set(sacct=finished(1, 600, AllocTRES="cpu=1,gres/gpu=1"))
    assert "Average GPU usage" not in labelled(jobinfo(1).out)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        slurm.settings.write_text(
            f'[gpu]\nurl = "http://me:hunter2@127.0.0.1:{port.getsockname()[1]}"\ntimeout_seconds = 2'
        )
        refused = jobinfo(1, "-v")
        port.listen()
        silent = jobinfo(1)
    assert "cannot reach Prometheus" in labelled(refused.out)["Average GPU usage"]
    assert "hunter2" not in refused.out + refused.err
    assert labelled(silent.out)["Average GPU usage"] == "-- (Prometheus did not answer within 2 s)"
    assert labelled(silent.out)["State"] == "COMPLETED"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[hints]\nmin_second = 1", '"hints.min_second" is not a setting'),
        ("hints.cpu_percent = 0.75", "write 75"),
        ("hints.cpu_percent = 101", "at most 100"),
        ("hints.min_seconds = true", "must be a positive number"),
        ("slurm.timeout_seconds = 0", "must be a positive number"),
        ('hints.ignored_partitions = "gpu"', "must be a list"),
        ('gpu.url = "file:///etc/passwd"', "must start with http"),
        ("gpu = 1", "must be a table"),
        ("[gpu", "is wrong on line 1: this is not TOML"),
        ("#" * 1_000_001, "larger than 1 MB"),
        ("a." * 30_000 + "a = 1", "over 64 dots"),
        (None, "No such file"),
    ],
    ids=range(12),
)
def test_bad_settings(tmp_path, text, says):
    if text:
        (tmp_path / "site.toml").write_text(text)
    with pytest.raises(UsageError, match=says):
        settings.load(tmp_path / "site.toml")


def test_the_example_lists_each_setting_with_its_default():
    path = Path(__file__).parents[3] / "examples/jobinfo.toml"
    assert settings.load(path) == settings.Settings()
    for table in dataclasses.asdict(settings.Settings()).values():
        assert all(f"\n{key} = " in path.read_text() for key in table)
