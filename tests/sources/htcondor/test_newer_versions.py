"""Ads as the source of HTCondor 24 and 25 says that it writes them. These are 23.9's captures, changed."""

import itertools

import pytest

from tests.sources.htcondor.support import captured, changed, claims, cpu_seconds, fates, status


def as_of_25_0(name):
    """Every stop that the schedd asks for has the code 1009, and there is no ticket of execution."""
    return [
        changed(ad, ToE=..., VacateReasonCode=1009 if "VacateReasonCode" in ad else ...)
        for ad in captured(name)
    ]


EPOCHS, HISTORY, QUEUE = map(as_of_25_0, ["history-epochs", "history", "queue-after-evict"])
HELD = next(ad for ad in QUEUE if ad["JobStatus"] == 5)
IDLE = next(ad for ad in QUEUE if ad["JobStatus"] == 1)


@pytest.mark.parametrize("files", list(itertools.permutations([EPOCHS, HISTORY, QUEUE])))
def test_the_jobs_status_explains_code_1009(convert, files):
    assert fates(convert(*files)) == fates(convert(captured("history-epochs")))


def test_epochs_alone_cannot_tell_and_say_so(convert, caplog):
    assert cpu_seconds(convert(EPOCHS)) == {"finished": 57, "failed": 7, "evicted": 34}
    assert "load condor_history -json too" in caplog.text


def test_a_stored_run_is_corrected_and_stays_so(load):
    load(EPOCHS)
    right = {"finished": 57, "failed": 7, "removed": 18, "evicted": 16}
    assert cpu_seconds(load(HISTORY, QUEUE)) == right
    assert cpu_seconds(load(EPOCHS)) == right


@pytest.mark.parametrize(
    ("job_status", "before", "expected"),
    [
        (5, 2, "removed"),
        (3, 2, "removed"),
        (3, 5, "removed"),
        (1, 5, "removed"),
        (1, 2, "evicted"),
        (3, 1, "evicted"),
    ],
)
def test_what_the_job_did_next(convert, job_status, before, expected):
    assert status(*convert([changed(HELD, JobStatus=job_status, LastJobStatus=before)])) == expected


def test_the_first_sighting_after_a_stop_decides(convert):
    held_and_removed_later = changed(IDLE, JobStatus=3, LastJobStatus=5, ServerTime=...)
    for files in itertools.permutations([[IDLE], [held_and_removed_later]]):
        assert [status(span) for span in claims(convert(*files))] == ["evicted"]


@pytest.mark.parametrize(
    ("code", "subcode", "expected"),
    [
        (32, -1000, "evicted"),
        (21, "-1001", "evicted"),
        (21, -999, "removed"),
        (21, ..., "removed"),
        (1023, -1000, "removed"),
    ],
)
def test_a_reason_for_a_hold_with_a_low_subcode_is_a_requeue(convert, code, subcode, expected):
    stopped = next(ad for ad in EPOCHS if "VacateReasonCode" in ad)
    assert (
        status(*convert([changed(stopped, VacateReasonCode=code, VacateReasonSubCode=subcode)])) == expected
    )


def test_reruns_need_no_ticket_of_execution(convert):
    names = ["reruns-epochs", "reruns-history", "reruns-queue"]
    without = [[changed(ad, ToE=...) for ad in captured(name)] for name in names]
    assert fates(convert(*without)) == fates(convert(*map(captured, names)))
