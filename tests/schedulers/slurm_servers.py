"""A real Slurm and a real Prometheus, for test_slurm.py."""

import contextlib
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

import urllib3

from tests.support.command import occupancy
from tests.support.waiting import eventually

HERE = Path(__file__).parent


def until(condition, seconds=240):
    """Accounting lags by seconds."""
    return eventually(condition, seconds, pause=0.5)


class Cluster:
    def __init__(self, folder, seconds_to_hour_end=210):
        self.scratch, self.folder = folder / "scratch", folder
        # sreport sees only finished hours of slurmdbd's zone, so pick a zone whose hour ends soon.
        self.hour_end = int(time.time() + seconds_to_hour_end) // 60 * 60
        self.zone = f"LAB-0:{-self.hour_end // 60 % 60:02}"
        self.settings = folder / "jobinfo.toml"
        self.settings.touch()

    def script(self, name, **env):
        command = ["bash", HERE / name, self.scratch]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ask(self, *command):
        return subprocess.check_output(
            [HERE / "in.sh", self.scratch, *map(str, command)], text=True, timeout=120
        ).strip()

    def submit(self, *arguments):
        return self.ask("-u", "alice", "sbatch", "--parsable", "-o", "/dev/null", *arguments)

    def sacct(self, id, column):
        return self.ask("env", "SLURM_TIME_FORMAT=%s", "sacct", "-DXnP", "-j", id, "-o", column).splitlines()

    def env(self, user="root"):
        """The product runs outside Slurm's namespace, where it can reach the other servers."""
        commands = self.folder / f"bin-{user}"
        if not commands.exists():
            commands.mkdir()
            enter = shlex.join([str(HERE / "in.sh"), str(self.scratch), *["-u", user] * (user != "root")])
            for name in ("sacct", "sstat", "squeue", "sinfo", "sacctmgr"):
                line = f'exec {enter} env TZ="$TZ" SLURM_BITSTR_LEN="$SLURM_BITSTR_LEN" {name} "$@"'
                (commands / name).write_text(f"#!/bin/sh\n{line}\n")
                (commands / name).chmod(0o755)
        return {
            "PATH": f"{commands}:{os.environ['PATH']}",
            "TZ": "Asia/Tokyo",
            "OCCUPANCY_JOBINFO_CONFIG": str(self.settings),
        }

    def jobinfo(self, *arguments, user="alice", code=0):
        return occupancy("jobinfo", *arguments, env=self.env(user), code=code)

    def figures(self, id, user="alice"):
        (found,) = self.jobinfo("--json", self.ids.get(id, id), user=user).rows
        return found

    def collect(self, *arguments, code=0):
        return occupancy("collect", "slurm", *arguments, env=self.env(), code=code)


@contextlib.contextmanager
def prometheus(folder, samples):
    """Serves `samples`, which are (instance, gpu, time, ratio), under the name that `occupancy node` uses."""
    name = "occupancy_node_gpu_utilization_ratio"
    lines = [f'{name}{{instance="{host}:9100",gpu="{gpu}"}} {ratio} {at}' for host, gpu, at, ratio in samples]
    (folder / "samples").write_text("\n".join([*lines, "# EOF\n"]))
    (folder / "empty.yml").touch()
    load = [
        "promtool",
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "--max-block-duration=1000h",
        "samples",
        "data",
    ]
    subprocess.run(load, cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [
        "prometheus",
        "--config.file=empty.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]

    def is_ready():
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"http://{address}/-/ready", retries=False).status == 200

    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            until(is_ready, 60)
            yield f"[gpu]\ntimeout_seconds = 60\nurl = 'http://{address}/'\n"
        finally:
            process.terminate()
