"""Times whole processes."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a bare interpreter starts the command.
_LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float = 0.0
    last_line: str = ""


def time_process(command: Sequence[object], env: Mapping[str, str] | None = None) -> Timing:
    """Standard output is discarded. The user's own OCCUPANCY_* settings are left out."""
    words = list(map(str, command))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OCCUPANCY_")}
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words],
        env={**inherited, "TZ": "UTC", **(env or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} exited {done.returncode}:\n{done.stderr[-3000:]}")
    seconds, megabytes = map(float, done.stdout.split())
    return Timing(seconds, megabytes, done.stderr.rstrip().rpartition("\n")[2])


def median_of(runs: int, measure: Callable[[], Timing], warm_ups: int = 1) -> Timing:
    return in_turns(runs, {"": measure}, warm_ups)[""]


def in_turns(
    runs: int,
    cases: Mapping[str, Callable[[], Timing]],
    warm_ups: int = 1,
    before_each: Callable[[], None] = lambda: None,
) -> dict[str, Timing]:
    """Each case's median time and highest peak. They take turns, so a slow spell of the machine hits all."""
    rounds = []
    for _ in range(warm_ups + runs):
        before_each()
        rounds.append({case: measure() for case, measure in cases.items()})
    del rounds[:warm_ups]
    return {
        case: Timing(
            statistics.median(timings[case].seconds for timings in rounds),
            max(timings[case].megabytes for timings in rounds),
            rounds[-1][case].last_line,
        )
        for case in cases
    }
