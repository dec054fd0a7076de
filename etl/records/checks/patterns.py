"""An input that names several indices can hide one, or take the same records in twice."""

import contextlib
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from elasticsearch.dsl.aggs import Terms, TopHits

from etl.cluster.errors import ClusterError, DeniedError
from etl.cluster.queries import NOTHING, all_of, search_for, with_ids
from etl.cluster.searching import aggregate, first_hits, read_hits
from etl.documents import Json
from etl.errors import OccupancyError
from etl.fields import DATE_TYPES
from etl.records import lifetimes
from etl.records.checks.values import MOST_RECORDS_READ
from etl.records.mapped import MappedIndex
from etl.window import Window

# A copy that a shrink or a reindex makes holds nothing but twins, so a few records of it give it away.
_SAMPLED_PER_INDEX = 8
_MOST_INDICES = 500


def closed_index(source: MappedIndex) -> str | None:
    """Return the name of an index that the pattern would match if it were open."""
    if "*" not in source.index.name and source.index.name != "_all":
        return None
    try:
        # A role may not cover closed indices.
        with contextlib.suppress(DeniedError):
            source.index.search(search_for(NOTHING), params={"expand_wildcards": "open,closed"})
    except ClusterError as error:
        if "index_closed_exception" not in error.kinds:
            raise
        return next((str(cause["index"]) for cause in error.causes if "index" in cause), "an index")
    return None


def check_none_is_closed(source: MappedIndex, origin: str) -> None:
    if name := closed_index(source):
        narrower = shlex.quote(f"{source.index.cluster.address}/{source.index.name},-{name}")
        raise OccupancyError(
            f"{source.index.name} also matches {name}, which is closed, so its records would be left out.",
            f"Open it or, if it has none in this window, pass -i {narrower} --origin {shlex.quote(origin)}",
        )


def check_no_twins(source: MappedIndex, window: Window, now: float) -> None:
    """Look for a sample of each index's records in the others."""
    if len(source.fields.indices) < 2:
        return
    records = lifetimes.records_in(source, window, now)
    sample = {"sample": TopHits(size=_SAMPLED_PER_INDEX, _source=False)}
    found = aggregate(
        source.index, records, {"indices": Terms(field="_index", size=_MOST_INDICES, aggs=sample)}
    )
    if len(buckets := found["indices"]["buckets"]) < 2:
        return
    ids = sorted({hit["_id"] for bucket in buckets for hit in bucket["sample"]["hits"]["hits"]})
    hits = first_hits(source.index, all_of(records, with_ids(ids)), 10_000, **_identifying(source))
    if twins := _twins_among(hits)[1]:
        raise OccupancyError(
            f"{source.index.name} takes in the same records twice, such as {twins[0]}.",
            "Wait for the shrink or reindex that is under way, or delete the copy, or narrow -i.",
        )


def all_twins(source: MappedIndex, window: Window, now: float) -> tuple[int, list[str]]:
    """Read every record. Return how many there are, and where each one that is in two indices is."""

    def find(hits: Iterator[Json]) -> tuple[int, list[str]]:
        return _twins_among(islice(hits, MOST_RECORDS_READ))

    return read_hits(source.index, lifetimes.records_in(source, window, now), find, **_identifying(source))


def _twins_among(hits: Iterable[Json]) -> tuple[int, list[str]]:
    homes: dict[int, str] = {}
    twins = []
    for hit in hits:
        # Ids alone may repeat by chance, where each index numbers its own records.
        identity = hash((hit["_id"], str(sorted(hit.get("fields", {}).items()))))
        if (home := homes.setdefault(identity, hit["_index"])) != hit["_index"]:
            twins.append(f"{hit['_id']} in {' and '.join(sorted([home, hit['_index']]))}")
    return len(homes), twins


def _identifying(source: MappedIndex) -> Json:
    """Ask for what stays the same throughout a record's life."""
    profile = source.profile
    keys = [profile.fields_of(key) for key in profile.group_by if key not in profile.changing_keys]
    names = [*(profile.lifetime.start or profile.lifetime.end), *map(source.doc_field, chain(*keys))]
    fields = [
        {"field": name} | ({"format": "epoch_millis"} if source.fields.types(name) & DATE_TYPES else {})
        for name in names
        if source.fields.types(name)
    ]
    return {"_source": False, "docvalue_fields": fields}
