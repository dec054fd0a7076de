"""Pruning notes what it deletes, so that a later run can tell a record that has arrived since."""

from dataclasses import replace

from etl.metric import Kind
from etl.summaries.coverage import DAY, Coverage, Day, Pruned
from etl.summaries.grouping import Steps, Summed
from etl.summaries.names import COUNT, INTERVAL, PROVISIONAL, TIMESTAMP
from etl.summaries.row import Horizon
from etl.summaries.selection import Starting
from etl.summaries.shape import leading_first
from etl.tiers.tier import Tier


def note_pruned(fine: Tier, before: int, into: str) -> None:
    store, earlier = fine.store, fine.store.coverage.pruned
    if earlier and before <= earlier.before:
        return
    pruned = earlier or Pruned(0, days_from=0)
    kinds = fine.schema.kinds
    metric = pruned.metric or min(leading_first(kinds), key=lambda name: kinds[name] is not Kind.LEVEL)
    days, is_living = (
        {day.start: day for day in pruned.days},
        bool(pruned.horizon and pruned.horizon.is_living),
    )
    figures = list(map(Summed, (COUNT, metric, PROVISIONAL)))
    for (start,), _, (records, amount, provisional) in store.buckets(
        Starting(pruned.before, before), [Steps(TIMESTAMP, DAY)], figures
    ):
        # An earlier release may have pruned a part of this day, and noted nothing of it.
        if start in days or start >= pruned.before or pruned.days_from is not None:
            _, old_records, old_amount = days.get(start, Day(start, 0, 0.0))
            days[start] = Day(start, old_records + round(records), old_amount + amount)
        is_living |= bool(provisional)
    # A record is counted in the bin where it ends, so none that was counted ends after the newest bin.
    _, newest = store.extent() or (before, before)
    row = store.any_row(Starting(newest))
    horizon = Horizon.at(
        (newest + ((row and row.document.get(INTERVAL)) or fine.assumed_interval)) * 1000 - 1, is_living
    )
    days_from = pruned.before if pruned.days_from is None else pruned.days_from
    noted = Pruned(before, into, days_from=days_from, metric=metric, horizon=horizon).with_days(days)

    def with_note(coverage: Coverage) -> Coverage:
        return replace(coverage, pruned=noted) if coverage.pruned_until < before else coverage

    store.change_coverage(with_note)
