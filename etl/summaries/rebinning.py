"""A rebinner adds summary rows up into longer bins, each of which holds its rows whole."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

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
            buckets, is_steady = self._read(window)
            if is_steady:
                break
        groups: dict[tuple[int, Key], list[Bucket]] = defaultdict(list)
        for bucket in buckets:
            groups[bucket.values[0], tuple(map(key_text, bucket.values[1:-1]))].append(bucket)
        half_done = sorted({bucket.values[0] for bucket in buckets if bucket.figures[-1] is not None})
        chunk = Chunk(window, is_miscounted=bool(half_done) or not is_steady)
        bins: dict[int, list[Tally]] = defaultdict(list)
        for (start, key), parts in sorted(groups.items()):
            chunk.begun[start] = chunk.begun.get(start, 0) + sum(bucket.rows for bucket in parts)
            bins[start].append(self._tally(key, parts, window.interval))
        chunk.bins = {start: Tallies.of(tallies) for start, tallies in bins.items()}
        return chunk, half_done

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

    def _read(self, window: Window) -> tuple[list[Bucket], bool]:
        """Return the buckets, and whether they hold as many rows as there were before and after."""
        rows, spread = self.rows & rows_in(window), self._bucket_fields()
        figures = [
            *(
                Summed(name, How.HIGHEST if kind is Kind.PEAK else How.KNOWN_SUM)
                for name, kind in self.metrics.items()
            ),
            *_COUNTS,
            *(Summed(field) for fields in spread.values() for field in fields.values()),
        ]
        before = self.store.figures(rows, []).rows
        found = self.store.binned(self.rows, window, [*self.keys, names.INTERVAL], figures, self.page_size)
        buckets, is_whole = [], True
        for bucket in found:
            sums = iter(bucket.figures[len(self.metrics) + len(_COUNTS) :])
            own = bucket.figures[: len(self.metrics) + len(_COUNTS)]
            for place, fields in spread.items():
                counted = Distribution({at: round(records) for at in fields if (records := next(sums))})
                is_whole &= counted == (own[place] or 0)
                own[place] = counted or own[place]
            buckets.append(bucket._replace(figures=own))
        is_steady = before == sum(bucket.rows for bucket in buckets) == self.store.figures(rows, []).rows
        return buckets, is_steady and is_whole

    def _bucket_fields(self) -> dict[int, dict[int, str]]:
        """Return the fields of each distribution, by its place. A run may map new ones at any time."""
        places = {name: at for at, name in enumerate(self.metrics) if self.metrics[name] is Kind.DISTRIBUTION}
        mapped = self.store.neighbour(self.store.name).fields.capabilities if places else {}
        return {place: names.bucket_fields(mapped, name) for name, place in places.items()}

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


def _combined(kind: Kind, parts: Sequence[float | None], lengths: list[int], interval: int) -> float:
    known = [(value, length) for value, length in zip(parts, lengths, strict=True) if value is not None]
    if not known:
        return math.nan
    if kind is Kind.PEAK:
        return float(max(value for value, _ in known))
    if kind is Kind.DISTRIBUTION:
        return sum(value for value, _ in known)
    if kind is Kind.LEVEL:
        return math.fsum(value * length for value, length in known) / interval
    return math.fsum(value for value, _ in known)
