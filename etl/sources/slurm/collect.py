"""Collecting from a live cluster, one slice of time after another."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from etl.errors import UsageError
from etl.log import log
from etl.sources.slurm.capacity import HOUR, offers
from etl.sources.slurm.claims import claim, identity
from etl.sources.slurm.commands import Slurm
from etl.sources.slurm.run import Run
from etl.sources.slurm.stored import Stored, StoredSpan
from etl.spans.span import Span
from etl.timetext import format_instant
from etl.window import snap

MOST_SLICES = 100_000
_IDS_PER_CALL = 500
# Sites may let jobs overrun their limit, but not by this much.
_RUNAWAY_AFTER = 86400


def slices(after: float, before: float, length: float, now: int) -> list[tuple[int, int]]:
    """The window, widened to whole hours but not past now."""
    if length < HOUR or length % HOUR:
        raise UsageError("--slice must be a whole number of hours, such as 1h, 6h or 7d.")
    first, last = snap(max(after, HOUR), HOUR), min(math.ceil(before / HOUR) * HOUR, now)
    starts = range(first, last, int(length))
    if len(starts) > MOST_SLICES:
        raise UsageError(
            f"the window has {len(starts):,} slices; the limit is {MOST_SLICES:,}.",
            "Shorten it, or lengthen --slice.",
        )
    return list(itertools.pairwise([*starts, last])) or [(first, last)]


@dataclass
class Collection:
    slurm: Slurm
    slices: list[tuple[int, int]]
    now: int
    site: str | None = None
    stored: Stored | None = None
    """None in a dry run."""
    outdated: set[str] = field(default_factory=set)
    """Ids of stored spans that Slurm's records no longer yield. Delete them once the others are stored."""
    faults: list[str] = field(default_factory=list)
    """What needs a person."""
    _pools: set[str] = field(default_factory=set)
    _runaways: set[str] = field(default_factory=set)

    def spans(self) -> Iterator[Span]:
        after, before = self.slices[0][0], self.slices[-1][1]
        if (cluster := self.slurm.cluster) and cluster not in (known := self.slurm.clusters()):
            raise UsageError(f'Slurm knows no cluster "{cluster}".', f"It knows: {', '.join(known)}.")
        running = self.stored.running(before) if self.stored else {}
        offered_until = self.stored.offered_until() if self.stored and before == self.now else {}
        offered = 0
        for start, end in self.slices:
            for found in self._offers(start, end):
                offered += 1
                yield found
        for found in self._claims(self._runs()):
            running.pop(found.id, None)
            yield found
        yield from self._settle({id: old for id, old in running.items() if old.pool in self._pools})
        if not offered:
            log.warning(
                "sacctmgr shows no capacity from %s to %s, so nothing is offered. "
                "The cluster is younger than that, or its events are purged or private.",
                *map(format_instant, (after, before)),
            )
        for pool in self._pools:
            if (until := offered_until.get(pool, after)) < after:
                self.faults.append(
                    f"nothing was collected for {pool} from {format_instant(until)} to "
                    f"{format_instant(after)}.\n"
                    f"To fill the hole, run this once with --after {format_instant(until)}"
                )
        if self._runaways:
            log.warning(
                "jobs that are listed as running over a day past their time limit count only up to it: %s.\n"
                "Close them with: sacctmgr show runawayjobs",
                ", ".join(sorted(self._runaways)[:20]),
            )

    def _offers(self, start: int, end: int) -> list[Span]:
        fresh = list(offers(self.slurm.events(start - 1, end + 1), start, end, self.site))
        self._pools.update(found.pool for found in fresh)
        if self.stored and fresh:
            # Only within what Slurm still remembers: spans outlive purged events.
            known_since = {found.pool: found.start for found in reversed(fresh)}
            ids = {found.id for found in fresh}
            self.outdated.update(
                id
                for id, old in self.stored.offers(start, end).items()
                if id not in ids and old.start >= known_since.get(old.pool, math.inf)
            )
        return fresh

    def _runs(self) -> Iterator[Run]:
        """Each run once, with all its steps."""
        carried: set[str] = set()
        for start, end in self.slices:
            log.debug("collecting %s to %s", format_instant(start), format_instant(end))
            seen, carried, cut = carried, set(), []
            for run in self.slurm.runs_between(start, end + 1):
                if run.start is None or (run.start >= end and end < self.now):
                    continue
                name, job = identity(run), run.job
                if job.end is None or job.end >= end:
                    carried.add(name)
                if name in seen:
                    continue
                if job.end is None or start < run.start <= job.end < end:
                    yield run
                    continue
                cut.append(run)
                if len(cut) == _IDS_PER_CALL:
                    yield from self._made_whole(cut)
                    cut = []
            yield from self._made_whole(cut)

    def _made_whole(self, cut: list[Run]) -> Iterator[Run]:
        """A run that reaches out of its slice lacks some steps; asked for by id, it has them all."""
        wanted = {identity(run): run for run in cut}
        for run in self._runs_of({run.job.id.job for run in cut}):
            if wanted.pop(identity(run), None):
                yield run
        yield from wanted.values()

    def _runs_of(self, jobs: set[str]) -> Iterator[Run]:
        ordered = sorted(jobs)
        for first in range(0, len(ordered), _IDS_PER_CALL):
            yield from self.slurm.runs_of(ordered[first : first + _IDS_PER_CALL])

    def _claims(self, runs: Iterable[Run]) -> Iterator[Span]:
        for run in runs:
            job, latest = run.job, float(self.now)
            if run.is_active and job.time_limit and (job.elapsed or 0) > job.time_limit + _RUNAWAY_AFTER:
                self._runaways.add(job.id.job)
                latest = (job.start or 0) + job.time_limit + (job.suspended or 0)
            try:
                found = claim(run, job.cluster, self.site, latest)
            except ValueError as error:
                log.warning("left out: %s.", error)
                continue
            if found:
                self._pools.add(found.pool)
                yield found

    def _settle(self, unseen: dict[str, StoredSpan]) -> Iterator[Span]:
        """Spans stored as running that the window did not show: they ended before it, or were restated."""
        since: dict[str, float] = {}
        for old in unseen.values():
            since[old.job] = min(old.start, since.get(old.job, math.inf))
        remembered: set[str] = set()
        for run in self._runs_of({job for job in since if job}):
            job = run.job
            if job.id.job in since and (job.end or math.inf) >= since[job.id.job]:
                # A later job that took the id of a purged one says nothing about the stored span.
                if (job.submit or 0) <= since[job.id.job]:
                    remembered.add(job.id.job)
                for found in self._claims([run]):
                    unseen.pop(found.id, None)
                    yield found
        self.outdated.update(id for id, old in unseen.items() if old.job in remembered)
