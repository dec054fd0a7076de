"""Times `occupancy summarize` beside an earlier revision and other ways, and prints a Markdown table."""

import argparse
import contextlib
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import glideins, jobs, network
from benchmarks.stage import PREFIX, RELEASE, Program, Stage
from etl.sandbox import engine

CASES = {
    "jobs": jobs.beside_the_peer,
    "kinds": jobs.kinds,
    "distribution": jobs.distribution,
    "statistics": jobs.statistics,
    "jobs-tenfold": jobs.tenfold,
    "glideins": glideins.standard,
    "glideins-tenfold": glideins.tenfold,
    "compression": network.compression,
    "year": glideins.year,
    "wide": glideins.wide,
}


@contextlib.contextmanager
def _engine_url(address: str | None) -> Iterator[str]:
    if address:
        yield address
    else:
        with engine.running() as local:
            yield local.url


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--against", metavar="REVISION", default=RELEASE, help="the git revision to compare with"
    )
    parser.add_argument("--predecessor", metavar="SCRIPT", help="the path of the script to compare with")
    parser.add_argument("--runner", default="uv run", help="what runs that script (default: uv run)")
    parser.add_argument(
        "--address", help=f"use this cluster, and leave the {PREFIX}* indices for the next run"
    )
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each case that is repeated")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    predecessor = (
        Program([*shlex.split(options.runner), options.predecessor]) if options.predecessor else None
    )
    with _engine_url(options.address) as url, tempfile.TemporaryDirectory() as folder:
        stage = Stage(url, Path(folder), options.against, predecessor, options.runs)
        print("| Case | Seconds | Peak MB | Notes |\n|---|--:|--:|---|")
        for case in options.only:
            CASES[case](stage)


if __name__ == "__main__":
    main()
