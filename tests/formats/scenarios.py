"""Small jobs, and a tool that stores what a revision writes for them.

    python -m tests.formats.scenarios REVISION FORMAT [SCENARIO...]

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
from tests.support.cron import MIDNIGHT, jobcomp
from tests.support.glideins import HOUR, MAPPING, T0, glidein
from tests.support.oracle import stamp
from tests.support.server import Server

FOLDER = Path(__file__).parent
WINDOW = ["--after", stamp(T0), "--before", stamp(T0 + HOUR), "--origin=pool"]
LATER = ["--after", stamp(T0), "--before", stamp(T0 + 2 * HOUR), "--origin=pool"]
LOCAL_DAY = ["--after=2026-03-01", "--before=2026-03-02", "--origin=fine"]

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
    is_pruned: bool = False
    zone: str | None = None
    """A tier has the days of this zone."""


SCENARIOS = {
    "glidein": Scenario("glidein", GLIDEINS, MAPPING),
    "spans": Scenario("spans"),
    "custom": Scenario(str(FOLDER / "custom.toml"), RUNS),
}
_NOW = T0 - MIDNIGHT
_WAITED = {"@submit": _NOW, "@eligible": _NOW}
# A job with its start event, and a submission that was rejected.
JOBS = [
    jobcomp(1, _NOW + 600, _NOW + 1200, **_WAITED),
    jobcomp(1, _NOW + 600, None, **_WAITED) | {"state": None},
    jobcomp(2, _NOW + 60, _NOW + 60, "bob", state="FAILED", tres_alloc=None),
]
CORRECTED = {name: Scenario(name, JOBS) for name in ("jobcomp", "jobcomp-queue")}
PRUNED = Scenario("glidein", [*GLIDEINS, glidein(T0 + 1800, T0 + HOUR + 1800, "C")], MAPPING, is_pruned=True)
# Hawaii's day begins with the window.
LOCAL = Scenario("spans-accounting", zone="Pacific/Honolulu")
OTHERS = {"pruned": PRUNED, "local": LOCAL}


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
    indices = {"source": source, "output": output}
    if scenario.is_pruned:
        indices["tier"] = tier = server.name("tier")
        fine, edge = server.target(output), stamp(T0 + HOUR)
        run("summarize", f"--profile={scenario.profile}", "-i", server.target(source), "-o", output, *LATER)
        run("coarsen", "-i", fine, "-o", tier, "--interval=1h", "--before", LATER[3], "--origin=fine")
        run("prune", "-i", fine, "--kept-in", tier, "--before", edge)
    if scenario.zone:
        indices["tier"] = tier = server.name("tier")
        run("coarsen", "-i", server.target(output), "-o", tier, f"--timezone={scenario.zone}", *LOCAL_DAY)
    return {
        role: {
            "name": name,
            "mappings": server.call("GET", f"/{name}/_mapping")[name]["mappings"],
            "documents": server.documents(name, notes=True),
        }
        for role, name in indices.items()
    }


def main(revision, format, *only):
    with engine.running(is_light=True) as node, tempfile.TemporaryDirectory() as folder:
        checkout = check_out(revision, Path(folder, "checkout"))
        for name, scenario in (SCENARIOS | CORRECTED | OTHERS).items():
            if only and name not in only:
                continue
            indices = capture(Server(node.url), checkout, scenario)
            (FOLDER / f"{name}-{format}.json").write_text(json.dumps(indices) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
