"""These functions tell what pruning has done, or would do."""

from collections.abc import Iterator

from etl.tiers.prune import Pruned
from etl.timetext import format_instant
from etl.window import Window


def concerns(result: Pruned) -> list[str]:
    if not (hold := result.hold):
        return []
    untouched = "Its fine rows, and all later ones, are untouched."
    return [f"held {hold.window}: {hold.reason}.\n{untouched}\n{hold.cause.advice}"]


def plan_lines(result: Pruned) -> Iterator[dict[str, object]]:
    def place(window: Window) -> dict[str, object]:
        return {
            "after": format_instant(window.after),
            "before": format_instant(window.before),
            "bins": window.bins,
        }

    if result.emptied:
        yield {**place(result.emptied), "action": "delete", "delete": result.deleted}
    if hold := result.hold:
        yield {**place(hold.window), "action": "hold", "reason": hold.reason, "override": hold.cause.flag}
