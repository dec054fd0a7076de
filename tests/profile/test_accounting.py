"""The three accounting profiles, over jobs whose figures are worked out here."""

import json
from collections import Counter

import pytest

from tests.profile.support import rolled_up
from tests.sources.htcondor.support import captured
from tests.sources.slurm.support import HOUR, T0, convert, job
from tests.support.command import occupancy
from tests.support.manual import DOCS
from tests.support.oracle import stamp

CAPTURES = DOCS.parent / "tests/manual/captures"
KEYS = ("cluster", "user", "account", "partition", "qos", "gpu_type", "job_size")
TRES = "billing=128,cpu=32,energy=7200000,gres/gpu:a100=4,gres/gpu=4,gres/gpumem=9G,mem=8G,node=1"


def sacct(*rows):
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [titles, *([row.get(title, "") for title in titles] for row in rows)]
    return "".join("|".join(map(str, line)) + "\n" for line in lines)


def assert_totals(totals, expected):
    assert totals.keys() == expected.keys()
    for key, figures in expected.items():
        assert {name: totals[key][name] for name in figures} == pytest.approx(figures), key


@pytest.mark.parametrize(
    ("columns", "details"),
    [
        ({"AllocTRES": TRES}, (128, "a100", 7200000)),
        ({"AllocTRES": "cpu=1,gres/gpu:v100=1,gres/gpu:a100=1,gres/gpu:t4=0"}, (None, "a100+v100", None)),
        ({"AllocTRES": "cpu=1,billing=0,energy=0"}, (0, None, None)),
        ({"AllocTRES": "cpu=1,billing=1.50K,energy=18446744073709551614"}, (1536, None, None)),
        ({"ConsumedEnergy": "7.20M"}, (None, None, 7200000)),
    ],
)
def test_what_slurm_bills_by_is_kept_or_left_unknown(columns, details):
    (span,) = convert(sacct(job(1, **columns))).spans
    assert tuple(map(span.get, ("claimed.total.Billing", "gpu_type", "energy_joules"))) == details


def test_spans_accounting(server):
    spans, gpu = server.name("spans"), {"AllocTRES": TRES, "QOS": "high", "Submit": T0 - 600}
    rows = [
        job(1, T0, HOUR, cpus=32, TotalCPU="08:00:00", **gpu),
        # It was suspended for three quarters of its time.
        job(2, T0, 900, cpus=8, End=T0 + HOUR, Suspended="45:00", AllocTRES="billing=8,cpu=8,mem=1G"),
        job(3, T0, 600, "RESIZING", 2, User="bob"),
        job(3, T0, 1200, cpus=2, User="bob", Submit=T0 + 600),
        job(4, T0, 600, "RUNNING", User="cy", Submit=""),
    ]
    occupancy("collect", "slurm", "--waiting", "--file=-", "-o", server.target(spans), stdin=sacct(*rows))
    totals = rolled_up(server, spans, "spans-accounting", T0 - HOUR, T0 + 2 * HOUR, by=KEYS)
    counted = {"started.jobs": 1, "ended.jobs": 1, "started.unknown_waits": 0}
    assert_totals(
        totals,
        {
            ("lab", "alice", "physics", "main", "high", "a100", "17-64"): counted
            | {"claimed.total.Billing": 128 * HOUR, "claimed.finished.Billing": 128 * HOUR, "energy.kWh": 2}
            | {"started.wait_seconds": 600, "used.Cpus": 8 * HOUR, "measured.Cpus": 32 * HOUR}
            | {"wait_seconds": 1, "run_seconds": 1}
            | {"metered.Cpus": 32 * HOUR, "unweighted.Cpus": 0},
            ("lab", "alice", "physics", "main", "unknown", "none", "5-16"): counted
            | {"claimed.total.Cpus": 2 * HOUR, "claimed.total.Billing": 8 * HOUR, "metered.Cpus": 0},
            ("lab", "bob", "physics", "main", "unknown", "none", "2-4"): counted | {"unweighted.Cpus": 2400},
            ("lab", "cy", "physics", "main", "unknown", "none", "1"): counted
            | {"ended.jobs": 0, "started.unknown_waits": 1, "wait_seconds": 0, "run_seconds": 0},
        },
    )


def test_a_poorer_file_adds_what_is_new_and_takes_nothing_away(server):
    spans, row = server.name("spans"), job(1, T0, HOUR, Submit=T0 - 600)
    for more in ({"TotalCPU": "30:00", "Eligible": T0 - 60}, {"QOS": "high"}):
        occupancy("collect", "slurm", "--file=-", "-o", server.target(spans), stdin=sacct(row | more))
    (span,) = server.documents(spans).values()
    assert (span["used.Cpus"], span["waited_seconds"], span["qos"]) == (0.5, 60, "high")


def test_spans_accounting_of_htcondor(server, tmp_path):
    spans, ads = server.name("spans"), captured("history-epochs")
    machine = {"MachineAttrSlotWeight0": 2.5, "MachineAttrGPUs_DeviceName0": "NVIDIA L40"}
    occupancy(
        "collect",
        "htcondor",
        "--file=-",
        "-o",
        server.target(spans),
        stdin=json.dumps([ad | machine for ad in ads]),
    )
    first = min(ad["QDate"] for ad in ads)
    totals = rolled_up(server, spans, "spans-accounting", first, first + HOUR, by=["gpu_type"])
    assert totals.keys() == {("none",), ("NVIDIA L40",)}
    whole = sum(totals.values(), Counter())
    assert whole["claimed.total.Billing"] == pytest.approx(
        2.5 * sum(ad["EpochWriteDate"] - ad["JobCurrentStartDate"] for ad in ads)
    )
    assert (whole["started.jobs"], whole["ended.jobs"]) == (10, 10)
    # The first runs waited 9 s, and one job's third run 3 s. Its second epoch tells of its own eviction only.
    assert (whole["started.wait_seconds"], whole["started.unknown_waits"]) == (12, 1)
    assert (whole["wait_seconds"], whole["run_seconds"]) == (whole["started.jobs"] - 1, whole["ended.jobs"])


def test_jobcomp_accounting_keeps_clusters_apart(server):
    document = json.loads((CAPTURES / "jobcomp.json").read_text()) | {
        "@start": stamp(T0),
        "@end": stamp(T0 + HOUR),
    }
    other = {"cluster": "west", "tres_alloc": "cpu=1,energy=18446744073709551614", "@queue_wait": 50}
    index = server.load(server.name("jobs"), [document | {"tres_alloc": TRES}, document | other])
    assert_totals(
        rolled_up(server, index, "jobcomp-accounting", T0, T0 + 2 * HOUR, by=KEYS),
        {
            ("lab", "alice", "physics", "gpu", "normal", "a100", "17-64"): {
                "claimed.total.Billing": 128 * HOUR,
                "energy.kWh": 2,
                "metered.Cpus": 32 * HOUR,
                "started.jobs": 1,
                "started.wait_seconds": 1,
                "ended.jobs": 1,
            },
            ("west", "alice", "physics", "gpu", "normal", "none", "1"): {
                "unweighted.Cpus": HOUR,
                "energy.kWh": 0,
                "started.wait_seconds": 50,
            },
        },
    )


def test_adstash_accounting(server):
    capture = json.loads((CAPTURES / "adstash.json").read_text())
    index, document = server.name("jobs"), capture["document"]
    server.call("PUT", f"/{index}", {"mappings": capture["mappings"]})
    gpu = {"GpusProvisioned": 1, "machineattrgpus_devicename0": "L40", "MachineAttrSlotWeight0": 4}
    held = {"GlobalJobId": "other", "ReleaseReason": "via condor_release", "CpusProvisioned": 3}
    server.load(index, [document | gpu, document | held])
    place = ("main@node1", "alice", "alice", "LabSite", "unknown")
    assert_totals(
        rolled_up(server, index, "adstash-accounting", document["QDate"], document["QDate"] + HOUR, by=KEYS),
        {
            (*place, "L40", "1"): {"claimed.total.Billing": 24, "started.wait_seconds": 3, "ended.jobs": 1},
            (*place, "none", "2-4"): {"unweighted.Cpus": 18, "started.jobs": 1, "started.unknown_waits": 1}
            | {"wait_seconds": 0, "run_seconds": 1},
        },
    )
