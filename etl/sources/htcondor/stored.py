"""This module reads what earlier collections stored, and says which of two accounts of a span is kept."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from etl.documents import Json
from etl.sources.htcondor import machines, waits
from etl.sources.htcondor.ads import SOURCE
from etl.sources.htcondor.amounts import Levels
from etl.sources.htcondor.machines import Machine
from etl.sources.htcondor.runs import Run
from etl.sources.htcondor.waits import Wait
from etl.spans.schema import BILLING, OPEN_MARK, PENDING, RESOURCES, STATUSES, WAIT, WAITED
from etl.spans.span import time_of
from etl.spans.store import SpanStore, Wanted

_OPTIONAL_LABELS = ("site", "account", "user", "schedd", "host", "vacate_code", "gpu_type")
# A later ad of the same run may no longer tell these.
_OUTLASTING = ("site", "gpu_type", WAITED)


@dataclass(frozen=True)
class Stored:
    store: SpanStore | None
    """It is None in a dry run, which needs no cluster and so remembers nothing."""
    pool: str
    keeps_waits: bool = False
    """This collection is about waits too. If it is not, stored ones are left as they are."""

    def machines(self, hosts: Collection[str]) -> list[Machine]:
        return list(map(_machine, self._find(self._with(record=[machines.RECORD], host=hosts))))

    def waits(self, jobs: Collection[str]) -> list[Wait]:
        return list(map(_wait, self._find(replace(self._with(job=jobs), having=[WAIT]))))

    def open_at(self, schedd: str) -> list[Run | Wait]:
        """Return the schedd's runs and waits that had not ended."""
        return self._open(self._with(schedd=[schedd]))

    def open_but_unseen(self, since: int, except_at: Collection[str]) -> list[Run | Wait]:
        return self._open(replace(self._with(), other_than={"schedd": except_at}, ended_before=since))

    def latest_end(self, schedd: str, record: str) -> int | None:
        ends = self.store.latest_ends(self._with(schedd=[schedd], record=[record])) if self.store else {}
        return int(ends[self.pool]) if self.pool in ends else None

    def _open(self, wanted: Wanted) -> list[Run | Wait]:
        running = self._find(replace(wanted, having=[OPEN_MARK]))
        pending = (
            self._find(replace(wanted, labels={**wanted.labels, WAIT: [PENDING]})) if self.keeps_waits else []
        )
        return [*map(_run, running), *map(_wait, pending)]

    def _find(self, wanted: Wanted) -> list[Json]:
        return list(self.store.find(wanted).values()) if self.store else []

    def _with(self, **labels: Collection[str]) -> Wanted:
        return Wanted(SOURCE, {"pool": [self.pool], **labels})


def better_account(stored: Json, fresh: Json) -> Json | None:
    """Return the document to keep of one span, or None if the fresh one is the older or poorer account."""
    if WAIT in fresh:
        return waits.better_account(stored, fresh)
    # The ledger has already merged a machine's sightings with its stored span.
    if fresh["record"] == machines.RECORD:
        return fresh
    old, new = _run(stored), _run(fresh)
    if not new.replaces(old):
        return None
    return {name: stored[name] for name in _OUTLASTING if name in stored} | fresh


def _machine(document: Json) -> Machine:
    start, end = _times(document)
    return Machine(document["host"], start, end, _levels(document, "offered"), document.get("site"))


def _run(document: Json) -> Run:
    labels: Json = {name: document.get(name) for name in _OPTIONAL_LABELS}
    return Run(
        document["job"],
        *_times(document),
        status=next(status for status in STATUSES if f"claimed.{status}.Cpus" in document),
        record=document["record"],
        shadow=int(document["run"]),
        levels=_levels(document, "claimed.total"),
        used_cpus=document.get("used.Cpus"),
        slot_type=document["slot_type"],
        billing=document.get(f"claimed.total.{BILLING}"),
        waited=document.get(WAITED),
        **labels,
    )


def _wait(document: Json) -> Wait:
    return Wait(
        document["job"],
        int(document["after_run"]),
        *_times(document),
        state=document[WAIT],
        levels=_levels(document, "waiting"),
        account=document.get("account"),
        user=document.get("user"),
        schedd=document.get("schedd"),
    )


def _times(document: Json) -> tuple[int, int]:
    return int(time_of(document, "start")), int(time_of(document, "end"))


def _levels(document: Json, kind: str) -> Levels:
    return {resource: document.get(f"{kind}.{resource}") for resource in RESOURCES}
