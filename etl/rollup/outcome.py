"""The outcome records what a run has done. Nothing is decided from it."""

from dataclasses import dataclass, field, replace
from typing import Any

from etl.rollup.history.judge import Verdict
from etl.rollup.history.reconcile import Plan
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.changes import Written
from etl.summaries.chunk import Chunk
from etl.timetext import format_instant
from etl.window import Window


@dataclass
class Change:
    """A change is adjacent bins that are all held for the same reasons, or all changed."""

    window: Window
    holds: tuple[Risk, ...]
    written: int = 0
    deleted: int = 0
    removed: dict[str, float] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        """These override the holds. There are none if one hold cannot be overridden."""
        if not all(risk.flags for risk in self.holds):
            return []
        return list(dict.fromkeys(flag for risk in self.holds for flag in risk.flags))

    def document(self) -> dict[str, Any]:
        """Return the change as a line of --plan."""
        window = self.window
        place = {"after": format_instant(window.after), "before": format_instant(window.before)}
        if not self.holds:
            return {
                **place,
                "bins": window.bins,
                "action": "update",
                "write": self.written,
                "delete": self.deleted,
            }
        return {
            **place,
            "bins": window.bins,
            "action": "hold",
            "reason": self.reason,
            "override": " ".join(self.flags),
            "removes": self.removed,
        }

    @property
    def reason(self) -> str:
        return "; ".join(risk.reason for risk in self.holds)


@dataclass
class Progress:
    window: Window
    done_until: int
    """Every bin before this has been dealt with."""

    @property
    def bins_done(self) -> int:
        return (self.done_until - self.window.after) // self.window.interval


@dataclass
class Outcome(Progress):
    quiet_before: int = 0
    """The bins before this are covered only for the sake of long records."""
    records: int = 0
    skipped: int = 0
    rows: int = 0
    written: int = 0
    unchanged: int = 0
    deleted: int = 0
    changes: list[Change] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)
    truncation: str | None = None
    hole: Window | None = None
    """These bins were missed while nothing ran, and this run did not fill them."""
    doubtful: Window | None = None
    newest_record: float | None = None
    is_silent: bool = False

    @property
    def holds(self) -> list[Change]:
        return [change for change in self.changes if change.holds]

    def figures(self) -> dict[str, int]:
        return {
            "bins": self.bins_done,
            "records": self.records,
            "skipped": self.skipped,
            "rows": self.rows,
            "written": self.written,
            "unchanged": self.unchanged,
            "deleted": self.deleted,
            "held": sum(change.window.bins for change in self.holds),
        }

    def note_start(self, job: AnyJob, prepared: Prepared) -> None:
        scope, extent = prepared.scope, job.source.extent
        self.window, self.done_until = scope.window, prepared.window.after
        self.quiet_before, self.hole = scope.quiet_before, scope.hole
        self.truncation = job.source.truncation
        self.newest_record = extent.newest if extent else None
        self.is_silent = job.max_silence is not None and job.now - (self.newest_record or 0) > job.max_silence
        for known in prepared.recall.passed_over if prepared.recall else ():
            self.records += known.begun
            self.skipped += known.skipped
            self.rows += known.sums.rows
            self.unchanged += known.sums.rows

    def note_chunk(self, chunk: Chunk, prepared: Prepared) -> None:
        self.records += chunk.records
        self.skipped += chunk.skipped
        self.rows += sum(map(len, chunk.bins.values()))
        # What the cache passes over is done too.
        end = chunk.window.before
        still_to_do = (max(part.after, end) for part in prepared.parts if part.before > end)
        self.done_until = next(still_to_do, prepared.window.before)

    def note_miscounted(self, window: Window) -> None:
        self._add(Plan(window, holds=(Risk.MISCOUNTED,)))

    def note_verdict(self, verdict: Verdict, written: Written) -> None:
        self.written += written.rows
        self.deleted += written.deleted
        self.rejected |= written.rejected
        self.doubtful = verdict.doubtful
        for plan in verdict.plans:
            self._add(plan)

    def _add(self, plan: Plan) -> None:
        self.unchanged += plan.unchanged
        if not (plan.holds or plan.changes):
            return
        last = self.changes[-1] if self.changes else None
        if not last or (last.window.before, last.holds) != (plan.window.after, plan.holds):
            last = Change(plan.window, plan.holds)
            self.changes.append(last)
        last.window = replace(last.window, before=plan.window.before)
        last.written += plan.changes.writes
        last.deleted += len(plan.changes.deletions)
        for name, amount in plan.removed.items():
            last.removed[name] = last.removed.get(name, 0.0) + amount
