"""Computes a window's bins inside the cluster, in pieces that bound the memory on both sides.

There is one kind of search: the scripts take every group of a run of bins at once. What proves too much is
cut in time first, since that also cuts the records to read. A single bin is cut by group, and its peaks by
stretches of time. docs/method.md has the reasons.
"""

from collections.abc import Iterator
from dataclasses import replace

from etl.cluster.client import Json
from etl.cluster.errors import ClusterError, PartialAnswerError, TooLargeError, TooSlowError
from etl.errors import OccupancyError, UsageError
from etl.log import log
from etl.metric import Kind
from etl.rollup.chunk import Chunk
from etl.rollup.scripted.answer import Answer, HugeAmount, Overflow, add_up, decode, joined_bins
from etl.rollup.scripted.huge import huge_amount_error
from etl.rollup.scripted.pace import MOST_CHUNK_BINS, MOST_PAGE_GROUPS, Pace, Tuning
from etl.rollup.scripted.page import ALL_HASHES, Page
from etl.rollup.scripted.request import AGGREGATION, Limits, Requests
from etl.rollup.source import Source
from etl.window import Window

__all__ = ["MOST_CHUNK_BINS", "MOST_PAGE_GROUPS", "ScriptedBinner", "Tuning"]

_MOST_READS = 3
# Every page reads all of a bin's keys, so a cluster that refuses one sixteenth would refuse less too.
_MOST_PAGES_FOR_REFUSALS = 16


class _ChunkTooLongError(Exception):
    """Fewer bins must be asked for."""


class ScriptedBinner:
    """Gives the chunks of any parts of `whole_window`, which decides only where a record is counted."""

    def __init__(self, source: Source, whole_window: Window, now: float, tuning: Tuning) -> None:
        kinds = [column.kind for column in source.profile.columns.values()]
        self._source = source
        self._now = now
        self._peak_columns = kinds.count(Kind.PEAK)
        self._requests = Requests(source, whole_window, now, tuning.stored_scripts)
        self._pace = Pace(tuning, len(kinds))
        self._multi_valued: set[str] = set()

    def chunks(self, window: Window) -> Iterator[Chunk]:
        """Covers `window`, oldest first. A chunk is given only once all of it is known."""
        while window.bins:
            head = window.head(self._pace.bins)
            try:
                yield self._chunk(head)
            except _ChunkTooLongError:
                self._pace.note_too_long(head.bins)
                log.debug("%s is too much at once. Trying chunks of %d bins.", head, self._pace.bins)
            else:
                window = window.since(head.before)

    def _chunk(self, window: Window) -> Chunk:
        limits = self._pace.limits(self._shards_to_read(window))
        for _ in range(_MOST_READS):
            pages = self._read_all(Page.whole(window).by_group(self._pace.pages), limits)
            self._pace.note_chunk(window.bins, pages)
            if is_sound := add_up(pages):
                break
            log.debug("Records changed their groups while %s was read.", window)
        self._warn_of_multi_valued(pages)
        return _joined(window, pages, is_miscounted=not is_sound)

    def _read_all(self, pages: list[Page], limits: Limits) -> list[Answer]:
        answers: list[Answer] = []
        for page in pages:
            answers += self._read(page, limits)
            rows = sum(len(tallies) for answer in answers for tallies in answer.bins.values())
            if rows > limits.most_rows and page.window.bins > 1:
                raise _ChunkTooLongError
        return answers

    def _read(self, page: Page, limits: Limits) -> list[Answer]:
        """The page's groups, in as many answers as it took."""
        try:
            outcome = self._search(page, limits)
        except TooLargeError as refusal:
            return self._read_refused(page, limits, refusal)
        match outcome:
            case Answer():
                return [outcome]
            case HugeAmount():
                raise huge_amount_error(self._source, outcome, self._now)
            case Overflow():
                return self._read_overflowed(page, limits, outcome)

    def _read_overflowed(self, page: Page, limits: Limits, overflow: Overflow) -> list[Answer]:
        # Under the user's --page-size, fewer bins would seldom have fewer groups.
        is_over_page_size = overflow == Overflow.GROUPS and limits.most_groups < limits.most_rows
        if page.window.bins > 1 and not is_over_page_size:
            raise _ChunkTooLongError
        if overflow == Overflow.INSTANTS:
            stretches = [self._read(part, limits) for part in page.by_stretch(4)]
            sums = self._read(page.without_peaks(), limits)
            return [answer.with_peaks_of(stretches, self._peak_columns) for answer in sums]
        if len(page.hashes) > 1:
            return self._read_all(page.by_group(2), limits)
        if is_over_page_size:
            return self._read(page, replace(limits, most_groups=limits.most_rows))
        raise OccupancyError(
            f"{self._source.index.name} has more keys with one hash in {page.window} than a search can hold.",
            "Leave them out with --filter, or group by other fields.",
        )

    def _read_refused(self, page: Page, limits: Limits, refusal: TooLargeError) -> list[Answer]:
        if not _can_shrink(page):
            raise refusal
        log.debug("%s Asking for less.", refusal.cause)
        if isinstance(refusal, TooSlowError):
            self._pace.note_too_slow(page.window.bins, len(ALL_HASHES) // len(page.hashes))
        if page.window.bins > 1:
            raise _ChunkTooLongError
        return self._read_all(page.by_group(4), limits)

    def _search(self, page: Page, limits: Limits) -> Answer | Overflow | HugeAmount:
        index, body = self._source.index, self._requests.body(page, limits)
        if _can_shrink(page):
            return self._decoded(index.search(body, can_shrink=True))
        try:
            return self._decoded(index.search(body))
        except TooLargeError as error:
            if "circuit_breaking_exception" not in error.kinds:
                raise
        # No page is smaller, so the node is short of memory for reasons of its own, which may pass.
        return self._decoded(index.cluster.retrying(lambda: index.search(body), also=(TooLargeError,)))

    def _decoded(self, response: Json) -> Answer | Overflow | HugeAmount:
        value = response["aggregations"].get(AGGREGATION, {}).get("value")
        matches = response["hits"]["total"]["value"]
        outcome = decode(value) if value else None
        if outcome is None or (isinstance(outcome, Answer) and outcome.matched != matches):
            raise PartialAnswerError(
                f"searching {self._source.index} gave a partial answer: it lacks some of its records.",
                "Nothing from that answer was used. Check the cluster's health, then run again.",
            )
        return outcome

    def _shards_to_read(self, window: Window) -> int:
        """The engine can tell without reading a record. This is also where a wrong filter shows."""
        body = {"size": 0, "track_total_hits": False, "query": self._requests.records_of(window).to_dict()}
        try:
            shards = self._source.index.search(body, params={"pre_filter_shard_size": "1"})["_shards"]
        except ClusterError as error:
            if error.status == 400 and self._source.profile.filters:
                fix = "Correct `filter` in the profile, or --filter: each is a query string."
                raise UsageError(error.cause, fix) from None
            raise
        return max(1, int(shards["total"] - shards.get("skipped", 0)))

    def _warn_of_multi_valued(self, pages: list[Answer]) -> None:
        found = {name for page in pages for name in page.multi_valued} - self._multi_valued
        for name in sorted(found):
            log.warning('some records have several values of "%s"; each counts once, by its lowest.', name)
        self._multi_valued |= found


def _can_shrink(page: Page) -> bool:
    return page.window.bins > 1 or len(page.hashes) * _MOST_PAGES_FOR_REFUSALS > len(ALL_HASHES)


def _joined(window: Window, pages: list[Answer], is_miscounted: bool) -> Chunk:
    first = pages[0]
    return Chunk(
        window,
        bins={window.starts[bin]: tallies for bin, tallies in joined_bins(pages).items()},
        begun={start: count for start, count in zip(window.starts, first.begun, strict=True) if count},
        skipped_in={start: count for start, count in zip(window.starts, first.skipped, strict=True) if count},
        is_miscounted=is_miscounted,
    )
