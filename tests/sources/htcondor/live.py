"""A real pool in its network namespace, and a way for the command to reach the engine from inside it."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import urllib3

from tests.support import command
from tests.support.waiting import eventually

SCRIPTS = Path(__file__).parents[2] / "schedulers"
TREE = "/var/cache/occupancy/htcondor-root"
COLLECTOR = "127.0.0.1:9618"
_HAND_OUT_LISTENER = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""


class Pool:
    def __init__(self, folder, engine_url):
        self.folder = folder
        self._enter = ["nsenter", "--net", "--target", (folder / "pids/ns").read_text().split()[0]]
        self._engine = urllib3.util.parse_url(engine_url)
        # A socket stays in the namespace where it was made, whichever process accepts on it.
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([*self._enter, sys.executable, "-c", _HAND_OUT_LISTENER], stdin=theirs, check=True)
            self._listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        threading.Thread(target=self._relay, daemon=True).start()

    def collect(self, index, *arguments, code=0, env=None):
        """The real command, inside the namespace. With no `env`, HTCondor has no configuration."""
        engine = self._engine._replace(host="127.0.0.1", port=self._listener.getsockname()[1])
        where = () if env else ("--collector", COLLECTOR)
        with mock.patch.object(command, "COMMAND", [*self._enter, *command.COMMAND]):
            return command.occupancy(
                *("collect", "htcondor", "-o", f"{engine.url}/{index}", *where, *arguments),
                code=code,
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
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _relay(self):
        with contextlib.suppress(OSError):
            while True:
                inside, _ = self._listener.accept()
                threading.Thread(target=self._join, args=[inside], daemon=True).start()

    def _join(self, inside):
        with inside, socket.create_connection((self._engine.host, self._engine.port)) as outside:
            answers = threading.Thread(target=_copy, args=[outside, inside], daemon=True)
            answers.start()
            _copy(inside, outside)
            answers.join()


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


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
