"""How fast `collect slurm --file` reads, in how much memory, and how soon `jobinfo` answers.

Run: .venv/bin/python -m benchmarks.slurm [--jobs N]
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.stage import beside_the_release
from benchmarks.timing import median_of, time_process
from tests.sources.slurm.support import Replay

FIRST_START, SECONDS_BETWEEN_JOBS = 1_700_000_000, 30
HEADER = (
    "JobID|JobIDRaw|Cluster|Partition|Account|User|Submit|Start|End|Elapsed|ExitCode|State|NNodes|NCPUS|"
    "ReqMem|AllocTRES|Timelimit|NodeList|TotalCPU|MaxRSS|TRESUsageInTot|JobName\n"
)
_STATES = ["COMPLETED"] * 7 + ["FAILED", "TIMEOUT", "CANCELLED by 1001"]


def job_lines(jobs: int, with_steps: bool) -> Iterator[str]:
    """Times and lengths vary as on a real cluster, so that the reader's caches get no easy ride."""
    pick = random.Random(1)
    for number in range(1, jobs + 1):
        start = FIRST_START + SECONDS_BETWEEN_JOBS * number
        seconds = min(int(pick.lognormvariate(7.5, 1.5)) + 1, 7 * 86400)
        cpus, memory = 2 ** pick.randrange(7), 500 * pick.randrange(1, 200)
        times = "|".join(_instant(at) for at in (start - pick.randrange(9000), start, start + seconds))
        cpu = _clock(int(seconds * cpus * pick.random()))
        shared = (
            f"{times}|{_clock(seconds)}|0:0|{pick.choice(_STATES)}|1|{cpus}|{memory}M|"
            f"billing={cpus},cpu={cpus},mem={memory}M,node=1|7-00:00:00|node{pick.randrange(900):03}|{cpu}"
        )
        owner = pick.randrange(300)
        yield f"{number}|{number}|lab|main|group{owner % 40}|user{owner}|{shared}|||job-{number}\n"
        if with_steps:
            rss = f"{pick.randrange(memory * 1024)}K"
            usage = f"cpu={cpu},energy=0,fs/disk={pick.randrange(10**9)},mem={rss},pages=0,vmem={rss}"
            yield f"{number}.batch|{number}.batch|lab||group{owner % 40}||{shared}|{rss}|{usage}|batch\n"


def _instant(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _clock(seconds: int) -> str:
    return f"{seconds // 86400}-{time.strftime('%H:%M:%S', time.gmtime(seconds))}".removeprefix("0-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    jobs = parser.parse_args().jobs
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "saved.sacct")
        for with_steps in (False, True):
            with path.open("w") as file:
                file.write(HEADER)
                file.writelines(job_lines(jobs, with_steps))
            case = f"{jobs:,} Slurm jobs{', each with a step' if with_steps else ''}"
            beside_the_release(case, "collect", "slurm", "-q", "-y", "--file", str(path))
        slurm = Replay(Path(folder, "bin"))
        slurm.load_capture("22.05")
        # An installed package has its bytecode ready.
        env = slurm.env | {
            "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode")),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        jobinfo = Path(sys.executable).with_name("jobinfo")
        timing = median_of(11, lambda: time_process([jobinfo, 5], env))
        print(f"| jobinfo, with a replayed sacct | {timing.seconds:.2f} | {timing.megabytes:.0f} |")


if __name__ == "__main__":
    main()
