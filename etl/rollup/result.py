"""What a run did."""

from dataclasses import dataclass, field, replace

from etl.rollup.plan import BinPlan, Hold
from etl.window import Window


@dataclass
class Change:
    """Adjacent bins that are all held for one reason, or all changed."""

    window: Window
    hold: Hold | None
    written: int = 0
    deleted: int = 0


@dataclass
class Result:
    window: Window
    done_until: int
    """Every bin before this has been dealt with."""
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

    @property
    def holds(self) -> list[Change]:
        return [change for change in self.changes if change.hold]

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

    def note(self, plan: BinPlan) -> None:
        self.unchanged += plan.unchanged
        if not (plan.hold or plan.writes or plan.deletions):
            return
        interval = self.window.interval
        last = self.changes[-1] if self.changes else None
        if not last or (last.window.before, last.hold) != (plan.start, plan.hold):
            last = Change(Window(plan.start, plan.start, interval), plan.hold)
            self.changes.append(last)
        last.window = replace(last.window, before=plan.start + interval)
        last.written += len(plan.writes)
        last.deleted += len(plan.deletions)
