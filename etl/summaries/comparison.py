"""A comparison finds the stored rows that differ from fresh ones, and reads as few of them as it can."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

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

    def _in_equal_ranges(self, fresh: Fresh, sums: Mapping[int, BinSums]) -> list[tuple[Rows, int]]:
        """Return the bin and the place of each row whose whole range of digests is stored already."""
        large = [start for start, stored in sums.items() if stored.rows > _LARGE_BIN_ROWS and start in fresh]
        if not (large and self._store.maps(names.DIGEST)):
            return []
        by_range = (names.TIMESTAMP, Steps(names.DIGEST, _RANGE_WIDTH))
        stored = dict(self._store.sums(self._rows_in(large), by_range))
        agreed: list[tuple[Rows, int]] = []
        for rows in map(fresh.__getitem__, large):
            records, digests = rows.tallies.records, rows.digests
            ranges = defaultdict(list)
            for place, digest in enumerate(digests):
                ranges[digest - digest % _RANGE_WIDTH].append(place)
            for low, places in ranges.items():
                own = BinSums(
                    len(places), sum([records[p] for p in places]), sum([digests[p] for p in places])
                )
                if own == stored.get((rows.start, low)):
                    agreed += [(rows, place) for place in places]
        return agreed[:_MOST_DIGESTS_LEFT_OUT]

    def _read(self, fresh: Fresh, starts: list[int], agreed: list[tuple[Rows, int]]) -> dict[int, Comparison]:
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

        left_out = Among(names.DIGEST, [rows.digests[place] for rows, place in agreed])
        found = self._store.read(self._rows_in(starts) & ~left_out, sort_out)
        for rows, place in agreed:
            found[rows.start].equal_ids.add(rows.ids[place])
        return found
