"""A ledger turns ads into spans, whichever source and order they come in."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import islice
from typing import TypeVar

from etl.documents import Json
from etl.log import log
from etl.sources.findings import Doubt, Findings
from etl.sources.htcondor import jobs, runs, waits
from etl.sources.htcondor.ads import Ad, UnusableAdError
from etl.sources.htcondor.machines import Fleet, Machine, read_machine
from etl.sources.htcondor.runs import Run
from etl.sources.htcondor.stored import Stored
from etl.sources.htcondor.waits import Wait
from etl.spans.schema import WITHDRAWN
from etl.spans.span import Span

T = TypeVar("T")
_LOOKUP_SIZE = 4000
PATIENCE = 86400
"""A run stays running, or a wait pending, for so many seconds when there is no queue to ask about it."""


class _Fate(IntEnum):
    """A fate is what the closing line says of a job. Where its ads differ, the highest counts."""

    NEVER_STARTED = 0
    TOOK_NO_SLOT = 1
    COULD_NOT_BE_READ = 2
    RAN_AT_ANOTHER_TIME = 3
    RAN = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Ledger:
    """A ledger collects what ads say, and keeps the best account of each machine, run and wait.

    `job_spans` empties it of jobs, and may be taken after each schedd. Take `machine_spans` last, because
    runs extend their machines' lives.
    """

    def __init__(self, stored: Stored, site_attribute: str, after: float, before: float = math.inf) -> None:
        self.stored = stored
        self.site_attribute = site_attribute
        self.keeps_waits = stored.keeps_waits
        self.job_attributes = runs.attributes(site_attribute)
        self.findings = Findings()
        self._site_copies = runs.site_copies(site_attribute)
        self._after, self._before = after, before
        self._fates: dict[str, _Fate] = {}
        self._runs: dict[tuple[str, int], Run] = {}
        self._waits: dict[tuple[str, int], Wait] = {}
        self._sightings: list[Machine] = []
        self._fleet = Fleet()
        self._recalled_hosts: set[str] = set()
        self._stored_machines: dict[str, Json] = {}
        self._counts: Counter[str] = Counter()

    def note_machine(self, ad: Ad, origin: str = "") -> Machine | None:
        """`origin` names the ad's file in messages."""
        try:
            machine = read_machine(ad, self.site_attribute)
        except UnusableAdError as flaw:
            self.findings.doubt(flaw.doubt, origin)
            return None
        if machine.end >= self._after and machine.start < self._before:
            self._sightings.append(machine)
        return machine

    def note_job(
        self, ad: Ad, schedd: str | None = None, since: int | None = None, origin: str = ""
    ) -> Run | None:
        """Return the job's latest run, if it had one. `since` widens the window, for this ad."""
        if jobs.is_side_record(ad):
            return None
        after = self._after if since is None else since
        job = run = None
        try:
            job = jobs.job_id(ad)
            fate = _Fate.TOOK_NO_SLOT
            if jobs.takes_a_slot(ad):
                run = runs.read_run(ad, job, self._site_copies, schedd)
                fate = self._note_run(run, after) if run else _Fate.NEVER_STARTED
                if self.keeps_waits:
                    self._note_waits(waits.read_waits(ad, job, run, schedd), after)
        except UnusableAdError as flaw:
            self.findings.doubt(flaw.doubt, job or origin)
            fate = _Fate.COULD_NOT_BE_READ
        if job is None:
            self.findings.jobs[str(fate)] += 1
        elif fate >= self._fates.get(job, fate):
            self._fates[job] = fate
        return run

    def note_lost(self, once_open: Iterable[Run | Wait]) -> None:
        """End those that no ad has told of, at their last sighting. Most often a run was evicted."""
        for gone in once_open:
            if isinstance(gone, Wait):
                self._waits.setdefault(gone.key, replace(gone, state=WITHDRAWN))
            elif gone.key not in self._runs and gone.start < self._before:
                self._runs[gone.key] = replace(gone, status="evicted", record=runs.LOST)
                self._counts["lost"] += 1

    def job_spans(self) -> Iterator[Span]:
        self._admit_sightings()
        self.findings.jobs.update({str(fate): count for fate, count in Counter(self._fates.values()).items()})
        # Waits go first and runs oldest first, so that a collection which is cut short leaves no hole
        # behind its newest run, where the next one begins.
        yield from self._wait_spans()
        for batch in _batches(sorted(self._runs.values(), key=lambda run: run.end)):
            self._recall({run.host for run in batch if run.host})
            self._counts["runs"] += len(batch)
            for run in batch:
                self._counts["unmeasured"] += run.used_cpus is None and run.status != "running"
                self._note_doubts(run.doubts, run.job)
                yield self._placed(run).span(self.stored.pool)
        self._fates, self._runs, self._waits = {}, {}, {}

    def machine_spans(self) -> Iterator[Span]:
        self._admit_sightings()
        for machine in self._fleet:
            span = machine.span(self.stored.pool)
            if machine.heard:
                self._counts["machines"] += 1
                self._note_doubts(machine.doubts(), machine.host)
            if machine.heard or span.document() != self._stored_machines.get(span.id):
                yield span

    def log_totals(self) -> None:
        totals = {name: self._counts[name] for name in ("machines", "runs", "waits", "lost", "unplaced")}
        shown = ("machines", "runs", "waits") if self.keeps_waits else ("machines", "runs")
        log.info("%s", "; ".join(f"{name}: {totals[name]:,}" for name in shown), extra={"fields": totals})
        remarks = {
            "lost": "runs that vanished, now evicted as of their last sighting",
            "unplaced": "runs on machines that were never seen, and so offer nothing",
            "unmeasured": "ended runs whose CPU time was not measured, and so is left out",
            "undated": "waits left out, because neither an ad nor an earlier poll tells when they began",
        }
        for name, remark in remarks.items():
            if count := self._counts[name]:
                log.info("%s: %s", remark, f"{count:,}")

    def _note_doubts(self, found: Iterable[Doubt], example: str) -> None:
        for doubt in found:
            self.findings.doubt(doubt, example)

    def _note_run(self, run: Run, after: float) -> _Fate:
        if run.end < after or run.start >= self._before:
            return _Fate.RAN_AT_ANOTHER_TIME
        known = self._runs.get(run.key)
        if not known or run.replaces(known):
            self._runs[run.key] = run
        return _Fate.RAN

    def _note_waits(self, found: Iterable[Wait], after: float) -> None:
        for wait in found:
            if wait.end < after:
                continue
            known = self._waits.get(wait.key, wait)
            poorer, better = sorted((known, wait), key=lambda one: one.standing)
            self._waits[wait.key] = replace(better, start=better.start or better.start_from(poorer, None))

    def _wait_spans(self) -> Iterator[Span]:
        """Where a wait's own ad does not say when it began, an earlier poll or the run before it may."""
        for batch in _batches(self._waits.values()):
            undated = {wait.job for wait in batch if wait.start is None}
            seen = {wait.key: wait for wait in self.stored.waits(undated)} if undated else {}
            for wait in batch:
                start = wait.start or wait.start_from(seen.get(wait.key), self._runs.get(wait.key))
                if start is None:
                    self._counts["undated"] += 1
                elif start < self._before:
                    self._counts["waits"] += 1
                    self._note_doubts(wait.doubts, wait.job)
                    yield wait.span(self.stored.pool, start)

    def _placed(self, run: Run) -> Run:
        """Give a run its machine's keys, so that it is claimed in the group where it was offered."""
        if run.record == runs.LOST:
            return run
        machine, is_its_life = self._fleet.place(run.host or "", run.startd_birth, run.start, run.end)
        self._counts["unplaced"] += not is_its_life
        if machine:
            run.slot_type = machine.slot_type
            run.site = (machine.site or run.site) if is_its_life else (run.site or machine.site)
        return run

    def _admit_sightings(self) -> None:
        sightings, self._sightings = sorted(self._sightings, key=lambda machine: machine.end), []
        self._recall({machine.host for machine in sightings})
        for machine in sightings:
            self._fleet.add(machine)

    def _recall(self, hosts: set[str]) -> None:
        """A glidein is gone by the time that its last runs are collected, but the index remembers it."""
        for batch in _batches(hosts - self._recalled_hosts):
            for machine in self.stored.machines(batch):
                span = machine.span(self.stored.pool)
                self._stored_machines[span.id] = span.document()
                self._fleet.add(machine)
        self._recalled_hosts |= hosts


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _LOOKUP_SIZE)):
        yield batch
