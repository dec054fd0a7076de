"""What earlier collections left in the index of spans, and which of two accounts of a span is kept."""

from collections.abc import Collection
from dataclasses import dataclass

from etl.cluster.client import Json
from etl.cluster.queries import time_range
from etl.sources.htcondor import machines, waits
from etl.sources.htcondor.ads import SOURCE
from etl.sources.htcondor.amounts import Levels
from etl.sources.htcondor.machines import Machine
from etl.sources.htcondor.runs import Run
from etl.sources.htcondor.waits import Wait
from etl.spans.schema import RESOURCES, STATUSES, WAIT
from etl.spans.span import time_of
from etl.spans.store import RUNNING, STILL_WAITING, SpanStore

_OPTIONAL_LABELS = ("site", "account", "user", "schedd", "host", "vacate_code")


@dataclass(frozen=True)
class Stored:
    store: SpanStore | None
    """None in a dry run, which needs no cluster and so remembers nothing."""
    pool: str
    keeps_waits: bool = False
    """Whether this collection is about waits too. If not, stored ones are left as they are."""

    def machines(self, hosts: Collection[str]) -> list[Machine]:
        found = self._find({"term": {"record": machines.RECORD}}, {"terms": {"host": list(hosts)}})
        return [_machine(document) for document in found]

    def waits(self, jobs: Collection[str]) -> list[Wait]:
        return [
            _wait(found) for found in self._find({"exists": {"field": WAIT}}, {"terms": {"job": list(jobs)}})
        ]

    def open_at(self, schedd: str) -> list[Run | Wait]:
        """The schedd's runs and waits that had not ended."""
        return self._open({"term": {"schedd": schedd}})

    def open_but_unseen(self, since: int, except_at: Collection[str]) -> list[Run | Wait]:
        elsewhere = {"bool": {"must_not": {"terms": {"schedd": list(except_at)}}}}
        return self._open(time_range("end", lt=since), elsewhere)

    def latest_end(self, schedd: str, record: str) -> int | None:
        filters = self._of_pool({"term": {"schedd": schedd}}, {"term": {"record": record}})
        end = self.store.latest_ends(SOURCE, *filters).get(self.pool) if self.store else None
        return None if end is None else int(end)

    def _open(self, *filters: Json) -> list[Run | Wait]:
        pending = self._find(STILL_WAITING, *filters) if self.keeps_waits else []
        return [*map(_run, self._find(RUNNING, *filters)), *map(_wait, pending)]

    def _find(self, *filters: Json) -> list[Json]:
        return list(self.store.find(SOURCE, *self._of_pool(*filters)).values()) if self.store else []

    def _of_pool(self, *filters: Json) -> list[Json]:
        return [{"term": {"pool": self.pool}}, *filters]


def better_account(stored: Json, fresh: Json) -> Json | None:
    """The document to keep of one span, or None if the fresh one is the older or poorer account."""
    if WAIT in fresh:
        return waits.better_account(stored, fresh)
    # The ledger has already merged a machine's sightings with its stored span.
    if fresh["record"] == machines.RECORD:
        return fresh
    old, new = _run(stored), _run(fresh)
    if not new.replaces(old):
        return None
    return fresh if new.site or not old.site else fresh | {"site": old.site}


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
