"""A real Slurm writes its jobs into the engine through jobcomp/elasticsearch. sreport is the reference."""

import contextlib
import time
from collections import Counter

import pytest

from tests.profile.support import rolled_up
from tests.schedulers.relay import Relay
from tests.schedulers.slurm_servers import Cluster, until
from tests.support.server import Server

pytestmark = pytest.mark.scheduler

# Inside Slurm's own network namespace, where every port is free.
PORT = 19200
RESOURCES = {"cpu": "Cpus", "mem": "Memory", "gres/gpu": "GPUs", "billing": "Billing"}


def run_jobs_of_every_fate(cluster):
    def submit(user, name, script, *options):
        command = ["sbatch", "--parsable", "-o", "/dev/null", "-J", name, *options, "--wrap", script]
        return cluster.ask("-u", user, *command)

    def await_state(job, state):
        until(lambda: cluster.ask("squeue", "-h", "-j", job, "-o", "%T") == state)

    submit("alice", "both-gpus", "sleep 8", "-p", "gpu", "--gres=gpu:a100:2", "-c", "2", "--mem=1536M")
    submit("bob", "waits-for-a-gpu", "sleep 4", "-p", "gpu", "--gres=gpu:1", "--mem=2G")
    submit("bob", "array", "sleep 3; test $SLURM_ARRAY_TASK_ID = 1", "--array=1-2")
    withdrawn = submit("bob", "withdrawn", "true", "-p", "gpu", "--gres=gpu:2", "-c", "3")
    cancelled = submit("bob", "cancelled", "sleep 600", "-t", "5")
    requeued = submit("alice", "requeued", "sleep 9", "--requeue", "-t", "5")
    # Under a user of its own: sreport counts its time before the resize twice, and the plugin leaves it out.
    shrinks = submit("root", "shrinks", "sleep 12", "-p", "wide", "-N", "2", "-t", "5")
    for job in (cancelled, requeued, shrinks):
        await_state(job, "RUNNING")
    time.sleep(3)
    cluster.ask("scancel", withdrawn, cancelled)
    cluster.ask("scontrol", "requeue", requeued)
    cluster.ask("scontrol", "update", f"job={shrinks}", "NumNodes=1")
    await_state(requeued, "PENDING")
    # Restarted at once, a requeued job fails at launch.
    time.sleep(5)
    cluster.ask("scontrol", "update", f"job={requeued}", "StartTime=now")
    until(lambda: not cluster.ask("squeue", "-h"))


@pytest.fixture(scope="module")
def lab(tmp_path_factory, engine_url):
    """The cluster after its jobs have run, and the index that the plugin made."""
    cluster, server = Cluster(tmp_path_factory.mktemp("jobcomp"), seconds_to_hour_end=150), Server(engine_url)
    index = server.name("jobcomp")
    plugin = f"JobCompType=jobcomp/elasticsearch\nJobCompLoc=http://127.0.0.1:{PORT}/{index}/_doc"
    with contextlib.ExitStack() as stack:
        stack.callback(server.clean_up)
        stack.callback(cluster.script, "slurm-stop.sh")
        cluster.script("slurm-start.sh", NODES="3", DBD_TZ=cluster.zone, SLURM_EXTRA_CONF=plugin)
        stack.callback(Relay(cluster.scratch, engine_url, PORT).close)
        run_jobs_of_every_fate(cluster)
        assert time.time() < cluster.hour_end
        until(lambda: server.exists(index) and len(server.documents(index)) == 10)
        yield cluster, index


def test_claims_by_account_equal_sreport(lab, server):
    cluster, index = lab
    end = cluster.hour_end
    first, last = (time.strftime("%FT%T", time.gmtime(edge + -end % 3600)) for edge in (end - 3600, end))
    sreport = ["env", f"TZ={cluster.zone}", "sreport", "-nP", "-t", "seconds", "-T", ",".join(RESOURCES)]
    sreport += ["cluster", "UserUtilizationByAccount", f"start={first}", f"end={last}"]
    until(lambda: time.time() > end)
    lines = until(lambda: cluster.ask(*sreport, "format=Login,Account,TresName,Used")).splitlines()
    expected = {
        (user, account, RESOURCES[name]): int(used)
        for user, account, name, used in (line.split("|") for line in lines)
        if user != "root"
    }
    assert len(expected) == 8
    assert all(expected.values())

    unweighted = {key: seconds for key, seconds in expected.items() if "Billing" not in key}
    for profile, wanted in (("jobcomp", unweighted), ("jobcomp-accounting", expected)):
        totals = rolled_up(server, index, profile, end - 3600, end, by=("user", "account"))
        found = {
            (user, account, name): totals[user, account][f"claimed.total.{name}"]
            for user, account, name in wanted
        }
        print(f"resource-seconds by sreport: {wanted}\nby {profile}: {found}")
        assert found == pytest.approx(wanted, rel=1e-9)


def test_waits_equal_sacct(lab, server):
    cluster, index = lab
    sacct = ["env", "SLURM_TIME_FORMAT=%s", "sacct", "-aDXnP", "-S", "now-1hour"]
    runs = [
        line.split("|") for line in cluster.ask(*sacct, "-o", "JobName,Eligible,Start,End,State").splitlines()
    ]
    expected = Counter()
    for name, eligible, start, end, state in runs:
        if name == "withdrawn":
            expected["waiting.jobs"] += int(end) - int(eligible)
        elif name != "shrinks" or state == "RESIZING":
            waited = int(start) - int(eligible)
            expected.update({"started.jobs": 1, "started.wait_seconds": waited, "waiting.jobs": waited})
    assert expected["started.jobs"] == 8
    assert expected["started.wait_seconds"] >= 8

    totals = rolled_up(server, index, "jobcomp-queue", cluster.hour_end - 3600, cluster.hour_end)[()]
    assert {name: totals[name] for name in expected} == pytest.approx(expected, rel=1e-9)
