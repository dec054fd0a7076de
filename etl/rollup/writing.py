"""The writer carries verdicts out in the store, and keeps the note by which a cut-off catch-up is resumed."""

from dataclasses import replace

from etl.rollup.history.judge import Verdict
from etl.rollup.job import AnyJob
from etl.rollup.preparing.scope import Scope
from etl.summaries.changes import Changes, Written, carry_out
from etl.summaries.row import Rows
from etl.summaries.store import RESUME, Note
from etl.window import Window, snap


class Writer:
    def __init__(self, job: AnyJob, scope: Scope) -> None:
        self.has_begun = False
        self._job = job
        self._scope = scope

    def write(self, verdict: Verdict) -> Written:
        """Carry a verdict out or, for --plan, only count what that would do."""
        job, changes = self._job, [plan.changes for plan in verdict.plans if plan.changes]
        if not job.manner.is_writing:
            return Written(sum(own.writes for own in changes), sum(len(own.deletions) for own in changes))
        job.store.create(job.source.shape)
        if not changes:
            return Written()
        if self._scope.gap and not self.has_begun:
            job.store.set_note(RESUME, Note(self._scope.quiet_before, snap(job.now, job.window.interval)))
        self.has_begun = True
        return carry_out(job.store, job.encoder, [_flagged(own, verdict.doubtful) for own in changes])

    def finish(self, rejected: dict[str, str]) -> None:
        store, window = self._job.store, self._scope.window
        if self.has_begun:
            store.refresh()
        store.require_none_rejected(rejected)
        if (
            self._job.manner.is_writing
            and (note := store.note(RESUME))
            and window.after <= note.after < window.before
        ):
            store.set_note(
                RESUME, None if window.before >= note.before else note._replace(after=window.before)
            )


def _flagged(changes: Changes, doubtful: Window | None) -> Changes:
    """Store doubtful rows as incomplete.

    They keep their digest, and so stay so until their records change.
    """

    def flagged(bins: list[Rows]) -> list[Rows]:
        return [
            replace(rows, is_complete=False) if doubtful and rows.start in doubtful.starts else rows
            for rows in bins
        ]

    return replace(changes, gains=flagged(changes.gains), reductions=flagged(changes.reductions))
