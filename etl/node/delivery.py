"""A delivery is a bounded queue before anything that can be slow or down, so that sampling never waits."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from etl.node.faults import Faults, explain
from etl.node.sample import Backlog

T = TypeVar("T")

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0
_LAST_TRIES = 3


@dataclass(frozen=True)
class Receipt(Generic[T]):
    """A receipt says what became of a batch. What it does not mention has arrived."""

    again: Sequence[T] = ()
    rejected: int = 0
    problem: str | None = None
    retry_after: float = 0.0
    """The receiver asked to be left alone for so many seconds."""


@dataclass(frozen=True)
class Limits:
    queue: int
    batch: int
    flush_seconds: float | None = 10.0


class Delivery(Generic[T]):
    """A delivery sends in order, from its own thread. A batch whose `send` raises is tried again, whole."""

    def __init__(
        self, name: str, send: Callable[[list[T]], Receipt[T]], limits: Limits, faults: Faults
    ) -> None:
        self._name = name
        self._send = send
        self._limits = limits
        self._faults = faults
        self._queue: deque[T] = deque()
        self._in_flight = self._sent = self._dropped = 0
        self._closed_at: float | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, items: Iterable[T]) -> None:
        with self._changed:
            self._queue.extend(items)
            has_overflowed = self._trim()
            self._changed.notify()
        problem = f"it is full at {self._limits.queue:,} items, so the oldest are dropped."
        self._faults.note(f"{self._name} queue", problem if has_overflowed else None)

    def backlog(self) -> Backlog:
        with self._changed:
            return Backlog(len(self._queue) + self._in_flight, self._sent, self._dropped)

    def close(self) -> None:
        """Begin the last tries for what is queued."""
        with self._changed:
            self._closed_at = time.monotonic()
            self._changed.notify()

    def wait(self) -> None:
        self._thread.join(self._flush_seconds_left())

    def _flush_seconds_left(self) -> float | None:
        if self._closed_at is None or self._limits.flush_seconds is None:
            return None
        return max(0.0, self._closed_at + self._limits.flush_seconds - time.monotonic())

    def _trim(self) -> bool:
        excess = max(0, len(self._queue) - self._limits.queue)
        for _ in range(excess):
            self._queue.popleft()
        self._dropped += excess
        return excess > 0

    def _run(self) -> None:
        pause, last_tries = _FIRST_PAUSE, _LAST_TRIES
        while batch := self._take():
            receipt = self._attempt(batch)
            if len(receipt.again) < len(batch):
                pause, last_tries = _FIRST_PAUSE, _LAST_TRIES
            if not receipt.again:
                continue
            last_tries -= self._closed_at is not None
            if not last_tries or not self._rest(pause, receipt.retry_after):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _take(self) -> list[T]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed_at is not None)
            self._in_flight = min(len(self._queue), self._limits.batch)
            return [self._queue.popleft() for _ in range(self._in_flight)]

    def _attempt(self, batch: list[T]) -> Receipt[T]:
        try:
            receipt = self._send(batch)
        except Exception as error:
            receipt = Receipt(again=batch, problem=explain(error))
        self._faults.note(self._name, receipt.problem)
        with self._changed:
            self._in_flight = 0
            self._sent += len(batch) - len(receipt.again) - receipt.rejected
            self._dropped += receipt.rejected
            self._queue.extendleft(reversed(receipt.again))
            self._trim()
        return receipt

    def _rest(self, pause: float, retry_after: float) -> bool:
        """Wait to try again. Closing cuts only our own pause; return False if the receiver's outlasts it."""
        earliest = time.monotonic() + max(retry_after, _FIRST_PAUSE)
        # The jitter keeps a pool's nodes from coming back at the same moment.
        seconds = max(retry_after, pause * random.uniform(0.5, 1))
        with self._changed:
            self._changed.wait_for(lambda: self._closed_at is not None, seconds)
        owed, left = max(0.0, earliest - time.monotonic()), self._flush_seconds_left()
        if left is not None and owed >= left:
            return False
        time.sleep(owed)
        return True
