"""One script gathers the bins of every group, with no bucket for either.

An engine takes about ten times as long to make a bucket for each group and bin, or to run a script in each
group's bucket. It cannot page a script, so the rows are weighed first, and taken a stretch of time at once.
"""

import base64
import math
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from elasticsearch.dsl.aggs import ScriptedMetric

from etl.background import one_ahead
from etl.cluster import searching
from etl.cluster.painless import painless_text
from etl.documents import Json
from etl.ranges import Range
from etl.summaries.aggregating import Aggregator
from etl.summaries.grouping import Bucket, Counted, Series, Summed
from etl.summaries.names import TIMESTAMP
from etl.summaries.selection import Selection, Starting
from etl.summaries.store import ENDS
from etl.window import Window

KEY_TYPES = frozenset({"keyword", "boolean"})
"""A script reads keys of these types as an aggregation does."""

# An answer has at most this many numbers, unless one second's rows have more. Each takes about 30 bytes.
_MOST_NUMBERS = 600_000


@dataclass(frozen=True)
class Gatherer:
    """A gatherer yields the parts of each group's series: one for each shard and stretch of time."""

    aggregator: Aggregator
    rows: Selection
    keys: Sequence[str]
    bins: Window

    def sums(self, metrics: Sequence[str]) -> Iterator[Series]:
        width = len(metrics) + 1
        stretches = self._stretches([], lambda found: width * found.rows)
        for values, (places, *sums) in self._gather("series_map", {"metrics": metrics}, width, stretches):
            yield Series(values, list(map(int, places)), sums)

    def counts(self, distribution: str, fields: Mapping[int, str]) -> Iterator[Counted]:
        params = {"distribution": distribution, "buckets": list(fields), "fields": list(fields.values())}
        stretches = self._stretches(
            [Summed(distribution)], lambda found: 3 * min(found.figures[0], found.rows * len(fields))
        )
        for values, columns in self._gather("series_buckets", params, 3, stretches):
            yield Counted(values, *(list(map(int, column)) for column in columns))

    def _gather(
        self, script: str, params: Json, width: int, stretches: Iterator[Selection]
    ) -> Iterator[tuple[tuple[Any, ...], list[Sequence[float]]]]:
        extent = {"after": self.bins.after * 1000, "interval": self.bins.interval * 1000, "time": TIMESTAMP}
        metric = ScriptedMetric(
            params={**params, **extent, "keys": list(map(self.aggregator.field_of, self.keys))},
            init_script={"source": "state.groups = new HashMap()"},
            map_script={"source": painless_text("series_rows") + painless_text(script)},
            combine_script={"source": painless_text("series_combine")},
            reduce_script={"source": "return states"},
        )
        index, queries = self.aggregator.index, map(self.aggregator.query, stretches)
        for answer in one_ahead(searching.aggregate(index, query, {"series": metric}) for query in queries):
            for shard in filter(None, answer["series"]["value"]):
                for values, text in shard:
                    packed = base64.b64decode(text)
                    numbers = struct.unpack(f"<{len(packed) // 8}d", packed)
                    yield tuple(values), [numbers[first::width] for first in range(width)]

    def _stretches(self, figures: list[Summed], weigh: Callable[[Bucket], float]) -> Iterator[Selection]:
        def cut(span: Range) -> Iterator[Selection]:
            rows = self.rows & Starting(*span)
            for found in self.aggregator.buckets(rows, [], [*figures, *ENDS], 1):
                numbers, (first, last) = weigh(found), map(int, found.figures[-2:])
                if numbers > _MOST_NUMBERS and first < last:
                    # With a fifth to spare, most of the stretches need no further cut.
                    step = max(1, math.floor(0.8 * (last - first) * _MOST_NUMBERS / numbers))
                    for part in Range(first, last + 1).cut(range(first, last + 1, step)):
                        yield from cut(part)
                elif numbers:
                    yield rows

        return cut(Range(self.bins.after, self.bins.before))
