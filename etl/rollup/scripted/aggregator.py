"""Runs the aggregation over a window, in chunks and pages that bound memory on both sides."""

import binascii
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field

from etl.cluster.client import Json
from etl.cluster.errors import ClusterError, TooLargeError
from etl.cluster.paging import PageSize, composite_buckets, composite_pages
from etl.cluster.queries import key_text
from etl.errors import UsageError
from etl.log import log
from etl.rollup.scripted import query
from etl.rollup.source import Source
from etl.window import Window

MOST_CHUNK_BINS = 256
MOST_PAGE_GROUPS = 2000
# A cell is one metric of one row. This many are held here for one chunk:
_CHUNK_CELLS = 1_500_000
# and this many in the engine for one page, on one shard and on all of them together.
_SHARD_CELLS = 1_200_000
_PAGE_CELLS = 6_000_000
_MOST_REREADS = 2


@dataclass(frozen=True)
class Tuning:
    """None of these changes a value."""

    chunk_bins: int = MOST_CHUNK_BINS
    page_groups: int = MOST_PAGE_GROUPS
    stored_scripts: bool = False


@dataclass
class Chunk:
    window: Window
    records: int = 0
    skipped: int = 0
    groups: dict[tuple[str, ...], list[bytes]] = field(default_factory=dict)
    """The reduce script's packed rows by key; several where a missing key merges with `unknown`."""
    cells: int = 0
    members: dict[tuple[str, ...], list[list[int]]] = field(default_factory=dict)
    is_miscounted: bool = False


class Aggregator:
    def __init__(self, source: Source, window: Window, tuning: Tuning, warns: bool = True) -> None:
        self._warns = warns
        self._source = source
        self._window = window
        self._tuning = tuning
        self._page = PageSize(tuning.page_groups)
        self._multi_valued: set[str] = set()
        # Only a keyword is sure to read the same in a script as in a bucket's key.
        self._tries_one_bucket = bool(source.key_fields) and all(
            source.fields.types(name) <= {"keyword"} for name in source.key_fields
        )
        self._row_cells = len(source.profile.metrics) + 2

    def chunks(self, part: Window | None = None) -> Iterator[Chunk]:
        """Oldest first. A chunk is given only once all its pages have come back whole."""
        remaining, bins = part or self._window, self._tuning.chunk_bins
        while remaining.bins:
            window = remaining.head(bins)
            chunk = self._compute(window)
            if chunk is None:
                bins = max(1, window.bins // 4)
                continue
            if chunk.cells < _CHUNK_CELLS // 3:
                bins = min(2 * bins, self._tuning.chunk_bins)
            # A breaker that tripped once should not slow the rest of a backfill.
            self._page.buckets = min(2 * self._page.buckets, self._tuning.page_groups)
            remaining = remaining.since(window.before)
            if chunk.is_miscounted and self._warns:
                log.warning("records keep changing their groups in %s, so some may be miscounted.", window)
            yield chunk

    def _compute(self, window: Window) -> Chunk | None:
        """None if the chunk has too many rows to hold."""
        rows_per_page = self._rows_per_page(window)
        if self._tries_one_bucket:
            if chunk := self._in_one_bucket(window, rows_per_page):
                return chunk
            log.debug("The groups do not fit in one bucket. Reading them in pages.")
            self._tries_one_bucket = False
        return self._in_pages(window, rows_per_page)

    def _in_one_bucket(self, window: Window, rows_per_page: int) -> Chunk | None:
        """Quicker than a bucket per group, each of which would walk every field with readers of its own."""
        most_groups = min(self._page.buckets, rows_per_page // window.bins)
        body = query.rollup_in_one_bucket(
            self._source, window, self._window, most_groups, self._tuning.stored_scripts
        )
        try:
            answer = self._source.index.search(body)
        except TooLargeError:
            return None
        chunk = Chunk(window)
        bucketed = 0
        for bucket in answer["aggregations"].get(query.GROUPS, {}).get("buckets", ()):
            if result := bucket[query.BINS]["value"]:
                self._add(chunk, [], result)
                bucketed += bucket["doc_count"]
        return chunk if bucketed == answer["hits"]["total"]["value"] else None

    def _in_pages(self, window: Window, rows_per_page: int, rereads: int = 0) -> Chunk | None:
        chunk = Chunk(window)
        key_names = [f"k{place}" for place in range(len(self._source.key_fields))]
        densest_group = window.bins << len(self._source.profile.split)
        self._page.wanted = max(1, rows_per_page // densest_group)
        body = query.rollup(
            self._source, window, self._window, self._multi_valued, self._tuning.stored_scripts
        )
        coming: list[int] | None = None
        bucketed = 0
        matched: list[int] = []
        for answer in composite_pages(self._source.index, body, self._page):
            page = answer["aggregations"][query.GROUPS]
            for bucket in page["buckets"]:
                self._add(chunk, [bucket["key"][name] for name in key_names], bucket[query.BINS]["value"])
                bucketed += bucket["doc_count"]
            matched.append(answer["hits"]["total"]["value"])
            if chunk.cells > _CHUNK_CELLS and window.bins > 1:
                return None
            if coming is not None:
                del coming[: len(page["buckets"])]
            elif 0 < bucketed < matched[-1] / 2 and self._page.wanted < self._page.buckets:
                coming = self._most_rows_by_group(window, page["after_key"]) if "after_key" in page else []
            if coming is not None:
                self._page.wanted = _groups_that_fit(coming, rows_per_page, densest_group)
        # One page is one view of the index, so equal counts prove that no record is in two groups.
        if matched != [bucketed] and self._find_multi_valued(window):
            return self._in_pages(window, rows_per_page, rereads)
        # A record that changed its group between two pages is in both of them, or in neither.
        if not min(matched) <= bucketed <= max(matched):
            if rereads < _MOST_REREADS:
                log.debug("Records changed their groups while %s was read. Reading it again.", window)
                return self._in_pages(window, rows_per_page, rereads + 1)
            chunk.is_miscounted = True
        return chunk

    def _add(self, chunk: Chunk, bucket_key: list[object], result: Json) -> None:
        chunk.records += result["records"]
        chunk.skipped += result["skipped"]
        for (*script_key, side_bits), encoded, members in result["parts"]:
            key = list(map(key_text, bucket_key + script_key))
            sides = (
                split.positive if side_bits >> bit & 1 else split.otherwise
                for bit, split in enumerate(self._source.profile.split.values())
            )
            packed = binascii.a2b_base64(encoded)
            group = (*key, *sides)
            chunk.groups.setdefault(group, []).append(packed)
            chunk.members.setdefault(group, []).append(members)
            chunk.cells += len(packed) // 8

    def _rows_per_page(self, window: Window) -> int:
        """The coordinating node holds every shard's state for a page, so more shards mean smaller pages."""
        profile = self._source.profile
        probe = query.aggregate(query.records_in(profile, window), {})
        try:
            shards = self._source.index.search(probe, params={"pre_filter_shard_size": "1"})["_shards"]
        except ClusterError as error:
            if error.status == 400 and profile.filter:
                raise UsageError(
                    error.cause, "Correct `filter` in the profile: it is a query string."
                ) from None
            raise
        active: int = max(1, shards["total"] - shards.get("skipped", 0))
        return min(_SHARD_CELLS, _PAGE_CELLS // active) // self._row_cells

    def _most_rows_by_group(self, window: Window, after_key: Json) -> list[int]:
        """An upper bound for each remaining group, so that sparse ones can share a page."""
        body = query.lifetimes(self._source, window, self._multi_valued, self._tuning.stored_scripts)
        body["aggs"][query.GROUPS]["composite"]["after"] = copy.copy(after_key)
        parts = 1 << len(self._source.profile.split)
        bounds = []
        for bucket in composite_buckets(self._source.index, body):
            start, end, records = bucket["start"], bucket["end"], bucket["doc_count"]
            rows = window.bins * min(parts, records)
            if start["count"] == end["count"] == records:
                # A lifetime touches at most two bins more than its length.
                bin_length = window.interval * 1000
                total_life = max(0, end["sum"] - start["sum"], end["max"] - start["max"])
                rows = min(rows, int(total_life / bin_length) + 2 * records)
            bounds.append(rows)
        return bounds

    def _find_multi_valued(self, window: Window) -> bool:
        """True if a key newly turns out to have several values in one record."""
        found = set(multi_valued_fields(self._source, window)) - self._multi_valued
        for name in sorted(found):
            log.warning('some records have several values of "%s"; each counts once, under its lowest.', name)
        self._multi_valued |= found
        return bool(found)


def multi_valued_fields(source: Source, window: Window) -> list[str]:
    if not source.key_fields:
        return []
    counts = source.index.search(query.value_counts(source, window))["aggregations"]
    return [
        name
        for place, name in enumerate(source.key_fields)
        if counts[str(place)]["values"]["value"] > counts[str(place)]["doc_count"]
    ]


def _groups_that_fit(rows_by_group: list[int], rows: int, densest_group: int) -> int:
    for fitting, needed in enumerate(rows_by_group):
        rows -= needed
        if rows < 0:
            return max(1, fitting)
    # Room for groups that have appeared since, and for a short page to show that it is the last.
    return len(rows_by_group) + max(1, rows // densest_group)
