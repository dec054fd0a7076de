"""The judge reads the stored rows that differ from a chunk's, and has the reconciler plan each block."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from etl.rollup.computing import Computed
from etl.rollup.history.loss import Evidence
from etl.rollup.history.reconcile import Plan, Reconciler
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.options import Manner
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.comparison import Comparer
from etl.summaries.row import BinSums
from etl.window import Window, snap

_MOST_ROWS_READ_AT_ONCE = 50_000


class Verdict(NamedTuple):
    plans: list[Plan]
    doubtful: Window | None = None
    """These bins were missed, and their records may have begun to expire before any run saw them."""


class Judge:
    def __init__(self, job: AnyJob, prepared: Prepared) -> None:
        terms = (job.source.shape, job.window.interval, job.now)
        self._job = job
        self._prepared = prepared
        self._quiet_before = prepared.scope.quiet_before
        self._comparer = Comparer(job.store, job.decoder, job.window.interval)
        self._reconciler = Reconciler(*terms, job.manner)
        # An override is for the window that a person chose, not for wherever long records lead.
        self._quiet_reconciler = Reconciler(*terms, Manner())
        oldest, extent = prepared.scope.first_stored, job.source.extent
        self._has_seen_loss = bool(
            extent and oldest is not None and oldest + terms[1] <= extent.earliest_start
        )

    def verdicts(self, computed: Computed) -> Iterator[Verdict]:
        """Judge a chunk, in batches whose stored rows fit in memory."""
        window, recall = computed.chunk.window, self._prepared.recall
        if computed.chunk.is_miscounted:
            yield Verdict([Plan(window, holds=(Risk.MISCOUNTED,))], self._doubtful())
            return
        sums = self._job.store.bins(window) if not recall or recall.stored is None else recall.stored
        source = self._job.source
        extent = source.extent
        evidence = Evidence(
            extent.earliest_start if extent else None,
            source.truncated_metrics,
            cache(lambda: source.lacking(window)),
        )
        for blocks in self._batches(window, sums):
            starts = (start for block in blocks for start in block.starts)
            stored = self._comparer.compare(
                computed.rows, {start: sums[start] for start in starts if start in sums}
            )
            if is_quiet := blocks[0].after < self._quiet_before:
                thinned = replace(evidence, thinned_before=extent.earliest_end) if extent else evidence
                plans = self._quiet_reconciler.plans(blocks, computed.rows, stored, thinned)
            else:
                plans = self._reconciler.plans(blocks, computed.rows, stored, evidence)
            self._has_seen_loss |= any({Risk.FEWER_RECORDS, Risk.EMPTIED} & set(plan.holds) for plan in plans)
            yield Verdict([plan for plan in plans if not (is_quiet and plan.holds)], self._doubtful())

    def _batches(self, window: Window, sums: Mapping[int, BinSums]) -> Iterator[list[Window]]:
        """Yield the window's blocks in lists. A list lies wholly before the asked window, or wholly in it."""
        batch: list[Window] = []
        rows = 0
        for block in window.cut_every(self._prepared.block, self._quiet_before):
            if batch and (rows > _MOST_ROWS_READ_AT_ONCE or block.after == self._quiet_before):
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
        last = snap(min(extent.earliest_end, self._job.now), gap.interval)
        return replace(gap, before=min(gap.before, last + gap.interval)) if last > gap.after else None
