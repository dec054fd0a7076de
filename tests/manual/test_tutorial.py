"""The tutorial's commands, as they stand there. Its jobs are made from documents of the real producers."""

import json
import re
import time
import tomllib
from pathlib import Path

import pytest

from tests.support.manual import Page, line_of
from tests.support.oracle import stamp

YESTERDAY = int(time.time()) // 86400 * 86400 - 86400


@pytest.fixture
def page(server, tmp_path):
    return Page("tutorial.md", server, tmp_path)


def captured(name):
    return json.loads((Path(__file__).parent / "captures" / f"{name}.json").read_text())


def test_gpu_hours_by_account(page, server):
    def job(id, account, hours, tres, state="COMPLETED"):
        times = {"@submit": YESTERDAY, "@eligible": YESTERDAY, "@start": YESTERDAY + 60}
        times["@end"] = YESTERDAY + 60 + hours * 3600
        own = {"jobid": id, "account": account, "tres_alloc": tres, "state": state}
        return captured("jobcomp") | own | {name: stamp(seconds) for name, seconds in times.items()}

    jobs = [
        job(1, "physics", 5, "cpu=2,mem=1.50G,node=1,billing=2,gres/gpu=2,gres/gpu:a100=2"),
        job(2, "physics", 2, "cpu=1,mem=2G,node=1,billing=1,gres/gpu=1", "FAILED"),
        job(3, "biology", 3, "cpu=1,mem=2G,node=1,billing=1,gres/gpu=1"),
        job(4, "biology", 9, "cpu=64,mem=100M,node=1,billing=64"),
    ]
    server.load(page.index("slurm"), jobs)
    page.index("slurm_hours")
    heading = "Slurm jobs: GPU-hours by account"
    *_, report = page.run(heading)
    (shown,) = re.findall(r"```\n(GPU-hours.*?)```", page.section(heading), re.S)
    assert shown in report.out


def test_cpu_efficiency_by_user(page, server):
    sample = captured("adstash")

    def job(owner, hours, cpus, used_hours):
        end = YESTERDAY + hours * 3600
        times = dict.fromkeys(["QDate", "JobStartDate", "JobCurrentStartDate"], YESTERDAY)
        times |= dict.fromkeys(
            ["CompletionDate", "EnteredCurrentStatus", "JobFinishedHookDone", "RecordTime"], end
        )
        amounts = {"CpusProvisioned": cpus, "RemoteUserCpu": used_hours * 3600, "RemoteSysCpu": 0}
        return sample["document"] | times | amounts | {"Owner": owner, "GlobalJobId": f"{owner}#{hours}"}

    index = page.index("htcondor")
    server.call("PUT", f"/{index}", {"mappings": sample["mappings"]})
    server.load(index, [job("ann", 10, 8, 60), job("ann", 20, 1, 20), job("bob", 20, 10, 20)])
    page.index("htcondor_hours")
    *_, report = page.run("HTCondor jobs: CPU efficiency by user")
    assert (line_of(report, "ann")[1:], line_of(report, "bob")[1:]) == (
        ["100", "80.0", "80%"],
        ["200", "20.0", "10%"],
    )


def test_peak_concurrent_calls(page, server, tmp_path):
    # A call starts every 10 seconds, and lasts 95.
    calls = [
        {"start": f"{stamp(YESTERDAY + 10 * n)}Z", "seconds": 95, "bytes": 1000, "trunk": "ns"[n % 2]}
        for n in range(200)
    ]
    server.load(page.index("calls"), calls)
    page.index("calls_5m")
    heading = "Any other records: peak concurrent calls"
    *_, report = page.run(heading)
    assert [float(cell.replace(",", "")) for cell in report.out.split()[-3:]] == [10, 200, 200_000]
    (shown,) = re.findall(r"```toml\n(.*?)```", page.section(heading), re.S)
    indices = {"input": "calls", "output": "calls_summaries"}
    assert tomllib.loads((tmp_path / "calls.toml").read_text()) | indices == tomllib.loads(shown)
