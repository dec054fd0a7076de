"""One script gathers the bins of every group, with no bucket for either.

An engine takes about ten times as long to make a bucket for each group and bin, or to run a script in each
group's bucket. It cannot page a script, so the rows are counted first, and taken a stretch of time at once.
"""

import base64
import math
import struct
from collections.abc import Callable, Iterator, Sequence

from elasticsearch.dsl.aggs import ScriptedMetric

from etl.cluster import searching
from etl.cluster.client import Index
from etl.cluster.painless import painless_text
from etl.cluster.queries import Query
from etl.summaries.grouping import Series
from etl.summaries.names import TIMESTAMP
from etl.window import Window

KEY_TYPES = frozenset({"keyword", "boolean"})
"""A script reads keys of these types as an aggregation does."""

# An answer has at most this many numbers, unless a single bin has more. Each takes about 30 bytes.
_MOST_NUMBERS = 600_000


def gather(
    index: Index,
    rows_of: Callable[[Window], Query],
    keys: Sequence[str],
    metrics: Sequence[str],
    bins: Window,
) -> Iterator[Series]:
    """Yield the parts of each group's series: one for each shard and stretch of time."""
    width = len(metrics) + 1
    extent = {"after": bins.after * 1000, "interval": bins.interval * 1000}
    script = ScriptedMetric(
        params={**extent, "time": TIMESTAMP, "keys": list(keys), "metrics": list(metrics)},
        init_script={"source": "state.groups = new HashMap()"},
        map_script={"source": painless_text("series_map")},
        combine_script={"source": painless_text("series_combine")},
        reduce_script={"source": "return states"},
    )
    for rows in _stretches(index, rows_of, bins, _MOST_NUMBERS // width):
        for shard in filter(None, searching.aggregate(index, rows, {"series": script})["series"]["value"]):
            for values, text in shard:
                packed = base64.b64decode(text)
                numbers = struct.unpack(f"<{len(packed) // 8}d", packed)
                places, *sums = (numbers[first::width] for first in range(width))
                yield Series(tuple(values), list(map(int, places)), list(sums))


def _stretches(index: Index, rows_of: Callable[[Window], Query], bins: Window, most: int) -> Iterator[Query]:
    count = searching.count(index, rows_of(bins))
    if count > most and bins.bins > 1:
        # With a fifth to spare, most of the stretches need no further cut.
        step = max(1, math.floor(0.8 * bins.bins * most / count))
        for start in bins.starts[::step]:
            yield from _stretches(index, rows_of, bins.since(start).head(step), most)
    elif count:
        yield rows_of(bins)
