"""Computes a window's bins inside the cluster, and decodes them into plain values."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator

from etl.rollup.chunk import Chunk
from etl.rollup.scripted import aggregator
from etl.rollup.scripted.aggregator import MOST_CHUNK_BINS, MOST_PAGE_GROUPS, Tuning
from etl.rollup.source import Source
from etl.summaries.row import Tally
from etl.window import Window

__all__ = ["MOST_CHUNK_BINS", "MOST_PAGE_GROUPS", "ScriptedBinner", "Tuning"]


class ScriptedBinner:
    """A record is counted in `Chunk.records` by the first chunk of `whole_window` that it overlaps."""

    def __init__(self, source: Source, whole_window: Window, now: float, tuning: Tuning) -> None:
        self._aggregator = aggregator.Aggregator(source, whole_window, tuning, warns=False)
        self._layout = struct.Struct(f"<{2 + len(source.profile.metrics)}d")

    def chunks(self, window: Window) -> Iterator[Chunk]:
        return map(self._decode, self._aggregator.chunks(window))

    def _decode(self, packed: aggregator.Chunk) -> Chunk:
        bins = defaultdict(list)
        for key in sorted(packed.groups):
            rows = defaultdict(list)
            for data, members in zip(packed.groups[key], packed.members[key], strict=True):
                for number, count, *values in self._layout.iter_unpack(data):
                    rows[int(number)].append((count, members[int(number)], *values))
            for number, parts in rows.items():
                count, member_sum, *values = map(math.fsum, zip(*parts, strict=True))
                tally = Tally(key, int(count), 0, int(member_sum), tuple(values))
                bins[packed.window.starts[number]].append(tally)
        return Chunk(
            packed.window, packed.records, packed.skipped, dict(sorted(bins.items())), packed.is_miscounted
        )
