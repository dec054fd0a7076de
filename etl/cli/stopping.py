"""Gives up waiting for work, on a signal or at a deadline.

The handlers only take note. Python may run one late, while the main thread blocks in a request, and what one
raises can be dropped by a finalizer or leave a lock held. So the work has a thread, and the main one watches.
"""

import contextlib
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from typing import TypeVar

from etl.background import in_background
from etl.errors import ExitCode
from etl.timetext import format_duration

T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 0.1


class Stopped(Exception):
    def __init__(self, reason: str, exit_code: int) -> None:
        super().__init__(reason)
        self.exit_code = exit_code


class Watch:
    def __init__(self, deadline: float | None) -> None:
        self.received: list[int] = []
        self._deadline = deadline
        self._started = time.monotonic()

    def wait_for(self, work: Callable[[], T]) -> T:
        """After Stopped, the work goes on until the caller ends it, or the process exits."""
        future = in_background(work)
        while not self.received:
            if wait([future], _SECONDS_BETWEEN_LOOKS).done:
                return future.result()
            if self._deadline and time.monotonic() - self._started >= self._deadline:
                limit = format_duration(self._deadline)
                raise Stopped(f"the --deadline of {limit} has passed.", ExitCode.FAILED)
        raise Stopped(f"stopped by {signal.Signals(self.received[0]).name}.", 128 + self.received[0])


@contextlib.contextmanager
def watching(signals: Iterable[int], deadline: float | None = None) -> Iterator[Watch]:
    """`deadline` is in seconds from now. Only `wait_for` is ever interrupted, so cleaning up is safe."""
    watch = Watch(deadline)
    before = {number: signal.signal(number, lambda got, _: watch.received.append(got)) for number in signals}
    try:
        yield watch
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
