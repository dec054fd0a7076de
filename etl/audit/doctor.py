"""Checks for what would make the numbers wrong or a run fail. None of them changes anything."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

from elasticsearch.dsl import Q

from etl.audit.records import flatten
from etl.cluster import indices
from etl.cluster.fields import INTEGER_TYPES
from etl.cluster.paging import scroll
from etl.errors import OccupancyError
from etl.metric import UNKNOWN
from etl.rollup.guards import check_output
from etl.rollup.history import HEARTBEATS_DUE_FOR
from etl.rollup.job import Job
from etl.rollup.scripted import query
from etl.rollup.scripted.aggregator import Aggregator
from etl.rollup.source import Source
from etl.summaries.store import Store
from etl.timetext import format_duration, format_instant

MOST_RECORDS_READ = 1_000_000


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    check: str
    message: str


Findings = Iterator[tuple[Verdict, str]]
Check = Callable[[Job, Source], Findings]


def examine(job: Job) -> Iterator[Diagnosis]:
    try:
        source = Source.read(job.input, job.profile, job.is_built_in)
    except OccupancyError as error:
        yield Diagnosis(Verdict.FAULT, "input", str(error))
        return
    yield Diagnosis(Verdict.OK, "input", f"{job.input} answers, and may be read.")
    checks: dict[str, Check] = {"field types": _field_types, "fractions": _fractions}
    if not source.faults():
        checks |= {
            "rollup": _rollup,
            "long keys": _long_keys,
            "duplicates": _duplicates,
            "freshness": _freshness,
        }
    for name, check in (checks | {"output": _output}).items():
        try:
            for verdict, message in check(job, source):
                yield Diagnosis(verdict, name, message)
        except OccupancyError as error:
            yield Diagnosis(Verdict.FAULT, name, str(error))


def _field_types(_job: Job, source: Source) -> Findings:
    found = [(Verdict.FAULT, str(fault)) for fault in source.faults()]
    found += [(Verdict.WARNING, warning) for warning in source.warnings()]
    yield from found or [
        (Verdict.OK, "the times are dates, the keys can be grouped, and the amounts are numbers.")
    ]


def _fractions(_job: Job, source: Source) -> Findings:
    truncation = source.truncation()
    yield (Verdict.FAULT, truncation) if truncation else (Verdict.OK, "none is mapped as an integer.")


def _rollup(job: Job, source: Source) -> Findings:
    records = skipped = 0
    for chunk in Aggregator(source, job.window, job.tuning).chunks():
        records, skipped = records + chunk.records, skipped + chunk.skipped
    yield Verdict.OK, f"the cluster runs the scripts; the window holds {records:,} records."
    if skipped:
        start, end = job.profile.start, job.profile.end
        yield (
            Verdict.FAULT,
            f"{skipped:,} records are skipped: they lack {start} or {end}, start at or before the epoch, "
            "or end before they start.\n"
            "Correct the feeder or those records, or leave them out with a profile's `filter`.",
        )


def _long_keys(job: Job, source: Source) -> Findings:
    found = []
    for key, field in zip(job.profile.group_by, source.key_fields, strict=True):
        if not source.fields.types(key):
            continue
        suspects = query.records_in(job.profile, job.window) & ~Q("exists", field=field)
        if field != key and "text" in source.fields.types(key):
            suspects &= Q("exists", field=key)
        hits = islice(
            scroll(source.index, {"query": suspects.to_dict(), "_source": [key]}), MOST_RECORDS_READ
        )
        if hidden := [hit["_id"] for hit in hits if key in flatten(hit.get("_source", {}))]:
            found.append(
                f'{len(hidden):,} records, such as {hidden[0]}, have a "{key}" that is not indexed, '
                f"and count as {UNKNOWN}.\nRaise `ignore_above` on {field}, then run _update_by_query."
            )
    yield from [(Verdict.FAULT, fault) for fault in found] or [(Verdict.OK, "`ignore_above` hides none.")]


def _duplicates(job: Job, source: Source) -> Findings:
    if len(source.fields.indices) < 2:
        yield Verdict.OK, "the input is one index."
        return
    body = {
        "query": query.records_in(job.profile, job.window).to_dict(),
        "_source": False,
        "docvalue_fields": [{"field": job.profile.start, "format": "epoch_millis"}],
    }
    homes: dict[int, str] = {}
    twins = []
    for hit in islice(scroll(source.index, body), MOST_RECORDS_READ):
        # Ids alone may repeat by chance, where each index numbers its own records.
        identity = hash((hit["_id"], str(hit.get("fields"))))
        if (home := homes.setdefault(identity, hit["_index"])) != hit["_index"]:
            twins.append(f"{hit['_id']} in {home} and {hit['_index']}")
    if twins:
        yield (
            Verdict.FAULT,
            f"{len(twins):,} records are in two indices and count twice, such as {twins[0]}.\n"
            "Delete the older copies, or narrow -i. A record that is updated must stay in one index.",
        )
    else:
        yield Verdict.OK, f"none of {len(homes):,} records is in two indices."


def _freshness(job: Job, source: Source) -> Findings:
    body = query.aggregate(Q("match_all"), {"newest": {"max": {"field": job.profile.end}}})
    newest = source.index.search(body)["aggregations"]["newest"]["value"]
    fix = "If the pool is in use, check what feeds the index."
    if newest is None:
        yield Verdict.WARNING, f"the input has no records.\n{fix}"
    elif (age := job.now - newest / 1000) > HEARTBEATS_DUE_FOR:
        since = f"{format_instant(newest / 1000)}, {format_duration(age // 60 * 60)} ago"
        yield Verdict.WARNING, f"the source has stopped updating: its last record ended {since}.\n{fix}"
    else:
        yield Verdict.OK, "a record ended, or was heard from, within the last hour."


def _output(job: Job, source: Source) -> Findings:
    output = Store.open(job.output)
    if output.fields is None:
        indices.check_may_create(job.output)
        yield Verdict.OK, f"{job.output} does not exist yet, and may be created."
        return
    indices.check_may_write(job.output)
    yield Verdict.OK, f"{job.output} may be read and written."
    if cut := [name for name in job.profile.metrics if output.fields.types(name) & INTEGER_TYPES]:
        yield (
            Verdict.FAULT,
            f"it maps metrics as integers, so dashboards see them truncated: {', '.join(cut)}.\n"
            "Reindex it with them mapped as double; its documents keep the true values.",
        )
    check_output(job, source, output, job.window)
