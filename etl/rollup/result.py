"""What a run did."""

from dataclasses import dataclass, field, replace
from typing import Any

from etl.rollup.reconcile import Plan
from etl.rollup.risks import Risk
from etl.timetext import format_instant
from etl.window import Window


@dataclass
class Change:
    """Adjacent bins that are all held for the same reasons, or all changed."""

    window: Window
    holds: tuple[Risk, ...]
    written: int = 0
    deleted: int = 0
    removed: dict[str, float] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        """Those that override the holds; none if one of them cannot be overridden."""
        if not all(risk.flags for risk in self.holds):
            return []
        return list(dict.fromkeys(flag for risk in self.holds for flag in risk.flags))

    def document(self) -> dict[str, Any]:
        """A line of a plan."""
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
class Result:
    window: Window
    done_until: int
    """Every bin before this has been dealt with."""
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
    """Bins that were missed while nothing ran, and that this run did not fill."""
    doubtful: Window | None = None
    """Bins that were missed, and whose records may have begun to expire before this run filled them."""
    newest_record: float | None = None
    """When the source last had a record end, or heard from one."""
    is_silent: bool = False

    @property
    def holds(self) -> list[Change]:
        return [change for change in self.changes if change.holds]

    def figures(self) -> dict[str, int]:
        return {
            "bins": (self.done_until - self.window.after) // self.window.interval,
            "records": self.records,
            "skipped": self.skipped,
            "rows": self.rows,
            "written": self.written,
            "unchanged": self.unchanged,
            "deleted": self.deleted,
            "held": sum(change.window.bins for change in self.holds),
        }

    def add(self, plan: Plan) -> None:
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
