"""An output index holds one source at one interval. These refusals come before anything is written."""

import shlex

from elasticsearch.dsl import Q
from elasticsearch.dsl.query import Query

from etl.cluster.client import Json
from etl.cluster.paging import composite_buckets
from etl.errors import OccupancyError
from etl.rollup.scripted.query import aggregate, time_range
from etl.rollup.source import Source
from etl.rollup.stored import Output, rows_in
from etl.timetext import format_duration, format_instant
from etl.window import Window, snap


def check_output(
    output: Output, source: Source, window: Window, origin: str, now: float, force: bool
) -> None:
    if output.fields is None:
        return
    times = (source.profile.start, source.profile.end)
    is_same_cluster = output.index.cluster.address == source.index.cluster.address
    if is_same_cluster and any(
        set(output.fields.indices) & source.fields.indices_with(time) for time in times
    ):
        raise OccupancyError(f"{output.index} is the input itself.", "Name another index with -o.")
    if output.has_rows:
        _check_origin(output, window, origin)
        _check_interval(output, window, now, force)


def _check_origin(output: Output, window: Window, origin: str) -> None:
    field = output.fields and output.fields.groupable("origin")
    if not field:
        return
    others = Q(
        "bool", filter=[rows_in(window), Q("exists", field="origin")], must_not=[Q({"term": {field: origin}})]
    )
    hits = output.index.search({"query": others.to_dict(), "size": 1, "_source": ["origin"]})["hits"]["hits"]
    if hits:
        other = str(hits[0]["_source"]["origin"])
        raise OccupancyError(
            f'{output.index} has rows of the origin "{other}" in this window, not "{origin}".',
            "Use another index with -o or, if the source was only renamed, "
            f"pass --origin {shlex.quote(other)}",
        )


def _check_interval(output: Output, window: Window, now: float, force: bool) -> None:
    ours = format_duration(window.interval)
    way_out = "Use another index with -o, give the stored --interval, or replace the rows with --force."
    for bucket in _distinct(output, "interval", Q("bool", must_not=[Q("term", interval=window.interval)])):
        interval = int(bucket["key"]["value"])
        theirs, length = Q("term", interval=interval), format_duration(interval)
        if not force and output.has_any(
            theirs & time_range("timestamp", gt=window.after - interval, lt=window.before)
        ):
            raise OccupancyError(
                f"{output.index} has rows at another interval in this window: {length}, not {ours}.",
                way_out,
            )
        # Half a replaced row would be counted twice, or lost.
        for edge in (window.after, window.before):
            if edge <= now and output.has_any(theirs & time_range("timestamp", gt=edge - interval, lt=edge)):
                raise OccupancyError(
                    f"{output.index} has rows at an interval of {length} that reach across "
                    f"{format_instant(edge)}, where this window ends.",
                    "Choose --after and --before on edges of both intervals.",
                )
    if force:
        return
    for bucket in _distinct(output, "timestamp", rows_in(window) & ~Q("exists", field="interval")):
        start = bucket["key"]["value"] / 1000
        if start != snap(start, window.interval):
            raise OccupancyError(
                f"{output.index} has rows at another interval in this window: "
                f"{format_instant(start)} is not a multiple of {ours}.",
                way_out,
            )


def _distinct(output: Output, field: str, query: Query) -> list[Json]:
    if not (output.fields and output.fields.types(field)):
        return []
    values = {"composite": {"sources": [{"value": {"terms": {"field": field}}}]}}
    return list(composite_buckets(output.index, aggregate(query, {"values": values})))
