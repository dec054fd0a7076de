"""Seeded runs of `summarize` against the real engine, with a changing source, retention, faults and kills.

After every run, no bin holds less than it did when it was last right. After one that finished, every bin
that retention has not thinned equals the oracle, and so does every bin if it exited 0.
"""

import argparse
import contextlib
import math
import os
import random
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from etl.sandbox import engine
from tests.soak import faults
from tests.soak.world import BIN, World
from tests.support import oracle
from tests.support.command import occupancy, start_warm
from tests.support.oracle import stamp
from tests.support.proxy import Proxy
from tests.support.server import Server

RUNS_PER_WORLD = 20
KILLED = -9


class Soak:
    def __init__(self, server, proxy, seed):
        self.tally = Counter()
        self._server, self._proxy, self._rng = server, proxy, random.Random(seed)
        self._world = World(server, self._rng)
        self._output = server.name("output")
        self._floor = {}

    def step(self):
        rng = self._rng
        self.tally += self._world.move_on()
        (fault,) = rng.choices([None, faults.passing, faults.lasting, faults.hang], [3, 3, 1, 3])
        self._proxy.rule = rule = fault(rng) if fault else lambda request: None
        flags = [f"--chunk-bins={rng.choice([4, 256])}", *["--no-cache"] * (rng.random() < 0.2)]
        code, messages = self._run(flags)
        self._proxy.rule = lambda request: None
        has_fired = bool(fault and rule.hits)
        allowed = {faults.lasting: [1], faults.hang: [KILLED]}.get(fault if has_fired else None, [0, 3])
        assert code in allowed, f"exit {code}\n{messages}"
        self._check(code, messages)
        self.tally += {"runs": 1, f"exit {code}": 1, "faults that fired": has_fired}
        self.tally["runs that the cache shortened"] += "are not computed" in messages

    def _arguments(self):
        after, before = map(stamp, self._world.window)
        indices = ["-i", f"{self._proxy.url}/{self._world.source}", "-o", self._output]
        return ["summarize", *indices, "--after", after, "--before", before, f"--interval={BIN}s"]

    def _run(self, flags):
        self._proxy.stalled.clear()
        process = start_warm(*self._arguments(), "-v", *flags)
        with ThreadPoolExecutor() as threads:
            ending = threads.submit(process.communicate, None, 300)
            while not ending.done():
                if self._proxy.stalled.wait(0.01):
                    process.kill()
                    break
            messages = ending.result()[1]
        assert "Traceback" not in messages, messages
        return process.returncode, messages

    def _check(self, code, messages):
        world = self._world
        rows = list(self._server.documents(self._output).values())
        stored = _cpus_by_bin((row["timestamp"], row) for row in rows)
        lost = [bin for bin, cpus in self._floor.items() if stored[bin] < cpus * (1 - 1e-9)]
        assert not lost, f"history was lost in {lost}\n{messages}"
        if code not in (0, 3):
            return
        right = set(map(stamp, range(*world.window, BIN))) - (world.thinned if code else set())
        expected = {place: row for place, row in world.expected().items() if place[0] in right}
        try:
            oracle.assert_equal([row for row in rows if row["timestamp"] in right], expected)
        except BaseException as error:
            error.add_note(messages)
            raise
        self._floor |= _cpus_by_bin((place[0], row) for place, row in expected.items())
        plan = occupancy(*self._arguments(), "--plan", "--no-cache", code=code).rows
        assert all(line["action"] == "hold" for line in plan), f"the cache hid {plan}"


def _cpus_by_bin(rows):
    cpus = Counter()
    for timestamp, row in rows:
        cpus[timestamp] += float(row["offered.Cpus"])
    return cpus


def soak(url, seeds):
    tally = Counter()
    for seed in seeds:
        server = Server(url)
        with Proxy(url) as proxy:
            world = Soak(server, proxy, seed)
            try:
                for _ in range(RUNS_PER_WORLD):
                    world.step()
            except BaseException as error:
                error.add_note(f"To repeat it: make soak ARGS='--seed {seed} --runs {RUNS_PER_WORLD}'")
                raise
            finally:
                server.clean_up()
        tally += world.tally
        print(f"seed {seed}: {tally['runs']} runs so far", flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help=f"rounded up to worlds of {RUNS_PER_WORLD}")
    parser.add_argument("--seed", type=int, default=0, help="of the first world")
    options = parser.parse_args()
    worlds = math.ceil(options.runs / RUNS_PER_WORLD)
    with contextlib.ExitStack() as stack:
        os.environ["OCCUPANCY_STATE_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        url = os.environ.get("OCCUPANCY_TEST_URL") or stack.enter_context(engine.running(is_light=True)).url
        tally = soak(url, range(options.seed, options.seed + worlds))
    for name, count in sorted(tally.items()):
        print(f"{count:6,}  {name}")


if __name__ == "__main__":
    main()
