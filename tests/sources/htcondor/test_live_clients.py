"""HTCondor 24 and 25 read a real pool: through their bindings, their commands and condor_adstash."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.profile.support import rolled_up
from tests.sources.htcondor import live
from tests.sources.htcondor.support import (
    STATUSES,
    assert_agrees_with_log,
    claims,
    cpu_seconds,
    fates,
    logged_runs,
)

pytestmark = pytest.mark.scheduler


@pytest.fixture(scope="module")
def pool(tmp_path_factory, engine_url):
    """After jobs of every fate."""
    with live.running(tmp_path_factory.mktemp("pool"), engine_url) as started:
        subprocess.run(["bash", live.SCRIPTS / "condor-jobs.sh", started.folder], check=True)
        yield started


@pytest.fixture
def log(pool):
    return pool.folder / "jobs/events.log"


@pytest.fixture(params=["24.12.4", "25.7.2"])
def prefix(request):
    return Path(f"/var/cache/occupancy/htcondor-{request.param}")


@pytest.fixture
def settings(prefix):
    return {
        "PATH": f"{prefix}/bin:{os.defpath}",
        "PYTHONPATH": f"{prefix}/bindings:{prefix}/libexec/condor",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "CONDOR_CONFIG": "ONLY_ENV",
        "_CONDOR_COLLECTOR_HOST": live.COLLECTOR,
        "_CONDOR_LIBEXEC": f"{prefix}/libexec/condor",
    }


@pytest.fixture
def client(pool, settings, tmp_path):
    # condor_adstash leaves a file in the folder that it runs in.
    return lambda *words: subprocess.check_output(
        [*pool.relay.enter, *words], env=settings, cwd=tmp_path, text=True, timeout=120
    )


def test_the_bindings_and_the_commands_agree_with_the_event_log(pool, log, prefix, settings, client, convert):
    version = client(sys.executable, "-c", "import htcondor2; print(htcondor2.version())")
    assert prefix.name.partition("-")[2] in version
    runs = claims(pool.collect("unused", "-y", env=settings).rows)
    assert len(runs) == 14
    assert_agrees_with_log(cpu_seconds(runs), log)
    for form in ("-long", "-json"):
        printed = client("condor_history", "-name", "main@node1", "-epochs", form)
        assert fates(convert(printed)) == fates(runs)


def test_what_adstash_writes_agrees_with_the_event_log(pool, log, client, server, tmp_path):
    def stash(history):
        index = server.name("adstash")
        where = [
            "--interface=opensearch",
            "--se_host",
            pool.relay.url.partition("//")[2],
            "--se_index_name",
            index,
        ]
        files = [
            f"--checkpoint_file={tmp_path}/{index}.json",
            f"--log_file={tmp_path}/log",
            "--se_no_log_mappings",
        ]
        pool_flags = ["--standalone", "--collectors", live.COLLECTOR, "--schedds=main@node1"]
        client("condor_adstash", history, *pool_flags, *where, *files)
        assert server.documents(index), (tmp_path / "log").read_text()
        return index

    def totals(index, profile):
        now = int(time.time()) // 60 * 60
        return rolled_up(server, index, profile, now - 3600, now + 60)[()]

    runs, epochs = logged_runs(log), stash("--schedd_job_epoch_history")
    found = totals(epochs, "adstash")
    assert_agrees_with_log({status: found[f"claimed.{status}.Cpus"] for status in STATUSES}, log)
    assert found["ended.runs"] == len(runs)
    assert found["used.Cpus"] == pytest.approx(sum(run.used_seconds for run in runs), abs=1)

    first_runs = {run.job: run for run in reversed(runs)}.values()
    waits = totals(epochs, "adstash-queue")
    assert waits["started.jobs"] == len(first_runs)
    waited = sum(run.start - run.idle_since for run in first_runs)
    assert waits["started.wait_seconds"] == pytest.approx(waited, abs=2 * len(first_runs))

    # Ordinary history has the last run of each job that has left the queue.
    held = pool.do("condor_q -af ClusterId").split()
    last_runs = [run for run in {run.job: run for run in runs}.values() if str(int(run.job[:3])) not in held]
    found = totals(stash("--schedd_history"), "adstash")
    for status in ("finished", "failed", "removed"):
        own = [run.cpus * (run.end - run.start) for run in last_runs if run.status == status]
        assert found[f"claimed.{status}.Cpus"] == pytest.approx(sum(own), abs=len(own) + 1e-3), status
