"""Samples, a running agent, and ways to wait for it."""

import json
import re
import signal
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from etl.node.sample import Cpu, Disk, Host, Sample, Space, Throughput
from tests.support.command import COMMAND, environment
from tests.support.waiting import eventually

GIB = 2**30
TEN_O_CLOCK = 1772359200  # 2026-03-01 10:00 UTC
HOST = Host(
    cpu=Cpu(2, 12.5, (20.0, 5.0)),
    memory=Space(8 * GIB, 2 * GIB, 6 * GIB),
    swap=Space(GIB, GIB // 4, 3 * GIB // 4),
    disks=(
        Disk(105 * GIB, 30 * GIB, 70 * GIB, "os", "/"),
        Disk(50 * GIB, 10 * GIB, 40 * GIB, "user", "/mnt"),
    ),
    disk_io=Throughput(1000.0, 2048.0),
    network_io=Throughput(3000.0, 4000.0),
    processes=321,
)


def sample(at=0.0, **changes):
    """One that was taken `at` seconds after ten o'clock."""
    return replace(Sample(datetime.fromtimestamp(TEN_O_CLOCK + at, UTC), 5.0, "lab", "n1", HOST), **changes)


class Clock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


class Series:
    """An exposition, as Prometheus's own parser reads it."""

    def __init__(self, exposition):
        text = exposition.decode() if isinstance(exposition, bytes) else exposition
        self.all = [entry for family in text_string_to_metric_families(text) for entry in family.samples]
        assert len({(entry.name, *sorted(entry.labels.items())) for entry in self.all}) == len(self.all)
        self.names = {entry.name for entry in self.all}

    def find(self, metric, **labels):
        return [
            entry for entry in self.all if entry.name == metric and labels.items() <= entry.labels.items()
        ]

    def value(self, metric, **labels):
        """Of the one series that matches, or None."""
        found = self.find(metric, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None


def scrape(url, **tls):
    with urllib3.PoolManager(retries=False, timeout=60, **tls) as http:
        answer = http.request("GET", url)
    assert answer.status == 200
    return Series(answer.data)


class RunningAgent:
    def __init__(self, folder, arguments, env=None, stdin=subprocess.DEVNULL, stdout=None):
        folder.mkdir()
        self._out, self._err = folder / "out", folder / "err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [*COMMAND, "node", "--period", "0.1s", *map(str, arguments)],
                env=environment(env),
                stdin=stdin,
                stdout=stdout or out,
                stderr=err,
            )

    @property
    def log(self):
        return self._err.read_text()

    @property
    def out(self):
        return self._out.read_text()

    @property
    def samples(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]

    @property
    def url(self):
        return eventually(lambda: re.search(r"serving (\S+)\n", self.log))[1]

    @property
    def port(self):
        return urllib3.util.parse_url(self.url).port

    def wait_for_samples(self, more):
        target = len(self.samples) + more
        eventually(lambda: len(self.samples) >= target)
        return self.samples[-1]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        with self.process:
            self.process.kill()
