"""The searches that read the source. Names go in as dicts and params, never as keywords or script text."""

from collections.abc import Collection

from elasticsearch.dsl import A, Q, Search
from elasticsearch.dsl.query import Query

from etl.cluster import queries
from etl.cluster.client import Json
from etl.profile import Profile
from etl.rollup.scripted import scripts
from etl.rollup.source import Source
from etl.window import Window

GROUPS = "groups"
BINS = "bins"
# A composite needs one source even to make a single bucket; every record lacks this field.
_NO_KEY = "occupancy_has_no_such_field"


def time_range(field: str, **bounds: int) -> Query:
    return Q(queries.time_range(field, **bounds))


def records_in(profile: Profile, window: Window) -> Query:
    """Records that overlap the window, and those with either time in it, which may be broken ones."""
    inside = {"gte": window.after, "lt": window.before}
    spanning = [time_range(profile.start, lt=window.after), time_range(profile.end, gte=window.before)]
    times = [
        time_range(profile.start, **inside),
        time_range(profile.end, **inside),
        Q("bool", filter=spanning),
    ]
    wanted = [Q("query_string", query=profile.filter)] if profile.filter.strip() else []
    return Q("bool", filter=[Q("bool", should=times, minimum_should_match=1), *wanted])


def aggregate(query: Query, aggregations: Json, *, count_hits: bool = False) -> Json:
    search = Search().query(query).extra(size=0, track_total_hits=count_hits)
    for name, aggregation in aggregations.items():
        search.aggs[name] = A(aggregation)
    body: Json = search.to_dict()
    return body


def rollup(
    source: Source, chunk: Window, window: Window, multi_valued: Collection[str], stored_scripts: bool
) -> Json:
    """One bucket per group, whose script state holds every bin of the chunk."""
    profile = source.profile
    bins = _bins(profile, chunk, window, [], 1 << len(profile.split), stored_scripts)
    groups = _by_group(source.key_fields, multi_valued, stored_scripts, bins)
    return aggregate(records_in(profile, chunk), groups, count_hits=True)


def rollup_in_one_bucket(
    source: Source, chunk: Window, window: Window, most_groups: int, stored_scripts: bool
) -> Json:
    """The script tells the groups apart. Its value is null past `most_groups`, or if a key is a list."""
    bins = _bins(source.profile, chunk, window, source.key_fields, most_groups, stored_scripts)
    bucket = _by_group([], (), stored_scripts, bins)
    bucket[GROUPS]["composite"]["size"] = 1
    return aggregate(records_in(source.profile, chunk), bucket, count_hits=True)


def lifetimes(source: Source, chunk: Window, multi_valued: Collection[str], stored_scripts: bool) -> Json:
    """The same groups as `rollup`, each with statistics of its starts and ends."""
    profile = source.profile
    stats = {"start": {"stats": {"field": profile.start}}, "end": {"stats": {"field": profile.end}}}
    groups = _by_group(source.key_fields, multi_valued, stored_scripts, stats)
    return aggregate(records_in(profile, chunk), groups)


def value_counts(source: Source, window: Window) -> Json:
    """For each key, by position: the records that have it, and how many values they have."""
    counts = {
        str(place): {
            "filter": {"exists": {"field": field}},
            "aggs": {"values": {"value_count": {"field": field}}},
        }
        for place, field in enumerate(source.key_fields)
    }
    return aggregate(records_in(source.profile, window), counts)


def _bins(
    profile: Profile, chunk: Window, window: Window, keys: list[str], most_parts: int, stored_scripts: bool
) -> Json:
    fields = [profile.start, profile.end, *profile.number_fields]
    metrics = len(profile.metrics)
    reduce_params = {
        "reduce_bins": chunk.bins,
        "reduce_metrics": metrics,
        "reduce_interval": chunk.interval,
        "reduce_most_parts": most_parts,
    }
    metric = {
        "params": {
            "fields": fields,
            "keys": keys,
            "most_parts": most_parts,
            "factors": [
                place for names in profile.metrics.values() for place in (*map(fields.index, names), -1)
            ],
            "splits": [fields.index(split.field) for split in profile.split.values()],
            "metrics": metrics,
            "chunk_after": chunk.after,
            "interval": chunk.interval,
            "bins": chunk.bins,
            "window_after": window.after,
            "window_before": window.before,
        },
        "init_script": scripts.reference("packed_init", stored_scripts),
        "map_script": scripts.reference("packed_map", stored_scripts),
        "combine_script": scripts.reference("packed_combine", stored_scripts),
        "reduce_script": scripts.reference("packed_reduce", stored_scripts, reduce_params),
    }
    return {BINS: {"scripted_metric": metric}}


def _by_group(fields: list[str], multi_valued: Collection[str], stored_scripts: bool, inner: Json) -> Json:
    keys = [
        {"script": scripts.reference("packed_first_value", stored_scripts, {"field": field})}
        if field in multi_valued
        else {"field": field}
        for field in fields or [_NO_KEY]
    ]
    sources = [{f"k{place}": {"terms": {**key, "missing_bucket": True}}} for place, key in enumerate(keys)]
    return {GROUPS: {"composite": {"sources": sources}, "aggs": inner}}
