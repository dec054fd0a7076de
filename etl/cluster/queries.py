"""Every query and search is put together from these pieces of `elasticsearch.dsl`.

A field's name is never a keyword argument, in which the DSL would turn `a__b` into `a.b`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from elasticsearch.dsl import Q, Search
from elasticsearch.dsl.aggs import Agg
from elasticsearch.dsl.query import Bool, Exists, MatchAll, MatchNone, QueryString
from elasticsearch.dsl.query import Query as Query

Aggs = Mapping[str, Agg[Any]]
EVERYTHING: Query = MatchAll()
NOTHING: Query = MatchNone()
# The engines' default for index.max_terms_count.
_MOST_TERMS = 65_536


def search_for(query: Query, aggs: Aggs | None = None, **settings: Any) -> Search[Any]:
    """Make a search. Unless `settings` ask for them, it neither returns hits nor counts them."""
    search: Search[Any] = Search().query(query).extra(**{"size": 0, "track_total_hits": False, **settings})
    for name, aggregation in (aggs or {}).items():
        search.aggs[name] = aggregation
    return search


def all_of(*queries: Query) -> Query:
    if len(queries) < 2:
        return queries[0] if queries else EVERYTHING
    return Bool(filter=list(queries))


def any_of(*queries: Query) -> Query:
    if len(queries) < 2:
        return queries[0] if queries else NOTHING
    return Bool(should=list(queries), minimum_should_match=1)


def none_of(*queries: Query) -> Query:
    return Bool(must_not=list(queries))


def has(field: str) -> Query:
    return Exists(field=field)


def one_of(field: str, values: Iterable[object]) -> Query:
    wanted = list(values)
    firsts = range(0, len(wanted), _MOST_TERMS)
    return any_of(*(Q({"terms": {field: wanted[first : first + _MOST_TERMS]}}) for first in firsts))


def equal(field: str, value: object) -> Query:
    return Q({"term": {field: value}})


def with_ids(ids: Iterable[str]) -> Query:
    return Q({"ids": {"values": list(ids)}})


def matching(query_string: str) -> Query:
    return QueryString(query=query_string)


def in_range(field: str, **bounds: object) -> Query:
    """Match the values within `bounds`, which are gte, lt and so on."""
    return Q({"range": {field: bounds}})


def time_range(field: str, **bounds: float) -> Query:
    """Match the dates within `bounds`, which are in epoch seconds."""
    milliseconds = {operator: int(seconds * 1000) for operator, seconds in bounds.items()}
    return in_range(field, **milliseconds, format="epoch_millis")
