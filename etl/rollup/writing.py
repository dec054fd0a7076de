"""The writer carries verdicts out in the store, and keeps its coverage true at every moment."""

from collections.abc import Callable
from dataclasses import replace

from etl.ranges import Range, difference, intersect, union, widened
from etl.rollup.history.judge import Verdict
from etl.rollup.history.pruned import Latecomers
from etl.rollup.history.reconcile import Plan
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.changes import Changes, Written, carry_out
from etl.summaries.coverage import QUIET_START, Coverage
from etl.summaries.row import Rows
from etl.window import Window


class Writer:
    def __init__(self, job: AnyJob, prepared: Prepared) -> None:
        self.has_begun = False
        self._job = job
        self._prepared = prepared

    def write(self, verdict: Verdict) -> Written:
        """Carry a verdict out or, for --plan, only count what that would do."""
        job, changes = self._job, [plan.changes for plan in verdict.plans if plan.changes]
        if not job.manner.is_writing:
            return Written(sum(own.writes for own in changes), sum(len(own.deletions) for own in changes))
        job.store.create(job.source.shape)
        # What warns or excuses is noted before the rows are written, and what vouches for them after.
        job.store.change_coverage(
            lambda coverage: self._before_writing(coverage, verdict.plans, bool(changes))
        )
        if not changes:
            return Written()
        self.has_begun = True
        return carry_out(job.store, job.encoder, [_flagged(own, verdict.doubtful) for own in changes])

    def finish(self, rejected: dict[str, str], unread: list[Range], latecomers: Latecomers | None) -> None:
        """Note what the run has covered, without the `unread` bins, and raise if a row was refused."""
        job = self._job
        has_changed = False
        if job.manner.is_writing and not rejected and (job.store.exists or self._prepared.window.bins):
            has_changed = job.store.change_coverage(
                lambda coverage: self._after_writing(coverage, unread, latecomers)
            )
        if self.has_begun and not has_changed:
            job.store.refresh()
        job.store.require_none_rejected(rejected)

    def _before_writing(self, coverage: Coverage, plans: list[Plan], has_changes: bool) -> Coverage:
        def bins(having: Callable[[Plan], object]) -> list[Range]:
            return union(Range(plan.window.after, plan.window.before) for plan in plans if having(plan))

        scope, judged = self._prepared.scope, bins(lambda plan: Risk.MISCOUNTED not in plan.holds)
        is_catching_up = scope.gap and has_changes and not self.has_begun
        catch_up = Range(scope.quiet_before, scope.window.ruler.floor(self._job.now))
        # What was withheld may expire, so the flag stays until the bin keeps nothing, or a person decides.
        has_decided = bool(self._job.manner.overrides.flags)
        mended = intersect(judged, bins(lambda plan: has_decided or not plan.keeping))
        finer = self._job.source.coverage
        inherited = [widened(run, scope.window.ruler) for run in finer.short] if finer else []
        return replace(
            coverage,
            kept=union(difference(coverage.kept, judged), bins(lambda plan: plan.keeping)),
            short=union(difference(coverage.short, mended), bins(lambda plan: plan.is_short), inherited),
            lowered=union(coverage.lowered, bins(lambda plan: plan.is_lowered)),
            unfinished=catch_up if is_catching_up else coverage.unfinished,
        )

    def _after_writing(
        self, coverage: Coverage, unread: list[Range], latecomers: Latecomers | None
    ) -> Coverage:
        job, window = self._job, self._prepared.scope.window
        # Long before the first record, nothing says that the source was being fed.
        done = [Range(max(window.after, self._prepared.window.after - QUIET_START), window.before)]
        if finer := job.source.coverage:
            done = intersect(done, finer.summarized)
            late = intersect(finer.short, [Range(0, finer.pruned_until)])
            coverage = replace(coverage, short=union(coverage.short, late))
        unfinished = coverage.unfinished
        if unfinished and window.after <= unfinished.start < window.before:
            unfinished = Range(window.before, unfinished.end) if window.before < unfinished.end else None
        if latecomers and coverage.pruned and coverage.pruned.before == latecomers.pruned.before:
            coverage = replace(
                coverage, pruned=latecomers.pruned, short=union(coverage.short, latecomers.days)
            )
        return replace(
            coverage,
            summarized=union(coverage.summarized, difference(done, unread) if job.source.extent else []),
            unfinished=unfinished,
            derivation=job.source.derivation,
            labels=job.source.shape.labels,
        )


def _flagged(changes: Changes, doubtful: Window | None) -> Changes:
    """Store doubtful rows as incomplete.

    They keep their digest, and so stay so until their records change.
    """

    def flagged(bins: list[Rows]) -> list[Rows]:
        return [
            replace(rows, is_complete=False)
            if doubtful and doubtful.after <= rows.start < doubtful.before
            else rows
            for rows in bins
        ]

    return replace(changes, gains=flagged(changes.gains), reductions=flagged(changes.reductions))
