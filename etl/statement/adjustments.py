"""An adjustment is what a billed month costs now, less all that has been billed for it so far.

That includes earlier adjustments, so each change is carried once.
"""

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from etl.log import log
from etl.ranges import Range, difference, holds, intersect, union
from etl.report.asking.names import list_some
from etl.report.deriving.notes import gaps_in
from etl.report.periods import local_day
from etl.report.report import Report
from etl.report.totalling.coverage import filled_time
from etl.statement.ledger import Ledger, Month
from etl.statement.lines import Item, Line, Pricer
from etl.statement.words import period_name
from etl.summaries.selection import Either, Has, Starting

# A page shows quantities to two decimals.
_LEAST_SHOWN = 0.005


def month_as_stored(report: Report, pricer: Pricer, span: Range) -> Month:
    grids = [grid for grid in report.rows.grids if intersect(grid.filled, [span])]
    longest_bin = max((grid.interval for grid in grids), default=0)
    return Month(span, intersect(filled_time(grids), [span]), longest_bin, [own.name for own in pricer.shown])


def known_time(report: Report) -> list[Range]:
    """Return the time that has rows, or was summarized and found empty."""
    return union(filled_time(report.rows.grids), report.summaries.summarized())


def find_adjustments(report: Report, pricer: Pricer, ledger: Ledger) -> tuple[list[Range], list[Line]]:
    """Return the months that could be compared, and their adjustments."""
    since = ledger.open_since(report.span.end)
    if report.span.start < since:
        report.note(f"The books are closed before {local_day(since, report.zone)}, so that is not compared.")
    if not (months := [month for month in ledger.months if month.span.end > since]):
        return [], []
    past = report.over(Range(months[0].span.start, months[-1].span.end))
    months = [month for month in months if _can_compare(past, pricer, month)]
    spans = [month.span for month in months]
    billed = [line for issue in ledger.issues for line in issue.lines]
    adjustments: list[Line] = []
    now = pricer.lines(past, spans)
    for month, was, current in zip(months, _by_month(billed, spans), _by_month(now, spans), strict=True):
        # What has had a rate only since a later month was free in this one, and lacks none.
        due = [line for line in current if line.item.resource in month.resources or not line.is_unpriced]
        if changes := differences(was, due):
            name = period_name(month.span, report.zone)
            report.note(*(f"In {name}, which is adjusted: {note}" for note in gaps_in(past, month.span)))
            report.note(*_surprises(name, month, changes))
            adjustments += changes
    return spans, adjustments


def differences(billed: Iterable[Line], now: Iterable[Line]) -> list[Line]:
    """Return the lines that turn what was billed for a month into what it is now."""
    changes: dict[Item, Line] = {}
    scale: dict[Item, float] = {}
    for sign, line in [*((-1, line) for line in billed), *((1, line) for line in now)]:
        so_far = changes.get(line.item) or Line(line.item, 0.0, 0)
        quantity, cents = so_far.quantity + sign * line.quantity, so_far.cents + sign * line.cents
        changes[line.item] = Line(line.item, quantity, cents, line.is_estimate)
        scale[line.item] = max(scale.get(line.item, 0.0), abs(line.quantity))
    # The same rate may come to stand on another line of the sheet, which is no change.
    alike: dict[Item, list[Line]] = {}
    for item, change in changes.items():
        alike.setdefault(replace(item, span=Range(0, 0), rate_for=()), []).append(change)
    return [
        change
        for own in alike.values()
        if abs(sum(change.quantity for change in own)) > 1e-9 * max(scale[change.item] for change in own)
        for change in own
        if change.cents or abs(change.quantity) >= _LEAST_SHOWN
    ]


def _can_compare(past: Report, pricer: Pricer, month: Month) -> bool:
    """Rows that are gone, or are blurred by a coarser tier, must not pass for a change in the work."""
    stored, name = month_as_stored(past, pricer, month.span), period_name(month.span, past.zone)
    if month.recorded and _is_blurred(past, pricer, month):
        log.info("%s is not compared, since the coarser tier that has it cannot give its lines.", name)
        return False
    if difference(month.recorded, known_time(past)) or (month.recorded and not stored.recorded):
        past.note(
            f"{past.rows.store.name} no longer has all of {name}, so that is not compared with what was "
            "issued. If it was pruned, name the coarser tier too."
        )
        return False
    return True


def _is_blurred(past: Report, pricer: Pricer, month: Month) -> bool:
    """Say whether longer bins than were billed straddle the edge of a line, or lack what it needs."""
    edges = {edge for piece in pricer.pieces([month.span]) for edge in piece}
    needed = {*pricer.keys, *pricer.metrics, *past.known.stored_behind(own.key for own in past.conditions)}
    lacking = Starting(*month.span) & Either([~Has(name) for name in needed])
    return any(
        any(edge != grid.ruler.floor(edge) and holds(grid.filled, edge, edge + 1) for edge in edges)
        or past.rows.store.has_any(grid.rows & lacking)
        for grid in past.rows.grids
        if grid.interval > month.longest_bin
    )


def _by_month(lines: Iterable[Line], spans: Sequence[Range]) -> list[list[Line]]:
    months: list[list[Line]] = [[] for _ in spans]
    for line in lines:
        place = bisect.bisect_right(spans, line.item.span.start, key=lambda span: span.end)
        if place < len(spans) and spans[place].overlap(line.item.span):
            months[place].append(line)
    return months


def _surprises(period: str, month: Month, changes: list[Line]) -> Iterator[str]:
    """Late jobs only add. Anything else may be a slip in a sheet, or a loss."""
    by_account: dict[tuple[str, str], list[Line]] = {}
    for change in changes:
        name = " / ".join(value for _, value in change.item.account) or "all work"
        by_account.setdefault((name, change.item.resource), []).append(change)
    fallen, moved = set(), set()
    for (name, resource), own in by_account.items():
        taken = [change for change in own if change.quantity < 0]
        net, gross = sum(change.quantity for change in own), sum(change.quantity for change in taken)
        if net < 0 and not math.isclose(net - gross, -gross, rel_tol=1e-6):
            fallen.add(name)
        elif resource not in month.resources or any(change.item.rate is not None for change in taken):
            moved.add(name)
    if fallen:
        yield f"{period} now has less than was billed for {list_some(sorted(fallen))}, which is credited."
    if moved:
        yield (
            f"Some of {period} is billed anew for {list_some(sorted(moved))}, at another rate or to another "
            "payer. Either jobs were corrected, or a sheet has changed. If that was meant for later work "
            'only, keep the old line, and give the new one a "from".'
        )
