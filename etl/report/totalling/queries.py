"""Pieces of search requests. None needs a script, since clusters may ban them."""

from collections.abc import Iterable, Iterator, Mapping

from etl.cluster.client import Index, Json
from etl.cluster.paging import composite_buckets
from etl.cluster.queries import key_text, time_extent, time_range
from etl.metric import UNKNOWN
from etl.report.periods import Range
from etl.summaries.names import TIMESTAMP

INDEX_NAME = "_index"
# The engines' default for index.max_terms_count.
_MOST_TERMS = 65_536


def starting_in(span: Range) -> Json:
    return time_range(TIMESTAMP, gte=max(span.start, 0), lt=span.end)


def lacking(field: str) -> Json:
    return negated({"exists": {"field": field}})


def negated(query: Json) -> Json:
    return {"bool": {"must_not": [query]}}


def either(*queries: Json) -> Json:
    return {"bool": {"should": list(queries), "minimum_should_match": 1}}


def every(*queries: Json) -> Json:
    return {"bool": {"filter": list(queries)}}


def key_in(field: str, values: Iterable[str]) -> Json:
    wanted = sorted(set(values))
    starts = range(0, max(len(wanted), 1), _MOST_TERMS)
    options = [{"terms": {field: wanted[start : start + _MOST_TERMS]}} for start in starts]
    return either(*options, *([lacking(field)] if UNKNOWN in wanted else []))


def combination_in(fields: list[str], combinations: Iterable[tuple[str, ...]]) -> Json:
    """Rows whose values of `fields` are exactly one of `combinations`."""
    endings: dict[tuple[str, ...], list[str]] = {}
    for combination in combinations:
        endings.setdefault(combination[:-1], []).append(combination[-1])
    options = [
        every(*map(key_in, fields, [*([value] for value in beginning), lasts]))
        for beginning, lasts in endings.items()
    ]
    return either(*options) if options else {"match_none": {}}


def groups(
    index: Index, filters: Iterable[Json], fields: list[str], inner: Mapping[str, Json], size: int = 5000
) -> Iterator[tuple[list[object], Json]]:
    """Each combination of the values of `fields`, with its `inner` aggregations."""
    body: Json = {"size": 0, "track_total_hits": False, "query": every(*filters)}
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
    found = time_extent(index, TIMESTAMP, *filters)
    return Range(*found) if found else None


def distinct(index: Index, filters: Iterable[Json], fields: list[str]) -> Iterator[tuple[str, ...]]:
    """Each combination of the values of `fields` that a matching row has."""
    if not fields:
        yield from [()] if extent(index, filters) else []
        return
    for values, _ in groups(index, filters, fields, {}):
        yield tuple(map(key_text, values))
