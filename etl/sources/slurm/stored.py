"""What earlier collections stored, so that this one can correct it."""

from collections.abc import Collection
from typing import NamedTuple

from etl.cluster import bulk, indices, paging
from etl.cluster.client import Index, Json
from etl.cluster.queries import time_range
from etl.sources.slurm.claims import SOURCE
from etl.timetext import parse_time

_OFFERS = {"bool": {"should": [{"exists": {"field": f"offered.{name}"}} for name in ("Cpus", "GPUs")]}}


class StoredSpan(NamedTuple):
    pool: str
    job: str
    start: float


class Stored:
    def __init__(self, index: Index) -> None:
        self._index = index

    def running(self, before: float) -> dict[str, StoredSpan]:
        return self._find({"exists": {"field": "claimed.running.Cpus"}}, 0, before)

    def offers(self, after: float, before: float) -> dict[str, StoredSpan]:
        return self._find(_OFFERS, after, before)

    def offered_until(self) -> dict[str, float]:
        """The end of the newest capacity span, by pool."""
        pools = {"terms": {"field": "pool", "size": 1000}, "aggs": {"end": {"max": {"field": "end"}}}}
        answer = self._index.search({"size": 0, "query": _query(_OFFERS), "aggs": {"pools": pools}})
        return {
            pool["key"]: pool["end"]["value"] / 1000 for pool in answer["aggregations"]["pools"]["buckets"]
        }

    def delete(self, ids: Collection[str]) -> None:
        bulk.send_all(self._index, map(bulk.delete, ids))
        indices.refresh(self._index)

    def _find(self, kind: Json, after: float, before: float) -> dict[str, StoredSpan]:
        starting = time_range("start", gte=after, lt=before)
        body = {"query": _query(kind, starting), "_source": ["pool", "job", "start"]}
        hits = self._index.cluster.retrying(lambda: list(paging.scroll(self._index, body)))
        return {
            hit["_id"]: StoredSpan(
                found["pool"], found.get("job", ""), parse_time(found["start"], "start", 0)
            )
            for hit in hits
            for found in [hit["_source"]]
        }


def _query(*conditions: Json) -> Json:
    return {"bool": {"filter": [{"term": {"source": SOURCE}}, *conditions]}}
