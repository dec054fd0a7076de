import itertools
import random

import pytest

from etl.sources.htcondor import runs
from tests.sources.htcondor.support import (
    CAPTURES,
    assert_agrees_with_log,
    captured,
    changed,
    claims,
    cpu_seconds,
    fates,
    length,
    status,
)

EPOCHS = captured("history-epochs")
GPU_RUN = next(ad for ad in EPOCHS if ad["ClusterId"] == 1)
EVICTED_RUN = next(ad for ad in EPOCHS if ad.get("VacateReasonCode") == 1005)
ODD_VALUES = [
    ..., None, "/Expr(Missing * 2)/", "", "text", "NaN", "\ud800", "x" * 40_000,
    -1, 10**400, 1e300, float("nan"), True, [1], {"a": 1},
]  # fmt: skip


def test_epochs_give_every_run(convert):
    spans = convert(EPOCHS)
    assert len(spans) == 10
    assert cpu_seconds(spans) == {"finished": 57, "failed": 7, "removed": 18, "evicted": 16}
    assert_agrees_with_log(cpu_seconds(spans), CAPTURES / "events.log")


def test_the_whole_document(convert):
    levels = {"GPUs": 1.0, "Cpus": 2.0, "Memory": 1024.0, "Disk": 2048.0}
    assert convert([changed(GPU_RUN, RemoteUserCpu=18.0, RemoteSysCpu=1.5)]) == [
        {
            "source": "htcondor",
            "pool": "htcondor",
            "site": "LabSite",
            "account": "alice",
            "slot_type": "GPU",
            "start": "2026-12-25T08:18:20Z",
            "end": "2026-12-25T08:18:33Z",
            **{
                f"claimed.{kind}.{name}": level
                for kind in ("finished", "total")
                for name, level in levels.items()
            },
            "used.Cpus": 1.5,
            "waited_seconds": 0,
            "record": "epoch",
            "job": "alice@node1#1.0#1798186700",
            "run": "1",
            "user": "alice",
            "schedd": "alice@node1",
            "host": "node1",
        }
    ]


def test_ordinary_history_gives_each_last_run(convert):
    spans = convert(captured("history"))
    assert cpu_seconds(spans) == {"finished": 57, "failed": 7, "removed": 12}
    assert fates(spans)["alice@node1#6.0"] == [("removed", 6)], "it was held 11 s before it was removed"


def test_the_queue_gives_runs_that_have_stopped(convert):
    assert fates(convert(captured("queue-after-evict"))) == {
        "alice@node1#4.0": [("removed", 6)],
        "alice@node1#5.0": [("evicted", 6)],
    }


def test_a_run_is_one_span_whatever_tells_of_it(convert):
    expected = claims(convert(EPOCHS))
    for files in itertools.permutations([EPOCHS, captured("history"), captured("queue-after-evict")]):
        assert claims(convert(*files)) == expected


def test_attributes_of_an_earlier_run_do_not_decide(convert):
    assert fates(convert(captured("reruns-epochs"), captured("reruns-queue"))) == {
        "main@node1#1.0": [("failed", 11), ("evicted", 7), ("failed", 11), ("failed", 11)],
        "main@node1#2.0": [("evicted", 5), ("removed", 12)],
        "main@node1#3.0": [("evicted", 5), ("failed", 13)],
        "main@node1#4.0": [("removed", 5), ("removed", 4)],
        "main@node1#5.0": [("removed", 10)],
        "main@node1#6.0": [("failed", 3)],
        "main@node1#8.0": [("removed", 2)],
        "plain@node1#1.0": [("running", 425)],
    }


def test_history_and_the_queue_agree_with_the_epochs(convert):
    without = fates(convert(captured("reruns-history"), captured("reruns-queue")))
    whole = fates(convert(captured("reruns-epochs"), captured("reruns-queue")))
    assert without == {job: job_runs[-1:] for job, job_runs in whole.items()}


def test_a_run_whose_shadow_died_is_evicted_despite_an_old_exit_code(convert):
    second = next(
        ad for ad in captured("reruns-epochs") if (ad["ClusterId"], ad["NumShadowStarts"]) == (1, 3)
    )
    ad = changed(second, ToE=second["ToE"] | {"When": second["JobCurrentStartDate"]})
    assert status(*convert([ad])) == "evicted"


@pytest.mark.parametrize(
    ("code", "expected"),
    [(1011, "evicted"), (1008, "evicted"), (1023, "removed"), (34, "removed"), (..., "evicted")],
)
def test_vacate_codes(convert, code, expected):
    assert status(*convert([changed(EVICTED_RUN, VacateReasonCode=code)])) == expected


def test_history_explains_epochs_that_have_no_vacate_code(convert):
    epochs, history = (
        [changed(ad, VacateReasonCode=...) for ad in ads] for ads in (EPOCHS, captured("history"))
    )
    found = fates(convert(epochs, history))
    assert found["alice@node1#3.0"] == found["alice@node1#6.0"] == [("removed", 6)]
    assert found["alice@node1#5.0"] == [("evicted", 6), ("evicted", 10), ("finished", 21)]


def test_outcomes_need_no_ticket_of_execution(convert):
    assert fates(convert([changed(ad, ToE=...) for ad in EPOCHS])) == fates(convert(EPOCHS))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ExitCode": -1073741819}, "failed"),
        ({"ExitCode": 7, "JobSuccessExitCode": 7}, "finished"),
        ({"ExitCode": 0, "JobSuccessExitCode": 7}, "failed"),
        ({"ExitCode": "0", "ExitBySignal": "TRUE"}, "failed"),
    ],
)
def test_exits(convert, attributes, expected):
    assert status(*convert([changed(GPU_RUN, **attributes)])) == expected


def test_a_reconnected_run_is_counted_once(convert):
    running = captured("reruns-queue")[0]
    shutdown = changed(running, EpochWriteDate=running["ServerTime"] - 100)
    reconnected = changed(running, NumShadowStarts=2)
    assert fates(convert([shutdown, reconnected, running])) == {"plain@node1#1.0": [("running", 425)]}


@pytest.mark.parametrize(
    ("attributes", "field", "expected"),
    [
        ({"RequestCpus": 1}, "claimed.total.Cpus", 2),
        ({"CpusProvisioned": ..., "RequestCpus": "4"}, "claimed.total.Cpus", 4),
        ({"MemoryProvisioned": None}, "claimed.total.Memory", 1000),
        ({"GPUsProvisioned": ..., "AssignedGPUs": "GPU-0, GPU-1"}, "claimed.total.GPUs", 2),
        ({"GPUsProvisioned": 0, "AssignedGPUs": "GPU-0"}, "claimed.total.GPUs", 0),
        ({"JobUniverse": 11, "MaxHosts": 3}, "claimed.total.Cpus", 6),
        ({"AcctGroup": "physics"}, "account", "physics"),
        ({"AccountingGroup": "group_cms.prod.alice"}, "account", "group_cms.prod"),
        ({"MachineAttrGLIDEIN_Site0": None, "MATCH_EXP_JOB_GLIDEIN_Site": "DESY"}, "site", "DESY"),
        ({"MachineAttrGLIDEIN_Site0": ..., "MATCH_GLIDEIN_Site": "Zürich"}, "site", "Zürich"),
        ({"MachineAttrGLIDEIN_Site0": ..., "MATCH_EXP_JOB_GLIDEIN_Site": "Unknown"}, "site", None),
        ({"RemoteHost": "slot1_12@glidein_77_88@WN1.example.org"}, "host", "glidein_77_88@wn1.example.org"),
    ],
)
def test_fields(convert, attributes, field, expected):
    (span,) = convert([changed(GPU_RUN, **attributes)])
    assert span.get(field) == expected


@pytest.mark.parametrize(
    "attributes", [{"JobUniverse": 7}, {"JobUniverse": 9}, {"JobUniverse": 12}, {"EpochAdType": "SPAWN"}]
)
def test_what_holds_no_slot_is_left_out(convert, attributes):
    assert convert([changed(GPU_RUN, **attributes)]) == []


def test_no_odd_attribute_costs_the_run(convert):
    names = [name for name in runs.attributes("GLIDEIN_Site") if name != "EpochAdType"]
    for name, value in itertools.product(names, ODD_VALUES):
        (span,) = convert([changed(GPU_RUN, **{name: value})])
        assert span["claimed.total.Cpus"] == 2, (name, value)
        assert 0 <= length(span) <= 13, (name, value)
        assert all(len(str(field).encode()) <= 1024 for field in span.values()), (name, value)


def test_many_odd_attributes_never_crash(convert):
    chance = random.Random(7)
    names = runs.attributes("GLIDEIN_Site")
    ads = [
        changed(
            chance.choice(EPOCHS), **{name: chance.choice(ODD_VALUES) for name in chance.sample(names, 8)}
        )
        | {"GlobalJobId": f"schedd#{number}.0#1", "EpochAdType": "EPOCH"}
        for number in range(200)
    ]
    spans = convert(ads)
    assert len(spans) > 190
    assert all(length(span) >= 0 for span in spans)


def test_the_attributes_that_are_asked_for_are_enough(convert):
    asked = {name.lower() for name in runs.attributes("GLIDEIN_Site")}
    for ads in (EPOCHS, captured("history"), captured("queue-after-evict")):
        projected = [{name: value for name, value in ad.items() if name.lower() in asked} for ad in ads]
        assert convert(projected) == convert(ads)
