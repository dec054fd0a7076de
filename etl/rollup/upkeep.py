"""Keeps a store in step with a run's chunks: reads what differs, has it reconciled, and writes the plans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from etl.cluster import bulk, indices
from etl.rollup.chunk import Chunk
from etl.rollup.history import Evidence
from etl.rollup.job import Job, Mode
from etl.rollup.lifetimes import Extent
from etl.rollup.reconcile import Fresh, Plan, Reconciler
from etl.rollup.result import Result
from etl.rollup.risks import Overrides, Risk
from etl.rollup.scope import Scope
from etl.rollup.source import Source
from etl.summaries.comparison import compare
from etl.summaries.row import BinSums, Comparison
from etl.summaries.store import RESUME, Note, Store
from etl.summaries.writer import Writer
from etl.window import Window, snap

_MOST_ROWS_READ_AT_ONCE = 50_000
# So many rejections mean that the mapping refuses every row, and going on would only fill memory.
_MOST_REJECTIONS = 10_000


class Upkeep:
    """`stretch` is how many seconds are judged and held as one: a bin, unless the interval is changing."""

    def __init__(
        self,
        job: Job,
        source: Source,
        extent: Extent | None,
        store: Store,
        scope: Scope,
        stretch: int,
        result: Result,
    ) -> None:
        self.has_begun_writing = False
        self._job = job
        self._source = source
        self._extent = extent
        self._store = store
        self._scope = scope
        self._stretch = stretch
        self._result = result
        self._writer = Writer(job.output, job.layout, store.exists)
        self._reconciler = Reconciler(job.layout, job.overrides, job.rewrite)
        # An override is for the window that a person chose, not for wherever long records lead.
        self._quiet_reconciler = Reconciler(job.layout, Overrides())
        oldest = scope.first_stored
        if extent and oldest is not None and oldest + job.window.interval <= extent.earliest_start:
            self._suspect_the_gap()

    def reconcile(self, chunk: Chunk, fresh: Fresh, sums: Mapping[int, BinSums]) -> None:
        """Deals with one chunk, given the sums of its stored bins."""
        if chunk.is_miscounted:
            self._result.add(Plan(chunk.window, holds=(Risk.MISCOUNTED,)))
            return
        evidence = self._evidence(chunk.window)
        for stretches in self._batches(chunk.window, fresh, sums):
            self._carry_out(self._plan(stretches, fresh, sums, evidence))

    def finish(self) -> None:
        result, window = self._result, self._scope.window
        if self._job.mode is Mode.WRITE and (result.written or result.deleted):
            indices.refresh(self._job.output)
        if result.rejected:
            raise bulk.rejection_error(self._job.output, result.rejected)
        note = self._store.note(RESUME)
        if self._job.mode is not Mode.WRITE or not note or not window.after <= note.after < window.before:
            return
        if window.before >= note.before:
            self._store.clear_note(RESUME)
        else:
            self._store.set_note(RESUME, note._replace(after=window.before))

    def _evidence(self, window: Window) -> Evidence:
        source = self._source

        @cache
        def fields_without_values() -> list[str]:
            return source.fields_without_values(source.profile.value_fields, window, self._job.now)

        return Evidence(
            self._extent.earliest_start if self._extent else None,
            source.truncated_fields,
            lambda field: field not in fields_without_values(),
        )

    def _batches(self, window: Window, fresh: Fresh, sums: Mapping[int, BinSums]) -> Iterator[list[Window]]:
        """The window's stretches, in lists that are small enough to read, and all quiet or all not."""
        batch: list[Window] = []
        rows = 0
        for stretch in window.cut_every(self._stretch, self._scope.quiet_before):
            if batch and (rows > _MOST_ROWS_READ_AT_ONCE or stretch.after == self._scope.quiet_before):
                yield batch
                batch, rows = [], 0
            batch.append(stretch)
            rows += sum(sums[start].rows for start in stretch.starts if start in sums)
        yield batch

    def _plan(
        self, stretches: Sequence[Window], fresh: Fresh, sums: Mapping[int, BinSums], evidence: Evidence
    ) -> list[Plan]:
        stored, differing = {}, {}
        for start in (start for stretch in stretches for start in stretch.starts if start in sums):
            rows = fresh.get(start, ())
            if sums[start].matches(BinSums.of(rows)):
                stored[start] = Comparison({row.id for row in rows}, [])
            else:
                differing[start] = sums[start]
        stored |= compare(self._store, self._job.layout, fresh, differing)
        if not self._is_quiet(stretches[0]):
            return self._reconciler.plans(stretches, fresh, stored, evidence)
        if self._extent:
            evidence = replace(evidence, thinned_before=self._extent.earliest_end)
        return self._quiet_reconciler.plans(stretches, fresh, stored, evidence)

    def _is_quiet(self, window: Window) -> bool:
        return window.after < self._scope.quiet_before

    def _carry_out(self, plans: list[Plan]) -> None:
        result = self._result
        if any(Risk.FEWER_RECORDS in plan.holds or Risk.EMPTIED in plan.holds for plan in plans):
            self._suspect_the_gap()
        changes = [plan.changes for plan in plans if plan.changes]
        if self._job.mode is Mode.PLAN:
            result.written += sum(steps.writes for steps in changes)
            result.deleted += sum(len(steps.deletions) for steps in changes)
        else:
            self._writer.create()
            if changes:
                self._begin_writing()
                written = self._writer.apply(changes, self._is_doubtful)
                result.written += written.rows
                result.deleted += written.deleted
                result.rejected |= written.rejected
        for plan in plans:
            if not (plan.holds and self._is_quiet(plan.window)):
                result.add(plan)
        if len(result.rejected) > _MOST_REJECTIONS:
            raise bulk.rejection_error(self._job.output, result.rejected)

    def _begin_writing(self) -> None:
        if self._scope.gap and not self.has_begun_writing:
            note = Note(self._scope.quiet_before, snap(self._job.now, self._job.window.interval))
            self._store.set_note(RESUME, note)
        self.has_begun_writing = True

    def _suspect_the_gap(self) -> None:
        """Records that stored rows count are gone, so others may have gone before any run saw them."""
        gap = self._scope.gap
        if gap and self._extent and self._scope.first_stored is not None:
            last = snap(min(self._extent.earliest_end, self._job.now), gap.interval)
            if last > gap.after:
                self._result.doubtful = replace(gap, before=min(gap.before, last + gap.interval))

    def _is_doubtful(self, start: int) -> bool:
        doubtful = self._result.doubtful
        return doubtful is not None and doubtful.after <= start < doubtful.before
