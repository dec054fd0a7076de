"""Some calls can hang in the kernel, such as those to a dead mount or a wedged GPU, and so are watched."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from etl.errors import OccupancyError

T = TypeVar("T")


class Watched(Generic[T]):
    """This runs `action` on its own thread. However long a hang lasts, it costs one wait and that thread."""

    def __init__(self, subject: str, action: Callable[[], T]) -> None:
        self._subject = subject
        self._action = action
        self._requests: SimpleQueue[None] = SimpleQueue()
        self._answers: SimpleQueue[T | Exception] = SimpleQueue()
        self._is_overdue = False
        threading.Thread(target=self._serve, name=subject, daemon=True).start()

    def call(self, patience: float) -> T:
        try:
            if self._is_overdue:
                # A late answer describes the past.
                self._answers.get_nowait()
                self._is_overdue = False
            self._requests.put(None)
            answer = self._answers.get(timeout=patience)
        except Empty:
            self._is_overdue = True
            raise OccupancyError(
                f"{self._subject} does not answer, so its values are left out until it does."
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _serve(self) -> None:
        while True:
            self._requests.get()
            try:
                self._answers.put(self._action())
            except Exception as error:
                self._answers.put(error)
