"""A sketch lets a run ask the cluster, with no script, whether records have changed.

Every write gives a document a higher `_seq_no`. So the count of a slice's records and the sum of their
numbers stay as they are only while the slice does, as long as the indices are the same ones.
"""

import hashlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
from elasticsearch.dsl.aggs import Agg, Filter, Stats

from etl import __version__
from etl.cluster import indices
from etl.cluster.errors import DeniedError
from etl.cluster.queries import all_of, any_of, none_of
from etl.cluster.searching import aggregate
from etl.documents import Json
from etl.errors import OccupancyError
from etl.records.binning import scripts
from etl.records.lifetimes import (
    is_open,
    least_and_greatest,
    longest_duration,
    ranges_of,
    records_in,
    skipped_from_before,
)
from etl.records.mapped import MappedIndex
from etl.records.survey import Signature, Sketch
from etl.records.time_fields import TimeField
from etl.window import Window

_FINEST_SLICE = 1200
_MOST_SLICES = 3000
_WRITES = "writes"


class _Slice(NamedTuple):
    """A slice is some of a window's records, the same ones from run to run unless records change."""

    name: str
    bucket: Json
    earliest: float
    latest: float
    depends_on_now: bool
    """Its records are open or provisional, so the same records may give other rows later."""


def conditions(source: MappedIndex) -> list[object]:
    """Return all that a bin's rows depend on besides the records.

    An index that is deleted and loaded again repeats its sequence numbers, but never its UUID.
    """
    if any(":" in name for name in source.fields.indices):
        raise OccupancyError("a remote cluster does not tell its indices' UUIDs.")
    try:
        uuids = indices.uuids(source.index)
    except DeniedError:
        raise OccupancyError(
            f"these credentials may not read the settings of {source.index.name}.",
            "Grant view_index_metadata (Elasticsearch) or indices:monitor/settings/get (OpenSearch) on it.",
        ) from None
    if not all(uuids) or len(uuids) < len(source.fields.indices):
        raise OccupancyError("the cluster does not tell the indices' UUIDs.")
    ids = [scripts.stored_id(name) for name in scripts.NAMES]
    return [__version__, ids, repr(source.profile), source.profile.filters, source.fields.capabilities, uuids]


def take_sketch(source: MappedIndex, window: Window, now: float) -> Sketch:
    slices = list(_slices(source, window, now))
    if any(found.bucket[_WRITES]["count"] != found.bucket["doc_count"] for found in slices):
        raise OccupancyError("some records have no _seq_no.")
    return {found.name: _signature(found, window, now) for found in slices}


def _slice_length(window: Window) -> int:
    """Choose by doubling, which keeps the length the same while windows differ by a bin."""
    seconds = min(window.interval, _FINEST_SLICE)
    while window.before - window.after > seconds * _MOST_SLICES:
        seconds *= 2
    return seconds


def _slices(source: MappedIndex, window: Window, now: float) -> Iterator[_Slice]:
    """Divide the records by their end, or else their start, and set the open ones apart.

    A record with several ends is in the slice of each.
    """
    seconds, anchors = _slice_length(window), source.ends or source.starts
    writes: dict[str, Agg[Any]] = {_WRITES: Stats(field="_seq_no")}
    of_closed = {**writes, **ranges_of(source.durations or source.starts)}
    is_closed = [] if source.ends else [none_of(is_open(source))]
    asked: dict[str, Agg[Any]] = {
        str(place): Filter(all_of(chosen, *is_closed), aggs={"times": field.histogram(seconds, of_closed)})
        for place, (field, chosen) in enumerate(anchors.choices())
    }
    if source.starts:
        asked["open"] = Filter(is_open(source), aggs={**writes, **ranges_of(source.starts)})
    query = records_in(source, window, now)
    if source.starts and not source.profile.lifetime.running:
        # This keeps the slice of the open records the same while the window moves past their starts.
        query = any_of(query, skipped_from_before(source, window, now))
    # A slow search raises at once, since the cache is not worth waiting for.
    found = aggregate(source.index, query, asked, can_shrink=True)
    for place, field in enumerate(anchors.fields):
        for bucket in found[str(place)]["times"]["buckets"]:
            yield _closed_slice(source, field, bucket, seconds, now)
    if "open" in found and found["open"]["doc_count"]:
        yield _open_slice(source, found["open"], window, now)


def _closed_slice(source: MappedIndex, field: TimeField, bucket: Json, seconds: int, now: float) -> _Slice:
    first = round(field.seconds(bucket["key"]) / seconds) * seconds
    # A histogram of nanoseconds works in doubles, and so may misplace the last instant of a bucket.
    instants: list[float] = [first - (field.nanoseconds_per_unit == 1), first + seconds]
    longest = longest_duration(source, bucket)
    if not (source.starts and source.ends):
        instants.append(first + seconds + longest if source.starts else max(0, first - longest))
    latest_end = max(instants)
    if source.ends:
        instants += least_and_greatest(bucket, source.starts)
    provisional_for = source.profile.provisional_seconds
    is_provisional = provisional_for is not None and latest_end >= int(now) - provisional_for
    return _Slice(f"{field.name}@{first}", bucket, min(instants), max(instants), is_provisional)


def _open_slice(source: MappedIndex, bucket: Json, window: Window, now: float) -> _Slice:
    starts = least_and_greatest(bucket, source.starts) or [window.after, window.before]
    running = source.profile.lifetime.running
    latest = max(*starts, min(now, max(starts) + running) if running else window.after)
    return _Slice("open", bucket, min(starts), latest, depends_on_now=bool(running))


def _signature(found: _Slice, window: Window, now: float) -> Signature:
    # A broken record that starts after the window is counted in another bin once the window gets there.
    latest = min(math.ceil(found.latest), window.before)
    # The bucket also sums the starts, which tells apart records of two shards that have the same number.
    facts = orjson.dumps([found.bucket, now if found.depends_on_now else None], option=orjson.OPT_SORT_KEYS)
    return Signature(hashlib.blake2b(facts, digest_size=8).hexdigest(), math.floor(found.earliest), latest)
