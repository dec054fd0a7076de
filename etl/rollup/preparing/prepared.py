"""All that a run decides before it computes a bin is settled here, once."""

import math
from dataclasses import dataclass

from etl.background import in_background
from etl.records.survey import Truncation
from etl.rollup.cache.recall import Recall, recall
from etl.rollup.job import AnyJob
from etl.rollup.preparing.refusals import check_output, other_intervals
from etl.rollup.preparing.scope import Scope, find_scope
from etl.summaries.coverage import Coverage
from etl.window import Window


@dataclass(frozen=True)
class Prepared:
    coverage: Coverage
    """It is the store's, as the run found it."""
    scope: Scope
    window: Window
    """It is the scope's window, from the first bin that the source or the store has anything in."""
    block: int
    """So many seconds are judged as one: a bin or, while the interval is changed, whole bins of both."""
    truncation: Truncation | None
    recall: Recall | None = None

    @property
    def parts(self) -> list[Window]:
        """These must be computed."""
        return self.recall.parts if self.recall else [self.window]


def prepare(job: AnyJob) -> Prepared:
    job.source.check(job.window)
    truncation = job.source.truncation(job.window)
    if job.manner.is_writing:
        # A run that was killed may have left writes that no search sees yet.
        job.store.refresh()
    coverage = Coverage() if job.manner.dry_run else job.store.coverage
    scope = find_scope(job, coverage)
    # Closing old indices is ordinary, and a run that only carries on has stored rows to tell a loss by.
    job.source.check_is_whole(scope.window, job.origin, allows_closed=scope.only_carries_on)
    window, asked = scope.window.since(scope.first_bin), scope.window.since(scope.quiet_before)
    if job.manner.dry_run:
        return Prepared(coverage, scope, window, window.interval, truncation)
    intervals = other_intervals(job, asked)
    # The check reads every stored row, so the cache reads meanwhile, which saves a tenth of a rerun.
    checking = in_background(lambda: check_output(job, asked, intervals))
    recalled = recall(job, window) if job.uses_cache and not intervals else None
    checking.result()
    return Prepared(coverage, scope, window, math.lcm(window.interval, *intervals), truncation, recalled)
