"""Ends a run early, on a signal or at its deadline."""

import contextlib
import signal
from collections.abc import Iterator
from types import FrameType

from etl.errors import ExitCode
from etl.timetext import format_duration


class Stopped(BaseException):
    """Not an Exception, which HTTP libraries would catch and report as a broken connection."""

    def __init__(self, reason: str, exit_code: int) -> None:
        super().__init__(reason)
        self.exit_code = exit_code


@contextlib.contextmanager
def stoppable(deadline: float | None) -> Iterator[None]:
    """`deadline` is in seconds from now."""

    def stop(number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGALRM:
            raise Stopped(f"the --deadline of {format_duration(deadline or 0)} has passed.", ExitCode.FAILED)
        raise Stopped(f"stopped by {signal.Signals(number).name}.", 128 + number)

    before = {
        number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)
    }
    signal.setitimer(signal.ITIMER_REAL, deadline or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in before.items():
            signal.signal(number, handler)
