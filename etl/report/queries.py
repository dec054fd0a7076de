"""Pieces of search requests. None needs a script, since clusters may ban them."""

from collections.abc import Iterable, Iterator, Mapping

from etl.cluster.client import Index, Json
from etl.cluster.paging import composite_buckets
from etl.cluster.queries import UNKNOWN, time_extent, time_range
from etl.report.periods import Range


def starting_in(span: Range) -> Json:
    return time_range("timestamp", gte=max(span.start, 0), lt=span.end)


def lacking(field: str) -> Json:
    return negated({"exists": {"field": field}})


def negated(query: Json) -> Json:
    return {"bool": {"must_not": [query]}}


def either(*queries: Json) -> Json:
    return {"bool": {"should": list(queries), "minimum_should_match": 1}}


def key_in(field: str, values: Iterable[str]) -> Json:
    wanted = sorted(set(values))
    terms = {"terms": {field: wanted}}
    return either(terms, lacking(field)) if UNKNOWN in wanted else terms


def groups(
    index: Index, filters: Iterable[Json], fields: list[str], inner: Mapping[str, Json], size: int = 5000
) -> Iterator[tuple[list[object], Json]]:
    """Each combination of the values of `fields`, with its `inner` aggregations."""
    body: Json = {"size": 0, "track_total_hits": False, "query": {"bool": {"filter": list(filters)}}}
    if not fields:
        yield [], index.search({**body, "aggs": inner})["aggregations"]
        return
    names = [f"key{number}" for number in range(len(fields))]
    sources = [
        {name: {"terms": {"field": field, "missing_bucket": True}}}
        for name, field in zip(names, fields, strict=True)
    ]
    body["aggs"] = {"groups": {"composite": {"sources": sources}, "aggs": inner}}
    for bucket in composite_buckets(index, body, size):
        yield [bucket["key"][name] for name in names], bucket


def extent(index: Index, filters: Iterable[Json]) -> Range | None:
    """The first and the last timestamp of the matching rows."""
    found = time_extent(index, "timestamp", *filters)
    return Range(*found) if found else None
