"""The agent takes samples on a schedule, and hands each to every output."""

import contextlib
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from queue import Empty, SimpleQueue

from etl.log import log
from etl.node.faults import Faults
from etl.node.outputs import Output
from etl.node.sample import Gpu, Host, Neuron, Sample

SHORTEST_PERIOD = 0.1
"""This is in seconds. The kernel counts CPU time in hundredths, so less would be mostly rounding."""
_FIRST_PERIOD = 1.0
# A signal does not always wake the main thread, and its handler runs only once that is awake.
_LONGEST_SLEEP = 1.0


@dataclass(frozen=True)
class Probes:
    host: Callable[[], Host]
    gpus: Callable[[], tuple[Gpu, ...] | None] = lambda: None
    neuron: Callable[[], Neuron | None] = lambda: None


class Stop:
    """This is a request to stop. It is not an Event, whose lock can deadlock a signal handler."""

    def __init__(self) -> None:
        self._requests: SimpleQueue[None] = SimpleQueue()

    def request(self, *_: object) -> None:
        self._requests.put(None)

    def on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self.request)

    def wait(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        while True:
            with contextlib.suppress(Empty):
                self._requests.get(timeout=min(max(end - time.monotonic(), 0), _LONGEST_SLEEP))
                return True
            if time.monotonic() >= end:
                return False


class Agent:
    """The host probe must have been primed just before."""

    def __init__(
        self, pool: str, node: str, probes: Probes, outputs: Sequence[Output], faults: Faults
    ) -> None:
        self._pool = pool
        self._node = node
        self._probes = probes
        self._outputs = outputs
        self._faults = faults
        self._deliveries = {output.name: output.delivery for output in outputs if output.delivery}
        self._sampled_at = time.monotonic()

    def once(self, period: float) -> Sample:
        time.sleep(min(period, _FIRST_PERIOD))
        return self.step()

    def run(self, period: float, stop: Stop) -> None:
        due = self._sampled_at + min(period, _FIRST_PERIOD)
        while not stop.wait(due - time.monotonic()):
            self.step()
            due += period
            # Samples that a stall has cost are not made up in a burst.
            if due < self._sampled_at + period / 2:
                due = self._sampled_at + period
        if time.monotonic() - self._sampled_at >= SHORTEST_PERIOD:
            self.step()

    def step(self) -> Sample:
        now, moment = time.monotonic(), datetime.now(UTC)
        seconds, self._sampled_at = now - self._sampled_at, now
        sample = Sample(
            moment,
            seconds,
            self._pool,
            self._node,
            self._faults.attempt("host", self._probes.host) or Host(),
            self._faults.attempt("nvidia", self._probes.gpus),
            self._faults.attempt("neuron", self._probes.neuron),
            {name: delivery.backlog() for name, delivery in self._deliveries.items()},
            self._faults.standing(),
        )
        for output in self._outputs:
            self._faults.attempt(f"{output.name} output", partial(output.emit, sample))
        return sample

    def close(self) -> bool:
        """Flush every output, side by side. Say whether nothing was ever lost."""
        for output in self._outputs:
            self._faults.attempt(f"{output.name} shutdown", output.close)
        for delivery in self._deliveries.values():
            delivery.close()
        is_whole = True
        for name, delivery in self._deliveries.items():
            delivery.wait()
            backlog = delivery.backlog()
            if lost := backlog.queued + backlog.dropped:
                log.warning("%s: %s of %s items were not delivered.", name, lost, lost + backlog.sent)
                is_whole = False
        return is_whole
