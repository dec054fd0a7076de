"""Small jobs, and a tool that stores what a revision writes for them.

    python -m tests.formats.scenarios REVISION FORMAT

Run it when a release changes a format. The samples of earlier formats never change.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.stage import check_out
from etl.sandbox import engine
from tests.support.glideins import HOUR, MAPPING, T0, glidein
from tests.support.oracle import stamp
from tests.support.server import Server

FOLDER = Path(__file__).parent
WINDOW = ["--after", stamp(T0), "--before", stamp(T0 + HOUR), "--origin=pool"]

GLIDEINS = [
    glidein(T0 + 900, T0 + 1500, **{"occupancy.total.Cpus": 0.5}),
    # It competes with the first for an id.
    glidein(T0, T0 + 600, country="CH"),
    glidein(T0 - 60, T0 + 2000, "B", TotalGPUs=2),
]
RUNS = [
    {"began": stamp(T0 + 60), "ended": stamp(T0 + 1300), "queue": "main", "uid": 7, "cpus": 8, "idle": 0.25},
    {"began": stamp(T0 + 90), "ended": stamp(T0 + 400), "queue": "main", "uid": 8, "cpus": 2},
    {"began": stamp(T0), "ended": stamp(T0 + 400), "queue": "test", "uid": 8, "cpus": 64},
]
SACCT_HEADER = "JobID|Cluster|Account|User|State|Start|End|Elapsed|TotalCPU|AllocTRES\n"
SACCT = SACCT_HEADER + (
    "1|lab|physics|ann|COMPLETED|2026-03-01T10:05:00|2026-03-01T10:25:00|20:00|30:00|cpu=2,mem=4G\n"
    "2|lab|chemistry|bob|RUNNING|2026-03-01T10:10:00|Unknown|45:00||cpu=4,mem=8G,gres/gpu=1\n"
)


@dataclass
class Scenario:
    profile: str
    records: list | None = None
    """None where a collector writes them."""
    mapping: dict | None = None


SCENARIOS = {
    "glidein": Scenario("glidein", GLIDEINS, MAPPING),
    "spans": Scenario("spans"),
    "custom": Scenario(str(FOLDER / "custom.toml"), RUNS),
}


def capture(server, checkout, scenario):
    def run(*arguments, stdin=""):
        command, env = [sys.executable, "-P", "-m", "etl", *arguments], {"PYTHONPATH": str(checkout)}
        subprocess.run(command, input=stdin, text=True, check=True, env=os.environ | env)

    if scenario.records:
        source = server.load(server.create(scenario.mapping), scenario.records)
    else:
        source = server.name("spans")
        run("collect", "slurm", "--file=-", "-o", server.target(source), stdin=SACCT)
    output = server.name("output")
    run("summarize", f"--profile={scenario.profile}", "-i", server.target(source), "-o", output, *WINDOW)
    return {
        role: {
            "mappings": server.call("GET", f"/{name}/_mapping")[name]["mappings"],
            "documents": server.documents(name),
        }
        for role, name in (("source", source), ("output", output))
    }


def main(revision, format):
    with engine.running(is_light=True) as node, tempfile.TemporaryDirectory() as folder:
        checkout = check_out(revision, Path(folder, "checkout"))
        for name, scenario in SCENARIOS.items():
            indices = capture(Server(node.url), checkout, scenario)
            (FOLDER / f"{name}-{format}.json").write_text(json.dumps(indices) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
