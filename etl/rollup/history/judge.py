"""The judge reads the stored rows that differ from a chunk's, and has the reconciler plan each block."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from etl.rollup.computing import Computed
from etl.rollup.history.evidence import Evidence
from etl.rollup.history.reconcile import Plan, Reconciler
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.comparison import Comparer
from etl.summaries.row import BinSums
from etl.window import Window

_MOST_ROWS_READ_AT_ONCE = 50_000


class Verdict(NamedTuple):
    plans: list[Plan]
    doubtful: Window | None = None
    """These bins were missed, and their records may have begun to expire before any run saw them."""


class Judge:
    def __init__(self, job: AnyJob, prepared: Prepared) -> None:
        self._job = job
        self._prepared = prepared
        self._comparer = Comparer(job.store, job.decoder, job.window.ruler)
        self._reconciler = Reconciler(job)
        self._has_seen_loss = prepared.scope.outlasts(job.source.extent)

    def verdicts(self, computed: Computed) -> Iterator[Verdict]:
        """Judge a chunk, in batches whose stored rows fit in memory."""
        window, recall = computed.chunk.window, self._prepared.recall
        if computed.chunk.is_miscounted:
            yield Verdict([Plan(window, holds=(Risk.MISCOUNTED,))], self._doubtful())
            return
        sums = self._job.store.bins(window) if not recall or recall.stored is None else recall.stored
        truncated = self._prepared.truncation.metrics if self._prepared.truncation else []
        evidence = Evidence(self._job, self._prepared.scope, self._prepared.coverage, truncated, window)
        for blocks in self._batches(window, sums):
            starts = (start for block in blocks for start in block.starts)
            stored = self._comparer.compare(
                computed.rows, {start: sums[start] for start in starts if start in sums}
            )
            plans = self._reconciler.plans(blocks, computed.rows, stored, evidence)
            self._has_seen_loss |= any(plan.keeping for plan in plans)
            yield Verdict(plans, self._doubtful())

    def _batches(self, window: Window, sums: Mapping[int, BinSums]) -> Iterator[list[Window]]:
        """Yield the window's blocks in lists. No block lies across the start of the asked window."""
        batch: list[Window] = []
        rows = 0
        for block in window.cut_every(self._prepared.block, self._prepared.scope.quiet_before):
            if rows > _MOST_ROWS_READ_AT_ONCE:
                yield batch
                batch, rows = [], 0
            batch.append(block)
            rows += sum(sums[start].rows for start in block.starts if start in sums)
        yield batch

    def _doubtful(self) -> Window | None:
        """Suspect the gap once records that stored rows count are gone, since others may have gone unseen."""
        scope, extent = self._prepared.scope, self._job.source.extent
        if not (self._has_seen_loss and (gap := scope.gap) and extent and scope.first_stored is not None):
            return None
        last = gap.ruler.floor(min(extent.earliest_end, self._job.now))
        return replace(gap, before=min(gap.before, gap.ruler.end_of(last))) if last > gap.after else None
