"""How much of each allocation is spent, and when it runs out.

Spending counts from the allocation's own start to the end of the line's period, whatever the report's range.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from etl.ranges import Range
from etl.report.asking.terms import COST, FOREVER, Charge, Term, Terms
from etl.report.deriving import costs
from etl.report.deriving.figure import Figure, Form, Topic
from etl.report.deriving.notes import gaps_in
from etl.report.periods import Period, calendar, local_day
from etl.report.readable import quantity_name
from etl.report.report import Report
from etl.report.resources import ratio
from etl.report.totalling.sums import Group, Sums
from etl.summaries.names import SOURCE

_LONGEST_FORECAST = 100 * 365 * 86400

Spending = dict[Group, dict[Range, Sums]]


@dataclass
class _Account:
    """One allocation, as one group of the report spends it."""

    term: Term
    group: Group
    ran_out: date | None = None


class Balances:
    """Where each allocation stands at the end of each of `periods`."""

    def __init__(
        self, report: Report, allocations: Terms, prices: costs.Prices | None, periods: Sequence[Range]
    ) -> None:
        self._prices = prices if COST in allocations.charges else None
        self._charges, self._periods = allocations.charges, periods
        asked = Range(periods[0].start, periods[-1].end)
        terms = [term for term in allocations.terms if term.span.overlap(asked)]
        reach = Range(min([asked.start, *(term.span.start for term in terms)]), asked.end)
        self._report = report if reach.start >= report.span.start else report.over(reach)
        if reach.start < report.span.start:
            before = Range(reach.start, report.span.start)
            report.note(*(f"Since the allocations began: {note}" for note in gaps_in(self._report, before)))
        # Months bound the search for the day on which an allocation ran out.
        stretches = [*periods, *(term.span for term in terms), *calendar(reach, Period.MONTH, report.zone)]
        self._pieces = reach.cut(edge for stretch in stretches for edge in stretch)
        self._spending = self._find_spending(self._report, self._pieces)
        self._accounts = list(self._open_accounts(terms))
        self._find_days_run_out()

    def lines(self) -> Iterator[tuple[Range, Group, Sums]]:
        """Of a group's allocations that touch a period, the last."""
        latest: dict[tuple[Range, Group, Charge], Sums] = {}
        for account in sorted(self._accounts, key=lambda account: account.term.span):
            for period, standing in self._standings(account):
                latest[period, account.group, account.term.charge] = standing
        return ((period, group, standing) for (period, group, _), standing in latest.items())

    def _find_spending(self, report: Report, pieces: Sequence[Range]) -> Spending:
        spending: Spending = {}
        if metrics := {metric for charge in self._charges for metric in charge.metrics}:
            for piece, group, sums in report.totals(pieces, report.keys, metrics):
                spending.setdefault(group, {})[piece] = sums
        if self._prices:
            for (piece, group), sums in self._prices.costs(report, pieces).items():
                spending.setdefault(group, {}).setdefault(piece, Sums(piece.seconds, {})).take_in(sums)
        return spending

    def _open_accounts(self, terms: list[Term]) -> Iterator[_Account]:
        report = self._report
        spenders = {
            report.source_of(group)
            for group, pieces in self._spending.items()
            if any(any(sums.amounts.values()) for sums in pieces.values())
        }
        sources = sorted(spenders, key=str) or report.sources[:1]
        if len(sources) > 1 and any(SOURCE not in term.values for term in terms):
            report.note(
                "Each source is set against the whole of an allocation, as sources are never added up."
            )
        for term in terms:
            if all(c.allows(term.values[c.key]) for c in report.conditions if c.key in term.values):
                for source in [term.values[SOURCE]] if SOURCE in term.values else sources:
                    values = {SOURCE: source or "", **term.values}
                    yield _Account(term, tuple(values[key] for key in report.keys))

    def _find_days_run_out(self) -> None:
        crossing: dict[Range, list[tuple[_Account, float]]] = {}
        for account in self._accounts:
            if found := _crossing(account, self._spending, 0.0):
                crossing.setdefault(found[0], []).append((account, found[1]))
        for piece, accounts in crossing.items():
            report = self._report.around({account.group for account, _ in accounts})
            by_day = self._find_spending(report, list(calendar(piece, Period.DAY, report.zone)))
            for account, spent_before in accounts:
                day, _ = _crossing(account, by_day, spent_before) or (Range(piece.end - 1, piece.end), 0)
                account.ran_out = local_day(day.start, report.zone)

    def _standings(self, account: _Account) -> Iterator[tuple[Range, Sums]]:
        term, own = account.term, self._spending.get(account.group, {})
        pieces = iter(piece for piece in self._pieces if term.span.overlap(piece))
        piece = next(pieces, None)
        spent, first_doubt = Sums(0, {}), None
        for period in self._periods:
            recent, last_doubt = 0.0, 0.0
            while piece and piece.end <= period.end:
                sums = own.get(piece) or Sums(0, {})
                spent.take_in(sums)
                recent += _quantity(term.charge, sums.amounts) if piece.start >= period.start else 0.0
                last_doubt = _quantity(term.charge, sums.doubt)
                first_doubt = last_doubt if first_doubt is None else first_doubt
                piece = next(pieces, None)
            if seconds := term.span.overlap(period):
                doubt = max(first_doubt or 0.0, last_doubt)
                yield period, self._standing(account, period, spent, recent / seconds, doubt)

    def _standing(self, account: _Account, period: Range, spent: Sums, pace: float, doubt: float) -> Sums:
        term, zone = account.term, self._report.zone
        name, is_partial = term.charge.name, False
        quantity = _quantity(term.charge, spent.amounts)
        if self._prices and term.charge == COST:
            quantity = self._prices.rounded(spent).amounts[costs.COST] / 100
            is_partial = self._prices.lacks_rate(spent)
        amounts = {
            f"_allocation.{name}": term.number,
            f"_spent.{name}": quantity,
            f"_partial.{name}": is_partial,
        }
        standing = Sums(period.seconds, amounts, doubt={f"_spent.{name}": doubt} if doubt else {})
        standing.facts[f"starts.{name}"] = local_day(term.span.start, zone)
        if term.span.end < FOREVER:
            standing.facts[f"ends.{name}"] = local_day(term.span.end - 1, zone)
        if is_partial:
            return standing
        if account.ran_out and quantity >= term.number:
            standing.facts[f"runs_out.{name}"] = account.ran_out
        elif term.span.end > period.end and 0 < term.number - quantity < pace * _LONGEST_FORECAST:
            standing.facts[f"runs_out.{name}"] = local_day(period.end + (term.number - quantity) / pace, zone)
        return standing


def _quantity(charge: Charge, amounts: Mapping[str, float]) -> float:
    return amounts.get(costs.COST, 0.0) / 100 if charge == COST else charge.quantity(amounts)


def _crossing(account: _Account, spending: Spending, spent: float) -> tuple[Range, float] | None:
    """The piece of time in which the allocation is used up, and what was spent before it."""
    for piece, sums in sorted(spending.get(account.group, {}).items()):
        if account.term.span.overlap(piece) and (more := _quantity(account.term.charge, sums.amounts)):
            if spent + more >= account.term.number * (1 - 1e-12):
                return piece, spent
            spent += more
    return None


def allocation_figures(report: Report) -> Iterator[Figure]:
    for charge in report.allocations.charges if report.allocations else []:
        unit = "money" if charge == COST else quantity_name(charge.name, report.schema.kinds.get(charge.name))
        yield from _figures(charge.name, Topic(f"Allocations of {unit}"), charge == COST)


def _figures(name: str, topic: Topic, is_money: bool) -> Iterator[Figure]:
    given, spent, form = f"_allocation.{name}", f"_spent.{name}", Form.MONEY if is_money else Form.NUMBER

    def is_partial(sums: Sums) -> bool:
        return bool(sums.amounts.get(f"_partial.{name}"))

    def amount(key: str, sums: Sums) -> float | None:
        return round(sums.amounts[key], 2) if is_money and key in sums.amounts else sums.amounts.get(key)

    def remaining(sums: Sums) -> float | None:
        if given not in sums.amounts or is_partial(sums):
            return None
        left = sums.amounts[given] - sums.amounts[spent]
        return round(left, 2) if is_money else left

    def share(sums: Sums) -> float | None:
        return ratio(sums.amounts[spent], sums.amounts[given]) if given in sums.amounts else None

    def day(word: str, label: str, *draws_on: str) -> Figure:
        fact = f"{word}.{name}"
        return Figure(fact, label, topic, Form.DATE, lambda sums: sums.facts.get(fact), draws_on)

    short = is_partial if is_money else None
    yield Figure(f"allocation.{name}", "allocation", topic, form, partial(amount, given), ())
    yield Figure(f"spent.{name}", "spent", topic, form, partial(amount, spent), (spent,), falls_short=short)
    yield Figure(f"remaining.{name}", "remaining", topic, form, remaining, (spent,))
    yield Figure(
        f"share_spent.{name}",
        "share spent",
        topic,
        Form.SHARE,
        share,
        (spent,),
        is_main=True,
        falls_short=short,
    )
    yield day("runs_out", "runs out", spent)
    yield replace(day("starts", "from"), in_tables=False)
    yield day("ends", "until")
