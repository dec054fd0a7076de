"""The outcome records what a run has done. Nothing is decided from it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from etl.ranges import Range
from etl.rollup.history.judge import Verdict
from etl.rollup.history.pruned import Latecomers
from etl.rollup.history.reconcile import Plan
from etl.rollup.history.risks import Risk
from etl.rollup.job import AnyJob
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.changes import Written
from etl.summaries.chunk import Chunk
from etl.summaries.row import Key
from etl.timetext import format_instant
from etl.window import Window


@dataclass
class Change:
    """A change is adjacent bins that are all held for the same reasons, or all changed."""

    window: Window
    holds: tuple[Risk, ...]
    written: int = 0
    deleted: int = 0
    groups: set[Key] = field(default_factory=set)
    removed: Counter[str] = field(default_factory=Counter)
    withheld: Counter[str] = field(default_factory=Counter)

    @property
    def flags(self) -> list[str]:
        """These override the holds. There are none if one hold cannot be overridden."""
        if not all(risk.flags for risk in self.holds):
            return []
        return list(dict.fromkeys(flag for risk in self.holds for flag in risk.flags))

    def take_in(self, later: Plan) -> None:
        self.window = replace(self.window, before=later.window.before)
        self.written += later.changes.writes
        self.deleted += len(later.changes.deletions)
        self.groups |= later.groups
        self.removed.update(later.removed)
        self.withheld.update(later.withheld)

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
            "removes": dict(self.removed),
            "withholds": dict(self.withheld),
            "groups": len(self.groups),
            "write": self.written,
            "delete": self.deleted,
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
        return replace(self.window, before=self.done_until).bins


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
    silent: dict[str, float | None] = field(default_factory=dict)
    """Each feeder that is silent has the time of its newest record here. The whole source's name is empty."""
    latecomers: Latecomers | None = None
    _at_edge: dict[frozenset[Key], Change] = field(default_factory=dict)
    _groups_with_records: set[Key] = field(default_factory=set)

    @property
    def holds(self) -> list[Change]:
        return [change for change in self.changes if change.holds]

    @property
    def erased(self) -> list[Change]:
        """Return what held groups have lost at the source's old edge, if they are gone altogether."""
        gone = set().union(*(change.groups for change in self.holds)) - self._groups_with_records
        return [change for groups, change in self._at_edge.items() if groups <= gone]

    @property
    def miscounted(self) -> list[Range]:
        return [
            Range(one.window.after, one.window.before) for one in self.changes if Risk.MISCOUNTED in one.holds
        ]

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
        self.truncation = prepared.truncation.message if prepared.truncation else None
        self.newest_record = extent.newest if extent else None
        if job.max_silence:
            newest = _newest_by_value(job, job.silence_by) if job.silence_by else {}
            feeders = newest.items() or [("", self.newest_record)]
            self.silent = {name: time for name, time in feeders if job.now - (time or 0) > job.max_silence}
        for known in prepared.recall.passed_over if prepared.recall else ():
            self.records += known.begun
            self.skipped += known.skipped
            self.rows += known.sums.rows
            self.unchanged += known.sums.rows

    def note_chunk(self, chunk: Chunk, prepared: Prepared) -> None:
        self.records += chunk.records
        self.skipped += chunk.skipped
        self.rows += sum(map(len, chunk.bins.values()))
        self._groups_with_records.update(*(tallies.keys for tallies in chunk.bins.values()))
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
            for loss in plan.at_edge:
                change = self._at_edge.setdefault(frozenset(loss.groups), Change(loss.window, ()))
                change.holds = tuple(risk for risk in Risk if risk in change.holds + loss.holds)
                change.take_in(loss)

    def _add(self, plan: Plan) -> None:
        self.unchanged += plan.unchanged
        if not (plan.holds or plan.changes):
            return
        last = self.changes[-1] if self.changes else None
        if not last or (last.window.before, last.holds) != (plan.window.after, plan.holds):
            last = Change(plan.window, plan.holds)
            self.changes.append(last)
        last.take_in(plan)


def _newest_by_value(job: AnyJob, choice: str) -> dict[str, float | None]:
    key, _, listed = (part.strip() for part in choice.partition("="))
    found = job.source.newest_by(key)
    values = [value.strip() for value in listed.split(",") if value.strip()] or list(found)
    return {f"{key}={value}": found.get(value) or None for value in values}
