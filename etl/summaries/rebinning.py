"""A rebinner adds summary rows up into longer bins, each of which holds its rows whole."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from etl.background import in_background
from etl.distribution import Distribution
from etl.log import log
from etl.metric import Kind, key_text
from etl.summaries import names
from etl.summaries.chunk import Chunk
from etl.summaries.grouping import Bucket, How, Summed
from etl.summaries.row import UNKNOWN_MEMBERS, Key, Tallies, Tally
from etl.summaries.selection import ANY_ROW, Selection, rows_in
from etl.summaries.store import Store
from etl.timetext import format_instant
from etl.window import Window

_ROWS_PER_CHUNK = 50_000
"""This bounds the memory of a chunk, which has at most one tally for each row. One bin is never split."""
_READS = 3
_COUNTS = (
    *map(Summed, (names.COUNT, names.FINE_COUNT, names.PROVISIONAL)),
    Summed(names.SETTLING_COUNT, How.HIGHEST),
)

_Cell = tuple[int, Key]
"""A cell is a group in the bin of that start."""
_Counts = dict[_Cell, dict[int, int]]


@dataclass(frozen=True)
class Rebinner:
    """A tally's `records` is the sum of its rows' counts, and `provisional` likewise.

    Such a sum is no number of records, but it falls exactly when one of the counts does, and a relabel leaves
    a bin's sum as it was. So the rules that protect history apply to it unchanged.
    A metric that none of a tally's rows has is NaN.
    """

    store: Store
    keys: Sequence[str]
    metrics: Mapping[str, Kind]
    assumed_interval: int
    """Rows that record no interval are taken to have this one."""
    rows: Selection = ANY_ROW
    chunk_bins: int = 256
    page_size: int = 2000

    def chunks(self, window: Window) -> Iterator[Chunk]:
        for part in self._parts(window):
            chunk, half_done = self.chunk(part)
            for start in half_done:
                log.warning(
                    "A run left a bin of %s half done, within the bin at %s UTC. Summarize that range again.",
                    *(self.store, format_instant(start)),
                )
            yield chunk

    def chunk(self, window: Window) -> tuple[Chunk, list[int]]:
        """Return the window's bins, and the starts of those that hold a row which is half done."""
        for _ in range(_READS):
            before = self._rows_in(window)
            # The engine gathers these while the client reads the other figures.
            counts = in_background(lambda: self._counts_by_place(window))
            groups = self._groups(window)
            tallies = {
                (start, key): self._tally(key, parts, window.interval)
                for (start, key), parts in groups.items()
            }
            are_whole = [_fill_in(tallies, *own) for own in counts.result().items()]
            rows = {cell: sum(bucket.rows for bucket in parts) for cell, parts in groups.items()}
            if is_steady := all(are_whole) and before == sum(rows.values()) == self._rows_in(window):
                break
        half_done = {start for (start, _), parts in groups.items() if any(map(_is_half_done, parts))}
        chunk = Chunk(window, is_miscounted=bool(half_done) or not is_steady)
        for start, cells in itertools.groupby(sorted(tallies), lambda cell: cell[0]):
            own = list(cells)
            chunk.begun[start] = sum(map(rows.__getitem__, own))
            chunk.bins[start] = Tallies.of(map(tallies.__getitem__, own))
        return chunk, sorted(half_done)

    def _parts(self, window: Window) -> Iterator[Window]:
        """Cut the window into chunks. A half-done bin is one by itself, so that it holds up no other."""
        rows = {start: sums.rows for start, sums in self.store.bins(window).items()}
        half_done = set(self.store.half_done(window))
        after, size = window.after, 0
        for start in window.starts:
            size += rows.get(start, 0)
            is_full = size > _ROWS_PER_CHUNK or start - after >= self.chunk_bins * window.interval
            if start > after and (is_full or not half_done.isdisjoint((start, after))):
                yield replace(window, after=after, before=start)
                after, size = start, rows.get(start, 0)
        if after < window.before:
            yield replace(window, after=after)

    def _rows_in(self, window: Window) -> int:
        return self.store.figures(self.rows & rows_in(window), []).rows

    def _groups(self, window: Window) -> dict[_Cell, list[Bucket]]:
        figures = [
            *(
                Summed(name, How.HIGHEST if kind is Kind.PEAK else How.KNOWN_SUM)
                for name, kind in self.metrics.items()
            ),
            *_COUNTS,
        ]
        groups = defaultdict(list)
        for bucket in self.store.binned(
            self.rows, window, [*self.keys, names.INTERVAL], figures, self.page_size
        ):
            groups[bucket.values[0], tuple(map(key_text, bucket.values[1:-1]))].append(bucket)
        return groups

    def _counts_by_place(self, window: Window) -> dict[int, _Counts]:
        return {
            place: self._counts(name, window)
            for place, (name, kind) in enumerate(self.metrics.items())
            if kind is Kind.DISTRIBUTION
        }

    def _counts(self, distribution: str, window: Window) -> _Counts:
        # A run may map new buckets at any time.
        mapped = self.store.neighbour(self.store.name).fields.capabilities
        fields = names.bucket_fields(mapped, distribution)
        found: _Counts = {}
        for part, length in window.even_parts():
            bins = Window(part.after, part.before, length)
            for values, *columns in self.store.counts(self.rows, self.keys, distribution, fields, bins):
                key = tuple(map(key_text, values))
                for place, bucket, records in zip(*columns, strict=True):
                    counts = found.setdefault((bins.after + place * length, key), {})
                    counts[bucket] = counts.get(bucket, 0) + records
        return found

    def _tally(self, key: Key, buckets: list[Bucket], interval: int) -> Tally:
        """Join a group's buckets, which differ in their interval, or in how they lack a key."""
        lengths = [bucket.values[-1] or self.assumed_interval for bucket in buckets]
        *metrics, counts, fine_counts, provisional, _ = zip(
            *(bucket.figures for bucket in buckets), strict=True
        )
        values = [
            _combined(kind, parts, lengths, interval)
            for kind, parts in zip(self.metrics.values(), metrics, strict=True)
        ]
        return Tally(
            key, round(sum(counts + fine_counts)), round(sum(provisional)), UNKNOWN_MEMBERS, tuple(values)
        )


def _fill_in(tallies: dict[_Cell, Tally], place: int, counts: _Counts) -> bool:
    """Give one distribution its buckets, and say whether they always hold as many records as it counts."""
    is_whole = True
    for cell, tally in tallies.items():
        if (records := tally.values[place]) > 0:
            counted = Distribution(counts.get(cell, {}))
            is_whole &= counted == records
            values = (*tally.values[:place], counted or records, *tally.values[place + 1 :])
            tallies[cell] = tally._replace(values=values)
    return is_whole


def _is_half_done(bucket: Bucket) -> bool:
    return bucket.figures[-1] is not None


def _combined(kind: Kind, parts: Sequence[float | None], lengths: list[int], interval: int) -> float:
    known = [(value, length) for value, length in zip(parts, lengths, strict=True) if value is not None]
    if not known:
        return math.nan
    if kind is Kind.PEAK:
        return float(max(value for value, _ in known))
    if kind is Kind.LEVEL:
        return math.fsum(value * length for value, length in known) / interval
    return math.fsum(value for value, _ in known)
