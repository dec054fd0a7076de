"""A month's statements for 500 PIs, against the priced report of that month: seconds and peak memory."""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.report import RATES, YEAR, load
from benchmarks.timing import in_turns, time_process
from etl.cluster import indices
from etl.cluster.connection import Connection
from etl.sandbox.engine import running

NOVEMBER_AND_DECEMBER = YEAR[-61 * 24 :]
PLAIN = "the priced report"


def write_files(folder, accounts):
    names = [f"account{number:03}" for number in range(accounts)]
    texts = {
        "rates": RATES,
        "lookup": "account,pi\n" + "".join(f"{name},PI of {name}\n" for name in names),
        "allocations": "account,resource,allocation,from\n"
        + "".join(f"{name},Cpus,{50_000 + 100 * place},2025-11-01\n" for place, name in enumerate(names)),
    }
    for option, text in texts.items():
        (folder / option).write_text(text)
    return {option: f"--{option}={folder / option}" for option in texts}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a cluster to use; by default, a throwaway OpenSearch")
    parser.add_argument("--pis", type=int, default=500)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        address = options.address or stack.enter_context(running()).url
        index = Connection(address=address).open(f"occupancy-benchmark-{os.urandom(6).hex()}")
        stack.callback(indices.drop, index)
        load(index, options.pis, NOVEMBER_AND_DECEMBER)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = write_files(folder, options.pis)

        def timed(command, *arguments, during="2025-12", out=folder / "december"):
            shutil.rmtree(folder / "december", ignore_errors=True)
            shared = ["-i", index, "--by=pi", files["rates"], files["lookup"], f"--during={during}"]
            where_to = ["--format=csv"] if command == "report" else ["--currency=USD", f"--out={out}"]
            return time_process([sys.executable, "-m", "etl", command, *shared, *where_to, *arguments])

        timed("statement", during="2025-11", out=folder / "november")
        against = f"--against={folder / 'november'}"
        cases = {
            PLAIN: partial(timed, "report"),
            "statements": partial(timed, "statement"),
            "with allocations since November": partial(timed, "statement", files["allocations"]),
            "with those, and against November": partial(timed, "statement", files["allocations"], against),
        }
        timings = in_turns(options.runs, cases)
        print("| December by PI | Seconds | Times the report | Peak memory (MiB) |\n|---|---|---|---|")
        for name, timing in timings.items():
            ratio = timing.seconds / timings[PLAIN].seconds
            print(f"| {name} | {timing.seconds:.1f} | {ratio:.1f} | {timing.megabytes:.0f} |")


if __name__ == "__main__":
    main()
