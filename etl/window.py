"""Ranges of whole bins. All times are seconds since the Unix epoch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from etl.errors import UsageError
from etl.timetext import format_duration, format_instant, parse_duration, parse_time

MOST_BINS = 10_000_000
LONGEST_INTERVAL = 366 * 86400


@dataclass(frozen=True)
class Ruler:
    """A ruler says where bins begin: at the multiples of `interval`, on the clock of UTC or of a zone.

    With a zone, `interval` is a number of days, and a bin is longer or shorter where the clocks change.
    """

    interval: int
    zone: tzinfo | None = None

    def floor(self, instant: float) -> int:
        return self._edge(self._number(instant))

    def ceil(self, instant: float) -> int:
        return start if (start := self.floor(instant)) == instant else self.end_of(start)

    def end_of(self, start: int, bins: int = 1) -> int:
        """Return the end of so many bins, of which the first holds `start`."""
        return self._edge(self._number(start) + bins)

    def starts(self, after: float, before: float) -> Sequence[int]:
        """List the starts of the bins that the time from `after` to `before` touches."""
        if self.zone is None:
            return range(self.floor(after), self.ceil(before), self.interval)
        # A zone that has skipped a day has one edge twice.
        return sorted(set(map(self._edge, range(self._number(after), self._number(self.ceil(before))))))

    def window(self, after: float, before: float) -> "Window":
        """Return the whole bins that a time touches."""
        return Window(self.floor(after), self.ceil(before), self.interval, self.zone)

    def _number(self, instant: float) -> int:
        # No zone is a day ahead of UTC, so the bin is this one or one of the two before it.
        number = int(instant // self.interval) + (self.zone is not None)
        while self._edge(number) > instant:
            number -= 1
        return number

    def _edge(self, number: int) -> int:
        seconds = number * self.interval
        return seconds if self.zone is None else _on_clock_of(self.zone, seconds)


@lru_cache(maxsize=100_000)
def _on_clock_of(zone: tzinfo, seconds: int) -> int:
    """Return when a zone's clock first shows, or passes, what UTC's shows at `seconds`."""
    return int((datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=seconds)).timestamp())


@dataclass(frozen=True)
class Window:
    """The bins that start in [after, before); both are edges of its ruler."""

    after: int
    before: int
    interval: int
    zone: tzinfo | None = None
    """Only a tier of local days has one."""

    @property
    def ruler(self) -> Ruler:
        return Ruler(self.interval, self.zone)

    @property
    def bins(self) -> int:
        return len(self.starts) if self.zone else (self.before - self.after) // self.interval

    @cached_property
    def starts(self) -> Sequence[int]:
        if self.zone:
            return self.ruler.starts(self.after, self.before)
        return range(self.after, self.before, self.interval)

    def head(self, bins: int) -> "Window":
        end = self.ruler.end_of(self.after, bins) if self.zone else self.after + bins * self.interval
        return replace(self, before=min(self.before, end))

    def since(self, instant: float) -> "Window":
        """The same end, starting at the bin that holds `instant`."""
        return replace(self, after=min(self.before, self.ruler.floor(max(instant, 0))))

    def cut_every(self, seconds: int, *more_edges: int) -> list["Window"]:
        """Its parts between the multiples of `seconds`. All edges must be those of bins."""
        multiples = Ruler(seconds, self.zone).starts(self.after, self.before)
        inner = {edge for edge in (*multiples, *more_edges) if self.after < edge < self.before}
        edges = sorted({self.after, *inner, self.before})
        return [replace(self, after=after, before=before) for after, before in pairwise(edges)]

    def even_parts(self) -> Iterator[tuple["Window", int]]:
        """Yield each run of bins that are equally long, with that length."""
        if self.zone is None:
            yield self, self.interval
            return
        for length, alike in groupby(pairwise([*self.starts, self.before]), lambda bin: bin[1] - bin[0]):
            bins = list(alike)
            yield replace(self, after=bins[0][0], before=bins[-1][1]), length

    def __str__(self) -> str:
        return f"{format_instant(self.after)} to {format_instant(self.before)}"


def snap(instant: float, interval: int) -> int:
    return int(instant // interval) * interval


def parse_interval(text: str) -> int:
    seconds = parse_duration(text, "--interval")
    if not 1 <= seconds <= LONGEST_INTERVAL or not seconds.is_integer():
        raise UsageError(f'--interval "{text}" must be a whole number of seconds, from 1s to 366d.')
    return int(seconds)


def parse_edge(text: str, option: str, now: float, zone: tzinfo | None) -> float:
    """Read a window's end. A date alone is a day of the bins' zone, and a time with no offset is UTC."""
    return parse_time(text, option, now, zone if zone and ":" not in text else UTC)


def resolve_window(after: str, before: str, interval: str, now: float, zone: tzinfo | None = None) -> Window:
    step = parse_interval(interval)
    ruler = Ruler(step, zone)
    first, last = parse_edge(after, "--after", now, zone), parse_edge(before, "--before", now, zone)
    if first > now:
        raise UsageError(f'--after "{after}" is in the future.', "Times without an offset are UTC.")
    end = ruler.floor(min(last, now))
    window = Window(ruler.floor(max(first, 0)), ruler.end_of(end) if now - last < step else end, step, zone)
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


def join_bins(starts: Iterable[int], interval: int, zone: tzinfo | None = None) -> list[Window]:
    """Runs of adjacent bins, for messages."""
    runs: list[Window] = []
    for start in sorted(starts):
        end = Ruler(interval, zone).end_of(start)
        if runs and runs[-1].before == start:
            runs[-1] = replace(runs[-1], before=end)
        else:
            runs.append(Window(start, end, interval, zone))
    return runs
