"""Faults say what is wrong with each part of the agent. Months of one fault do not flood a journal."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from etl.errors import OccupancyError
from etl.log import log, scrub

T = TypeVar("T")

# Seconds between two warnings about one part: for a new fault, and for one that stands.
_SOONEST_WARNING = 60
_REMINDER = 3600
_LONGEST_MESSAGE = 1000


@dataclass
class _Warning:
    at: float
    message: str | None
    """It is None once the recovery has been logged."""


class Faults:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._standing: dict[str, str] = {}
        self._warnings: dict[str, _Warning] = {}
        self._lock = threading.Lock()

    def standing(self) -> dict[str, str]:
        with self._lock:
            return dict(self._standing)

    def note(self, part: str, problem: str | None) -> None:
        """Record the state of `part`: its problem, or None if it works."""
        message = printable(scrub(problem))[:_LONGEST_MESSAGE] if problem else None
        with self._lock:
            if message:
                self._standing[part] = message
            else:
                self._standing.pop(part, None)
            is_news = self._is_news(part, message)
        if is_news and message:
            log.warning("%s: %s", part, message)
        elif is_news:
            log.info("%s: working again.", part)

    def attempt(self, part: str, action: Callable[[], T]) -> T | None:
        """Run `action`; whatever it raises becomes the fault of `part`, and stops nothing else."""
        try:
            result = action()
        except Exception as error:
            self.note(part, explain(error))
            return None
        self.note(part, None)
        return result

    def _is_news(self, part: str, message: str | None) -> bool:
        last = self._warnings.get(part)
        if message is None:
            if last is None or last.message is None:
                return False
            last.message = None
            return True
        now = self._clock()
        if last and now - last.at < (_REMINDER if message == last.message else _SOONEST_WARNING):
            return False
        self._warnings[part] = _Warning(now, message)
        return True


def explain(error: Exception) -> str:
    if isinstance(error, OccupancyError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}"


def printable(text: str) -> str:
    """Paths, arguments and JSON escapes can hold lone surrogates, which no output could encode."""
    return text.encode(errors="replace").decode()
