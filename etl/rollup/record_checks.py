"""Faults that the mapping cannot show."""

import shlex
from typing import TYPE_CHECKING

from etl.cluster.client import Json
from etl.cluster.errors import ClusterError
from etl.errors import OccupancyError, UsageError
from etl.profile.expression import Call, Expression, Field, Op, field_names
from etl.profile.lifetime import likely_unit
from etl.rollup import lifetimes
from etl.rollup.time_fields import TimeField, all_of, none_of
from etl.window import Window

if TYPE_CHECKING:
    from etl.rollup.source import Source

# A unit that is wrong by a factor of 1,000 moves today's times out of these years, 1971 to 2200.
_EARLIEST, _LATEST = 365 * 86400, 230 * 365 * 86400


def faults(source: "Source", window: Window | None) -> list[OccupancyError]:
    """Every run asks, so each of these searches stops at the first record that it finds."""
    found = [_filter_fault(source, text) for text in (*source.profile.filters, *source.profile.exclusive)]
    if not any(found):
        found.append(_mixture_fault(source, window))
    if not (window and window.before <= _EARLIEST):
        times = [*source.starts.fields, *source.ends.fields]
        # With no query, the cluster reads a maximum off the index, and not from the records.
        largest = {str(place): {"max": {"field": field.name}} for place, field in enumerate(times)}
        answer = source.index.search({"size": 0, "track_total_hits": False, "aggs": largest})["aggregations"]
        found += [_unit_fault(source, field, answer[str(n)]["value"] or 0) for n, field in enumerate(times)]
    return [fault for fault in found if fault]


def warnings(source: "Source", window: Window) -> list[str]:
    """Dynamic mapping leaves text of over 256 characters out of the keyword sub-field."""
    profile = source.profile
    computed = field_names(*(found for found in profile.expressions if not isinstance(found, Field)))
    return [
        f'some values of "{name}" are too long for {kept}, so expressions take them as absent. '
        "Reindex with a larger ignore_above."
        for name in computed
        if (kept := source.doc_field(name)) != name and _has_text_cut_off(source, name, window)
    ]


def _has_text_cut_off(source: "Source", name: str, window: Window) -> bool:
    lacks_keyword = none_of([{"exists": {"field": source.doc_field(name)}}])
    return _matches_any(source, all_of({"exists": {"field": name}}, lacks_keyword, *_scope(source, window)))


def amounts_with_several_values(source: "Source", window: Window) -> list[str]:
    """Reads all of the window's records. A run needs no such search: its script notices them."""
    columns = (column.expression for column in source.profile.columns.values())
    names = [name for name in dict.fromkeys(_read_singly(*columns)) if source.fields.types(name)]
    if not names:
        return []
    counts = {
        str(place): {
            "filter": {"exists": {"field": field}},
            "aggs": {"values": {"value_count": {"field": field}}},
        }
        for place, field in enumerate(map(source.doc_field, names))
    }
    query = lifetimes.records_in(source, window, window.before, with_earlier_open=False).to_dict()
    body = {"size": 0, "track_total_hits": False, "query": query, "aggs": counts}
    found = source.index.search(body)["aggregations"]
    return [
        name for n, name in enumerate(names) if found[str(n)]["values"]["value"] > found[str(n)]["doc_count"]
    ]


def _read_singly(*expressions: Expression) -> list[str]:
    """The fields that are read other than by `sum`."""
    names = []
    for node in expressions:
        if isinstance(node, Field):
            names.append(node.name)
        elif isinstance(node, Call) and node.op != Op.SUM:
            names += _read_singly(*node.arguments)
    return names


def _filter_fault(source: "Source", text: str) -> OccupancyError | None:
    try:
        _matches_any(source, {"query_string": {"query": text}})
    except ClusterError as error:
        if error.status != 400:
            raise
        own = dict.fromkeys(source.profile.exclusive, "exclusive") | {source.profile.filter: "filter"}
        setting = f"`{own[text]}` in the profile" if text in own else "--filter"
        return UsageError(error.cause, f"Correct {setting}: it is a query string.")
    return None


def kinds_of_record(source: "Source", window: Window | None) -> list[str]:
    """Those of the profile's `exclusive` query strings that some record matches."""
    return [
        text
        for text in source.profile.exclusive
        if _matches_any(source, all_of({"query_string": {"query": text}}, *_scope(source, window)))
    ]


def _mixture_fault(source: "Source", window: Window | None) -> OccupancyError | None:
    if len(kinds := kinds_of_record(source, window)) < 2:
        return None
    return UsageError(
        f"{source.index.name} holds records of {len(kinds)} kinds that tell of the same things, "
        f"which would be counted twice: {', '.join(kinds)}.",
        f"Choose one kind, as with --filter {shlex.quote(kinds[0])}",
    )


def _scope(source: "Source", window: Window | None) -> list[Json]:
    if window is None:
        return lifetimes.wanted(source)
    return [lifetimes.records_in(source, window, window.before, with_earlier_open=False).to_dict()]


def _unit_fault(source: "Source", field: TimeField, largest: float) -> OccupancyError | None:
    if 0 < field.seconds(largest) < _EARLIEST:
        when = "January 1970" if field.seconds(largest) < 31 * 86400 else "1970"
        date_fix = 'It seems to be fed epoch seconds: reindex it as a date with "format": "epoch_second".'
    elif field.seconds(largest) > _LATEST and not _matches_any(source, field.between(0, _LATEST)):
        when = "the far future"
        date_fix = (
            "It seems to be fed numbers in a smaller unit than its format says: correct that, and reindex."
        )
    else:
        return None
    cause = f'every "{field.name}" in {source.index.name} lies in {when}.'
    if field.nanoseconds_per_unit is None:
        return OccupancyError(cause, date_fix)
    if unit := likely_unit(largest):
        return UsageError(
            cause, f'Its values reach {largest:.0f}, so set time_unit = "{unit}" in the profile.'
        )
    return UsageError(
        cause, f"Its values reach {largest:g}. A time must count from 1970; is this a duration?"
    )


def _matches_any(source: "Source", query: Json) -> bool:
    answer = source.index.search({"size": 0, "track_total_hits": 1, "terminate_after": 1, "query": query})
    return bool(answer["hits"]["total"]["value"])
