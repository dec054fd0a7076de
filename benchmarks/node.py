"""What the node agent costs: python -m benchmarks.node [--seconds S] [--samples N]

No engine is needed, and nothing leaves the machine.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import urllib3

from etl.node.agent import Agent, Probes
from etl.node.faults import Faults
from etl.node.outputs.server import MetricsServer
from etl.node.probes.host import HostProbe
from tests.node.certificates import Pair

PERIOD = 5
SCRAPE_EVERY = 100
"""Samples, in the accelerated run."""
MB = 1e6


def scrape(url: str, **tls: Path) -> None:
    with urllib3.PoolManager(retries=False, timeout=30, **tls) as http:
        answer = http.request("GET", url, headers={"Accept-Encoding": "gzip"})
    assert b"occupancy_node_memory_used_bytes" in answer.data


def cpu_seconds(pid: int) -> float:
    """Of the whole process, ended threads included. /proc has only hundredths, too coarse for this."""
    return time.clock_gettime(~pid << 3 | 2)


def at_rest(seconds: int) -> None:
    """The real command, plain and with TLS side by side, each scraped once per sample."""
    command = [sys.executable, "-m", "etl", "node", "--no-app-insights", "--period", f"{PERIOD}s", "-p", "0"]
    with tempfile.TemporaryDirectory() as folder:
        pair = Pair(Path(folder), "bench").install()
        agents = {
            name: (subprocess.Popen([*command, *extra], stderr=subprocess.PIPE, text=True), tls)
            for name, extra, tls in [("HTTP", [], {}), ("TLS", pair.arguments, {"ca_certs": pair.ca_file})]
        }
        try:
            urls = {name: re.search(r"http\S+", agents[name][0].stderr.readline())[0] for name in agents}

            def scrape_all() -> None:
                for name, (_, tls) in agents.items():
                    scrape(urls[name], **tls)

            scrape_all()
            before = {name: cpu_seconds(process.pid) for name, (process, _) in agents.items()}
            started = time.monotonic()
            for _ in range(seconds // PERIOD):
                time.sleep(PERIOD)
                scrape_all()
            elapsed = time.monotonic() - started
            for name, (process, _) in agents.items():
                share = 100 * (cpu_seconds(process.pid) - before[name]) / elapsed
                resident = psutil.Process(process.pid).memory_info().rss / MB
                print(f"{name}: {resident:.1f} MB resident, {share:.3f}% of a core over {elapsed:.0f} s")
        finally:
            for process, _ in agents.values():
                process.terminate()
                process.wait()


def accelerated(samples: int) -> None:
    """The same probe and server with no pause between samples. The scraping client shares the process."""
    faults = Faults()
    server = MetricsServer("127.0.0.1", 0, None)
    agent = Agent("bench", "bench", Probes(HostProbe(faults).read), [server], faults)
    resident = {}
    started = time.monotonic()
    for number in range(1, samples + 1):
        agent.step()
        if number % SCRAPE_EVERY == 0:
            scrape(server.url)
        if number % (samples // 10) == 0:
            resident[number] = psutil.Process().memory_info().rss / MB
    each = 1000 * (time.monotonic() - started) / samples
    (first, early), *_, (last, late) = resident.items()
    print(f"accelerated: {late - early:+.2f} MB from sample {first:,} to {last:,}; {each:.2f} ms per sample")
    print("  MB resident at each tenth:", *(f"{size:.2f}" for size in resident.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="how long to watch the agent at rest")
    parser.add_argument("--samples", type=int, default=100_000)
    arguments = parser.parse_args()
    at_rest(arguments.seconds)
    accelerated(arguments.samples)


if __name__ == "__main__":
    main()
