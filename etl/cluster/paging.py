"""Reading results that span several responses."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import TypeVar

from etl.cluster.client import Index, Json
from etl.cluster.errors import ClusterError, PartialAnswerError, TooLargeError
from etl.cluster.target import index_path
from etl.log import log

T = TypeVar("T")

_SCROLL_LIFE = "5m"


@dataclass
class PageSize:
    """Buckets per page. It shrinks when the cluster refuses a page, and stays so for later searches."""

    buckets: int
    wanted: int | None = None
    """A smaller size for the next page, which the caller may change between pages."""


def composite_pages(index: Index, body: Json, size: PageSize) -> Iterator[Json]:
    """Each response to a search that has exactly one aggregation, a composite. `body` is changed in place."""
    ((name, aggregation),) = body["aggs"].items()
    composite = aggregation["composite"]
    seen: set[str] = set()
    while True:
        composite["size"] = min(size.buckets, size.wanted or size.buckets)
        try:
            answer = index.search(body)
        except TooLargeError as error:
            if composite["size"] > 1:
                size.buckets = max(1, composite["size"] // 4)
                log.debug("%s Trying pages of %d.", error.cause, size.buckets)
                continue
            if "circuit_breaking_exception" not in error.kinds:
                raise
            # No page is smaller, so the node is short of memory for reasons of its own, which may pass.
            answer = index.cluster.retrying(lambda: index.search(body), also=(TooLargeError,))
        page = answer["aggregations"].get(name, {})
        after_key = page.get("after_key")
        is_full = len(page.get("buckets", ())) >= composite["size"]
        if "buckets" not in page or (is_full and not after_key):
            raise ClusterError(f"searching {index} gave a partial answer: a page is incomplete.")
        if page["buckets"] and repr(after_key) in seen:
            raise ClusterError(
                f"searching {index} gave the same page twice (its after_key repeats).",
                "Nothing from that search was used. Check for a caching proxy in front of the cluster.",
            )
        yield answer
        # Every page rescans all matches, so never ask for one that is sure to be empty.
        if not is_full:
            return
        seen.add(repr(after_key))
        composite["after"] = after_key


def composite_buckets(index: Index, body: Json, size: int = 5000) -> Iterator[Json]:
    (name,) = body["aggs"]
    for answer in composite_pages(index, body, PageSize(size)):
        yield from answer["aggregations"][name]["buckets"]


def read_hits(index: Index, body: Json, read: Callable[[Iterator[Json]], T], size: int = 5000) -> T:
    """Gives every hit of a search to `read`, such as `list`, and returns what that makes of them.

    A scroll cannot repeat a lost page, so after a transient fault `read` is called again from the first
    hit: it must keep its state to itself. It may stop early.
    """

    def attempt() -> T:
        with contextlib.closing(scroll(index, body, size)) as hits:
            return read(hits)

    return index.cluster.retrying(attempt)


def scroll(index: Index, body: Json, size: int = 5000) -> Generator[Json, None, None]:
    """Every hit, once. A scroll cannot repeat a lost page, so retry it whole, through `Cluster.retrying`."""
    cluster, doing = index.cluster, f"reading {index.name}"
    answer = cluster.request_once(
        "POST",
        index_path(index.name, "_search"),
        {**body, "size": size, "sort": ["_doc"], "track_total_hits": True},
        doing=doing,
        params={"scroll": _SCROLL_LIFE, **cluster.search_params},
    )
    try:
        cluster.require_whole(answer, doing, "hits")
        remaining = answer["hits"]["total"]["value"]
        while True:
            hits = answer["hits"]["hits"]
            yield from hits
            remaining -= len(hits)
            if remaining <= 0:
                return
            if not hits:
                raise PartialAnswerError(f"{doing} at {cluster.address} ended {remaining} documents early.")
            more = {"scroll": _SCROLL_LIFE, "scroll_id": answer["_scroll_id"]}
            answer = cluster.request_once("POST", "/_search/scroll", more, doing=doing)
            cluster.require_whole(answer, doing, "hits")
    finally:
        # An uncleared scroll expires by itself.
        with contextlib.suppress(ClusterError, KeyError):
            done = {"scroll_id": [answer["_scroll_id"]]}
            cluster.request_once("DELETE", "/_search/scroll", done, doing=doing, timeout=2)
