"""A known CPU load, through node, spans, summarize and report. `pytest -s` prints the figures."""

import os
import subprocess
import sys
import threading
import time
from bisect import bisect
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.command import occupancy

LOAD = 4
"""CPU-seconds."""
BURN = f"import time\nwhile time.process_time() < {LOAD}: sum(range(100_000))"


class KernelLog(threading.Thread):
    """The whole machine's CPU-seconds of work, read from /proc/stat with no help from the product."""

    def __init__(self):
        super().__init__(daemon=True)
        self.readings = []
        self.is_done = threading.Event()
        self.start()

    def run(self):
        is_last = False
        while not is_last:
            is_last = self.is_done.wait(0.05)
            user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
            worked = (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")
            self.readings.append((time.time(), worked))

    def at(self, moment):
        after = bisect(self.readings, (moment,))
        (start, low), (end, high) = self.readings[after - 1 : after + 1]
        return low + (high - low) * (moment - start) / (end - start)


def test_a_known_load_is_reported_as_used_cpus(server, agent):
    spans, summaries = server.name("spans"), server.name("summaries")
    kernel = KernelLog()
    running = agent("-o", server.target(spans), "--period", "1s", "--format", "json")
    running.wait_for_samples(1)
    subprocess.run([sys.executable, "-c", BURN], check=True)
    running.wait_for_samples(1)
    running.stop()
    kernel.is_done.set()
    kernel.join()

    source, target = server.target(spans), server.target(summaries)
    occupancy(
        "summarize", "--profile", "spans", "-i", source, "-o", target, "--after", "1h", "--interval", "1m"
    )
    # The range reaches past now, so that it holds the open bin whole.
    before = datetime.fromtimestamp(time.time() + 3600).astimezone().isoformat(timespec="seconds")
    (total,) = occupancy("report", "-i", target, "--after", "2h", "--before", before, "--format", "json").rows
    used, offered = total["used.Cpus"] * 3600, total["offered.Cpus"] * 3600

    stored = server.documents(spans).values()
    start = min(datetime.fromisoformat(span["start"]).timestamp() for span in stored)
    end = max(datetime.fromisoformat(span["end"]).timestamp() for span in stored)
    worked = kernel.at(end) - kernel.at(start)
    print(f"\nCPU-seconds: load {LOAD}, used {used:.2f}, /proc/stat {worked:.2f}, offered {offered:.2f}")
    assert offered == pytest.approx(os.cpu_count() * (end - start))
    # Whatever else the machine runs is in both figures.
    assert used == pytest.approx(worked, rel=0.1)
    assert used >= 0.9 * LOAD
