"""Which bins a run covers: the window that was asked for, widened by --catch-up and cut by pruning."""

import math
from dataclasses import dataclass, replace

from etl.cluster.queries import time_range
from etl.log import log
from etl.rollup import lifetimes
from etl.rollup.guards import foreign_rows_end
from etl.rollup.history import HEARTBEATS_DUE_FOR
from etl.rollup.job import Job
from etl.rollup.source import Source
from etl.summaries import names
from etl.summaries.store import PRUNED, RESUME, Store, read_notes
from etl.timetext import format_duration, format_instant
from etl.window import Window, check_size, snap

LONGEST_REACH = 366 * 86400
"""One record with an absurd start must not make every run cover decades."""


@dataclass(frozen=True)
class Scope:
    window: Window
    quiet_before: int
    """Bins before this are covered only for the sake of long records. What is held there is no alarm."""
    first_bin: int
    """Nothing before this is in the source or in the store."""
    first_stored: int | None
    only_carries_on: bool
    """The window reaches now, and begins where rows are stored already."""
    hole: Window | None = None
    """Missed bins that the run does not cover."""
    gap: Window | None = None
    """Missed bins that it does cover."""


def find_scope(job: Job, source: Source, extent: lifetimes.Extent | None, store: Store) -> Scope:
    stored = store.extent(job.now)
    floor = _pruned_until(job, store)
    window = job.window.since(max(job.window.after, floor))
    if window.after > job.window.after:
        log.info("The bins before %s UTC were pruned, and are left alone.", format_instant(floor))
    hole = _find_hole(job, source, store, stored, floor)
    gap = None
    if job.catch_up and hole:
        log.info("Catching up on %s.", hole)
        window, hole = check_size(replace(window, after=hole.after)), None
    if job.catch_up and job.reaches_now and not (stored and _is_recent(stored[1], job)):
        gap = window.since(max(window.after, stored[1] + window.interval)) if stored else window
    quiet_before = window.after
    if job.catch_up and window.bins:
        window = replace(window, after=_reach_back(job, source, store, window, floor))
    firsts = [*([extent.earliest_start] if extent else []), *(stored or ())]
    first_bin = window.since(max(window.after, min(firsts, default=window.before))).after
    first_stored = stored[0] if stored else None
    only_carries_on = job.reaches_now and first_stored is not None and first_stored <= quiet_before
    return Scope(window, quiet_before, first_bin, first_stored, only_carries_on, hole, gap)


def _pruned_until(job: Job, store: Store) -> int:
    """The first edge from which neither the input nor the output has been pruned."""
    notes = [store.note(PRUNED), read_notes(job.input)[PRUNED] if job.coarsened_from else None]
    pruned = max((note.before for note in notes if note), default=0)
    return math.ceil(pruned / job.window.interval) * job.window.interval


def _is_recent(start: int, job: Job) -> bool:
    return start + job.window.interval >= job.now - HEARTBEATS_DUE_FOR


def _find_hole(
    job: Job, source: Source, store: Store, stored: tuple[int, int] | None, floor: int
) -> Window | None:
    """The bins before a window that reaches now which were missed while nothing ran."""
    if not job.reaches_now:
        return None
    window, starts = job.window, []
    # The newest row says nothing of a catch-up that was cut off, since its writes land in any order.
    if unfinished := store.note(RESUME):
        starts.append(unfinished.after)
    if stored and stored[1] < window.after and not _is_idle_since(stored[1], job, source, store):
        # The last rows before an outage were written while heartbeats were still due.
        starts.append(max(stored[0], stored[1] - HEARTBEATS_DUE_FOR))
    after = max(floor, snap(min(starts, default=window.after), window.interval))
    return Window(after, window.after, window.interval) if after < window.after else None


def _is_idle_since(newest: int, job: Job, source: Source, store: Store) -> bool:
    """A pool that has stood idle leaves no rows either, and no run could ever fill that hole."""
    start = snap(newest, job.window.interval)
    later = replace(job.window, after=start + job.window.interval)
    query = lifetimes.records_in(source, later, job.now, with_earlier_open=False).to_dict()
    if source.index.search({"query": query, "size": 0, "track_total_hits": 1})["hits"]["total"]["value"]:
        return False
    return not store.has_any(time_range(names.TIMESTAMP, gte=start), {"term": {names.COMPLETE: False}})


def _reach_back(job: Job, source: Source, store: Store, window: Window, floor: int) -> int:
    """A record that arrives or changes in the window changes every bin of its life."""
    earliest = lifetimes.earliest_start_of_those_ending_in(source, window, job.now)
    if earliest is None or job.coarsened_from:
        return window.after
    if earliest < window.after - LONGEST_REACH:
        limit = format_duration(LONGEST_REACH)
        log.info("A record began over %s before this window; --catch-up reaches back that far.", limit)
    after = max(floor, snap(max(earliest, window.after - LONGEST_REACH), window.interval))
    reach = Window(min(after, window.after), window.after, window.interval)
    after = min(window.after, max(reach.after, foreign_rows_end(store, job.layout, reach)))
    return check_size(replace(window, after=after)).after
