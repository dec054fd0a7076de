"""These functions send the kinds of search that everything else is made of, and page through the answers."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from elasticsearch.dsl.aggs import Composite, Terms

from etl.background import in_background
from etl.cluster.client import Index
from etl.cluster.errors import ClusterError, PartialAnswerError, TooLargeError
from etl.cluster.queries import Aggs, Query, search_for
from etl.cluster.target import index_path
from etl.documents import Json
from etl.log import log

T = TypeVar("T")

_SCROLL_LIFE = "5m"
_PAGE = 5000
_NOT_OFFERED = {400, 404, 405, 410, 501}
_COMPOSITE = "groups"


def aggregate(index: Index, query: Query, aggs: Aggs, *, can_shrink: bool = False) -> Json:
    found: Json = index.search(search_for(query, aggs), can_shrink=can_shrink)["aggregations"]
    return found


def count(index: Index, query: Query, up_to: int | None = None) -> int:
    found = index.search(search_for(query, track_total_hits=up_to or True))
    return int(found["hits"]["total"]["value"])


def has_any(index: Index, query: Query) -> bool:
    """Say whether a document matches. Each shard stops at its first."""
    found = index.search(search_for(query, track_total_hits=1, terminate_after=1))
    return bool(found["hits"]["total"]["value"])


def first_hits(index: Index, query: Query, size: int, **settings: Any) -> list[Json]:
    hits: list[Json] = index.search(search_for(query, size=size, **settings))["hits"]["hits"]
    return hits


def values_of(field: str) -> Terms[Any]:
    """Make a composite's source. Without its missing bucket, documents that lack the field would vanish."""
    return Terms(field=field, missing_bucket=True)


class CompositePage(NamedTuple):
    buckets: list[Json]
    matches: int | None
    """This many documents matched the query when the page was made, if they were counted."""


@dataclass(frozen=True)
class Paging:
    size: int = 5000
    counts_matches: bool = False
    can_shrink: bool = False
    """The caller gets TooLargeError and asks for less by itself. Other callers get smaller pages."""


def composite_pages(
    index: Index, query: Query, sources: Mapping[str, Any], aggs: Aggs, paging: Paging
) -> Iterator[CompositePage]:
    size = paging.size
    after: Json = {}
    seen: set[str] = set()
    named = [{name: source.to_dict()} for name, source in sources.items()]
    while True:
        composite: Composite[Any] = Composite(sources=named, size=size, aggs=dict(aggs), **after)
        search = search_for(query, {_COMPOSITE: composite}, track_total_hits=paging.counts_matches)
        try:
            answer = index.search(search, can_shrink=paging.can_shrink, is_smallest=size == 1)
        except TooLargeError as error:
            if paging.can_shrink or size == 1:
                raise
            size = max(1, size // 4)
            log.debug("%s Trying pages of %d.", error.cause, size)
            continue
        page = answer["aggregations"].get(_COMPOSITE, {})
        after_key = page.get("after_key")
        is_full = len(page.get("buckets", ())) >= size
        if "buckets" not in page or (is_full and not after_key):
            raise ClusterError(f"searching {index} gave a partial answer: a page is incomplete.")
        if page["buckets"] and repr(after_key) in seen:
            raise ClusterError(
                f"searching {index} gave the same page twice (its after_key repeats).",
                "Nothing from that search was used. Check for a caching proxy in front of the cluster.",
            )
        yield CompositePage(
            page["buckets"], answer["hits"]["total"]["value"] if paging.counts_matches else None
        )
        # Every page rescans all matches, so never ask for one that is sure to be empty.
        if not is_full:
            return
        seen.add(repr(after_key))
        after = {"after": after_key}


def read_hits(index: Index, query: Query, read: Callable[[Iterator[Json]], T], **settings: Any) -> T:
    """Give every hit of a search to `read`, such as `list`, and return what that makes of them.

    A scroll cannot repeat a lost page, so after a transient fault `read` is called again from the first
    hit: it must keep its state to itself. It may stop early.
    """

    def attempt() -> T:
        if index.cluster.has_scroll:
            try:
                with contextlib.closing(_scroll(index, query, settings)) as hits:
                    return read(hits)
            except _NoScrollError:
                log.debug("%s has no scroll, so it is paged by id.", index.cluster.address)
                index.cluster.has_scroll = False
        return read(_pages_by_id(index, query, settings))

    return index.cluster.retrying(attempt)


class _NoScrollError(Exception):
    pass


def _pages_by_id(index: Index, query: Query, settings: Json) -> Iterator[Json]:
    """Page with nothing but searches. A document keeps its place in this order while others come and go."""
    settings = {"size": _PAGE, **settings, "sort": [*settings.get("sort", ()), "_id", "_index"]}
    while True:
        hits = first_hits(index, query, **settings)
        if hits and hits[-1]["sort"] == settings.get("search_after"):
            raise ClusterError(f"searching {index} gave the same page twice (its search_after is ignored).")
        yield from hits
        if len(hits) < settings["size"]:
            return
        settings["search_after"] = hits[-1]["sort"]


def _scroll_request(index: Index, path: str, body: Json, params: dict[str, str] | None = None) -> Json:
    try:
        return index.cluster.request_once("POST", path, body, doing=f"reading {index.name}", params=params)
    except ClusterError as error:
        # A service's front end refuses an API that it lacks in its own words, and not in an engine's.
        if error.status in _NOT_OFFERED and not error.kinds:
            raise _NoScrollError from None
        raise


def _scroll(index: Index, query: Query, settings: Json) -> Generator[Json, None, None]:
    cluster, doing = index.cluster, f"reading {index.name}"
    search = search_for(query, **{"size": _PAGE, "sort": ["_doc"], "track_total_hits": True, **settings})
    params = {"scroll": _SCROLL_LIFE, **cluster.search_params}
    answer = _scroll_request(index, index_path(index.name, "_search"), search.to_dict(), params)
    try:
        cluster.require_whole(answer, doing, "hits")
        remaining = answer["hits"]["total"]["value"]
        while True:
            hits = answer["hits"]["hits"]
            remaining -= len(hits)
            if remaining <= 0:
                yield from hits
                return
            if not hits:
                raise PartialAnswerError(f"{doing} at {cluster.address} ended {remaining} documents early.")
            if "_scroll_id" not in answer:
                raise _NoScrollError
            more = {"scroll": _SCROLL_LIFE, "scroll_id": answer["_scroll_id"]}
            # The cluster makes the next page while this one is read.
            coming = in_background(partial(_scroll_request, index, "/_search/scroll", more))
            yield from hits
            answer = coming.result()
            cluster.require_whole(answer, doing, "hits")
    finally:
        # An uncleared scroll expires by itself.
        with contextlib.suppress(ClusterError, KeyError):
            done = {"scroll_id": [answer["_scroll_id"]]}
            cluster.request_once("DELETE", "/_search/scroll", done, doing=doing, timeout=2)
