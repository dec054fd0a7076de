"""A note says what to know before trusting a report, such as missing time or unfinished bins."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo

from etl.metric import UNKNOWN, Kind
from etl.ranges import Range, difference, holds, holes, intersect, merge, touching, union
from etl.report.asking.names import is_pattern, list_some, offer_choices
from etl.report.periods import Period, Step, describe_range
from etl.report.readable import percent
from etl.report.report import Report
from etl.report.resources import ENERGY, METERED, METERED_AMONG
from etl.report.totalling.coverage import filled_time
from etl.report.totalling.sharing import Sharing
from etl.report.totalling.sums import TRIFLE, Measure, add_up
from etl.report.totalling.tiers import overlapping, sharing
from etl.summaries.coverage import Pruned
from etl.summaries.names import COARSENED_FROM
from etl.summaries.selection import EVERY_DOCUMENT, Either, Has, Starting, key_in
from etl.summaries.store import ENDS
from etl.timetext import format_duration

_RANGES_SHOWN = 3
_VALUES_COMPARED = 1000
# The usual time between two runs of summarize, in seconds. A shorter gap before now is not missing data.
_USUAL_LAG = 1200


def find_notes(report: Report, *, of_every_figure: bool = False) -> list[str]:
    """Without `of_every_figure`, a figure that is not priced or asked for by name gets no note."""
    notes = [note for lookup in report.known.lookups for note in lookup.notes]
    notes += [note for terms in report.terms for note in terms.notes]
    unmatched = list(_unmatched_conditions(report))
    notes += (of_coverage := list(_pruned_or_short(report)))
    if not report.rows.grids:
        return notes + (unmatched or ([] if of_coverage else [about_no_rows(report)]))
    notes += unmatched
    for source in report.sources:
        part = report.of_source(source)
        own = [*_gaps(part), *_about_bins(part), *_partial_fields(part), *_unmetered(part, of_every_figure)]
        notes += [_prefix(source) + note for note in own]
    if truncated := [metric for metric in report.metrics if metric in report.schema.truncated]:
        notes.append(
            f"The index maps {', '.join(truncated[:3])}{' and others' if truncated[3:] else ''} as integers, "
            "so each row's fraction is lost. Reindex the rows with double metrics."
        )
    return notes


def gaps_in(report: Report, span: Range) -> Iterator[str]:
    """Yield the notes about time outside the range that was asked for, on which a figure depends."""
    outside = report.over(span)
    yield from _pruned_or_short(outside)
    for source in report.sources:
        part = outside.of_source(source)
        own = [*_gaps(part), *_half_done(part), *(_partial_fields(part) if part.rows.grids else [])]
        yield from (_prefix(source) + note for note in own)


def _prefix(source: str | None) -> str:
    return "" if source is None else f"Source {source}: "


def about_no_rows(report: Report) -> str:
    stored = report.rows.store.extent()
    held = f"Its bins start from {describe_range(Range(*stored), report.zone)}" if stored else "It is empty"
    return f"{report.rows.store.name} has no data from {describe_range(report.span, report.zone)}. {held}."


def _unmatched_conditions(report: Report) -> Iterator[str]:
    reach = max((grid.interval for grid in report.rows.grids), default=1) - 1
    in_range = Starting(report.span.start - reach, report.span.end)

    def values(key: str, among: set[str] | None = None) -> set[str]:
        if key not in report.schema.keys:
            return set(report.known.values(key))
        rows = in_range if among is None else in_range & key_in(key, among)
        found = (value for (value,) in report.rows.store.distinct(rows, [key]))
        return set(itertools.islice(found, _VALUES_COMPARED if among is None else None))

    for condition in report.conditions:
        key = condition.key
        present = values(key, set().union(*condition.wanted.values())) if condition.wanted else set()
        absent = [typed for typed, meant in condition.wanted.items() if not meant & present]
        # Leaving out what has no row this month is ordinary; leaving out what never had one is a slip.
        absent += [
            typed for typed, meant in condition.unwanted.items() if not meant & report.known.values(key)
        ]
        if absent and (known := values(key)):
            listed = " or ".join(f'"{value[:100]}"' for value in absent[:_RANGES_SHOWN])
            # A value that is only idle is no slip, and its owner's page must not name the others.
            is_idle = condition.wanted.get(absent[0], set()) & report.known.values(key)
            choices = "" if is_idle else f" {offer_choices(absent[0], known, 'values')}"
            relation = "like" if is_pattern(absent[0]) else "="
            yield f"No row in the range has {key} {relation} {listed}.{choices}"


def _gaps(report: Report) -> Iterator[str]:
    span, grids = report.span, report.rows.grids
    lag = max([_USUAL_LAG, *(grid.interval for grid in grids)])
    gaps = holes(span, list(touching(filled_time(grids), [span])))
    if gaps:
        pruned = (Range(0, pruned.before) for _, pruned in _pruned_elsewhere(report))
        gaps = difference(gaps, union(report.summaries.summarized(), pruned))
    if gaps := [gap for gap in gaps if gap.end < span.end or gap.start < report.rows.now - lag]:
        missing = sum(gap.seconds for gap in gaps)
        length = format_duration(missing if missing < 60 else missing // 60 * 60)
        count = length if len(gaps) == 1 else f"{length}, in {len(gaps):,} gaps"
        yield (
            f"Nothing is recorded for {count}: {_list(gaps, report.zone)}. "
            "Either nothing ran then, or that time has not been summarized. It counts as zero."
        )


def _pruned_elsewhere(report: Report) -> Iterator[tuple[str, Pruned]]:
    """Yield each index that was pruned within the range, into a tier that the report does not read."""
    store = report.rows.store
    for index, coverage in store.coverages.items():
        if (pruned := coverage.pruned) and pruned.before > report.span.start:
            is_read = index in store.finer_indices() or bool(
                pruned.into and store.own_indices_named(pruned.into)
            )
            # A tier that was restored has another name, and the same derivation.
            is_read |= any(
                other.derivation
                and other.derivation == coverage.derivation
                and other.pruned_until < pruned.before
                and holds(other.summarized, pruned.before - 1, pruned.before)
                for other in store.coverages.values()
            )
            if not is_read and (pruned.into or not store.maps(COARSENED_FROM)):
                yield index, pruned


def _pruned_or_short(report: Report) -> Iterator[str]:
    store, span = report.rows.store, report.span
    for index, pruned in _pruned_elsewhere(report):
        missing = describe_range(Range(span.start, min(span.end, pruned.before)), report.zone)
        tier = pruned.into or "a coarser tier"
        yield (
            f"{missing} was pruned from {index}, and counts as zero. It is in {tier}: "
            f"report on {store.name},{pruned.into or 'COARSE'}."
        )
    if short := intersect(union(*(own.short for own in store.coverages.values())), [span]):
        yield (
            f"Some hours were withheld for {_list(short, report.zone)}, so the figures are short there. "
            "A run could not store them without counting others twice, or they came after a prune. "
            'See "What is held" in docs/history.md.'
        )


def _half_done(report: Report) -> Iterator[str]:
    if runs := merge(sorted(run for grid in report.rows.grids for run in grid.half_done)):
        yield (
            f"An update was left half done for {_list(runs, report.zone)}, so some work there may "
            "count twice or not at all. Run the command that writes this index over that time again."
        )


def _about_bins(report: Report) -> Iterator[str]:
    grids = report.rows.grids
    yield from _half_done(report)
    for grid in grids:
        if grid.misfit:
            spacing = grid.misfit.likely
            yield (
                f"Rows without an interval were taken as {format_duration(grid.interval)} bins, but lie "
                f"{format_duration(spacing)} apart. You may need --interval {format_duration(spacing)}."
            )
    if still_open := merge(sorted(run for grid in grids for run in grid.open)):
        yield (
            f"Not final yet: {_list(still_open, report.zone)}. "
            "That time had not ended when it was summarized, so its totals can still grow."
        )
    for one, other in overlapping(grids):
        if sharing(report.rows.store, report.schema, one, other) is Sharing.PERHAPS:
            yield (
                f"{one.index} and {other.index} summarize the same input under different filters. "
                "A record that passes both counts twice."
            )
        elif one.interval != other.interval:
            yield (
                f"Rows of {format_duration(one.interval)} and of {format_duration(other.interval)} bins "
                "overlap. If they summarize the same records, those count twice: name one index."
            )
    if report.period is Period.HOUR_OF_WEEK and (longest := max(grid.interval for grid in grids)) > 3600:
        yield f"Bins of {format_duration(longest)} cannot tell hours apart, so they are spread evenly."
    if isinstance(step := report.period, Step) and (
        uneven := [g for g in grids if step.seconds % g.interval]
    ):
        yield (
            f"Bins of {format_duration(uneven[0].interval)} do not fit periods of {step}, so they are spread "
            f"evenly. For exact figures, summarize with --interval {step}."
        )


def _partial_fields(report: Report) -> Iterator[str]:
    """A profile may have gained a key or a metric, and a coarser tier may have dropped one."""
    named = [*report.keys, *(condition.key for condition in report.conditions)]
    keys = report.known.stored_behind([*named, *(report.rates.keys if report.rates else [])])
    given = report.capacity.metrics if report.capacity else ()
    lacking = {
        name: ~Has(name) for name in (*keys, *report.metrics, *report.distributions) if name not in given
    }
    # Without --where, which would hide the rows that lack the key that it selects by.
    rows = replace(report.rows, wanted=EVERY_DOCUMENT).selection & Either(list(lacking.values()))
    ends = report.rows.store.figures(
        rows, [end._replace(only=own) for own in lacking.values() for end in ENDS]
    ).figures
    by_range: dict[tuple[Range, bool], list[str]] = {}
    for name, first, last in zip(lacking, ends[::2], ends[1::2], strict=True):
        if first is not None:
            first, last = int(first), int(last)
            end = max(
                grid.ruler.end_of(last)
                for grid in report.rows.grids
                if grid.hull.start <= last < grid.hull.end
            )
            by_range.setdefault((Range(first, end), name in keys), []).append(name)
    for (span, is_key), names in by_range.items():
        yield (
            f"{list_some(names, 3)} {'was' if len(names) == 1 else 'were'} not recorded for some or all of "
            f"{describe_range(span, report.zone)}. "
            + (f'That work is under "{UNKNOWN}".' if is_key else "The figures leave that out.")
        )


def _unmetered(report: Report, unasked: bool) -> Iterator[str]:
    """Say for how much of the work energy is known, where it was asked for or some is shown."""
    if ENERGY not in report.counted or not {METERED, METERED_AMONG} <= set(report.schema.metrics):
        return
    measures = [Measure(name, name, Kind.LEVEL) for name in (METERED, METERED_AMONG)]
    hours = add_up(total.sums for total in report.stored_totals([report.span], [], measures)).amounts
    metered, claimed = (hours.get(measure.name, 0.0) for measure in measures)
    is_priced = report.rates and any(ENERGY in charge.metrics for charge in report.rates.charges)
    is_named = any(ENERGY.casefold() in name.casefold() for name in report.layout.columns)
    is_shown = unasked and bool(metered) and not report.layout.columns
    if metered < claimed * (1 - TRIFLE) and (is_shown or is_priced or is_named or not report.resources):
        share = f"only {percent(metered / claimed)}" if metered else "none"
        yield f"Energy was measured for {share} of the CPU-hours. That of the rest is not in {ENERGY}."


def _list(ranges: list[Range], zone: tzinfo) -> str:
    longest = sorted(sorted(ranges, key=lambda found: -found.seconds)[:_RANGES_SHOWN])
    more = f" and {len(ranges) - len(longest):,} more" if len(ranges) > len(longest) else ""
    return ", ".join(describe_range(found, zone) for found in longest) + more
