"""Samples are averaged into spans that never cross a minute's edge, so that each lands whole in a bin."""

from collections import defaultdict
from collections.abc import Iterator

from etl.node.sample import Sample
from etl.spans import span
from etl.spans.span import Span

# Milliseconds, which is also how finely spans are stored.
_MINUTE = 60_000
_CLOCK_STEP = 1_000


class MinuteAverager:
    def __init__(self, site: str | None = None, partition: str | None = None) -> None:
        self._site = site
        self._partition = partition
        self._pool = self._node = ""
        self._gpus: int | None = None
        self._start = self._end = 0
        self._sums: dict[str, float] = defaultdict(float)
        self._known_for: dict[str, int] = defaultdict(int)

    def add(self, sample: Sample) -> Iterator[Span]:
        """Yield the spans that this sample completes."""
        end = round(sample.time.timestamp() * 1000)
        start = end - round(sample.seconds * 1000)
        # The clock was set, or the machine was suspended: the time between was not observed.
        if abs(start - self._end) > _CLOCK_STEP:
            yield from self.flush()
            self._start = self._end = start
        self._pool, self._node = sample.pool, sample.node
        amounts = self._amounts(sample)
        while self._end < end:
            step = min(end - self._end, _MINUTE - self._end % _MINUTE)
            for name, level in amounts.items():
                self._sums[name] += level * step
                self._known_for[name] += step
            self._end += step
            if self._end % _MINUTE == 0:
                yield from self.flush()

    def flush(self) -> Iterator[Span]:
        """Yield the span so far. Each level is the mean over the time that it was known."""
        if self._sums:
            yield Span(
                "node",
                self._pool,
                # With its start, so that an agent restarted within the minute overwrites no span.
                f"{self._node}@{self._start}",
                self._start / 1000,
                self._end / 1000,
                {name: total / self._known_for[name] for name, total in self._sums.items()},
                span.slot_type(self._gpus),
                self._site,
                self._partition,
                labels={"host": self._node},
            )
        self._start = self._end
        self._sums.clear()
        self._known_for.clear()

    def _amounts(self, sample: Sample) -> dict[str, float]:
        # A driver that stops answering does not turn the machine into a CPU node.
        if sample.gpus is not None:
            self._gpus = len(sample.gpus)
        busy = [gpu.percent / 100 for gpu in sample.gpus or () if gpu.percent is not None]
        offered: dict[str, float | None] = {"GPUs": self._gpus}
        used: dict[str, float | None] = {"GPUs": sum(busy) if busy else None}
        if cpu := sample.host.cpu:
            offered["Cpus"] = cpu.count
            used["Cpus"] = None if cpu.percent is None else cpu.count * cpu.percent / 100
        if memory := sample.host.memory:
            offered["Memory"], used["Memory"] = memory.total_bytes / 2**20, memory.used_bytes / 2**20
        # A user disk that hangs is unknown; the OS disk stands in only where there is none.
        disk = sample.host.disk("user") or (None if "user disk" in sample.faults else sample.host.disk("os"))
        if disk:
            offered["Disk"] = (disk.used_bytes + disk.available_bytes) / 1024
            used["Disk"] = disk.used_bytes / 1024
        return span.offered(offered) | span.used(used)
