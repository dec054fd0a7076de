"""What `doctor` asks of the records and their index."""

from collections.abc import Iterator
from itertools import islice

from etl.audit.diagnosis import Findings, Verdict
from etl.audit.documents import flatten
from etl.cluster.client import Json
from etl.cluster.paging import read_hits
from etl.profile.value_types import ValueType
from etl.rollup import lifetimes, patterns
from etl.rollup.history import HEARTBEATS_DUE_FOR
from etl.rollup.job import Job
from etl.rollup.record_checks import amounts_with_several_values
from etl.rollup.scripted.binner import ScriptedBinner
from etl.rollup.source import Source
from etl.rollup.time_fields import all_of, none_of
from etl.timetext import format_duration, format_instant

MOST_RECORDS_READ = 1_000_000
_SAMPLED_FOR_UNMAPPED = 1000


def field_types(job: Job, source: Source) -> Findings:
    found = [(Verdict.FAULT, str(fault)) for fault in source.faults(job.window)]
    found += [(Verdict.WARNING, warning) for warning in source.warnings()]
    yield from found or [(Verdict.OK, "the times, keys and amounts are mapped as the profile needs them.")]


def fractions(_job: Job, source: Source) -> Findings:
    truncation = source.truncation()
    yield (Verdict.FAULT, truncation) if truncation else (Verdict.OK, "none is mapped as an integer.")


def rollup(job: Job, source: Source) -> Findings:
    extent = lifetimes.extent(source, job.now)
    # One bin is always asked for, to show that the scripts run.
    first = min(extent.earliest_start if extent else job.window.before, job.window.before - 1)
    window = job.window.since(max(job.window.after, first))
    records = skipped = 0
    for chunk in ScriptedBinner(source, window, job.now, job.tuning).chunks(window):
        records, skipped = records + chunk.records, skipped + chunk.skipped
    yield Verdict.OK, f"the cluster runs the scripts; the window holds {records:,} records."
    if skipped:
        lifetime = job.profile.lifetime
        roles = (" or ".join(names) for names in (lifetime.start, lifetime.end, lifetime.duration) if names)
        needed = " or ".join(list(roles)[: 1 if lifetime.running else None])
        may_be_running = lifetime.start and not lifetime.running
        yield (
            Verdict.FAULT,
            f"{skipped:,} records are skipped: they lack {needed}, start at or before the epoch, "
            "or end before they start.\n"
            "Correct the feeder or those records, or leave them out with --filter."
            + (
                " If they have no end because they still run, set `running` in a profile."
                * bool(may_be_running)
            ),
        )


def long_keys(job: Job, source: Source) -> Findings:
    """Text over a keyword's `ignore_above` stays in the record, but no script can read it."""
    found = []
    for name in job.profile.value_fields:
        if source.field_type(name) != ValueType.TEXT:
            continue
        field = source.doc_field(name)
        suspects = [_records(job, source), none_of([{"exists": {"field": field}}])]
        if field != name and source.fields.types(name) == {"text"}:
            suspects.append({"exists": {"field": name}})
        if hidden := _ids_of_those_with(name, source, all_of(*suspects)):
            found.append(
                f'{len(hidden):,} records, such as {hidden[0]}, have a "{name}" that is not indexed, '
                f"and count as having none.\nRaise `ignore_above` on {field}, then run _update_by_query."
            )
    yield from [(Verdict.FAULT, fault) for fault in found] or [(Verdict.OK, "`ignore_above` hides none.")]


def _ids_of_those_with(name: str, source: Source, query: Json) -> list[str]:
    def having(hits: Iterator[Json]) -> list[str]:
        return [
            hit["_id"] for hit in islice(hits, MOST_RECORDS_READ) if name in flatten(hit.get("_source", {}))
        ]

    return read_hits(source.index, {"query": query, "_source": [name]}, having)


def values(job: Job, source: Source) -> Findings:
    found = [
        (
            Verdict.FAULT,
            f'records have "{name}", but the index does not map it, so it counts as absent.\n'
            "Add it to the mapping, then run _update_by_query.",
        )
        for name in _sent_but_unmapped(job, source)
    ]
    found += [
        (
            Verdict.WARNING,
            f'some records have several values of "{name}", and only the lowest counts.\n'
            "To add them up, use sum(...) under [fields] in a profile.",
        )
        for name in amounts_with_several_values(source, job.window)
    ]
    yield from found or [(Verdict.OK, "the fields that records have are mapped, and no amount is a list.")]


def _sent_but_unmapped(job: Job, source: Source) -> list[str]:
    """As under `"dynamic": false`, or in an object that is not enabled."""
    if not (unmapped := source.unmapped_fields):
        return []
    body = {"size": _SAMPLED_FOR_UNMAPPED, "query": _records(job, source), "_source": unmapped}
    sent = {
        name for hit in source.index.search(body)["hits"]["hits"] for name in flatten(hit.get("_source", {}))
    }
    return [name for name in unmapped if name in sent]


def closed_indices(job: Job, source: Source) -> Findings:
    if name := patterns.closed_index(source):
        yield (
            Verdict.WARNING,
            f"{job.input.name} also matches {name}, which is closed, so its records are left out.\n"
            "Runs that carry on from stored rows accept that. Open it before a backfill.",
        )
    else:
        yield Verdict.OK, "the input hides no closed index."


def duplicates(job: Job, source: Source) -> Findings:
    """A run looks at a sample, which finds a copied index. This also finds single records."""
    if len(source.fields.indices) < 2:
        yield Verdict.OK, "the input is one index."
        return

    def find_twins(hits: Iterator[Json]) -> tuple[int, list[str]]:
        homes: dict[int, str] = {}
        twins = []
        for hit in islice(hits, MOST_RECORDS_READ):
            if (home := homes.setdefault(hash(patterns.identity(hit)), hit["_index"])) != hit["_index"]:
                twins.append(f"{hit['_id']} in {home} and {hit['_index']}")
        return len(homes), twins

    body = {
        "query": _records(job, source),
        "_source": False,
        "docvalue_fields": patterns.identifying_fields(source),
    }
    records, twins = read_hits(source.index, body, find_twins)
    if twins:
        yield (
            Verdict.FAULT,
            f"{len(twins):,} records are in two indices and count twice, such as {twins[0]}.\n"
            "Delete the older copies, or narrow -i. A record that is updated must stay in one index.",
        )
    else:
        yield Verdict.OK, f"none of {records:,} records is in two indices."


def freshness(job: Job, source: Source) -> Findings:
    extent = lifetimes.extent(source, job.now)
    fix = "If the pool is in use, check what feeds the index."
    if extent is None:
        yield Verdict.WARNING, f"the input has no records.\n{fix}"
    elif extent.newest is None:
        yield Verdict.WARNING, "all the records lie in the future.\nCheck the feeder's clock and time zone."
    elif (age := job.now - extent.newest) > HEARTBEATS_DUE_FOR:
        since = f"{format_instant(extent.newest)}, {format_duration(age // 60 * 60)} ago"
        yield Verdict.WARNING, f"the source has stopped updating: its last record is from {since}.\n{fix}"
    else:
        yield Verdict.OK, "a record ended, or was heard from, within the last hour."


def _records(job: Job, source: Source) -> Json:
    return lifetimes.records_in(source, job.window, job.now, with_earlier_open=False).to_dict()
