"""A comparison finds the stored rows that differ from fresh ones, and reads as few of them as it can."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from etl.summaries import names
from etl.summaries.decoding import Decoder, record_count
from etl.summaries.factory import DIGEST_LIMIT
from etl.summaries.grouping import Steps
from etl.summaries.row import BinSums, Comparison, Rows
from etl.summaries.selection import Among, Selection, rows_in
from etl.summaries.store import Hit, Store
from etl.window import Ruler, join_bins

# A bin with more rows than this is first compared in ranges of digests, of which few usually differ.
_LARGE_BIN_ROWS = 256
_RANGE_WIDTH = DIGEST_LIMIT // 128
_MOST_DIGESTS_LEFT_OUT = 60_000

Fresh = Mapping[int, Rows]
"""The rows of each bin that has some stand under its start."""
_Place = tuple[Rows, int]


class Comparer:
    def __init__(self, store: Store, decoder: Decoder, ruler: Ruler) -> None:
        self._store = store
        self._decoder = decoder
        self._ruler = ruler

    def compare(self, fresh: Fresh, sums: Mapping[int, BinSums]) -> dict[int, Comparison]:
        """Compare each bin in `sums`, which are those of the stored rows."""
        equal = {
            start for start, stored in sums.items() if start in fresh and stored.matches(fresh[start].sums)
        }
        others = {start: stored for start, stored in sums.items() if start not in equal}
        agreed = self._in_equal_ranges(fresh, others)
        found = self._read(fresh, list(others), agreed) if others else {}
        if agreed and any(found[start].rows != stored.rows for start, stored in others.items()):
            # The index changed between the searches.
            found = self._read(fresh, list(others), [])
        return found | {start: Comparison(set(fresh[start].ids), []) for start in equal}

    def _rows_in(self, starts: list[int]) -> Selection:
        return rows_in(*join_bins(starts, self._ruler.interval, self._ruler.zone))

    def _in_equal_ranges(self, fresh: Fresh, sums: Mapping[int, BinSums]) -> list[_Place]:
        """Find the rows whose whole range of digests is stored already, and then the single ones."""
        large = [start for start, stored in sums.items() if stored.rows > _LARGE_BIN_ROWS and start in fresh]
        if not (large and self._store.maps(names.DIGEST)):
            return []
        agreed: list[_Place] = []
        doubted: dict[int, Sequence[int]] = {start: range(len(fresh[start])) for start in large}
        for width in (_RANGE_WIDTH, 1):
            by_range = (names.TIMESTAMP, Steps(names.DIGEST, width))
            stored = dict(self._store.sums(self._rows_in(large) & ~_having_digests(agreed), by_range))
            for start, places in doubted.items():
                equal, doubted[start] = _sort_by_range(fresh[start], places, width, stored)
                agreed += [(fresh[start], place) for place in equal]
            if not 0 < len(agreed) < _MOST_DIGESTS_LEFT_OUT:
                break
        return agreed[:_MOST_DIGESTS_LEFT_OUT]

    def _read(self, fresh: Fresh, starts: list[int], agreed: list[_Place]) -> dict[int, Comparison]:
        expected = {
            id: figures
            for rows in filter(None, map(fresh.get, starts))
            for id, *figures in zip(rows.ids, rows.digests, rows.tallies.records, strict=True)
        }

        def sort_out(hits: Iterable[Hit]) -> dict[int, Comparison]:
            found = {start: Comparison(set(), []) for start in starts}
            for hit in hits:
                comparison = found[self._ruler.floor(hit.start)]
                if expected.get(hit.id) == [hit.document.get(names.DIGEST), record_count(hit.document)]:
                    comparison.equal_ids.add(hit.id)
                else:
                    comparison.differing.append(self._decoder.row(hit))
            return found

        found = self._store.read(self._rows_in(starts) & ~_having_digests(agreed), sort_out)
        for rows, place in agreed:
            found[rows.start].equal_ids.add(rows.ids[place])
        return found


def _having_digests(places: list[_Place]) -> Selection:
    return Among(names.DIGEST, [rows.digests[place] for rows, place in places])


def _sort_by_range(
    rows: Rows, places: Sequence[int], width: int, stored: Mapping[tuple[int, ...], BinSums]
) -> tuple[list[int], list[int]]:
    """Divide some rows into those whose range of digests has the `stored` sums, and the others."""
    records, digests = rows.tallies.records, rows.digests
    ranges = defaultdict(list)
    for place in places:
        ranges[digests[place] - digests[place] % width].append(place)
    equal: list[int] = []
    unequal: list[int] = []
    for low, own in ranges.items():
        sums = BinSums(len(own), sum([records[p] for p in own]), sum([digests[p] for p in own]))
        (equal if sums == stored.get((rows.start, low)) else unequal).extend(own)
    return equal, unequal
