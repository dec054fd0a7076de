"""A billing is one run's statements: each payer's lines, adjustments and balances."""

import hashlib
import itertools
import math
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from etl.errors import OccupancyError, UsageError
from etl.metric import UNKNOWN
from etl.ranges import Range, difference, union
from etl.report.asking.names import folded, list_some, split_lists
from etl.report.asking.question import prepare
from etl.report.deriving.allocations import Balances, Standing
from etl.report.deriving.notes import find_notes
from etl.report.deriving.slips import find_slips
from etl.report.periods import Period, calendar, describe_range
from etl.report.report import Report
from etl.report.totalling.sums import TRIFLE, Group
from etl.statement.adjustments import find_adjustments, known_time, month_as_stored
from etl.statement.cautions import about_late_work, about_left_out, is_unfinished
from etl.statement.currency import find_currency
from etl.statement.ledger import Issue, Ledger, require_same_basis
from etl.statement.lines import ACCOUNT, Line, Pricer
from etl.statement.options import StatementOptions
from etl.statement.words import period_name, quantity_text, unit_label
from etl.summaries.store import Store
from etl.timetext import parse_duration

MOST_STATEMENTS = 20_000
_USUAL_PAYERS = ("pi", ACCOUNT)


@dataclass(frozen=True)
class Balance:
    payer: Group
    standing: Standing
    counted_from: int
    """Nothing is known of the time before this, which may be later than the allocation's start."""

    @property
    def is_estimate(self) -> bool:
        return self.standing.doubt > TRIFLE * self.standing.spent

    @property
    def remaining(self) -> float:
        """This is what is left, as a page shows it. It is negative if the allocation is overdrawn."""
        return round(self.standing.term.number - round(self.standing.spent, 2), 2)


@dataclass(frozen=True)
class Statement:
    payer: Group
    reference: str
    charges: list[Line] = field(default_factory=list)
    adjustments: list[Line] = field(default_factory=list)
    balances: list[Balance] = field(default_factory=list)

    @property
    def lines(self) -> list[Line]:
        return [*self.charges, *self.adjustments]

    @property
    def cents(self) -> int:
        return total(self.lines)


@dataclass(frozen=True)
class Billing:
    report: Report
    by: list[str]
    currency: str
    issuer: str
    statements: list[Statement]
    ledger: Ledger
    """The ledger records all that has been issued, and ends with these statements."""
    compared: list[Range]
    """These months were issued before, and have been priced again."""
    may_grow: bool
    """Some of the period's work may not have been counted yet."""

    @property
    def issue(self) -> Issue:
        return self.ledger.issues[-1]

    def unit(self, resource: str) -> str:
        return unit_label(resource, self.report.schema.kinds.get(resource))

    def unpriced(self, lines: Sequence[Line]) -> str:
        """Say how much of some lines has no rate, such as "12.00 GPU-hours". It is empty if all have one."""
        sums: dict[str, float] = {}
        for line in filter(lambda line: line.is_unpriced, lines):
            sums[line.item.resource] = sums.get(line.item.resource, 0.0) + line.quantity
        return " and ".join(f"{quantity_text(own)} {self.unit(name)}" for name, own in sums.items())


def total(lines: Sequence[Line]) -> int:
    return sum(line.cents for line in lines)


def bill(summaries: Store, options: StatementOptions, earlier: Ledger | None, now: float) -> Billing:
    """Bill the time that `earlier` has not, and adjust the rest. The billing's report has the warnings."""
    longest_job = parse_duration(options.longest_job, "--longest-job")
    if earlier and earlier.months and not options.has_range and options.before is None:
        after, before = (datetime.fromtimestamp(edge, UTC).isoformat() for edge in earlier.months[-1].span)
        options = replace(options, after=after, before=before)
    asked = prepare(summaries, options.question(), now)
    if not (rates := asked.rates):
        raise UsageError("a statement needs rates.", "Add --rates. What is free has the rate 0.")
    by = _payer_keys(asked, options)
    report = replace(asked.without_inner_sources(), keys=by)
    currency = find_currency(report, rates, options.currency)
    conditions = "; ".join(sorted(map(str, report.conditions)))
    basis = {"by": ",".join(by), "where": conditions, "timezone": str(report.zone), "currency": currency}
    basis["inside"] = ",".join(sorted(map("=".join, report.outer_of.items())))
    if earlier:
        _check_follows(report, earlier, basis)
    elif not report.rows.grids and difference([report.span], known_time(report)):
        raise OccupancyError(find_notes(report)[-1], "Nothing was issued. Check the period and the index.")

    ledger = earlier or Ledger(basis, [])
    unbilled = difference([report.span], ledger.billed)
    months = [month for run in unbilled for month in calendar(run, Period.MONTH, report.zone)]
    pricer = Pricer(report, rates, by)
    report.note(*find_notes(report), *find_slips(report), *about_left_out(asked, report))
    charges = pricer.lines(report, months)
    report.note(*pricer.notes())
    compared, adjustments = find_adjustments(report, pricer, ledger)
    stored = [month_as_stored(report, pricer, month) for month in months]
    name = period_name(report.span, report.zone)
    issue = Issue(uuid.uuid4().hex, name, math.ceil(now), stored, [*charges, *adjustments])
    balances = list(_balances(asked, report, pricer))
    if report.conditions and not (earlier or charges or balances):
        raise UsageError(f"nothing is billed where {report.where}.", "\n".join(report.notes))
    late = list(about_late_work(report, longest_job))
    billing = Billing(
        report,
        by,
        currency,
        options.issuer or "",
        _divide(issue, report, charges, adjustments, balances),
        ledger.with_issue(issue, basis),
        compared,
        bool(late) or is_unfinished(report, unbilled),
    )
    report.note(*late, *_about_lines(billing))
    return billing


def _payer_keys(report: Report, options: StatementOptions) -> list[str]:
    typed = split_lists(options.by or ()) or [key for key in _USUAL_PAYERS if key in report.known.names][:1]
    if not typed:
        raise UsageError("--by is missing.", f"Name the key that pays: {', '.join(report.known.names)}.")
    return list(dict.fromkeys(report.known.find(name, "--by") for name in typed))


def _check_follows(report: Report, earlier: Ledger, basis: dict[str, str]) -> None:
    require_same_basis(earlier.basis, basis, "those statements were issued", "these")
    if gaps := list(itertools.pairwise(union(earlier.billed, [report.span]))):
        (_, end), (start, _) = gaps[0]
        raise UsageError(
            f"--against has no statements for {describe_range(Range(end, start), report.zone)}, "
            "which may have carried the same adjustments already.",
            "Name the latest statements, or the folder of them all. If none were issued, do that first.",
        )


def _balances(asked: Report, report: Report, pricer: Pricer) -> Iterator[Balance]:
    """Yield each allocation with its payer. All work draws on it, whatever --where leaves of the lines."""
    if not (allocations := report.allocations):
        return
    if not set(report.keys) <= report.known.following(allocations.keys):
        report.note(
            f"{allocations.name} allocates by {', '.join(allocations.keys) or 'no key'}, which does not tell "
            f"the {' / '.join(report.keys)}, so the statements show no balances."
        )
        return
    balances = Balances(asked.without_conditions(), allocations, pricer, [report.span])
    report.note(*balances.without_allocation(report))
    counted_from = min((run.start for run in known_time(balances.spenders)), default=0)
    for standing in balances.standings():
        if report.allows(standing.holder):
            yield Balance(tuple(standing.holder[key] for key in report.keys), standing, counted_from)


def _divide(
    issue: Issue,
    report: Report,
    charges: list[Line],
    adjustments: list[Line],
    balances: list[Balance],
) -> list[Statement]:
    # A payer who used nothing still gets to see a balance, unless this issue has only adjustments.
    payers = {line.item.payer for line in issue.lines} | {own.payer for own in balances if issue.months}
    if len(payers) > MOST_STATEMENTS:
        raise UsageError(
            f"there would be {len(payers):,} statements; the limit is {MOST_STATEMENTS:,}.",
            "Give fewer --by keys, or narrow it with --where.",
        )
    month = f"{datetime.fromtimestamp(report.span.start, report.zone):%Y%m}"
    statements = {
        payer: Statement(
            payer, f"{month}-{hashlib.sha256(repr((issue.id, payer)).encode()).hexdigest()[:10]}".upper()
        )
        for payer in sorted(payers, key=lambda payer: ([value.casefold() for value in payer], payer))
    }
    for line in charges:
        statements[line.item.payer].charges.append(line)
    for line in sorted(adjustments, key=lambda line: (line.item.span.start, line.item.order)):
        statements[line.item.payer].adjustments.append(line)
    for balance in balances:
        if balance.payer in statements:
            statements[balance.payer].balances.append(balance)
    return list(statements.values())


def _about_lines(billing: Billing) -> Iterator[str]:
    lines = billing.issue.lines
    if unpriced := billing.unpriced(lines):
        payers = list_some(dict.fromkeys(" / ".join(line.item.payer) for line in lines if line.is_unpriced))
        yield f"The totals of {payers} lack {unpriced} with no rate. If those are free, give them the rate 0."
    if any(UNKNOWN in line.item.payer for line in lines):
        yield f'Some work has no {" or ".join(billing.by)}, and is on a statement for "{UNKNOWN}".'
    alike = Counter(tuple(map(folded, own.payer)) for own in billing.statements)
    if twins := [own.payer for own in billing.statements if alike[tuple(map(folded, own.payer))] > 1]:
        yield f"{list_some(map(' / '.join, twins))} differ only in spelling, and get a statement each."
    if any(line.is_estimate for line in lines):
        yield "Some quantities are estimates, as bins straddle their lines' edges. The pages mark them."
