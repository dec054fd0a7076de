"""Finds the stored rows that differ from fresh ones, while reading as few of them as it can."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from etl.cluster.client import Json
from etl.summaries import names
from etl.summaries.layout import DIGEST_LIMIT, Layout, record_count
from etl.summaries.row import BinSums, Comparison, Row
from etl.summaries.store import Hit, Store, rows_in_any
from etl.window import join_bins, snap

# A bin with more rows than this is first compared in ranges of digests, of which few usually differ.
_LARGE_BIN_ROWS = 256
_RANGE_WIDTH = DIGEST_LIMIT // 128
# Engines refuse a query with over 65,536 terms.
_MOST_DIGESTS_LEFT_OUT = 60_000


def compare(
    store: Store, layout: Layout, fresh: Mapping[int, Sequence[Row]], sums: Mapping[int, BinSums]
) -> dict[int, Comparison]:
    """For each bin in `sums`, which are those of the stored rows."""
    if not sums:
        return {}
    agreed = _in_equal_ranges(store, layout.interval, fresh, sums)
    found = _read(store, layout, fresh, list(sums), agreed)
    if agreed and any(found[start].rows != stored.rows for start, stored in sums.items()):
        # The index changed between the searches.
        return _read(store, layout, fresh, list(sums), [])
    return found


def _in_equal_ranges(
    store: Store, interval: int, fresh: Mapping[int, Sequence[Row]], sums: Mapping[int, BinSums]
) -> list[Row]:
    large = [start for start, stored in sums.items() if stored.rows > _LARGE_BIN_ROWS and fresh.get(start)]
    if not (large and store.maps(names.DIGEST)):
        return []
    stored = store.digest_ranges(join_bins(large, interval), _RANGE_WIDTH)
    ranges: dict[tuple[int, int], list[Row]] = defaultdict(list)
    for start in large:
        for row in fresh[start]:
            ranges[start, row.digest // _RANGE_WIDTH].append(row)
    equal = (rows for place, rows in ranges.items() if BinSums.of(rows) == stored.get(place))
    return [row for rows in equal for row in rows][:_MOST_DIGESTS_LEFT_OUT]


def _read(
    store: Store, layout: Layout, fresh: Mapping[int, Sequence[Row]], starts: list[int], agreed: list[Row]
) -> dict[int, Comparison]:
    query: Json = {"bool": {"filter": [rows_in_any(join_bins(starts, layout.interval))]}}
    if agreed:
        query["bool"]["must_not"] = [{"terms": {names.DIGEST: [row.digest for row in agreed]}}]
    found = store.read(query, partial(sort_out, layout, {start: fresh.get(start, ()) for start in starts}))
    for row in agreed:
        found[row.start].equal_ids.add(row.id)
    return found


def sort_out(
    layout: Layout, fresh: Mapping[int, Sequence[Row]], hits: Iterable[Hit]
) -> dict[int, Comparison]:
    """For each bin of `fresh`, which must have those of all the hits."""
    by_id = {row.id: row for rows in fresh.values() for row in rows}
    found = {start: Comparison(set(), []) for start in fresh}
    for start, id, document in hits:
        comparison, twin = found[snap(start, layout.interval)], by_id.get(id)
        stored = (document.get(names.DIGEST), record_count(document))
        if twin and stored == (twin.digest, twin.tally.records):
            comparison.equal_ids.add(id)
        else:
            comparison.differing.append(layout.stored_row(id, start, document))
    return found
