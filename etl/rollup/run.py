"""One run of the rollup. A dry run, a plan and a real run share everything but the last step."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from functools import partial
from itertools import chain

from etl.background import in_background
from etl.cluster import indices
from etl.log import log
from etl.rollup import lifetimes, patterns
from etl.rollup.cache.changes import ChangeCache
from etl.rollup.chunk import Binner, Chunk
from etl.rollup.guards import check_output
from etl.rollup.job import Job, Mode
from etl.rollup.reconcile import Fresh, Plan
from etl.rollup.regrouping import in_whole_stretches
from etl.rollup.result import Result
from etl.rollup.risks import Risk
from etl.rollup.scope import Scope, find_scope
from etl.rollup.scripted.binner import ScriptedBinner
from etl.rollup.source import Source
from etl.rollup.upkeep import Upkeep
from etl.summaries.row import BinSums, Rows
from etl.summaries.store import Store
from etl.window import Window

# How long a run that is ending lets the chunk in hand finish. Cutting it off is safe, only untidy.
_GRACE_SECONDS = 5


class Run:
    """`result` is current at every moment, so it also tells how far a run got that raised."""

    def __init__(
        self,
        job: Job,
        on_rows: Callable[[Rows], None] = lambda rows: None,
        on_progress: Callable[[Result], None] = lambda result: None,
    ) -> None:
        """A dry run gives `on_rows` each bin's rows, from which `job.layout` makes documents."""
        self.job = job
        self.result = Result(job.window, job.window.after)
        self._on_rows = on_rows
        self._on_progress = on_progress
        self._upkeep: Upkeep | None = None
        self._finishing: Future[None] | None = None
        self._handing_over = threading.Lock()
        self._is_stopped = False
        self._unchanged_until: dict[int, int] = {}
        """Where each stretch that the cache passes over ends, by its start."""

    @property
    def has_begun_writing(self) -> bool:
        return self._upkeep is not None and self._upkeep.has_begun_writing

    def execute(self) -> Result:
        job = self.job
        source = Source.checked(job.input, job.profile, job.is_built_in, job.window)
        extent = lifetimes.extent(source, job.now)
        self._note_source(source, extent)
        store = self._open_store()
        scope = find_scope(job, source, extent, store)
        self.result.window, self.result.done_until = scope.window, scope.window.after
        self.result.quiet_before, self.result.hole = scope.quiet_before, scope.hole
        self._check_input(source, scope)
        window = scope.window.since(scope.first_bin)
        if job.mode is Mode.DRY_RUN:
            self._advance(window.after)
            self._overlapping(self._binner(source, window).chunks(window), self._give_out)
            return self.result
        # The check of the output reads every stored row, so the cache does its own reading meanwhile.
        checking = in_background(
            partial(check_output, job, source, store, scope.window.since(scope.quiet_before))
        )
        cache = ChangeCache.open(job, source, window)
        stored = store.bins(window) if cache and cache.memory.bins else {}
        stretch = checking.result()
        if stretch != window.interval:
            cache = None
        self._upkeep = upkeep = Upkeep(job, source, extent, store, scope, stretch, self.result)
        self._advance(window.after)
        parts = self._parts(window, stored, cache)
        chunks = chain.from_iterable(map(self._binner(source, window).chunks, parts))
        self._overlapping(in_whole_stretches(chunks, stretch), partial(self._keep, store, upkeep, cache))
        if not self._is_stopped:
            self._advance(window.before)
            upkeep.finish()
            if cache and job.mode is Mode.WRITE:
                cache.save()
        return self.result

    def stop(self) -> None:
        """From another thread than `execute`'s. No request begins after this has returned."""
        with self._handing_over:
            self._is_stopped = True
        self._let_chunk_finish()
        for index in (self.job.input, self.job.output):
            index.cluster.close()

    def _note_source(self, source: Source, extent: lifetimes.Extent | None) -> None:
        result, limit = self.result, self.job.max_silence
        result.truncation = source.truncation()
        result.newest_record = extent.newest if extent else None
        result.is_silent = limit is not None and self.job.now - (result.newest_record or 0) > limit

    def _open_store(self) -> Store:
        if self.job.mode is Mode.DRY_RUN:
            return Store(self.job.output, None)
        store = Store.open(self.job.output)
        if store.exists and self.job.mode is Mode.WRITE:
            # A run that was killed may have left writes that no search sees yet.
            indices.refresh(self.job.output)
        return store

    def _check_input(self, source: Source, scope: Scope) -> None:
        # Closing old indices is ordinary, and a run that only carries on has stored rows to tell a loss by.
        if not scope.only_carries_on:
            patterns.check_none_is_closed(source, self.job.origin)
        patterns.check_no_twins(source, scope.window, self.job.now)

    def _binner(self, source: Source, window: Window) -> Binner:
        if self.job.binner:
            return self.job.binner(source, window)
        return ScriptedBinner(source, window, self.job.now, self.job.tuning)

    def _parts(
        self, window: Window, stored: Mapping[int, BinSums], cache: ChangeCache | None
    ) -> list[Window]:
        """What must be computed. The other bins are counted as if they had been."""
        if not (cache and cache.memory.bins):
            return [window]
        parts, agreed = cache.memory.divide(window, stored)
        log.debug("%d of %d bins have not changed, and are not computed.", len(agreed), window.bins)
        starts = [*(part.after for part in parts[1:]), window.before]
        self._unchanged_until = {part.before: start for part, start in zip(parts, starts, strict=True)}
        for known in agreed:
            self.result.records += known.begun
            self.result.skipped += known.skipped
            self.result.rows += known.sums.rows
            self.result.unchanged += known.sums.rows
        return parts

    def _overlapping(self, chunks: Iterable[Chunk], finish: Callable[[Chunk], None]) -> None:
        """Each chunk is finished while the cluster computes the next."""
        try:
            for chunk in chunks:
                if self._finishing:
                    self._finishing.result()
                with self._handing_over:
                    if self._is_stopped:
                        return
                    self._finishing = in_background(partial(finish, chunk))
            if self._finishing:
                self._finishing.result()
        finally:
            self._let_chunk_finish()

    def _let_chunk_finish(self) -> None:
        if self._finishing:
            wait([self._finishing], _GRACE_SECONDS)

    def _give_out(self, chunk: Chunk) -> None:
        for start, tallies in chunk.bins.items():
            self._on_rows(self.job.layout.rows(start, tallies))
        if chunk.is_miscounted:
            self.result.add(Plan(chunk.window, holds=(Risk.MISCOUNTED,)))
        self._count(chunk)

    def _keep(self, store: Store, upkeep: Upkeep, cache: ChangeCache | None, chunk: Chunk) -> None:
        sums = in_background(partial(store.bins, chunk.window))
        layout = self.job.layout
        fresh: Fresh = {start: list(layout.rows(start, tallies)) for start, tallies in chunk.bins.items()}
        upkeep.reconcile(chunk, fresh, sums.result())
        if cache:
            cache.note(chunk, fresh)
        self._count(chunk)

    def _count(self, chunk: Chunk) -> None:
        self.result.records += chunk.records
        self.result.skipped += chunk.skipped
        self.result.rows += sum(map(len, chunk.bins.values()))
        self._advance(self._unchanged_until.get(chunk.window.before, chunk.window.before))

    def _advance(self, until: int) -> None:
        self.result.done_until = until
        self._on_progress(self.result)
