"""The scope is the window that was asked for, widened by --catch-up and cut by pruning."""

import math
from dataclasses import dataclass, replace

from etl.log import log
from etl.records.survey import Extent
from etl.rollup.job import AnyJob
from etl.rollup.preparing.refusals import foreign_rows_end
from etl.summaries.coverage import Coverage
from etl.summaries.selection import INCOMPLETE, Starting
from etl.summaries.shape import LIVING_FOR
from etl.timetext import format_duration, format_instant
from etl.window import Window, check_size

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
    last_stored: int | None
    only_carries_on: bool
    """The window reaches now, and begins where rows are stored already."""
    hole: Window | None = None
    """These bins were missed, and the run does not cover them."""
    gap: Window | None = None
    """These were missed, and it does."""
    wanted_after: int = 0
    """The window would begin here, if no time had been pruned."""

    def outlasts(self, extent: Extent | None) -> bool:
        """Say whether the oldest stored bin lies before every record that the source still has."""
        oldest = self.first_stored
        return bool(
            extent and oldest is not None and self.window.ruler.end_of(oldest) <= extent.earliest_start
        )


def find_scope(job: AnyJob, coverage: Coverage) -> Scope:
    # A dry run needs no output, and so covers only what was asked for and what long records reach.
    stored = None if job.manner.dry_run else job.store.past_extent(job.now)
    extent = job.source.extent
    floor = _pruned_until(job, coverage)
    window = job.window.since(max(job.window.after, floor))
    if window.after > job.window.after:
        log.info("The bins before %s UTC were pruned, and are left alone.", format_instant(floor))
    hole = _find_hole(job, coverage, stored, floor)
    gap = None
    if job.manner.catch_up and hole:
        log.info("Catching up on %s.", hole)
        window, hole = check_size(replace(window, after=hole.after)), None
    if job.manner.catch_up and job.reaches_now and not (stored and _is_recent(stored[1], job)):
        gap = window.since(max(window.after, window.ruler.end_of(stored[1]))) if stored else window
    quiet_before = window.after
    reach = job.source.reach(window) if job.manner.catch_up and window.bins else None
    if reach is not None:
        window = replace(window, after=_reach_back(job, window, reach, floor))
    wanted_after = int(max(min(job.window.after, reach or math.inf), job.window.after - LONGEST_REACH))
    firsts = [*([extent.earliest_start] if extent else []), *(stored or ())]
    first_bin = window.since(max(window.after, min(firsts, default=window.before))).after
    first_stored, last_stored = stored or (None, None)
    only_carries_on = job.reaches_now and first_stored is not None and first_stored <= quiet_before
    return Scope(
        window, quiet_before, first_bin, first_stored, last_stored, only_carries_on, hole, gap, wanted_after
    )


def _pruned_until(job: AnyJob, coverage: Coverage) -> int:
    """Return the first edge from which neither the input nor the output has been pruned."""
    pruned = max(coverage.pruned_until, job.source.coverage.pruned_until if job.source.coverage else 0)
    return job.window.ruler.ceil(pruned) if pruned else 0


def _is_recent(start: int, job: AnyJob) -> bool:
    return job.window.ruler.end_of(start) >= job.now - LIVING_FOR


def _find_hole(job: AnyJob, coverage: Coverage, stored: tuple[int, int] | None, floor: int) -> Window | None:
    """Return the bins before a window that reaches now which were missed while nothing ran."""
    if not job.reaches_now:
        return None
    window, starts = job.window, []
    # The newest row says nothing of a catch-up that was cut off, since its writes land in any order.
    if coverage.unfinished:
        starts.append(coverage.unfinished.start)
    if stored and stored[1] < window.after and not _is_idle_since(stored[1], job):
        # The last rows before an outage were written while heartbeats were still due.
        starts.append(max(stored[0], stored[1] - LIVING_FOR))
    after = max(floor, window.ruler.floor(min(starts, default=window.after)))
    return replace(window, after=after, before=window.after) if after < window.after else None


def _is_idle_since(newest: int, job: AnyJob) -> bool:
    """Tell an idle pool, which leaves no rows either, and whose hole no run could ever fill."""
    start = job.window.ruler.floor(newest)
    later = replace(job.window, after=job.window.ruler.end_of(start))
    return not (job.source.count_in(later) or job.store.has_any(Starting(start) & INCOMPLETE))


def _reach_back(job: AnyJob, window: Window, earliest: float, floor: int) -> int:
    """Find where to begin, since a record that changes in the window changes every bin of its life."""
    if earliest < window.after - LONGEST_REACH:
        limit = format_duration(LONGEST_REACH)
        log.info("A record began over %s before this window; --catch-up reaches back that far.", limit)
    after = max(floor, window.ruler.floor(max(earliest, window.after - LONGEST_REACH)))
    reach = replace(window, after=min(after, window.after), before=window.after)
    after = min(window.after, max(reach.after, 0 if job.manner.dry_run else foreign_rows_end(job, reach)))
    return check_size(replace(window, after=after)).after
