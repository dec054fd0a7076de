"""These are the checks that `doctor` makes of the records and their index."""

from etl.audit.diagnosis import Findings, Verdict
from etl.errors import OccupancyError
from etl.profile.value_types import ValueType
from etl.records.checks import mapping, patterns
from etl.records.checks.values import amounts_with_several_values, ids_with_hidden_text, sent_but_unmapped
from etl.rollup.job import RecordJob
from etl.summaries.shape import LIVING_FOR
from etl.timetext import format_duration, format_instant


def field_types(job: RecordJob) -> Findings:
    found = [(Verdict.FAULT, str(fault)) for fault in job.source.faults(job.window)]
    found += [(Verdict.WARNING, warning) for warning in mapping.warnings(job.source.mapped)]
    yield from found or [(Verdict.OK, "the times, keys and amounts are mapped as the profile needs them.")]


def fractions(job: RecordJob) -> Findings:
    if truncation := job.source.truncation(job.window):
        yield Verdict.FAULT, truncation.message
    else:
        yield Verdict.OK, "none of the profile's, and none in a sample of records, is mapped as an integer."


def rollup(job: RecordJob) -> Findings:
    extent = job.source.extent
    # One bin is always asked for, to show that the scripts run.
    first = min(extent.earliest_start if extent else job.window.before, job.window.before - 1)
    window = job.window.since(max(job.window.after, first))
    records = skipped = 0
    for chunk in job.source.chunks([window], window):
        records, skipped = records + chunk.records, skipped + chunk.skipped
    yield Verdict.OK, f"the cluster runs the scripts; the window holds {records:,} records."
    if skipped:
        lifetime = job.source.profile.lifetime
        roles = (" or ".join(names) for names in (lifetime.start, lifetime.end, lifetime.duration) if names)
        needed = " or ".join(list(roles)[: 1 if lifetime.running else None])
        too_long = "have been open for longer than `running`, " if lifetime.running else ""
        may_be_running = lifetime.start and not lifetime.running
        hint = " If they have no end because they still run, set `running` in a profile."
        yield (
            # Where records are open until an event ends them, some of those events are always lost.
            Verdict.WARNING if lifetime.running else Verdict.FAULT,
            f"{skipped:,} records are skipped: they lack {needed}, start at or before the epoch, "
            f"{too_long}or end before they start.\n"
            "Correct the feeder or those records, or leave them out with --filter."
            + (hint if may_be_running else ""),
        )


def long_keys(job: RecordJob) -> Findings:
    source, found = job.source.mapped, []
    for name in job.source.profile.value_fields:
        is_text = source.field_type(name) == ValueType.TEXT
        if is_text and (hidden := ids_with_hidden_text(source, name, job.window)):
            found.append(
                f'{len(hidden):,} records, such as {hidden[0]}, have a "{name}" that is not indexed, '
                f"and count as having none.\n"
                f"Raise `ignore_above` on {source.doc_field(name)}, then run _update_by_query."
            )
    yield from [(Verdict.FAULT, fault) for fault in found] or [(Verdict.OK, "`ignore_above` hides none.")]


def values(job: RecordJob) -> Findings:
    found = [
        (
            Verdict.FAULT,
            f'records have "{name}", but the index does not map it, so it counts as absent.\n'
            "Add it to the mapping, then run _update_by_query.",
        )
        for name in sent_but_unmapped(job.source.mapped, job.window)
    ]
    found += [
        (
            Verdict.WARNING,
            f'some records have several values of "{name}", and only the lowest counts.\n'
            "To add them up, use sum(...) under [fields] in a profile.",
        )
        for name in amounts_with_several_values(job.source.mapped, job.window)
    ]
    yield from found or [(Verdict.OK, "the fields that records have are mapped, and no amount is a list.")]


def closed_indices(job: RecordJob) -> Findings:
    if name := patterns.closed_index(job.source.mapped):
        yield (
            Verdict.WARNING,
            f"{job.source.index.name} also matches {name}, which is closed, so its records are left out.\n"
            "Runs that carry on from stored rows accept that. Open it before a backfill.",
        )
    else:
        yield Verdict.OK, "the input hides no closed index."


def duplicates(job: RecordJob) -> Findings:
    """Find single records too, where a run's sample finds only a copied index. The rollup comes first."""
    source = job.source
    if source.has_identity:
        found = source.copies.description
        yield (
            (Verdict.WARNING, found)
            if found
            else (Verdict.OK, "no two documents share an identity and a start.")
        )
        return
    is_one_index = len(source.mapped.fields.indices) < 2
    records, twins = (0, []) if is_one_index else patterns.all_twins(source.mapped, job.window, job.now)
    if twins:
        yield (
            Verdict.FAULT,
            f"{len(twins):,} records are in two indices and count twice, such as {twins[0]}.\n"
            "Delete the older copies, or narrow -i. A record that is updated must stay in one index.",
        )
        return
    checked = "the input is one index" if is_one_index else f"none of {records:,} ids is in two indices"
    yield (
        Verdict.UNKNOWN,
        f"{checked}, but a record that was sent again under a new id would count twice.\n"
        "If the feeder may do that, name the records with `identity` in a profile.",
    )


def freshness(job: RecordJob) -> Findings:
    extent = job.source.extent
    fix = "If the pool is in use, check what feeds the index."
    if extent is None:
        yield Verdict.WARNING, f"the input has no records.\n{fix}"
    elif extent.newest is None:
        yield Verdict.WARNING, "all the records lie in the future.\nCheck the feeder's clock and time zone."
    elif (age := job.now - extent.newest) > LIVING_FOR:
        since = f"{format_instant(extent.newest)}, {format_duration(age // 60 * 60)} ago"
        yield Verdict.WARNING, f"the source has stopped updating: its last record is from {since}.\n{fix}"
    else:
        yield Verdict.OK, "a record ended, or was heard from, within the last hour."


def cache(job: RecordJob) -> Findings:
    try:
        job.source.conditions()
        job.source.sketch(job.window)
    except OccupancyError as fault:
        yield Verdict.WARNING, f"every run computes its whole window, because {fault}"
    else:
        yield Verdict.OK, "runs can tell which records have changed."
