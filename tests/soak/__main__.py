"""Runs a year of cron for each built-in profile and a drafted one, and counts what goes wrong."""

import argparse
import contextlib
import os
import sys
import tempfile
from collections import Counter

from etl.sandbox import engine
from tests.soak.feeders import FEEDERS
from tests.soak.year import TARGETS, live_through


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--seed", type=int, default=0, help="also chooses the indices and their retention")
    parser.add_argument("--only", nargs="+", choices=FEEDERS, default=list(FEEDERS), metavar="PROFILE")
    options = parser.parse_args()
    tally = Counter(dict.fromkeys(TARGETS, 0))
    with contextlib.ExitStack() as stack:
        os.environ["OCCUPANCY_STATE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        url = os.environ.get("OCCUPANCY_TEST_URL") or stack.enter_context(engine.running(is_light=True)).url
        for profile in options.only:
            year = live_through(url, profile, options.seed, options.days)
            tally.update(year.tally)
            print(f"{year.name}: {year.tally['runs']} runs", flush=True)
    for name, count in sorted(tally.items()):
        print(f"{count:9,}  {name}")
    return any(tally[target] for target in TARGETS)


if __name__ == "__main__":
    sys.exit(main())
