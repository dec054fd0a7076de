"""Bins summary rows. Each lies wholly within one coarse bin, so the engine's own sums are exact enough."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from etl.cluster.client import Json
from etl.cluster.paging import PageSize, composite_pages
from etl.cluster.queries import key_text
from etl.log import log
from etl.metric import Kind
from etl.rollup.chunk import Chunk
from etl.summaries import names
from etl.summaries.row import UNKNOWN_MEMBERS, Key, Tallies, Tally
from etl.summaries.store import rows_in
from etl.tiers.tier import Tier
from etl.timetext import format_instant
from etl.window import Window

_ROWS_PER_CHUNK = 50_000
"""Bounds the memory of a chunk, which has at most one tally for each row. One bin is never split."""
_READS = 3
_COUNTS = (names.COUNT, names.FINE_COUNT, names.PROVISIONAL, names.SETTLING_COUNT)


@dataclass(frozen=True)
class RowBinner:
    """A tally's `records` is the sum of its rows' counts, and `provisional` likewise.

    Such a sum is no number of records, but it falls exactly when one of the counts does, and a relabel leaves
    a bin's sum as it was. So the rules that protect history apply to it unchanged.
    A metric that none of a tally's rows has is NaN.
    """

    tier: Tier
    keys: Sequence[str]
    metrics: Mapping[str, Kind]
    chunk_bins: int = 256
    page_size: int = 2000

    def chunks(self, window: Window) -> Iterator[Chunk]:
        for part in self._parts(window):
            yield self._chunk(part)

    def _parts(self, window: Window) -> Iterator[Window]:
        """A half-done bin is a part of its own, so that it holds up no other."""
        rows = {start: sums.rows for start, sums in self.tier.store.bins(window).items()}
        half_done = set(self.tier.store.half_done(window))
        after, size = window.after, 0
        for start in window.starts:
            size += rows.get(start, 0)
            is_full = size > _ROWS_PER_CHUNK or start - after >= self.chunk_bins * window.interval
            if start > after and (is_full or not half_done.isdisjoint((start, after))):
                yield replace(window, after=after, before=start)
                after, size = start, rows.get(start, 0)
        if after < window.before:
            yield replace(window, after=after)

    def _chunk(self, window: Window) -> Chunk:
        for _ in range(_READS):
            buckets, is_steady = self._read(window)
            if is_steady:
                break
        groups: dict[tuple[int, Key], list[Json]] = defaultdict(list)
        for bucket in buckets:
            key = tuple(key_text(bucket["key"][f"key {place}"]) for place in range(len(self.keys)))
            groups[bucket["key"]["start"] // 1000, key].append(bucket)
        half_done = {start for (start, _), parts in groups.items() if _has(parts, names.SETTLING_COUNT)}
        for start in sorted(half_done):
            log.warning(
                "A run left a bin of %s half done, within the bin at %s UTC. Summarize that range again.",
                *(self.tier.index, format_instant(start)),
            )
        chunk = Chunk(window, is_miscounted=bool(half_done) or not is_steady)
        bins: dict[int, list[Tally]] = defaultdict(list)
        for (start, key), parts in sorted(groups.items()):
            chunk.begun[start] = chunk.begun.get(start, 0) + sum(bucket["doc_count"] for bucket in parts)
            bins[start].append(self._tally(key, parts, window.interval))
        chunk.bins = {start: Tallies.of(tallies) for start, tallies in bins.items()}
        return chunk

    def _read(self, window: Window) -> tuple[list[Json], bool]:
        """The buckets, and whether their pages agree on the number of rows, as they do if none moved."""
        fields = {f"key {place}": self.tier.schema.keys[key] for place, key in enumerate(self.keys)}
        sources = [
            {
                "start": {
                    "date_histogram": {"field": names.TIMESTAMP, "fixed_interval": f"{window.interval}s"}
                }
            },
            *(
                {name: {"terms": {"field": field, "missing_bucket": True}}}
                for name, field in (fields | {names.INTERVAL: names.INTERVAL}).items()
            ),
        ]
        figures = {f"metric {place}": name for place, name in enumerate(self.metrics)}
        figures |= {f"of {name}": name for name in _COUNTS}
        inner = {name: {"stats": {"field": field}} for name, field in figures.items()}
        groups = {"composite": {"sources": sources}, "aggs": inner}
        body = {"size": 0, "track_total_hits": True, "query": rows_in(window), "aggs": {"groups": groups}}
        buckets, totals = [], set()
        for page in composite_pages(self.tier.index, body, PageSize(self.page_size)):
            buckets += page["aggregations"]["groups"]["buckets"]
            totals.add(page["hits"]["total"]["value"])
        return buckets, totals == {sum(bucket["doc_count"] for bucket in buckets)}

    def _tally(self, key: Key, buckets: list[Json], interval: int) -> Tally:
        """A group has several buckets if its rows differ in their interval, or in how they lack a key."""
        lengths = [bucket["key"][names.INTERVAL] or self.tier.assumed_interval for bucket in buckets]
        values = tuple(
            _combined(kind, [bucket[f"metric {place}"] for bucket in buckets], lengths, interval)
            for place, kind in enumerate(self.metrics.values())
        )
        records = _sum(buckets, names.COUNT) + _sum(buckets, names.FINE_COUNT)
        return Tally(key, records, _sum(buckets, names.PROVISIONAL), UNKNOWN_MEMBERS, values)


def _combined(kind: Kind, parts: list[Json], lengths: list[int], interval: int) -> float:
    known = [(stats, length) for stats, length in zip(parts, lengths, strict=True) if stats["count"]]
    if not known:
        return math.nan
    if kind is Kind.PEAK:
        return float(max(stats["max"] for stats, _ in known))
    if kind is Kind.LEVEL:
        return math.fsum(stats["sum"] * length for stats, length in known) / interval
    return math.fsum(stats["sum"] for stats, _ in known)


def _sum(buckets: list[Json], name: str) -> int:
    return sum(round(bucket[f"of {name}"]["sum"] or 0) for bucket in buckets)


def _has(buckets: list[Json], name: str) -> bool:
    return any(bucket[f"of {name}"]["count"] for bucket in buckets)
