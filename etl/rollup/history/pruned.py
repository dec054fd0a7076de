"""A record that arrives for time which was pruned can be stored nowhere, so a run tells of it, once.

Pruning notes what each day added up to, and how far the summaries had got. The source has a new record
there if it has more than that in a day, or one that ended later.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from etl.ranges import Range, union
from etl.rollup.job import AnyJob
from etl.summaries.coverage import DAY, Day, Pruned
from etl.summaries.row import Horizon
from etl.window import Window, snap


class Latecomers(NamedTuple):
    pruned: Pruned
    """This is what the coverage is to say from now on."""
    days: list[Range]
    amount: float
    """The summaries lack this much of the noted metric, as a sum over bins."""


def find_latecomers(job: AnyJob, pruned: Pruned, summarized: list[Range], after: int) -> Latecomers | None:
    """Compare the source with the pruned days from `after` on, unless it still has as many records there."""
    interval, shape = job.window.interval, job.source.shape
    # Whole days are compared, but what lies before the first bin that was ever summarized has not come late.
    first = max(snap(after, DAY), min([after, *(run.start for run in summarized)]))
    window = Window(snap(first, interval), snap(pruned.before, interval), interval)
    checked = (window.after, window.before, job.source.count_in(window))
    if checked == pruned.checked or not checked[2]:
        return None
    horizon = pruned.horizon and Horizon.at(
        pruned.horizon.last_start, pruned.horizon.is_living or shape.mutability.may_all_live
    )
    place = shape.metrics.index(pruned.metric) if pruned.metric in shape.metrics else None
    totals: dict[int, list[float]] = defaultdict(lambda: [0, 0.0, 0, 0.0])
    newest = horizon.last_start if horizon else 0
    for chunk in job.source.chunks([window], window):
        for start, tallies in chunk.bins.items():
            beyond = {
                one.key: horizon for one in tallies if horizon and one.lives.horizon > horizon.last_start
            }
            newcomers = job.source.newcomers(window.since(start).head(1), beyond).values() if beyond else ()
            day = totals[snap(start, DAY)]
            for first, some in ((0, tallies), (2, newcomers)):
                day[first] += sum(tally.records for tally in some)
                day[first + 1] += 0 if place is None else sum(tally.values[place] for tally in some)
            newest = max(newest, *tallies.lives[1])
    known = {day.start: day for day in pruned.days}
    days, amount = [], 0.0
    for start, (records, total, new_records, new_total) in totals.items():
        is_noted = start in known or (pruned.days_from is not None and start >= pruned.days_from)
        _, old_records, old_total = known.get(start, Day(start, 0, 0.0))
        if new_records or (is_noted and records > old_records):
            days.append(Range(start, min(start + DAY, window.before)))
            amount += max(new_total, total - old_total if is_noted else 0)
        known[start] = Day(
            start, int(max(records, old_records + new_records)), max(total, old_total + new_total)
        )
    seen = Horizon.at(newest, bool(pruned.horizon and pruned.horizon.is_living))
    return Latecomers(replace(pruned, horizon=seen, checked=checked).with_days(known), union(days), amount)
