"""These checks search the records for faults that the mapping cannot show."""

import shlex
from collections.abc import Iterator
from itertools import islice

from elasticsearch.dsl.aggs import Filter, Max, ValueCount

from etl.cluster.errors import ClusterError
from etl.cluster.queries import EVERYTHING, Query, all_of, has, matching, none_of
from etl.cluster.searching import aggregate, first_hits, has_any, read_hits
from etl.documents import Json, flatten
from etl.errors import OccupancyError, UsageError
from etl.profile.expression import Call, Expression, Field, Op, field_names
from etl.profile.lifetime import likely_unit
from etl.records import lifetimes
from etl.records.mapped import MappedIndex
from etl.records.time_fields import TimeField
from etl.window import Window

# A unit that is wrong by a factor of 1,000 moves today's times out of these years, 1971 to 2200.
_EARLIEST, _LATEST = 365 * 86400, 230 * 365 * 86400
MOST_RECORDS_READ = 1_000_000
_SAMPLED_FOR_UNMAPPED = 1000


def faults(source: MappedIndex, window: Window | None) -> list[OccupancyError]:
    """Find the faults with searches that stop at their first record, since every run asks."""
    found = [_filter_fault(source, text) for text in (*source.profile.filters, *source.profile.exclusive)]
    if not any(found):
        found.append(_mixture_fault(source, window))
    if not (window and window.before <= _EARLIEST):
        times = [*source.starts.fields, *source.ends.fields]
        # With no query, the cluster reads a maximum off the index, and not from the records.
        answer = aggregate(source.index, EVERYTHING, {str(n): Max(field=f.name) for n, f in enumerate(times)})
        found += [_unit_fault(source, field, answer[str(n)]["value"] or 0) for n, field in enumerate(times)]
    return [fault for fault in found if fault]


def warnings(source: MappedIndex, window: Window) -> list[str]:
    """Warn of text over 256 characters, which dynamic mapping leaves out of the keyword sub-field."""
    profile = source.profile
    computed = field_names(*(found for found in profile.expressions if not isinstance(found, Field)))
    return [
        f'some values of "{name}" are too long for {kept}, so expressions take them as absent. '
        "Reindex with a larger ignore_above."
        for name in computed
        if (kept := source.doc_field(name)) != name and _has_text_cut_off(source, name, window)
    ]


def _has_text_cut_off(source: MappedIndex, name: str, window: Window) -> bool:
    return has_any(
        source.index, all_of(has(name), none_of(has(source.doc_field(name))), _scope(source, window))
    )


def fields_without_values(source: MappedIndex, window: Window) -> list[str]:
    """Return the fields that no record of the window has. A window with no records lacks none."""
    names = source.profile.value_fields
    having = {str(place): Filter(has(source.doc_field(name))) for place, name in enumerate(names)}
    found = aggregate(source.index, _scope(source, window), {**having, "any": Filter(EVERYTHING)})
    return [
        name for n, name in enumerate(names) if found["any"]["doc_count"] and not found[str(n)]["doc_count"]
    ]


def ids_with_hidden_text(source: MappedIndex, name: str, window: Window) -> list[str]:
    """Find the records whose text is over a keyword's `ignore_above`, so that no script can read it."""
    field = source.doc_field(name)
    suspects = [_scope(source, window), none_of(has(field))]
    if field != name and source.fields.types(name) == {"text"}:
        suspects.append(has(name))

    def having(hits: Iterator[Json]) -> list[str]:
        return [
            hit["_id"] for hit in islice(hits, MOST_RECORDS_READ) if name in flatten(hit.get("_source", {}))
        ]

    return read_hits(source.index, all_of(*suspects), having, _source=[name])


def sent_but_unmapped(source: MappedIndex, window: Window) -> list[str]:
    """Sample for fields that are sent under `"dynamic": false`, or in an object that is not enabled."""
    if not (unmapped := source.unmapped_fields):
        return []
    hits = first_hits(source.index, _scope(source, window), _SAMPLED_FOR_UNMAPPED, _source=unmapped)
    sent = {name for hit in hits for name in flatten(hit.get("_source", {}))}
    return [name for name in unmapped if name in sent]


def amounts_with_several_values(source: MappedIndex, window: Window) -> list[str]:
    """Read all of the window's records to find them. A run needs no such search: its script notices them."""
    columns = (column.expression for column in source.profile.columns.values())
    names = [name for name in dict.fromkeys(_read_singly(*columns)) if source.fields.types(name)]
    if not names:
        return []
    counts = {
        str(place): Filter(has(field), aggs={"values": ValueCount(field=field)})
        for place, field in enumerate(map(source.doc_field, names))
    }
    found = aggregate(source.index, _scope(source, window), counts)
    return [
        name for n, name in enumerate(names) if found[str(n)]["values"]["value"] > found[str(n)]["doc_count"]
    ]


def _read_singly(*expressions: Expression) -> list[str]:
    """Return the fields that are read other than by `sum`."""
    names = []
    for node in expressions:
        if isinstance(node, Field):
            names.append(node.name)
        elif isinstance(node, Call) and node.op != Op.SUM:
            names += _read_singly(*node.arguments)
    return names


def _filter_fault(source: MappedIndex, text: str) -> OccupancyError | None:
    try:
        has_any(source.index, matching(text))
    except ClusterError as error:
        if error.status != 400:
            raise
        own = dict.fromkeys(source.profile.exclusive, "exclusive") | {source.profile.filter: "filter"}
        setting = f"`{own[text]}` in the profile" if text in own else "--filter"
        return UsageError(error.cause, f"Correct {setting}: it is a query string.")
    return None


def kinds_of_record(source: MappedIndex, window: Window | None) -> list[str]:
    """Return those of the profile's `exclusive` query strings that some record matches."""
    return [
        text
        for text in source.profile.exclusive
        if has_any(source.index, all_of(matching(text), _scope(source, window)))
    ]


def _mixture_fault(source: MappedIndex, window: Window | None) -> OccupancyError | None:
    if len(kinds := kinds_of_record(source, window)) < 2:
        return None
    return UsageError(
        f"{source.index.name} holds records of {len(kinds)} kinds that tell of the same things, "
        f"which would be counted twice: {', '.join(kinds)}.",
        f"Choose one kind, as with --filter {shlex.quote(kinds[0])}",
    )


def _scope(source: MappedIndex, window: Window | None) -> Query:
    return lifetimes.records_in(source, window, window.before) if window else lifetimes.wanted(source)


def _unit_fault(source: MappedIndex, field: TimeField, largest: float) -> OccupancyError | None:
    if 0 < field.seconds(largest) < _EARLIEST:
        when = "January 1970" if field.seconds(largest) < 31 * 86400 else "1970"
        date_fix = 'It seems to be fed epoch seconds: reindex it as a date with "format": "epoch_second".'
    elif (
        field.seconds(largest) > _LATEST
        and not field.still_open
        and not has_any(source.index, field.between(0, _LATEST))
    ):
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
