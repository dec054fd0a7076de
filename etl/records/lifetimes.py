"""These searches select lifetimes of every form, and need no script. Times are epoch seconds.

Where a start or an end is only known as the other plus or minus a duration, no native search can compute it,
and the answers are bounds that err on the wide side.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

from elasticsearch.dsl.aggs import Filter, Max, Stats, Terms

from etl.cluster.queries import NOTHING, Aggs, Query, all_of, any_of, matching, none_of
from etl.cluster.searching import Paging, aggregate, composite_pages, first_hits
from etl.documents import Json
from etl.metric import key_text
from etl.records.mapped import MappedIndex
from etl.records.survey import Extent
from etl.records.time_fields import Fallbacks, TimeField
from etl.window import Window

CLOCK_SLACK = 3600
"""A feeder's clock may be this far ahead of ours."""

# Only a record that lasts x can reach a window from x away. Asking that at a few distances keeps the search
# narrow, with no need to know the longest duration, and one absurd duration does not widen it.
_DISTANCES = (0, *(900 * 6**step for step in range(6)), None)


def wanted(source: MappedIndex) -> Query:
    """Match the records that pass the profile's filters."""
    return all_of(*map(matching, source.profile.filters))


def records_in(source: MappedIndex, window: Window, now: float) -> Query:
    """Match every record that touches the window, broken ones too, and perhaps a few that do not."""
    times = list(_touching(source, window))
    if (running := source.profile.lifetime.running) and now >= window.after:
        times.append(all_of(source.starts.between(window.after - running, window.after), is_open(source)))
    return all_of(any_of(*times), wanted(source))


def skipped_from_before(source: MappedIndex, window: Window, now: float) -> Query:
    """Match the records that began before the window and may be alive in it, but are only counted as skipped.

    They are open for longer than `running` allows, or start at or before the epoch. `records_in` leaves them
    out, which lets the cluster pass over old shards.
    """
    expired = all_of(source.starts.between(0, expired_before(source, window, now)), is_open(source))
    ancient = all_of(source.starts.is_ancient(), none_of(source.ends.between(0, window.after)))
    return all_of(any_of(expired, ancient), wanted(source))


def expired_before(source: MappedIndex, window: Window, now: float) -> int:
    """Return the second before which an open record must have started to be given up before the window."""
    running = source.profile.lifetime.running
    return min(window.after, int(now)) - running if running else window.after


def starting_in(source: MappedIndex, second: int, now: float) -> Query:
    """Match the records that start in a second or, where no start is stored, those that touch it."""
    if source.starts:
        return all_of(source.starts.between(second, second + 1), wanted(source))
    return records_in(source, Window(second, second + 1, 1), now)


def _touching(source: MappedIndex, window: Window) -> Iterator[Query]:
    starts, ends, after, before = source.starts, source.ends, window.after, window.before
    yield from (times.between(after, before) for times in (starts, ends) if times)
    if starts and ends:
        yield all_of(starts.between(0, after), ends.between(before, None))
        return
    if seconds := _constant_seconds(source):
        yield starts.between(after - seconds, after) if starts else ends.between(before, before + seconds)
    if not source.durations:
        return
    for near, far in pairwise(_DISTANCES):
        assert near is not None
        if starts:
            nearby = starts.between(0 if far is None else after - far, after - near)
        else:
            nearby = ends.between(before + near, None if far is None else before + far)
        yield all_of(nearby, source.durations.between(near, None))


def _constant_seconds(source: MappedIndex) -> int:
    return math.ceil((source.profile.lifetime.constant or 0) / 1e9)


def longest_duration(source: MappedIndex, bucket: Json) -> float:
    """Return the constant duration, or the longest in a bucket that has the `ranges_of` the durations."""
    return max([_constant_seconds(source), *least_and_greatest(bucket, source.durations)])


def is_open(source: MappedIndex) -> Query:
    closing = source.ends or source.durations
    return closing.is_unset() if closing else NOTHING


def extent(source: MappedIndex, now: float) -> Extent | None:
    """Return the extent of all the records that pass the filter, or None if none has a time."""
    first_start, first_end = (_extreme(source, times, "asc") for times in (source.starts, source.ends))
    firsts = [time for time in (first_start, first_end) if time is not None]
    if not firsts:
        return None
    earliest = min(firsts)
    if not source.starts:
        earliest = max(
            0, earliest - (_extreme(source, source.durations, "desc") or _constant_seconds(source))
        )
    limit = int(now) + CLOCK_SLACK
    lasts = [
        time for times in _heard_from(source) if (time := _extreme(source, times, "desc", limit)) is not None
    ]
    return Extent(earliest, first_end or earliest, min(max(lasts), limit) if lasts else None)


def newest_by(source: MappedIndex, field: str, now: float) -> dict[str, float]:
    """Say for each value of a field when a record with it was last heard from."""
    times = [own for role in _heard_from(source) for own in role.fields]
    lasts = {
        str(place): Filter(own.between(0, int(now) + CLOCK_SLACK), aggs={"last": Max(field=own.name)})
        for place, own in enumerate(times)
    }
    pages = composite_pages(source.index, wanted(source), {"value": Terms(field=field)}, lasts, Paging())
    return {
        key_text(bucket["key"]["value"]): max(
            own.seconds(bucket[str(place)]["last"]["value"] or 0) for place, own in enumerate(times)
        )
        for page in pages
        for bucket in page.buckets
    }


def _heard_from(source: MappedIndex) -> list[Fallbacks]:
    return [source.ends, source.starts] if source.profile.lifetime.running else [source.ends or source.starts]


def _extreme(source: MappedIndex, times: Fallbacks, order: str, before: int | None = None) -> float | None:
    """Find an end by a sorted search for one hit, which reads far less of the index than an aggregation."""
    found = []
    for field, chosen in times.choices():
        query = all_of(chosen, field.between(0, before), wanted(source))
        hits = first_hits(source.index, query, 1, stored_fields="_none_", sort=[field.sort(order)])
        found += [field.seconds(hit["sort"][0]) for hit in hits]
    return (min if order == "asc" else max)(found, default=None)


def earliest_start_of_those_ending_in(source: MappedIndex, window: Window, now: float) -> float | None:
    """Return how far before the window the records reach that were alive or heard from in it, if they do.

    Any of its ends says that a record was heard from, and not only the one that counts: a job's wait ends
    when the job starts, but is delivered when the job ends.
    """
    query = records_in(source, window, now)
    if source.starts and (later_ends := source.ends.fields[1:]):
        is_heard_from = any_of(*(field.between(window.after, window.before) for field in later_ends))
        query = any_of(query, all_of(is_heard_from, wanted(source)))
    if source.starts:
        query = all_of(query, source.starts.between(0, window.after))
    others = source.starts or source.ends
    found = aggregate(source.index, query, ranges_of(others, source.durations))
    if not (times := least_and_greatest(found, others)):
        return None
    longest = longest_duration(source, found)
    if not source.starts:
        earliest = max(0, min(times) - longest)
    elif not source.ends:
        earliest = max(min(times), window.after - max(longest, source.profile.lifetime.running or 0))
    else:
        earliest = min(times)
    return earliest if earliest < window.after else None


def ranges_of(*roles: Fallbacks) -> Aggs:
    """Ask for what `least_and_greatest` reads. The filter keeps out the epoch, which would be the least."""
    return {
        f"_{field.role}{place}": Filter(field.is_set(), aggs={"range": Stats(field=field.name)})
        for times in roles
        for place, field in enumerate(times.fields)
    }


def least_and_greatest(bucket: Json, times: Fallbacks) -> list[float]:
    """Return both ends of each field that has values, in seconds."""
    ranges: Iterable[tuple[TimeField, Json]] = (
        (field, bucket[f"_{field.role}{place}"]["range"]) for place, field in enumerate(times.fields)
    )
    return [field.seconds(found[end]) for field, found in ranges if found["count"] for end in ("min", "max")]
