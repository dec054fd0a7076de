"""Carries a plan out, in an order from which a run that is cut off at any point can be resumed."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial

from etl.background import in_background
from etl.cluster import bulk
from etl.cluster.client import Index
from etl.rollup.plan import BinPlan
from etl.rollup.rows import RowFormat

# One batch is encoded or indexed while the other is in flight.
_BATCHES_IN_FLIGHT = 2


def apply(index: Index, plans: list[BinPlan], layout: RowFormat) -> tuple[int, int, dict[str, str]]:
    """Returns the rows written, the rows deleted, and the reason for each id that the engine rejected.

    While records move between a bin's rows, its stored counts add up to more than the source has, which
    the next run would take for lost history. So one row carries the true total until the bin is done.
    """
    rejected: dict[str, str] = {}

    def send(actions: Iterable[bulk.Action]) -> int:
        outcome = _send_overlapping(index, actions)
        rejected.update(outcome.rejected)
        return outcome.done

    def unharmed(candidates: list[BinPlan]) -> list[BinPlan]:
        if not rejected:
            return candidates
        return [
            plan
            for plan in candidates
            if rejected.keys().isdisjoint([*(row.id for row in plan.writes), *plan.deletions])
        ]

    settling = [plan for plan in plans if plan.settling_count is not None]
    send(
        bulk.put(row.id, layout.document(row) | {"settling_count": plan.settling_count, "digest": 0})
        for plan in settling
        for row in plan.writes[:1]
    )
    written = send(
        bulk.put(row.id, layout.document(row))
        for plan in unharmed(plans)
        for row in plan.writes[plan.settling_count is not None :]
    )
    # An old row goes only once its replacements are in.
    deleted = send(bulk.delete(id) for plan in unharmed(plans) for id in plan.deletions)
    written += send(
        bulk.put(row.id, layout.document(row)) for plan in unharmed(settling) for row in plan.writes[:1]
    )
    return written, deleted, rejected


def _send_overlapping(index: Index, actions: Iterable[bulk.Action]) -> bulk.Outcome:
    total = bulk.Outcome()
    flying: deque[Future[bulk.Outcome]] = deque()

    def land() -> None:
        outcome = flying.popleft().result()
        total.done += outcome.done
        total.rejected.update(outcome.rejected)

    for batch in bulk.batches(actions):
        if len(flying) == _BATCHES_IN_FLIGHT:
            land()
        flying.append(in_background(partial(bulk.send, index, batch)))
    while flying:
        land()
    return total
