"""What is missing from an ad, or contradicts the rest, is counted and reported. A clean ad draws nothing."""

import pytest

from etl.sources.htcondor import doubts
from tests.sources.htcondor.support import CAPTURES, captured, changed, claims, cpu_seconds, length

(SLOT,) = captured("status-idle")
JOB = next(ad for ad in captured("history") if ad["ClusterId"] == 1)
START = JOB["JobCurrentStartDate"]
RUNNING = captured("reruns-queue")[0]
EVICTED = next(ad for ad in captured("history-epochs") if ad.get("VacateReasonCode") == 1005)
EXPRESSION = "/Expr(Missing * 2)/"
NO_START = dict.fromkeys(["JobCurrentStartDate", "JobCurrentStartExecutingDate", "JobStartDate"], ...)
NO_TRACE = NO_START | {"NumShadowStarts": ..., "ShadowBday": ...}


@pytest.mark.parametrize("name", ["history", "history-epochs", "queue-after-evict", "status-busy"])
def test_real_ads_draw_no_doubt(read, name):
    assert read(captured(name)).doubts == {}


def test_a_request_that_is_an_expression_yields_to_what_the_slot_had(read):
    reading = read(CAPTURES / "cpus-expression.json")
    (span,) = reading.spans
    assert (span["claimed.total.Cpus"], span["used.Cpus"]) == (8, 7)
    assert doubts.NO_AMOUNT["Cpus"].what not in reading.doubts


@pytest.mark.parametrize(
    ("resource", "level"), [("Cpus", 1), ("GPUs", None), ("Memory", None), ("Disk", None)]
)
@pytest.mark.parametrize("request_", [EXPRESSION, "2 GB", -1])
def test_an_amount_that_cannot_be_told(read, resource, level, request_):
    unusable = {f"{resource}Provisioned": ..., f"Request{resource}": request_, "AssignedGPUs": ...}
    reading = read([changed(JOB, **unusable, GlobalJobId=f"ap#{number}") for number in range(5)])
    assert [span.get(f"claimed.total.{resource}") for span in reading.spans] == [level] * 5
    assert reading.doubts == {doubts.NO_AMOUNT[resource].what: 5}
    assert not reading.findings.needs_attention


@pytest.mark.parametrize(
    ("attributes", "doubt"),
    [
        ({"RemoteUserCpu": 96.0 * 3600}, doubts.IMPOSSIBLE_CPU_TIME),
        ({"RemoteWallClockTime": 3.0 * 3600}, doubts.WALL_CLOCK_DISAGREES),
        ({"CompletionDate": START + 5 * 3600}, doubts.WALL_CLOCK_DISAGREES),
        ({"ExitCode": ..., "ExitBySignal": ...}, doubts.NO_OUTCOME),
        ({"JobStatus": ..., "ExitCode": ..., "ToE": ...}, doubts.NO_OUTCOME),
    ],
)
def test_a_run_in_doubt_is_kept(read, attributes, doubt):
    hour = changed(JOB, CompletionDate=START + 3600, RemoteWallClockTime=3600.0)
    assert read([hour]).doubts == {}
    reading = read([changed(hour, **attributes)])
    assert (len(reading.spans), reading.doubts) == (1, {doubt.what: 1})
    assert not reading.findings.needs_attention


@pytest.mark.parametrize(
    ("ad", "doubt"),
    [
        (changed(EVICTED, EpochWriteDate=EVICTED["JobCurrentStartDate"] - 60), doubts.NO_END),
        (
            changed(JOB, CompletionDate=0, EnteredCurrentStatus=..., LastRemoteWallClockTime=...),
            doubts.NO_END,
        ),
        (changed(RUNNING, ServerTime=..., LastJobLeaseRenewal=...), doubts.NO_END),
        (changed(JOB, JobCurrentStartDate=START - 10 * 86400), doubts.STARTS_BEFORE_SUBMISSION),
        (changed(JOB, **NO_START), doubts.lacking("JobCurrentStartDate")),
        (changed(JOB, **NO_TRACE), doubts.lacking("JobCurrentStartDate")),
        (changed(JOB, **NO_TRACE, RemoteWallClockTime=...), doubts.lacking("JobCurrentStartDate")),
        (changed(EVICTED, **NO_TRACE), doubts.lacking("JobCurrentStartDate")),
        (changed(JOB, GlobalJobId=..., ClusterId=...), doubts.lacking("GlobalJobId")),
        (changed(SLOT, Name=..., Machine=...), doubts.lacking("Name")),
    ],
)
def test_missing_hours_need_attention(read, ad, doubt):
    reading = read([ad])
    assert sum(map(length, reading.spans)) == 0
    assert reading.doubts[doubt.what] == 1
    assert reading.findings.needs_attention


def test_a_machine_in_doubt(read):
    reading = read([changed(SLOT, TotalCpus=EXPRESSION, DaemonStartTime=...)])
    assert reading.doubts == {doubts.NO_CAPACITY.what: 1, doubts.NO_MACHINE_START.what: 1}


def test_every_job_is_accounted_for_once(read):
    others = [
        changed(JOB, GlobalJobId="ap#20.0", JobUniverse=7),
        changed(JOB, GlobalJobId="ap#21.0", **NO_START),
        changed(JOB, GlobalJobId="ap#22.0", **NO_TRACE, RemoteWallClockTime=0.0),
        {"MyType": "Scheduler"},
    ]
    reading = read(captured("history"), captured("history-epochs"), others)
    assert reading.findings.jobs == {"ran": 8, "never started": 2, "took no slot": 1, "could not be read": 1}
    assert reading.doubts[doubts.FOREIGN_AD.what] == 1


@pytest.mark.parametrize(
    ("ad", "used"),
    [
        pytest.param(changed(JOB, RemoteUserCpu=..., RemoteSysCpu=...), None, id="not-saved"),
        pytest.param(changed(JOB, RemoteUserCpu=None, RemoteSysCpu=EXPRESSION), None, id="undefined"),
        pytest.param(changed(JOB, RemoteUserCpu=0.0, RemoteSysCpu=0.0), 0, id="idle-to-its-end"),
        pytest.param(changed(RUNNING, RemoteUserCpu=0.0, RemoteSysCpu=0.0), None, id="no-update-yet"),
        pytest.param(changed(RUNNING, RemoteUserCpu=850.0, RemoteSysCpu=0.0), 2, id="updated"),
        pytest.param(changed(EVICTED, RemoteUserCpu=0.0, RemoteSysCpu=0.0), 0, id="evicted-in-order"),
        pytest.param(
            changed(EVICTED, RemoteUserCpu=0, RemoteSysCpu=0, VacateReasonCode=1008), None, id="cut-off"
        ),
    ],
)
def test_use_that_was_not_measured_is_not_zero(convert, ad, used):
    (span,) = claims(convert([ad]))
    assert span.get("used.Cpus") == used


def test_a_job_that_waits_for_its_shadow_is_not_running_yet(read):
    """As seen with JOB_START_DELAY."""
    marked = {"JobStatus": 2, "LastJobStatus": 1, "ShadowBday": ...}
    first = read([changed(RUNNING, **NO_TRACE | marked, RemoteWallClockTime=0.0)])
    assert (first.spans, first.doubts, first.findings.jobs) == ([], {}, {"never started": 1})
    evicted = next(ad for ad in captured("queue-after-evict") if ad["JobStatus"] == 1)
    later = evicted["EnteredCurrentStatus"] + 600
    again = read([changed(evicted, **marked, EnteredCurrentStatus=later, ServerTime=later + 5)])
    assert cpu_seconds(again.spans) == {"evicted": 6}
