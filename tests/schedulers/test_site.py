"""A site with a real Slurm and a real HTCondor, from `occupancy init` to statements with a late job.

Periods of some seconds stand for months, and a rate of 3,600 an hour makes each billing-second cost 1.
"""

import contextlib
import csv
import re
import subprocess
import time
import tomllib
from unittest import mock

import pytest

from tests.schedulers.slurm_servers import HERE, Cluster, until
from tests.sources.htcondor import live
from tests.support import command
from tests.support.oracle import stamp

pytestmark = pytest.mark.scheduler

BIN = 5
CONDOR_JOB = """executable=/bin/sleep arguments=3 transfer_executable=false request_disk=1000
    request_cpus=3 request_gpus=1 accounting_group=physics queue"""


class Centre:
    def __init__(self, folder, slurm, pool):
        self.folder, self.slurm, self.pool = folder, slurm, pool
        self.env = slurm.env() | {
            "TZ": "UTC",
            "CONDOR_CONFIG": "ONLY_ENV",
            "_CONDOR_COLLECTOR_HOST": live.COLLECTOR,
            "OCCUPANCY_CONFIG": str(folder / "site.toml"),
        }

    def occupancy(self, *arguments, code=0):
        """The command runs in the pool's network, from where Slurm's commands enter their own."""
        with mock.patch.object(command, "COMMAND", [*self.pool.relay.enter, *command.COMMAND]):
            return command.occupancy(*arguments, code=code, env=self.env, fresh=True)

    def slurm_job(self, user, *options):
        sbatch = ["sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", "sleep 3"]
        return self.slurm.ask("-u", user, *sbatch)

    def billed(self, job):
        """Ask sacct for the job's billing-seconds."""
        # After an outage, a job's state reaches the database some seconds before its end does.
        until(lambda: "".join(self.slurm.sacct(job, "End")).isdecimal())
        tres, seconds = self.slurm.sacct(job, "AllocTRES,ElapsedRaw")[0].split("|")
        return int(re.search(r"billing=(\d+)", tres)[1]) * int(seconds)

    def slurmdbd(self, line):
        script = f'. "$0"; scratch "$1"; {line}'
        subprocess.run(["bash", "-c", script, HERE / "lib.sh", self.slurm.scratch], check=True)

    def close_period(self, name, after, code=0):
        """Run the site once the period is over, and issue its statements. Return its end and their lines."""
        before = int(time.time()) // BIN * BIN + BIN
        until(lambda: time.time() > before)
        self.occupancy("run", code=code)
        bills = self.folder / "bills"
        against = ["--against", bills] if bills.exists() else []
        period = ["--after", stamp(after), "--before", stamp(before)]
        self.occupancy("statement", *period, "--by=pi", *against, "--out", bills / name)
        return before, self.table(name, "lines.csv")

    def table(self, period, name):
        return list(
            csv.DictReader((self.folder / "bills" / period / name).read_text("utf-8-sig").splitlines())
        )

    def amounts(self, period):
        return {line["pi"]: float(line["amount"]) for line in self.table(period, "summary.csv")}


@pytest.fixture
def centre(tmp_path, engine_url):
    slurm = Cluster(tmp_path)
    with contextlib.ExitStack() as stack:
        stack.callback(slurm.script, "slurm-stop.sh")
        slurm.script("slurm-start.sh")
        yield Centre(tmp_path, slurm, stack.enter_context(live.running(tmp_path / "pool", engine_url)))


def test_from_init_to_statements_with_a_late_job(centre, server):
    began, prefix = int(time.time()) // BIN * BIN, f"{server.name('site')}-"
    server.name_as(f"{prefix}spans"), server.name_as(f"{prefix}usage")
    by_memory = centre.slurm_job("alice", "-c2", "--mem=24G")
    by_gpu = centre.slurm_job("bob", "-p", "gpu", "--gres=gpu:a100:1")
    centre.pool.do(f"printf '%s\\n' {' '.join(CONDOR_JOB.split())} | condor_submit")

    printed = centre.occupancy("init", "--address", centre.pool.relay.url, "--prefix", prefix).out
    assert [one["kind"] for one in tomllib.loads(printed)["collect"]] == ["slurm", "htcondor"]
    edited = printed.replace('after = "30d"', f'after = "1h"\ninterval = "{BIN}s"')
    edited = re.sub(r"# (rates|lookup|currency)", r"\1", edited).replace("\nmetrics_file", "\n# metrics_file")
    (centre.folder / "site.toml").write_text(edited)
    (centre.folder / "rates.csv").write_text("resource,rate\nBilling,3600\n")
    (centre.folder / "owners.csv").write_text("account,pi\nphysics,Curie\nbiology,Darwin\n")

    centre.pool.until("condor_history -af JobStatus", "4")
    seconds = int(centre.pool.do("condor_history -epochs -af 'EpochWriteDate - JobCurrentStartDate'"))
    expected = {"Curie": centre.billed(by_memory) + 3 * seconds, "Darwin": centre.billed(by_gpu)}
    centre.occupancy("run")
    lines = centre.occupancy("report", "--after=1h", "--by=source,qos,gpu_type", "--format=json").rows
    assert {(line["source"], line["qos"], line["gpu_type"]) for line in lines if line["started.jobs"]} == {
        ("slurm", "normal", "none"),
        ("slurm", "normal", "a100"),
        ("htcondor", "unknown", "Pretend 100"),
    }

    # While its database is down, Slurm runs jobs and keeps their records to itself.
    centre.slurmdbd("halt_one slurmdbd")
    late = centre.slurm_job("alice", "-c5")
    until(lambda: not centre.slurm.ask("squeue", "-h"))
    first_end, _ = centre.close_period("first", began, code=1)
    assert centre.amounts("first") == expected

    centre.slurmdbd("daemon slurmdbd slurmdbd -D; await 30 inside sacctmgr -n show cluster")
    owed = centre.billed(late)
    second_end, lines = centre.close_period("second", first_end)
    adjustments = [
        (line["pi"], line["kind"], float(line["amount"])) for line in lines if float(line["amount"] or 0)
    ]
    assert adjustments == [("Curie", "adjustment", owed)]
    assert owed >= 15
    assert "Adjustment" in (centre.folder / "bills/second/Curie.html").read_text()

    _, lines = centre.close_period("third", second_end)
    assert lines == []
    assert centre.amounts("first") == expected
