"""An input that names several indices can hide one, or take the same records in twice."""

import contextlib
import shlex
from itertools import chain

from etl.cluster.client import Json
from etl.cluster.errors import ClusterError, DeniedError
from etl.cluster.fields import DATE_TYPES
from etl.errors import OccupancyError
from etl.rollup import lifetimes
from etl.rollup.source import Source
from etl.window import Window

# A copy that a shrink or a reindex makes holds nothing but twins, so a few records of it give it away.
_SAMPLED_PER_INDEX = 8
_MOST_INDICES = 500


def closed_index(source: Source) -> str | None:
    """The name of an index that the pattern would match if it were open."""
    if "*" not in source.index.name and source.index.name != "_all":
        return None
    try:
        # A role may not cover closed indices.
        with contextlib.suppress(DeniedError):
            nothing = {"size": 0, "query": {"match_none": {}}}
            source.index.search(nothing, params={"expand_wildcards": "open,closed"})
    except ClusterError as error:
        if "index_closed_exception" not in error.kinds:
            raise
        return next((str(cause["index"]) for cause in error.causes if "index" in cause), "an index")
    return None


def check_none_is_closed(source: Source, origin: str) -> None:
    if name := closed_index(source):
        narrower = shlex.quote(f"{source.index.cluster.address}/{source.index.name},-{name}")
        raise OccupancyError(
            f"{source.index.name} also matches {name}, which is closed, so its records would be left out.",
            f"Open it or, if it has none in this window, pass -i {narrower} --origin {shlex.quote(origin)}",
        )


def check_no_twins(source: Source, window: Window, now: float) -> None:
    """Looks for a sample of each index's records in the others."""
    if len(source.fields.indices) < 2:
        return
    records = lifetimes.records_in(source, window, now, with_earlier_open=False).to_dict()
    sample = {"top_hits": {"size": _SAMPLED_PER_INDEX, "_source": False}}
    by_index = {"terms": {"field": "_index", "size": _MOST_INDICES}, "aggs": {"sample": sample}}
    found = source.index.search({"size": 0, "query": records, "aggs": {"indices": by_index}})
    buckets = found["aggregations"]["indices"]["buckets"]
    if len(buckets) < 2:
        return
    ids = sorted({hit["_id"] for bucket in buckets for hit in bucket["sample"]["hits"]["hits"]})
    body = {
        "size": 10_000,
        "query": {"bool": {"filter": [records, {"ids": {"values": ids}}]}},
        "_source": False,
        "docvalue_fields": identifying_fields(source),
    }
    homes: dict[tuple[str, str], str] = {}
    for hit in source.index.search(body)["hits"]["hits"]:
        if (home := homes.setdefault(identity(hit), hit["_index"])) != hit["_index"]:
            raise OccupancyError(
                f"{source.index.name} takes in the same records twice, such as {hit['_id']} in "
                f"{' and '.join(sorted([home, hit['_index']]))}.",
                "Wait for the shrink or reindex that is under way, or delete the copy, or narrow -i.",
            )


def identity(hit: Json) -> tuple[str, str]:
    """Ids alone may repeat by chance, where each index numbers its own records."""
    return hit["_id"], str(sorted(hit.get("fields", {}).items()))


def identifying_fields(source: Source) -> list[Json]:
    """For `identity`: what stays the same throughout a record's life."""
    profile = source.profile
    keys = [profile.fields_of(key) for key in profile.group_by if key not in profile.changing_keys]
    names = [*(profile.lifetime.start or profile.lifetime.end), *map(source.doc_field, chain(*keys))]
    return [
        {"field": name} | ({"format": "epoch_millis"} if source.fields.types(name) & DATE_TYPES else {})
        for name in names
        if source.fields.types(name)
    ]
