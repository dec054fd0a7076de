"""A real pool in its network namespace."""

import contextlib
import os
import subprocess
from pathlib import Path
from unittest import mock

from tests.schedulers.relay import Relay
from tests.support import command
from tests.support.waiting import eventually

SCRIPTS = Path(__file__).parents[2] / "schedulers"
TREE = "/var/cache/occupancy/htcondor-root"
COLLECTOR = "127.0.0.1:9618"


class Pool:
    def __init__(self, folder, engine_url):
        self.folder = folder
        self.relay = Relay(folder, engine_url)

    def collect(self, index, *arguments, code=0, env=None):
        """The real command, inside the namespace. With no `env`, HTCondor has no configuration."""
        where = () if env else ("--collector", COLLECTOR)
        with mock.patch.object(command, "COMMAND", [*self.relay.enter, *command.COMMAND]):
            return command.occupancy(
                *("collect", "htcondor", "-o", f"{self.relay.url}/{index}", *where, *arguments),
                code=code,
                fresh=True,
                env={"CONDOR_CONFIG": "ONLY_ENV", **(env or {})},
            )

    def run(self, line, schedd="main"):
        """A shell line, as the pool's owner."""
        client = ["bash", SCRIPTS / "in.sh", self.folder, "-u", "alice"]
        done = subprocess.run(
            [*client, "env", f"CONDOR_CONFIG=/run/lab/etc/{schedd}", "sh", "-ec", line],
            capture_output=True,
            text=True,
            timeout=120,
        )
        return done.stdout.strip() if done.returncode == 0 else None

    def do(self, line, schedd="main"):
        output = self.run(line, schedd)
        assert output is not None, line
        return output

    def until(self, line, wanted, schedd="main"):
        eventually(lambda: self.run(line, schedd), 180, pause=0.3, accepts=lambda output: output == wanted)

    def start_job(self, schedd, seconds=600):
        """Its cluster id, once it executes."""
        lines = f"executable=/bin/sleep arguments={seconds} transfer_executable=false request_disk=1000 queue"
        job = self.do(f"printf '%s\\n' {lines} | condor_submit -terse", schedd).split(".")[0]
        self.until(f"condor_q {job} -af 'JobCurrentStartExecutingDate > 0'", "true", schedd)
        return job

    def remove_job(self, job, schedd):
        self.do(f"condor_rm {job}", schedd)
        self.until(f"condor_history {job} -af JobStatus", "3", schedd)

    def close(self):
        self.relay.close()


@contextlib.contextmanager
def running(folder, engine_url):
    subprocess.run(
        ["bash", SCRIPTS / "condor-start.sh", folder], env=os.environ | {"ROOTFS": TREE}, check=True
    )
    try:
        with contextlib.closing(Pool(folder, engine_url)) as pool:
            yield pool
    finally:
        subprocess.run(["bash", SCRIPTS / "condor-stop.sh", folder], check=True)
