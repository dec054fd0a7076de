"""Meters make rates of the kernel's counters, which can reset, appear and vanish between two readings."""

from collections.abc import Mapping, Sequence
from typing import Any

from etl.node.sample import Cpu, Throughput

# Guest time is already part of user time.
_WORKING = ("user", "nice", "system", "irq", "softirq")
_NOT_WORKING = ("idle", "iowait", "steal")


class CpuMeter:
    def __init__(self) -> None:
        self._previous: list[tuple[float, float]] = []

    def read(self, times: Sequence[Any]) -> Cpu:
        """`times` has psutil's CPU times for each core."""
        current = [(_total(core, _WORKING), _total(core, _NOT_WORKING)) for core in times]
        previous, self._previous = self._previous, current
        # Cores are known only by position, which shifts when one goes offline.
        if len(previous) != len(current):
            return Cpu(len(current), None, (None,) * len(current))
        cores = tuple(map(_working_percent, previous, current))
        known = [core for core in cores if core is not None]
        return Cpu(len(cores), sum(known) / len(known) if known else None, cores)


def _total(core: Any, states: tuple[str, ...]) -> float:
    return float(sum(getattr(core, state, 0.0) for state in states))


def _working_percent(before: tuple[float, float], after: tuple[float, float]) -> float | None:
    # iowait is allowed to step back.
    working, resting = after[0] - before[0], max(after[1] - before[1], 0.0)
    return 100 * (working / (working + resting)) if working >= 0 and working + resting > 0 else None


class ThroughputMeter:
    def __init__(self) -> None:
        self._previous: Mapping[str, tuple[int, int]] = {}
        self._at = 0.0

    def read(self, counters: Mapping[str, tuple[int, int]], now: float) -> Throughput | None:
        """`counters` has bytes read and written, by device. One that is new or was reset is skipped."""
        deltas = [
            (read - before[0], written - before[1])
            for device, (read, written) in counters.items()
            if (before := self._previous.get(device)) and read >= before[0] and written >= before[1]
        ]
        seconds = now - self._at
        self._previous, self._at = counters, now
        if not deltas or seconds <= 0:
            return None
        return Throughput(*(sum(direction) / seconds for direction in zip(*deltas, strict=True)))
