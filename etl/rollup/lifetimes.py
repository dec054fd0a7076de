"""Every search about lifetimes that needs no script, for every form of lifetime. Times are epoch seconds.

Where a start or an end is only known as the other plus or minus a duration, no native search can compute it,
and the answers are bounds that err on the wide side.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from elasticsearch.dsl import Q
from elasticsearch.dsl.query import Query

from etl.cluster.client import Json
from etl.rollup.time_fields import Fallbacks, TimeField, all_of, any_of, none_of
from etl.window import Window

if TYPE_CHECKING:
    from etl.rollup.source import Source

CLOCK_SLACK = 3600
"""How far ahead of ours a feeder's clock may be."""

# Only a record that lasts x can reach a window from x away. Asking that at a few distances keeps the search
# narrow, with no need to know the longest duration, and one absurd duration does not widen it.
_DISTANCES = (0, *(900 * 6**step for step in range(6)), None)


@dataclass(frozen=True)
class Extent:
    earliest_start: float
    """No record starts before this."""
    earliest_end: float
    """No record ends before this. It is `earliest_start` where no end is stored."""
    newest: float | None
    """When a record was last heard from; None if all of them lie in the future."""


@dataclass(frozen=True)
class Slice:
    """Some of a window's records, which are the same ones from run to run unless records change."""

    name: str
    bucket: Json
    """`doc_count`, and the results of the inner aggregations."""
    earliest: int
    latest: int
    """Inclusive bounds on every instant at which its records are binned, or counted as skipped."""
    depends_on_now: bool
    """Its records are open or provisional, so the same records may give other rows later."""


def wanted(source: "Source") -> list[Json]:
    """The profile's filters."""
    return [{"query_string": {"query": text}} for text in source.profile.filters]


def records_in(source: "Source", window: Window, now: float, *, with_earlier_open: bool = True) -> Query:
    """Every record that touches the window, broken ones too, and perhaps a few that do not.

    Without `running`, an open record that began before the window is only counted as skipped. A search that
    does not count those can leave them out, which lets the cluster pass over old shards.
    """
    times = list(_touching(source, window))
    if source.starts and (with_earlier_open or source.profile.lifetime.running):
        times.append(_earlier_open(source, window, now))
    return Q({"bool": {"filter": [any_of(times), *wanted(source)]}})


def _touching(source: "Source", window: Window) -> Iterator[Json]:
    starts, ends, after, before = source.starts, source.ends, window.after, window.before
    yield from (times.between(after, before) for times in (starts, ends) if times)
    if starts and ends:
        yield all_of(starts.between(0, after), ends.between(before, None))
        return
    for near, far in pairwise(_DISTANCES):
        assert near is not None
        if starts:
            nearby = starts.between(0 if far is None else after - far, after - near)
        else:
            nearby = ends.between(before + near, None if far is None else before + far)
        yield all_of(nearby, source.durations.between(near, None))


def _earlier_open(source: "Source", window: Window, now: float) -> Json:
    running = source.profile.lifetime.running
    if running and now < window.after:
        return any_of([])
    return all_of(
        source.starts.between(window.after - running if running else 0, window.after), _open(source)
    )


def _open(source: "Source") -> Json:
    return (source.ends or source.durations).is_unset()


def extent(source: "Source", now: float) -> Extent | None:
    """Of all the records that pass the filter; None if none has a time."""
    first_start, first_end = (_extreme(source, times, "asc") for times in (source.starts, source.ends))
    firsts = [time for time in (first_start, first_end) if time is not None]
    if not firsts:
        return None
    earliest = min(firsts)
    if not source.starts:
        earliest = max(0, earliest - (_extreme(source, source.durations, "desc") or 0))
    heard = (
        [source.ends, source.starts] if source.profile.lifetime.running else [source.ends or source.starts]
    )
    limit = int(now) + CLOCK_SLACK
    lasts = [time for times in heard if (time := _extreme(source, times, "desc", limit)) is not None]
    return Extent(earliest, first_end or earliest, min(max(lasts), limit) if lasts else None)


def _extreme(source: "Source", times: Fallbacks, order: str, before: int | None = None) -> float | None:
    """A sorted search for one hit reads only the ends of the index, where an aggregation would read all."""
    found = []
    for field, chosen in times.choices():
        body = {
            "size": 1,
            "stored_fields": "_none_",
            "track_total_hits": False,
            "query": all_of(chosen, field.between(0, before), *wanted(source)),
            "sort": [field.sort(order)],
        }
        found += [field.seconds(hit["sort"][0]) for hit in source.index.search(body)["hits"]["hits"]]
    return (min if order == "asc" else max)(found, default=None)


def earliest_start_of_those_ending_in(source: "Source", window: Window, now: float) -> float | None:
    """How far back the records reach that were alive or heard from in the window; None if not before it.

    Any of its ends says that a record was heard from, and not only the one that counts: a job's wait ends
    when the job starts, but is delivered when the job ends.
    """
    query = records_in(source, window, now, with_earlier_open=False).to_dict()
    if source.starts and (later_ends := source.ends.fields[1:]):
        is_heard_from = any_of(field.between(window.after, window.before) for field in later_ends)
        query = any_of([query, all_of(is_heard_from, *wanted(source))])
    if source.starts:
        query = all_of(query, source.starts.between(0, window.after))
    others = source.starts or source.ends
    found = _aggregate(source, query, _ranges_of(others) | _ranges_of(source.durations))
    if not (times := _values(found, others)):
        return None
    longest = max([0, *_values(found, source.durations)])
    if not source.starts:
        earliest = max(0, min(times) - longest)
    elif source.durations:
        earliest = max(min(times), window.after - max(longest, source.profile.lifetime.running or 0))
    else:
        earliest = min(times)
    return earliest if earliest < window.after else None


def slices(source: "Source", window: Window, now: float, seconds: int, inner_aggs: Json) -> list[Slice]:
    """Divides all of `records_in`: by `seconds` of the end, or else of the start; and the open ones apart.

    A record with several ends is in the slice of each. Raises TooSlowError rather than try for long.
    """
    anchors = source.ends or source.starts
    others = source.durations or source.starts
    is_closed = [] if source.ends else [none_of([_open(source)])]
    aggregations = {
        f"closed{place}": {
            "filter": all_of(chosen, *is_closed),
            "aggs": {"times": {**field.histogram(seconds), "aggs": inner_aggs | _ranges_of(others)}},
        }
        for place, (field, chosen) in enumerate(anchors.choices())
    }
    if source.starts:
        aggregations["open"] = {"filter": _open(source), "aggs": inner_aggs | _ranges_of(source.starts)}
    found = _aggregate(source, records_in(source, window, now).to_dict(), aggregations, can_shrink=True)
    closed = [
        _closed_slice(source, field, bucket, seconds, now)
        for place, field in enumerate(anchors.fields)
        for bucket in found[f"closed{place}"]["times"]["buckets"]
    ]
    has_open = "open" in found and found["open"]["doc_count"]
    return [*closed, _open_slice(source, found["open"], window, now)] if has_open else closed


def _closed_slice(source: "Source", field: TimeField, bucket: Json, seconds: int, now: float) -> Slice:
    first = round(field.seconds(bucket["key"]) / seconds) * seconds
    # A histogram of nanoseconds works in doubles, and so may misplace the last instant of a bucket.
    instants: list[float] = [first - (field.nanoseconds_per_unit == 1), first + seconds]
    longest = max([0, *_values(bucket, source.durations)])
    if source.durations:
        instants.append(first + seconds + longest if source.starts else max(0, first - longest))
    latest_end = max(instants)
    if source.ends:
        instants += _values(bucket, source.starts)
    provisional_for = source.profile.provisional_seconds
    return Slice(
        f"{field.name}@{first}",
        bucket,
        math.floor(min(instants)),
        math.ceil(max(instants)),
        depends_on_now=provisional_for is not None and latest_end >= int(now) - provisional_for,
    )


def _open_slice(source: "Source", bucket: Json, window: Window, now: float) -> Slice:
    starts = _values(bucket, source.starts) or [window.after, window.before]
    running = source.profile.lifetime.running
    latest = max(*starts, min(now, max(starts) + running) if running else window.after)
    return Slice("open", bucket, math.floor(min(starts)), math.ceil(latest), depends_on_now=bool(running))


def _ranges_of(times: Fallbacks) -> Json:
    """Aggregations for `_values`. The filter keeps out the epoch, which would stretch every range to 1970."""
    return {
        f"_{field.role}{place}": {
            "filter": field.is_set(),
            "aggs": {"range": {"stats": {"field": field.name}}},
        }
        for place, field in enumerate(times.fields)
    }


def _values(bucket: Json, times: Fallbacks) -> list[float]:
    """The least and the greatest of each field that has values, in seconds."""
    ranges: Iterable[tuple[TimeField, Json]] = (
        (field, bucket[f"_{field.role}{place}"]["range"]) for place, field in enumerate(times.fields)
    )
    return [field.seconds(found[end]) for field, found in ranges if found["count"] for end in ("min", "max")]


def _aggregate(source: "Source", query: Json, aggregations: Json, can_shrink: bool = False) -> Json:
    body = {"size": 0, "track_total_hits": False, "query": query, "aggs": aggregations}
    found: Json = source.index.search(body, can_shrink=can_shrink)["aggregations"]
    return found
