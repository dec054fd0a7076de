"""Turns ads into the spans that are new or changed, whichever source and order they come in."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from etl.cluster.client import Json
from etl.log import log
from etl.sources.htcondor import runs
from etl.sources.htcondor.ads import Ad, UnusableAdError
from etl.sources.htcondor.machines import Fleet, Machine, read_machine
from etl.sources.htcondor.runs import Run
from etl.sources.htcondor.stored import Stored
from etl.spans.span import Span

T = TypeVar("T")
_LOOKUP_SIZE = 4000
PATIENCE = 86400
"""Seconds for which a run stays running when there is no queue to ask about it."""


class Ledger:
    """Note ads and take `run_spans`, as often as wanted. Take `machine_spans` last: runs extend them."""

    def __init__(self, stored: Stored, site_attribute: str, after: float, before: float = math.inf) -> None:
        self.stored = stored
        self.site_attribute = site_attribute
        self._site_copies = runs.site_copies(site_attribute)
        self._after, self._before = after, before
        self._runs: dict[tuple[str, int], Run] = {}
        self._sightings: list[Machine] = []
        self._fleet = Fleet()
        self._recalled_hosts: set[str] = set()
        self._stored_machines: dict[str, Json] = {}
        self._counts: Counter[str] = Counter()
        self._unusable: Counter[str] = Counter()

    def note_machine(self, ad: Ad) -> Machine | None:
        try:
            machine = read_machine(ad, self.site_attribute)
        except UnusableAdError as lack:
            self._unusable[str(lack)] += 1
            return None
        if machine.end >= self._after and machine.start < self._before:
            self._sightings.append(machine)
        return machine

    def note_job(self, ad: Ad, schedd: str | None = None, since: int | None = None) -> Run | None:
        """`since` widens the window, for this ad."""
        try:
            run = runs.read_run(ad, self._site_copies, schedd)
        except UnusableAdError as lack:
            self._unusable[str(lack)] += 1
            return None
        if run and run.end >= (self._after if since is None else since):
            known = self._runs.get(run.key)
            if not known or run.standing > known.standing:
                self._runs[run.key] = run
        return run

    def note_lost(self, once_running: Iterable[Run]) -> None:
        """Ends, at their last sighting, those that no ad has told of. Most often they were evicted."""
        for run in once_running:
            if run.key not in self._runs:
                self._runs[run.key] = replace(run, status="evicted", record=runs.LOST)
                self._counts["lost"] += 1

    def run_spans(self) -> Iterator[Span]:
        self._admit_sightings()
        pending, self._runs = [run for run in self._runs.values() if run.start < self._before], {}
        # Oldest first, so that a collection which is cut short leaves no hole behind its newest run.
        for batch in _batches(sorted(pending, key=lambda run: run.end)):
            self._recall({run.host for run in batch if run.host})
            spans = [self._placed(run).span(self.stored.pool) for run in batch]
            known = self.stored.runs([span.id for span in spans]) if self.stored.index else {}
            for run, span in zip(batch, spans, strict=True):
                self._counts["runs"] += 1
                old = known.get(run.key)
                if old:
                    span.site = span.site or old.site
                if not old or (run.standing >= old.standing and span != old.span(self.stored.pool)):
                    yield span
                else:
                    self._counts["unchanged"] += 1

    def machine_spans(self) -> Iterator[Span]:
        self._admit_sightings()
        for machine in self._fleet:
            self._counts["machines"] += machine.heard is not None
            span = machine.span(self.stored.pool)
            if span.document() != self._stored_machines.get(span.id):
                yield span
            elif machine.heard:
                self._counts["unchanged"] += 1

    def log_totals(self) -> None:
        totals = {name: self._counts[name] for name in ("machines", "runs", "unchanged", "lost", "unplaced")}
        line = "machines: {machines:,}; runs: {runs:,}; already stored: {unchanged:,}".format_map(totals)
        log.info("%s", line, extra={"fields": totals})
        if totals["lost"]:
            log.info("runs that vanished, now evicted as of their last sighting: %s", f"{totals['lost']:,}")
        if totals["unplaced"]:
            log.info(
                "runs on machines that were never seen, and so offer nothing: %s", f"{totals['unplaced']:,}"
            )
        for lack, count in self._unusable.items():
            log.warning("ads skipped for want of a usable %s: %s", lack, f"{count:,}")

    def _placed(self, run: Run) -> Run:
        """Gives a run its machine's keys, so that it is claimed in the group where it was offered."""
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
