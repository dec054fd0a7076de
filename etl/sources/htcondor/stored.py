"""What earlier collections left in the index of spans."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from etl.cluster.client import Index, Json
from etl.cluster.paging import scroll
from etl.cluster.queries import time_extent, time_range
from etl.sources.htcondor import machines
from etl.sources.htcondor.ads import SOURCE
from etl.sources.htcondor.machines import Machine
from etl.sources.htcondor.runs import Run
from etl.spans.schema import RESOURCES, STATUSES

_OPTIONAL_LABELS = ("site", "account", "user", "schedd", "host", "vacate_code")
_IS_RUNNING = {"exists": {"field": "claimed.running.Cpus"}}


@dataclass(frozen=True)
class Stored:
    index: Index | None
    """None in a dry run, which needs no cluster and so remembers nothing."""
    pool: str

    def runs(self, ids: Collection[str]) -> dict[tuple[str, int], Run]:
        return {run.key: run for run in map(_run, self._find({"ids": {"values": list(ids)}}))}

    def machines(self, hosts: Collection[str]) -> list[Machine]:
        found = self._find({"term": {"record": machines.RECORD}}, {"terms": {"host": list(hosts)}})
        return [_machine(document) for document in found]

    def running_at(self, schedd: str) -> list[Run]:
        return [_run(document) for document in self._find(_IS_RUNNING, {"term": {"schedd": schedd}})]

    def running_but_unseen(self, since: int, except_at: Collection[str]) -> list[Run]:
        unseen = time_range("end", lt=since)
        elsewhere = {"bool": {"must_not": {"terms": {"schedd": list(except_at)}}}}
        return [_run(document) for document in self._find(_IS_RUNNING, unseen, elsewhere)]

    def latest_end(self, schedd: str, record: str) -> int | None:
        if not self.index:
            return None
        query = self._query({"term": {"schedd": schedd}}, {"term": {"record": record}})
        ends = time_extent(self.index, "end", query)
        return ends[1] if ends else None

    def _query(self, *filters: Json) -> Json:
        return {"bool": {"filter": [{"term": {"source": SOURCE}}, {"term": {"pool": self.pool}}, *filters]}}

    def _find(self, *filters: Json) -> list[Json]:
        if not (index := self.index):
            return []
        body = {"query": self._query(*filters)}
        return index.cluster.retrying(lambda: [hit["_source"] for hit in scroll(index, body)])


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


def _times(document: Json) -> tuple[int, int]:
    start, end = (int(datetime.fromisoformat(document[name]).timestamp()) for name in ("start", "end"))
    return start, end


def _levels(document: Json, kind: str) -> dict[str, float | None]:
    return {resource: document.get(f"{kind}.{resource}") for resource in RESOURCES}
