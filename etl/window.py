"""Ranges of whole bins. All times are seconds since the Unix epoch."""

from dataclasses import dataclass, replace
from itertools import pairwise

from etl.errors import UsageError
from etl.timetext import format_duration, format_instant, parse_duration, parse_time

MOST_BINS = 10_000_000
LONGEST_INTERVAL = 366 * 86400


@dataclass(frozen=True)
class Window:
    """The bins that start in [after, before); both are multiples of `interval`."""

    after: int
    before: int
    interval: int

    @property
    def bins(self) -> int:
        return (self.before - self.after) // self.interval

    @property
    def starts(self) -> range:
        return range(self.after, self.before, self.interval)

    def head(self, bins: int) -> "Window":
        return replace(self, before=min(self.before, self.after + bins * self.interval))

    def since(self, instant: float) -> "Window":
        """The same end, starting at the bin that holds `instant`."""
        return replace(self, after=min(self.before, snap(max(instant, 0), self.interval)))

    def cut_every(self, seconds: int, *more_edges: int) -> list["Window"]:
        """Its parts between the multiples of `seconds`. All edges must be those of bins."""
        multiples = range(snap(self.after, seconds), self.before, seconds)
        inner = {edge for edge in (*multiples, *more_edges) if self.after < edge < self.before}
        edges = sorted({self.after, *inner, self.before})
        return [Window(after, before, self.interval) for after, before in pairwise(edges)]

    def __str__(self) -> str:
        return f"{format_instant(self.after)} to {format_instant(self.before)}"


def snap(instant: float, interval: int) -> int:
    return int(instant // interval) * interval


def parse_interval(text: str) -> int:
    seconds = parse_duration(text, "--interval")
    if not 1 <= seconds <= LONGEST_INTERVAL or not seconds.is_integer():
        raise UsageError(f'--interval "{text}" must be a whole number of seconds, from 1s to 366d.')
    return int(seconds)


def resolve_window(after: str, before: str, interval: str, now: float) -> Window:
    step = parse_interval(interval)
    first, last = parse_time(after, "--after", now), parse_time(before, "--before", now)
    if first > now:
        raise UsageError(f'--after "{after}" is in the future.', "Times without an offset are UTC.")
    end = snap(min(last, now), step) + (step if now - last < step else 0)
    window = Window(snap(max(first, 0), step), end, step)
    if window.bins < 1 or first > last:
        raise UsageError(
            f'the window from --after "{after}" to --before "{before}" is empty: '
            f"it holds no {format_duration(step)} bin.",
            "--after is the earlier end. Both snap down to a multiple of --interval.",
        )
    return check_size(window)


def check_size(window: Window) -> Window:
    if window.bins > MOST_BINS:
        raise UsageError(
            f"the window {window} has {window.bins:,} bins; the limit is {MOST_BINS:,}.",
            "Shorten it, or lengthen --interval.",
        )
    return window


def join_bins(starts: list[int], interval: int) -> list[Window]:
    """Runs of adjacent bins, for messages."""
    runs: list[Window] = []
    for start in sorted(starts):
        if runs and runs[-1].before == start:
            runs[-1] = replace(runs[-1], before=start + interval)
        else:
            runs.append(Window(start, start + interval, interval))
    return runs
