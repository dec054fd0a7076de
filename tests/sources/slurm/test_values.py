from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from etl.sources.slurm import values
from etl.sources.slurm.names import hosts, job_id
from etl.sources.slurm.record import Layout, UnreadableError
from etl.sources.slurm.run import Run
from etl.sources.slurm.values import GIB, MIB


def record(zone=UTC, **cells):
    cells = {"JobID": "1", **cells}
    return Layout(list(cells), zone).read([str(cell) for cell in cells.values()])


@pytest.mark.parametrize(
    ("text", "mib"),
    [
        ("8G", 8192),
        ("1.50G", 1536),
        ("500Mc", 2000),
        ("8000Mn", 16000),
        ("2Gc", 8192),
        ("1T", 2**20),
        ("512", 512),
        ("2147486648Mn", 12000),
        *((unknown, None) for unknown in ("0n", "0c", "0", "0?", "")),
    ],
)
def test_a_memory_request_becomes_the_total_for_4_cpus_on_2_nodes(text, mib):
    assert Run(record(ReqMem=text, NCPUS=4, NNodes=2)).resources.memory == (mib and mib * MIB)


@pytest.mark.parametrize("text", ["UNLIMITED", "Partition_Limit", "INVALID", "NOT_SET", "infinite", ""])
def test_a_limit_that_is_no_number_is_not_zero(text):
    assert record(Timelimit=text).time_limit is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1-02:03:04", 93784),
        ("59:00.000", 3540),
        ("00:00.505", 0.505),
        ("5:23", 323),
        ("100:00:00", 360000),
        ("365-00:00:00", 31536000),
        ("213503982334-14:25:51", None),
    ],
)
def test_durations(text, seconds):
    assert values.duration(text) == seconds


def test_durations_add_up_as_numbers():
    steps = [
        record(JobID=f"1.{n}", TotalCPU=text)
        for n, text in enumerate(["1-02:03:04", "59:00.000", "00:00.505"])
    ]
    assert Run(record(), steps).cpu_seconds == pytest.approx(97324.505)


@pytest.mark.parametrize(
    "cells", [{"Start": "None"}, {"Start": "Unknown"}, {"Start": 1700000000, "NodeList": "None assigned"}]
)
def test_a_job_that_was_cancelled_in_the_queue_never_started(cells):
    run = Run(record(State="CANCELLED by 1001", End=1700000000, **cells))
    assert (run.start, run.elapsed, run.job.state) == (None, None, ("CANCELLED", "1001"))


def test_ids_of_ranges_tasks_components_and_steps_stay_apart():
    waiting, task, component = job_id("7_[3-6%2]"), job_id("7_4"), job_id("40+1")
    assert (waiting.size, task.size, component.size, component.component) == (4, 1, 1, 1)
    assert waiting.among(task) == task
    assert waiting.among(job_id("7_2")) is None
    assert waiting.among(job_id("7_[1-4,6]")).job == "7_[3-4,6]"
    assert job_id("14_[1-9:2,20-30%2]").size == 16
    assert job_id("14_[1,3,5,2...]").size == 3
    assert job_id("40+1.batch")[::4] == ("40+1", "batch")


@pytest.mark.parametrize(
    "text", ["", "x", "7_", "7_[6-3]", "7_[0-9999999]", "7;id", "-j", "7 ", "\u0667", "1" * 11]
)
def test_what_is_no_id(text):
    with pytest.raises(ValueError, match="is not a"):
        job_id(text)


@pytest.mark.parametrize("usage", ["cpu=00:00:00,mem=4G,vmem=9G", "mem=4294967296", "energy=0", ""])
def test_memory_is_the_total_of_the_tasks(usage):
    steps = [record(JobID="1.0", NTasks=4, MaxRSS="1G", TRESUsageInTot=usage)]
    assert Run(record(), steps).peak_memory == 4 * GIB


def test_steps_add_their_memory_only_while_they_overlap():
    def step(name, start, end, size):
        return record(JobID=f"1.{name}", Start=10**9 + start, End=10**9 + end, MaxRSS=size)

    steps = [step("batch", 0, 30, "1M"), step(0, 0, 10, "3G"), step(1, 10, 20, "2G"), step(2, 15, 30, "2G")]
    assert Run(record(), steps).peak_memory == 4 * GIB


def test_garbled_or_missing_usage_is_unknown():
    run = Run(record(TotalCPU="00:00:00"), [record(JobID="1.0", MaxRSS="16?", TRESUsageInTot="energy=0")])
    assert (run.peak_memory, run.cpu_seconds) == (None, None)


def test_cpu_time_comes_from_the_samples_when_the_total_is_zero():
    steps = [record(JobID="1.batch", TotalCPU="00:00:00", TRESUsageInTot="cpu=00:10:00")]
    assert Run(record(TotalCPU="00:00:00"), steps).cpu_seconds == 600


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("cpu=1,gres/gpu:t4=2", 2),
        ("cpu=1,gres/gpu:t4=2,gres/gpu=2", 2),
        ("gres/gpu=2,gres/gpumem=16G,gres/gpuutil=90", 2),
        ("gres/gpu:t4=2,gres/gpu:a100=1", 3),
        ("cpu=1,gres/mps=50,license/gpu=4", 0),
    ],
)
def test_gpus_count_once(text, gpus):
    assert values.tres(text).gpus == gpus


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("pg-gpu[01-03,7]", ["pg-gpu01", "pg-gpu02", "pg-gpu03", "pg-gpu7"]),
        ("cpn-f13-03-[01-02],x9", ["cpn-f13-03-01", "cpn-f13-03-02", "x9"]),
        ("r[1-2]n[09-10]", ["r1n09", "r1n10", "r2n09", "r2n10"]),
    ],
)
def test_host_lists(text, names):
    assert sorted(hosts(text)) == names


def test_the_record_after_a_resize_starts_at_the_resize():
    run = Run(record(Submit=10**9 + 7, Start=10**9, End=10**9 + 32, ElapsedRaw=32))
    assert (run.start, run.elapsed) == (10**9 + 7, 25)


@pytest.mark.parametrize(
    ("submit", "start", "end", "elapsed"),
    [("01:00", "02:40", "02:10", 1800), ("01:00", "01:30", "02:30", 7200), ("02:50", "02:10", "03:10", 3600)],
)
def test_the_hour_that_repeats_in_autumn(submit, start, end, elapsed):
    times = {
        name: f"2025-10-26T{clock}:00"
        for name, clock in zip(("Submit", "Start", "End"), (submit, start, end), strict=True)
    }
    found = record(ZoneInfo("Europe/Berlin"), ElapsedRaw=elapsed, **times)
    assert found.submit <= found.start == found.end - elapsed


@pytest.mark.parametrize(
    ("column", "text", "says"),
    [
        ("Start", "03/04/2026 10:00", "the day or the month"),
        ("Start", "2h", "not a time"),
        ("Start", "45000.5", "not a time"),
        ("End", "1700000000000", "not between"),
        ("NCPUS", "-4", "not a whole number"),
        ("AllocTRES", "cpu", "not a list"),
        ("Elapsed", "soon", "not a duration"),
        ("State", "", "not a job state"),
    ],
)
def test_nonsense_names_its_column_and_value(column, text, says):
    with pytest.raises(UnreadableError, match=f'{column} "{text}" .*{says}'):
        record(**{column: text})
