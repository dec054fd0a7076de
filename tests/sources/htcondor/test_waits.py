"""--waiting: each stay in the queue as an idle job is one span."""

import pytest

from etl.sources.htcondor import doubts
from tests.sources.htcondor.support import (
    EVERY_FATE,
    assert_waits_agree_with_log,
    changed,
    claims,
    length,
    seconds,
    waits,
)

WAITING = ("--waiting",)
SUBMITTED = 1772440000
IDLE = {
    "GlobalJobId": "ap#9.0#1",
    "Owner": "ann",
    "AcctGroup": "physics",
    "QDate": SUBMITTED,
    "JobStatus": 1,
    "EnteredCurrentStatus": SUBMITTED,
    "ServerTime": SUBMITTED + 100,
    "RequestCpus": 4,
    "RequestGPUs": 1,
    "RequestMemory": 2000,
    "RequestDisk": 10,
}
DONE = changed(
    IDLE,
    JobStatus=4,
    ExitCode=0,
    NumShadowStarts=1,
    JobCurrentStartDate=SUBMITTED + 300,
    CompletionDate=SUBMITTED + 900,
    EnteredCurrentStatus=SUBMITTED + 900,
    ServerTime=...,
)
RELEASED = {"ReleaseReason": "via condor_release (by user ann)", "LastHoldReasonCode": 1}


def timeline(spans):
    return [(span["wait"], seconds(span["start"]) - SUBMITTED, length(span)) for span in waits(spans)]


def test_waits_are_stored_only_when_asked_for(convert):
    everything = EVERY_FATE / "clients-25.7.2.long.gz"
    spans = convert(everything, waiting=True)
    assert [span for span in spans if "wait" not in span] == convert(everything)
    assert_waits_agree_with_log(spans, EVERY_FATE / "events.log")
    assert [span["waiting.Cpus"] for span in spans if span.get("wait") == "pending"] == [64]


def test_the_whole_document(convert):
    assert convert([IDLE], waiting=True) == [
        {
            "source": "htcondor",
            "pool": "htcondor",
            "account": "physics",
            "slot_type": "GPU",
            "start": "2026-03-02T08:26:40Z",
            "end": "2026-03-02T08:28:20Z",
            "waiting.GPUs": 1.0,
            "waiting.Cpus": 4.0,
            "waiting.Memory": 2000.0,
            "waiting.Disk": 10.0,
            "wait": "pending",
            "job": "ap#9.0#1",
            "after_run": "0",
            "user": "ann",
            "schedd": "ap",
        }
    ]


@pytest.mark.parametrize(
    ("ad", "expected"),
    [
        pytest.param(DONE, [("started", 0, 300)], id="ran"),
        pytest.param(changed(DONE, JobMaterializeDate=SUBMITTED + 250), [("started", 250, 50)], id="late"),
        pytest.param(
            changed(IDLE, JobStatus=3, LastJobStatus=1, EnteredCurrentStatus=SUBMITTED + 60),
            [("withdrawn", 0, 60)],
            id="removed",
        ),
        pytest.param(changed(IDLE, JobStatus=5), [], id="submitted-on-hold"),
        pytest.param(
            changed(IDLE, **RELEASED, EnteredCurrentStatus=SUBMITTED + 80),
            [("pending", 80, 20)],
            id="released",
        ),
        pytest.param(changed(DONE, **RELEASED), [], id="held-for-an-unknown-time"),
        pytest.param(
            changed(DONE, **RELEASED | {"LastHoldReasonCode": 16}), [("started", 0, 300)], id="spooled"
        ),
        pytest.param(
            changed(IDLE, JobStatus=2, LastJobStatus=1, EnteredCurrentStatus=SUBMITTED + 90),
            [("pending", 0, 100)],
            id="no-shadow-yet",
        ),
        pytest.param(
            changed(
                DONE,
                NumShadowStarts=2,
                JobStartDate=SUBMITTED + 20,
                JobLastStartDate=SUBMITTED + 20,
                LastVacateTime=SUBMITTED + 200,
            ),
            [("started", 0, 20), ("started", 200, 100)],
            id="evicted-once",
        ),
        pytest.param(changed(IDLE, JobUniverse=7), [], id="takes-no-slot"),
    ],
)
def test_what_one_ad_tells(convert, ad, expected):
    assert timeline(convert([ad], waiting=True)) == expected


def test_a_request_that_cannot_be_told(read):
    expression = {"RequestCpus": "/Expr(Missing)/"}
    pending = read([IDLE | expression], waiting=True)
    assert (pending.spans[0]["waiting.Cpus"], pending.doubts) == (1, {doubts.NO_REQUEST["Cpus"].what: 1})
    started = read([DONE | expression | {"CpusProvisioned": 8}], waiting=True)
    assert (waits(started.spans)[0]["waiting.Cpus"], started.doubts) == (8, {})


def test_a_pending_wait_grows_and_ends_as_one_span(load):
    assert timeline(load([IDLE], options=WAITING)) == [("pending", 0, 100)]
    assert timeline(load([changed(IDLE, ServerTime=SUBMITTED + 200)], options=WAITING)) == [
        ("pending", 0, 200)
    ]
    assert timeline(load([DONE], options=WAITING)) == [("started", 0, 300)]
    assert timeline(load([IDLE], options=WAITING)) == [("started", 0, 300)]


def test_a_poll_dates_the_wait_of_a_released_job(load):
    load([changed(IDLE, **RELEASED, EnteredCurrentStatus=SUBMITTED + 80)], options=WAITING)
    assert timeline(load([DONE | RELEASED], options=WAITING)) == [("started", 80, 220)]


def test_a_wait_that_no_file_tells_of_for_a_day_is_withdrawn(load):
    later = changed(DONE, GlobalJobId="ap#10.0#1", CompletionDate=SUBMITTED + 2 * 86400)
    load([IDLE], options=WAITING)
    spans = load([later])
    assert (timeline(spans), len(claims(spans))) == ([("pending", 0, 100)], 1)
    assert ("withdrawn", 0, 100) in timeline(load([later], options=WAITING))
