"""Shows how far a long run has come: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

from etl.log import log
from etl.rollup.outcome import Progress
from etl.timetext import format_duration, format_instant

_SECONDS_BETWEEN_LINES = 10


@contextlib.contextmanager
def progress(wants_bar: bool) -> Iterator[Callable[[Progress], None]]:
    if not (wants_bar and log.isEnabledFor(logging.INFO)):
        yield _PlainLines()
        return

    from rich import progress as bars
    from rich.console import Console

    columns = [bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TaskProgressColumn()]
    columns += [bars.TextColumn("ETA"), bars.TimeRemainingColumn()]
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def update(so_far: Progress) -> None:
            done, position = so_far.bins_done, format_instant(so_far.done_until)
            bar.update(task, total=so_far.window.bins, completed=done, description=position)

        yield update


class _PlainLines:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._next_line = 0.0

    def __call__(self, so_far: Progress) -> None:
        now, done, total = time.monotonic(), so_far.bins_done, so_far.window.bins
        if self._first is None:
            self._first = (now, done)
        elif now >= self._next_line and done < total:
            self._next_line = now + _SECONDS_BETWEEN_LINES
            left = (now - self._first[0]) * (total - done) / (done - self._first[1])
            position, eta = format_instant(so_far.done_until), format_duration(round(left))
            log.info(
                "Done up to %s: %d of %d bins (%d%%), ETA %s.", position, done, total, 100 * done / total, eta
            )
