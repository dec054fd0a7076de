"""A balance says how much of an allocation is spent, and when it runs out.

Spending counts from the allocation's own start to the end of the line's period, whatever the report's range.
Sources that are different work draw on an allocation together.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import partial
from typing import NamedTuple

from etl.ranges import Range
from etl.report.asking.files import FOREVER
from etl.report.asking.names import list_some
from etl.report.asking.terms import COST, Charge, Term, Terms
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
_ALL_BUT_ROUNDING = 1 - 1e-12

Spending = dict[Group, dict[Range, Sums]]


@dataclass
class _Account:
    """An account is one allocation, with the group that spends it."""

    term: Term
    group: Group
    ran_out: date | None = None


class Standing(NamedTuple):
    """This is where an allocation stands at the end of a period, or at its own end if that comes first."""

    period: Range
    term: Term
    holder: dict[str, str]
    """These are the values of the allocation's keys, and those that lookups add to them at that time."""
    spent: float
    is_partial: bool
    """Some hours have no rate, so more money is spent than this says."""
    doubt: float
    runs_out: date | None
    """At the period's pace it is used up on this day, which lies before its own end."""
    ran_out: date | None


class Balances:
    """Balances say where each allocation stands at the end of each of `periods`."""

    def __init__(
        self, report: Report, allocations: Terms, prices: costs.Prices | None, periods: Sequence[Range]
    ) -> None:
        self._asked, self._allocations, self._periods = report, allocations, periods
        self._prices = prices if COST in allocations.charges else None
        self._is_shared = report.schema.has_sources and SOURCE not in allocations.keys
        asked = Range(periods[0].start, periods[-1].end)
        terms = [term for term in allocations.terms if term.span.overlap(asked)]
        reach = Range(min([asked.start, *(term.span.start for term in terms)]), asked.end)
        self._report = spenders = self._find_spenders()
        if reach.start < report.span.start:
            self._report, before = spenders.over(reach), Range(reach.start, report.span.start)
            report.note(*(f"Since the allocations began: {note}" for note in gaps_in(self._report, before)))
        # Months bound the search for the day on which an allocation ran out.
        stretches = [*periods, *(term.span for term in terms), *calendar(reach, Period.MONTH, report.zone)]
        self._pieces = reach.cut(edge for stretch in stretches for edge in stretch)
        self._spending = self._find_spending(self._report, self._pieces)
        self._accounts = [
            _Account(term, tuple(term.values[key] for key in allocations.keys))
            for term in sorted(terms, key=lambda term: term.span)
        ]

    @property
    def spenders(self) -> Report:
        """This report has the rows that draw on the allocations, back to the first one's start."""
        return self._report

    def standings(self) -> Iterator[Standing]:
        """Yield those of the allocations that --where admits, the oldest allocation first."""
        for account in self._accounts:
            yield from (own for own in self._standings(account) if self._asked.allows(own.holder))

    def lines(self) -> Iterator[tuple[Range, Group, Sums]]:
        """Yield the report's lines. Of a group's allocations that touch a period, they have the last."""
        report = self._asked
        sharers = report.without_inner_sources().sources if self._is_shared else [None]
        report.note(*self._notes(), *self.without_allocation(report))
        self._find_days_run_out()
        latest: dict[tuple[Range, Group, Charge], Standing] = {}
        for standing in self.standings():
            for source in sharers:
                values = {SOURCE: source or "", **standing.holder}
                group = tuple(values[key] for key in report.keys)
                latest[standing.period, group, standing.term.charge] = standing
        return ((period, group, _as_sums(own, report.zone)) for (period, group, _), own in latest.items())

    def without_allocation(self, chosen: Report) -> Iterator[str]:
        """Yield a note about the `chosen` groups that spent something, but have no allocation."""
        keys, start = self._allocations.keys, self._periods[0].start
        allocated = {account.group for account in self._accounts}
        if missing := {
            " / ".join(group)
            for group, pieces in self._spending.items()
            for piece, sums in pieces.items()
            if group not in allocated and piece.start >= start and any(sums.amounts.values())
            if chosen.allows(chosen.known.looked_up(dict(zip(keys, group, strict=True)), piece.start))
        }:
            whose = f" for {' / '.join(keys)} {list_some(sorted(missing))}" if keys else ""
            yield f"{self._allocations.name} has no allocation{whose} in this range, so no balance is shown."

    def _find_spenders(self) -> Report:
        """Return the report whose groups spend the allocations. What a former holder spent counts too."""
        report, keys = self._asked, self._allocations.keys
        of_holders = report.known.following(keys) - set(keys)
        conditions = [condition for condition in report.conditions if condition.key not in of_holders]
        spenders = replace(report, keys=keys, conditions=conditions)
        return spenders.of_every_source().without_inner_sources() if self._is_shared else spenders

    def _notes(self) -> Iterator[str]:
        if narrowing := {condition.key for condition in self._report.conditions} - {*self._allocations.keys}:
            yield (
                "What is spent of each allocation counts only the rows that --where selects "
                f"by {min(narrowing)}."
            )
        if self._is_shared and len(sources := self._report.sources) > 1:
            yield (
                f"The sources {' and '.join(map(str, sources))} draw on each allocation together, "
                "so the lines of each show the same balance."
            )

    def _find_spending(self, report: Report, pieces: Sequence[Range]) -> Spending:
        spending: Spending = {}
        if metrics := {metric for charge in self._allocations.charges for metric in charge.metrics}:
            for piece, group, sums in report.totals(pieces, report.keys, metrics):
                spending.setdefault(group, {})[piece] = sums
        if self._prices:
            for (piece, group), sums in self._prices.costs(report, pieces).items():
                spending.setdefault(group, {}).setdefault(piece, Sums(piece.seconds, {})).take_in(sums)
        return spending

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

    def _standings(self, account: _Account) -> Iterator[Standing]:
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
                yield self._standing(account, period, spent, recent / seconds, doubt)

    def _standing(self, account: _Account, period: Range, spent: Sums, pace: float, doubt: float) -> Standing:
        term, quantity, is_partial = account.term, _quantity(account.term.charge, spent.amounts), False
        if self._prices and term.charge == COST:
            quantity = self._prices.rounded(spent).amounts[costs.COST] / 100
            is_partial = self._prices.lacks_rate(spent)
        ran_out = account.ran_out if quantity >= term.number * _ALL_BUT_ROUNDING and not is_partial else None
        runs_out, left = None, term.number - quantity
        time_left = min(term.span.end - period.end, _LONGEST_FORECAST)
        if not (is_partial or ran_out) and 0 < left < pace * time_left:
            runs_out = local_day(period.end + left / pace, self._report.zone)
        holder = self._report.known.looked_up(term.values, min(period.end, term.span.end) - 1)
        return Standing(period, term, holder, quantity, is_partial, doubt, runs_out, ran_out)


def _as_sums(standing: Standing, zone: tzinfo) -> Sums:
    term, name = standing.term, standing.term.charge.name
    amounts = {
        f"_allocation.{name}": term.number,
        f"_spent.{name}": standing.spent,
        f"_partial.{name}": standing.is_partial,
    }
    days = {
        "starts": local_day(term.span.start, zone),
        "ends": local_day(term.span.end - 1, zone) if term.span.end < FOREVER else None,
        "runs_out": standing.runs_out,
        "ran_out": standing.ran_out,
    }
    return Sums(
        standing.period.seconds,
        amounts,
        doubt={f"_spent.{name}": standing.doubt} if standing.doubt else {},
        facts={f"{word}.{name}": day for word, day in days.items() if day},
    )


def _quantity(charge: Charge, amounts: Mapping[str, float]) -> float:
    return amounts.get(costs.COST, 0.0) / 100 if charge == COST else charge.quantity(amounts)


def _crossing(account: _Account, spending: Spending, spent: float) -> tuple[Range, float] | None:
    """Return the piece of time in which the allocation is used up, and what was spent before it."""
    for piece, sums in sorted(spending.get(account.group, {}).items()):
        if account.term.span.overlap(piece) and (more := _quantity(account.term.charge, sums.amounts)):
            if spent + more >= account.term.number * _ALL_BUT_ROUNDING:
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
    yield day("ran_out", "ran out", spent)
