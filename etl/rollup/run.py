"""A run prepares, computes, judges and writes. A dry run stops before the judging."""

import threading
from collections.abc import Callable

from etl.rollup.cache.memory import KnownBin
from etl.rollup.cache.recall import remember
from etl.rollup.computing import Computed, compute
from etl.rollup.history.judge import Judge
from etl.rollup.history.pruned import find_latecomers
from etl.rollup.job import AnyJob
from etl.rollup.outcome import Outcome, Progress
from etl.rollup.preparing.prepared import prepare
from etl.rollup.writing import Writer
from etl.summaries.row import Rows

# How long a run that is ending lets the chunk in hand finish. Cutting it off is safe, only untidy.
_GRACE_SECONDS = 5
# So many rejections mean that the mapping refuses every row, and going on would only fill memory.
_MOST_REJECTIONS = 10_000


class Run:
    """`outcome` is current at every moment, so it also tells how far a run got that raised."""

    def __init__(
        self,
        job: AnyJob,
        on_rows: Callable[[Rows], None] = lambda rows: None,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        """A dry run gives each bin's rows to `on_rows`."""
        self.job = job
        self.outcome = Outcome(job.window, job.window.after)
        self._on_rows = on_rows
        self._on_progress = on_progress
        self._writer: Writer | None = None
        self._chunk_in_hand = threading.Lock()
        self._is_stopped = False

    @property
    def has_begun_writing(self) -> bool:
        return self._writer is not None and self._writer.has_begun

    def execute(self) -> Outcome:
        job, outcome = self.job, self.outcome
        prepared = prepare(job)
        outcome.note_start(job, prepared)
        self._on_progress(outcome)
        judge, writer = Judge(job, prepared), Writer(job, prepared)
        self._writer = writer
        learned: dict[int, KnownBin] = {}
        for computed in compute(job, prepared):
            with self._chunk_in_hand:
                if self._is_stopped:
                    return outcome
                if job.manner.dry_run:
                    self._give_out(computed)
                else:
                    settled = self._keep(computed, judge, writer)
                    learned |= settled if prepared.recall else {}
                outcome.note_chunk(computed.chunk, prepared)
                self._on_progress(outcome)
        outcome.done_until = prepared.window.before
        if job.manner.dry_run:
            return outcome
        pruned, wanted_after = prepared.coverage.pruned, prepared.scope.wanted_after
        if pruned and wanted_after < pruned.before and not job.source.coverage:
            outcome.latecomers = find_latecomers(job, pruned, prepared.coverage.summarized, wanted_after)
        writer.finish(outcome.rejected, outcome.miscounted, outcome.latecomers)
        # The next run must see an erased group's oldest bins too, to print the same command.
        if prepared.recall and job.manner.is_writing and not outcome.erased:
            remember(job, prepared.window, prepared.recall, learned)
        return outcome

    def stop(self) -> None:
        """Stop from another thread than `execute`'s. No request begins after this has returned."""
        self._is_stopped = True
        if self._chunk_in_hand.acquire(timeout=_GRACE_SECONDS):
            self._chunk_in_hand.release()
        self.job.source.close()
        self.job.store.close()

    def _give_out(self, computed: Computed) -> None:
        for rows in computed.each_bin():
            self._on_rows(rows)
        if computed.chunk.is_miscounted:
            self.outcome.note_miscounted(computed.chunk.window)

    def _keep(self, computed: Computed, judge: Judge, writer: Writer) -> dict[int, KnownBin]:
        """Judge and write a chunk. Return what is known of each bin that needs no second look."""
        settled = {}
        for verdict in judge.verdicts(computed):
            self.outcome.note_verdict(verdict, writer.write(verdict))
            if len(self.outcome.rejected) > _MOST_REJECTIONS:
                self.job.store.require_none_rejected(self.outcome.rejected)
            for plan in verdict.plans:
                # A bin's rows change when it becomes complete.
                if not plan.holds and self.job.is_complete(start := plan.window.after):
                    settled[start] = computed.known(start, plan.keeping)
        return settled
