"""A collection asks a live cluster about one slice of time after another."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from etl.documents import Json
from etl.errors import UsageError
from etl.log import log
from etl.sources.slurm import doubts
from etl.sources.slurm.capacity import HOUR, offers
from etl.sources.slurm.claims import SOURCE, identity
from etl.sources.slurm.commands import DeniedError, Slurm, SlurmError
from etl.sources.slurm.conversion import Conversion
from etl.sources.slurm.run import Run
from etl.spans.schema import OPEN_MARK, PENDING, WAIT
from etl.spans.span import Span, time_of
from etl.spans.store import SpanStore, Wanted
from etl.timetext import format_instant
from etl.window import snap

MOST_SLICES = 100_000
_IDS_PER_CALL = 500
_OFFERS = Wanted(SOURCE, having=("offered.Cpus", "offered.GPUs"))
_UNFINISHED = "unfinished"
"""This label on a failed collection's last capacity span has the instant that it should have reached."""


def slices(after: float, before: float, length: float, now: int) -> list[tuple[int, int]]:
    """Slice the window, once it is widened to whole hours but not past now."""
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


class Collection:
    """Each slice's jobs come before its capacity, so stored capacity shows how far a collection got."""

    def __init__(
        self,
        slurm: Slurm,
        slices: list[tuple[int, int]],
        now: int,
        conversion: Conversion,
        store: SpanStore | None = None,
    ) -> None:
        """`store` is None in a dry run."""
        self._slurm, self._slices, self._now, self._store = slurm, slices, now, store
        self._after, self._before = slices[0][0], slices[-1][1]
        self._conversion = replace(conversion, before=self._before if self._before < now else math.inf)
        self._pools: set[str] = set()
        self._carried: set[str] = set()
        self._last_offer: Span | None = None
        self._are_events_private = False

    def spans(self) -> Iterator[Span]:
        if (cluster := self._slurm.cluster) and cluster not in (known := self._slurm.clusters()):
            raise UsageError(f'Slurm knows no cluster "{cluster}".', f"It knows: {', '.join(known)}.")
        if self._slurm.hides_jobs():
            log.warning(
                "Slurm shows this user only some of the jobs (PrivateData=jobs), so the hours are too low.\n"
                "For all of them, run this as a Slurm operator."
            )
        still_open = self._find(Wanted(SOURCE, having=[OPEN_MARK], starting_before=self._before))
        if self._conversion.with_waits:
            still_open |= self._find(Wanted(SOURCE, {WAIT: [PENDING]}, starting_before=self._before))
        unfinished = self._find(Wanted(SOURCE, having=[_UNFINISHED]))
        is_up_to_now = self._before == self._now
        offered_until = self._store.latest_ends(_OFFERS) if self._store and is_up_to_now else {}
        try:
            for start, end in self._slices:
                log.debug("collecting %s to %s", format_instant(start), format_instant(end))
                for found in self._slice(start, end):
                    self._pools.add(found.pool)
                    still_open.pop(id := found.id, None)
                    unfinished.pop(id, None)
                    yield found
        except SlurmError:
            if self._last_offer and self._store:
                yield replace(self._last_offer, labels={_UNFINISHED: format_instant(self._before)})
            raise
        yield from self._settle(self._of_these_pools(still_open))
        if self._last_offer:
            self._name_holes(offered_until, self._of_these_pools(unfinished).values())
        else:
            self._explain_missing_capacity()

    def _slice(self, start: int, end: int) -> Iterator[Span]:
        for run in self._runs(start, end):
            yield from self._conversion.spans(run, "", doubts.LEFT_OUT, self._now)
        if offered := self._offers(start, end):
            self._last_offer = offered[-1]
        yield from offered

    def _find(self, wanted: Wanted) -> dict[str, Json]:
        return self._store.find(wanted) if self._store else {}

    def _retire(self, ids: Iterable[str]) -> None:
        if self._store:
            self._store.retire(ids)

    def _of_these_pools(self, stored: dict[str, Json]) -> dict[str, Json]:
        return {id: old for id, old in stored.items() if old["pool"] in self._pools}

    def _offers(self, start: int, end: int) -> list[Span]:
        if self._are_events_private:
            return []
        try:
            events = list(self._slurm.events(start - 1, end + 1))
        except DeniedError:
            self._are_events_private = True
            return []
        stored = self._find(replace(_OFFERS, starting_from=start, starting_before=end)) if events else {}
        edges = defaultdict(set)
        for old in stored.values():
            edges[old["pool"]].add(int(time_of(old, "start")))
        fresh = list(offers(events, start, end, self._conversion.site, edges))
        # Only within what Slurm still remembers: spans outlive purged events.
        known_since = {found.pool: found.start for found in reversed(fresh)}
        ids = {found.id for found in fresh}
        self._retire(
            id
            for id, old in stored.items()
            if id not in ids and time_of(old, "start") >= known_since.get(old["pool"], math.inf)
        )
        return fresh

    def _runs(self, start: int, end: int) -> Iterator[Run]:
        """Yield the runs that no earlier slice gave, each with all its steps."""
        seen, self._carried, cut = self._carried, set(), []
        # Not a second more than the slice, which may be all that MaxQueryTimeRange allows.
        for run in self._slurm.runs_between(start, end):
            job, began = run.job, run.start
            if began is not None and began >= end and end < self._before:
                continue
            name = f"{job.id.job} waiting since {job.submit}" if began is None else identity(run)
            if job.end is None or job.end >= end:
                self._carried.add(name)
            if name in seen:
                continue
            if not self._may_lack_steps(run, start, end):
                yield run
                continue
            cut.append(run)
            if len(cut) == _IDS_PER_CALL:
                yield from self._with_all_steps(cut)
                cut = []
        yield from self._with_all_steps(cut)

    def _may_lack_steps(self, run: Run, start: int, end: int) -> bool:
        """Only a run that has ended, and that the window wants, needs its steps."""
        began, ended = run.start, run.job.end
        if began is None or ended is None or began >= self._conversion.before:
            return False
        return not start < began <= ended < end

    def _with_all_steps(self, cut: list[Run]) -> Iterator[Run]:
        """A run that reaches out of its slice lacks some steps; asked for by id, it has them all."""
        wanted = {identity(run): run for run in cut}
        for run in self._runs_of({run.job.id.job for run in cut}):
            if wanted.pop(identity(run), None):
                yield run
        yield from wanted.values()

    def _runs_of(self, jobs: set[str]) -> Iterator[Run]:
        ordered = sorted(jobs)
        for first in range(0, len(ordered), _IDS_PER_CALL):
            yield from self._slurm.runs_of(ordered[first : first + _IDS_PER_CALL])

    def _settle(self, unseen: dict[str, Json]) -> Iterator[Span]:
        """Ask about the open spans that the window did not show: they ended before it, or were restated."""
        since: dict[str, float] = {}
        asked: set[str] = set()
        for old in unseen.values():
            if job := old.get("job"):
                since[job] = min(time_of(old, "start"), since.get(job, math.inf))
                # sacct finds a task that never started only under its array's number.
                asked.add(job.partition("_")[0] if WAIT in old else job)
        # These jobs are no part of the window's count.
        findings = self._conversion.findings
        conversion = replace(self._conversion, findings=replace(findings, jobs=Counter()), before=math.inf)
        remembered: set[str] = set()
        for run in self._runs_of(asked):
            ended, submitted = run.job.end or math.inf, run.job.submit or 0
            if members := [job for job in run.job.id.members() if job in since and ended >= since[job]]:
                # A later job that took the id of a purged one says nothing about the stored span.
                remembered.update(job for job in members if submitted <= since[job])
                for found in conversion.spans(run, "", doubts.LEFT_OUT, self._now):
                    unseen.pop(found.id, None)
                    yield found
        self._retire(id for id, old in unseen.items() if old.get("job") in remembered)

    def _name_holes(self, offered_until: dict[str, float], unfinished: Iterable[Json]) -> None:
        faults, after = self._conversion.findings.faults, self._after
        for mark in unfinished:
            start, end = (format_instant(time_of(mark, edge)) for edge in ("start", "end"))
            faults.append(
                f"an earlier collection for {mark['pool']} failed when it had reached {end}.\n"
                f"To finish it, run this once with --after {start} --before {mark[_UNFINISHED]}"
            )
        for pool in sorted(self._pools):
            if (until := offered_until.get(pool, after)) < after:
                faults.append(
                    f"nothing was collected for {pool} from {format_instant(until)} to "
                    f"{format_instant(after)}.\n"
                    f"To fill the hole, run this once with --after {format_instant(until)}"
                )

    def _explain_missing_capacity(self) -> None:
        if self._are_events_private:
            log.warning(
                "Slurm keeps its events from this user (PrivateData=events), so no capacity is stored.\n"
                "The jobs are. For capacity too, run this as a Slurm operator."
            )
        else:
            log.warning(
                "sacctmgr shows no capacity from %s to %s, so nothing is offered. "
                "The cluster is younger than that, or its events are purged.",
                *map(format_instant, (self._after, self._before)),
            )
