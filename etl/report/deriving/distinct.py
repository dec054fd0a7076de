"""A line's distinct values of a key, such as its users, are counted exactly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from etl.errors import UsageError
from etl.metric import UNKNOWN
from etl.ranges import Range, widened
from etl.report.deriving.figure import Distinct
from etl.report.deriving.lines import Batch
from etl.report.periods import Slot
from etl.report.report import Report
from etl.report.totalling.sums import Group
from etl.report.totalling.totals import MOST_GROUPS, TooManyGroupsError
from etl.summaries.selection import Among, Either, Has


def add_distinct(report: Report, batch: Batch, wanted: Sequence[Distinct]) -> None:
    """Count a value where it has some work. Capacity and waiting count only where nothing else is stored."""
    work = [name for own in report.resources for name in (*own.load_metrics, own.used) if name]
    work = [name for name in work if name not in {own.offered for own in report.resources}] or work
    has_work = Either(
        [Has(name) & ~Among(name, [0]) for name in (*work, *report.counted, *report.distributions)]
    )
    active = replace(report, rows=report.rows.matching(has_work))
    for fact in wanted:
        counts: Counter[tuple[Slot, Group]] = Counter()
        doubts: Counter[tuple[Slot, Group]] = Counter()
        for slot, group, is_sure in _values(active, list(batch), fact.key):
            counts[slot, group] += 1
            doubts[slot, group] += not is_sure
        for slot, lines in batch.items():
            for group, sums in lines.items():
                sums.facts[fact.name] = counts[slot, group]
                if doubts[slot, group]:
                    sums.doubt[fact.name] = doubts[slot, group]


def _values(report: Report, slots: list[Slot], key: str) -> Iterator[tuple[Slot, Group, bool]]:
    """Yield once for each value of a line, and say whether it has work in a bin that is wholly inside."""
    pieces = {
        piece: (slot, is_whole)
        for slot in slots
        for part in slot.parts
        for piece, is_whole in _pieces(report, part)
    }
    seen: dict[Slot, dict[Group, bool]] = {}
    try:
        for piece, values, _ in report.totals(sorted(pieces), [*report.keys, key], ()):
            slot, is_whole = pieces[piece]
            for over in [own for own in seen if own.span.end <= piece.start]:
                yield from ((over, found[:-1], is_sure) for found, is_sure in seen.pop(over).items())
            if values[-1] == UNKNOWN:
                report.note(f"Some work has no {key}, and is not counted in distinct.{key}.")
            elif is_whole or values not in seen.get(slot, ()):
                seen.setdefault(slot, {})[values] = is_whole
    except TooManyGroupsError:
        raise UsageError(
            f"--distinct {key} has more than {MOST_GROUPS:,} values to count, over all groups.",
            "Give fewer --by keys, or narrow the report with --where.",
        ) from None
    for slot, own in seen.items():
        yield from ((slot, found[:-1], is_sure) for found, is_sure in own.items())


def _pieces(report: Report, part: Range) -> Iterator[tuple[Range, bool]]:
    """Cut the bins that straddle its edges off some time, and say of each piece whether it is whole bins."""
    grids = [grid for grid in report.rows.grids if grid.hull.overlap(part)]
    # The bin that holds the present has nothing after it.
    edges = [edge for edge in part if edge < report.rows.now]
    straddling = [
        widened(Range(edge, edge), grid.ruler)
        for grid in grids
        for edge in edges
        if grid.hull.start < edge < grid.hull.end
    ]
    for piece in part.cut(edge for own in straddling for edge in own):
        yield piece, not any(piece.overlap(own) for own in straddling)
