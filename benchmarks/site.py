"""Times `occupancy run` with nothing changed, beside the same commands one by one.

Run: .venv/bin/python -m benchmarks.site [--jobs N] [--address URL]
"""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.slurm import FIRST_START, HEADER, SECONDS_BETWEEN_JOBS, job_lines
from benchmarks.timing import Timing, in_turns, time_process
from etl.cluster import indices
from etl.cluster.connection import Connection
from etl.sandbox.engine import running
from etl.timetext import format_instant

DAY = 86400
_FILE = """\
address = "{address}"

[[collect]]
kind = "slurm"
file = "recent.sacct"
output_index = "{spans}"

[summaries.usage]
profile = "spans-accounting"
input_index = "{spans}"
output_index = "{usage}"
after = "{after}"
before = "{before}"
tiers = [{{ output_index = "{daily}", prune_before = "{cutoff}" }}]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a cluster to use; by default, a throwaway OpenSearch")
    parser.add_argument("--jobs", type=int, default=86_400, help="one starts every 30 s")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        address = options.address or stack.enter_context(running()).url
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        prefix = f"occupancy-benchmark-{os.urandom(6).hex()}"
        spans, usage, daily = (f"{prefix}-{name}" for name in ("spans", "usage", "daily"))
        for index in (spans, usage, daily):
            stack.callback(indices.drop, Connection(address).open(index))
        # The window takes in the longest job, and each collection reads the last two days again.
        last = FIRST_START + options.jobs * SECONDS_BETWEEN_JOBS
        after, before, cutoff = map(format_instant, (FIRST_START, last + 8 * DAY, FIRST_START - DAY))
        lines = list(job_lines(options.jobs, with_steps=False))
        (folder / "all.sacct").write_text(HEADER + "".join(lines))
        (folder / "recent.sacct").write_text(HEADER + "".join(lines[-2 * DAY // SECONDS_BETWEEN_JOBS :]))
        names = {"spans": spans, "usage": usage, "daily": daily}
        text = _FILE.format(address=address, after=after, before=before, cutoff=cutoff, **names)
        (folder / "site.toml").write_text(text)

        def occupancy(*words: object) -> Timing:
            env = {"OCCUPANCY_ADDRESS": address, "OCCUPANCY_STATE_DIR": str(folder)}
            return time_process([sys.executable, "-m", "etl", *words], env)

        def run() -> Timing:
            return occupancy("run", "--config", folder / "site.toml")

        def first_of_a_day() -> Timing:
            for mark in folder.glob("tiers-*"):
                mark.unlink()
            return run()

        def one_by_one() -> Timing:
            window = ["--after", after, "--before", before, "--catch-up"]
            timings = [
                occupancy("collect", "slurm", "--file", folder / "recent.sacct", "-o", spans),
                occupancy("summarize", "--profile=spans-accounting", "-i", spans, "-o", usage, *window),
                occupancy("coarsen", "-i", usage, "-o", daily),
                occupancy("prune", "-i", usage, "--kept-in", daily, "--before", cutoff),
            ]
            return Timing(sum(one.seconds for one in timings), max(one.megabytes for one in timings))

        occupancy("collect", "slurm", "--file", folder / "all.sacct", "-o", spans)
        cases = {"the first run of a day": first_of_a_day, "any later run": run, "its commands": one_by_one}
        print(f"| {options.jobs:,} jobs, nothing changed | Seconds | Peak MB |\n|---|--:|--:|")
        for case, timing in in_turns(3, cases).items():
            print(f"| {case} | {timing.seconds:.1f} | {timing.megabytes:.0f} |")


if __name__ == "__main__":
    main()
