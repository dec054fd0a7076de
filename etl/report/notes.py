"""What a reader should know before trusting a report: holes, open bins, and conditions that match nothing."""

import itertools
import math
from collections.abc import Iterator
from datetime import tzinfo

from etl.cluster.queries import key_text
from etl.report import queries
from etl.report.coverage import Grid, filled_time, holes, merge
from etl.report.periods import Range, describe_range
from etl.report.report import Report
from etl.report.schema import offer_choices
from etl.timetext import format_duration

_RANGES_SHOWN = 3
_VALUES_COMPARED = 1000
# The usual time between two runs of summarize, in seconds. A shorter gap before now is no hole.
_USUAL_LAG = 1200


def find_notes(report: Report) -> list[str]:
    notes = list(_unmatched_conditions(report))
    if not report.rows.grids:
        return notes or [_no_rows(report)]
    for source in report.sources:
        prefix = "" if source is None else f"Source {source}: "
        notes += [prefix + note for note in _about_bins(report.of_source(source))]
    if truncated := [metric for metric in report.metrics if metric in report.schema.truncated]:
        notes.append(
            f"The index maps {', '.join(truncated[:3])}{' and others' if truncated[3:] else ''} as integers, "
            "so each row's fraction is lost. Reindex the rows with double metrics."
        )
    return notes


def _no_rows(report: Report) -> str:
    stored = queries.extent(report.rows.index, [])
    held = f"Its bins start from {describe_range(stored, report.zone)}" if stored else "It is empty"
    return f"{report.rows.index.name} has no rows from {describe_range(report.span, report.zone)}. {held}."


def _unmatched_conditions(report: Report) -> Iterator[str]:
    index = report.rows.index
    reach = max((grid.interval for grid in report.rows.grids), default=1) - 1
    in_range = queries.starting_in(Range(report.span.start - reach, report.span.end))

    def values(field: str, *filters: dict[str, object]) -> list[str]:
        found = queries.groups(index, [in_range, *filters], [field], {}, _VALUES_COMPARED)
        return [key_text(value) for (value,), _ in itertools.islice(found, _VALUES_COMPARED)]

    for key, wanted in report.where.items():
        field = report.schema.keys[key]
        present = values(field, queries.key_in(field, [*wanted, *map(str.strip, wanted)]))
        absent = [value for value in wanted if value not in present and value.strip() not in present]
        if absent and (known := values(field)):
            listed = " or ".join(f'"{value[:100]}"' for value in absent[:_RANGES_SHOWN])
            yield f"No row in the range has {key} = {listed}. {offer_choices(absent[0], known, 'values')}"


def _about_bins(report: Report) -> Iterator[str]:
    grids, zone = report.rows.grids, report.zone
    gaps = holes(report.span, filled_time(grids))
    lag = max(_USUAL_LAG, *(grid.interval for grid in grids))
    if gaps := [gap for gap in gaps if gap.end < report.span.end or gap.start < report.rows.now - lag]:
        missing = sum(gap.seconds for gap in gaps)
        length = format_duration(missing if missing < 60 else missing // 60 * 60)
        count = f"A hole of {length}" if len(gaps) == 1 else f"{len(gaps):,} holes, {length} in all,"
        yield f"{count} with no rows: {_list(gaps, zone)}. Nothing ran then, or it was not summarized."
    for grid in grids:
        if grid.is_assumed and (spacing := _spacing(grid)):
            yield (
                f"Rows without an interval were taken as {format_duration(grid.interval)} bins, but lie "
                f"{format_duration(spacing)} apart. You may need --interval {format_duration(spacing)}."
            )
    if still_open := merge(sorted(run for grid in grids for run in grid.open)):
        yield (
            f"Open bins: {_list(still_open, zone)}. "
            "They had not ended when they were summarized, so their totals can still grow."
        )
    for one, other in itertools.combinations(grids, 2):
        if one.interval != other.interval and _length([one]) + _length([other]) > _length([one, other]):
            yield (
                f"Rows of {format_duration(one.interval)} and of {format_duration(other.interval)} bins "
                "overlap. If they summarize the same records, those count twice: name one index."
            )


def _length(grids: list[Grid]) -> int:
    return sum(run.seconds for run in filled_time(grids))


def _spacing(grid: Grid) -> int | None:
    """The step between the bins, if no two are adjacent and they lie on a coarser grid."""
    if len(grid.filled) < 2 or any(run.seconds > grid.interval for run in grid.filled):
        return None
    step = math.gcd(*(run.start for run in grid.filled))
    return step if step > grid.interval else None


def _list(ranges: list[Range], zone: tzinfo) -> str:
    longest = sorted(sorted(ranges, key=lambda found: -found.seconds)[:_RANGES_SHOWN])
    more = f" and {len(ranges) - len(longest):,} more" if len(ranges) > len(longest) else ""
    return ", ".join(describe_range(found, zone) for found in longest) + more
