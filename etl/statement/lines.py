"""A line is a quantity of one resource, at one rate, for one account, within one month.

Money is rounded here, once for each line. Lines do not depend on who pays for an account, so a month costs
the same by PI, by department and by account, and a quarter costs what its months do.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from etl.ranges import Range
from etl.report.asking.files import shared_by
from etl.report.asking.terms import Charge, Terms
from etl.report.deriving import costs
from etl.report.periods import Period, whole_period
from etl.report.report import Report
from etl.report.totalling.sums import TRIFLE, Group, Sums

ACCOUNT = "account"
_LINE, _UNPRICED = "_line.", "_unpriced"

Pairs = tuple[tuple[str, str], ...]
"""These are some keys, each with its value."""


@dataclass(frozen=True, slots=True)
class Item:
    """An item is what a line is for."""

    payer: Group
    account: Pairs
    """These are the account, and any other key of the rows by which the payer is found."""
    resource: str
    span: Range
    """This is the month, or the part of it in which both the rate and the payer held."""
    rate: float | None
    rate_for: Pairs = ()
    """The rate is only for these values, such as one partition."""

    @property
    def order(self) -> tuple[object, ...]:
        is_unpriced = self.rate is None
        return self.payer, self.account, self.resource, self.rate_for, self.span, is_unpriced, self.rate


@dataclass(frozen=True, slots=True)
class Line:
    item: Item
    quantity: float
    cents: int
    """They are 0 where there is no rate."""
    is_estimate: bool = False

    @property
    def is_unpriced(self) -> bool:
        return self.item.rate is None and self.quantity > 0


def cents_for(quantity: float, rate: float | None) -> int:
    return int(costs.whole_cents(quantity * (rate or 0) * 100))


class Pricer(costs.Prices):
    """A pricer makes lines of a report's totals. As its prices, it spends allocations by those lines too."""

    def __init__(self, report: Report, rates: Terms, by: Sequence[str]) -> None:
        super().__init__(rates)
        known = self._known = report.known
        self._by, self._rate_keys = by, rates.keys
        self._account_keys = known.stored_behind([*([ACCOUNT] if ACCOUNT in known.names else []), *by])
        self._forgotten = costs.find_forgotten(report, rates)
        self._cuts = self.changes | known.changes(known.names)
        self._item = functools.cache(self._make_item)
        self.keys = known.stored_behind([*self._account_keys, *rates.keys, report.schema.source_key or ""])
        """The rows' own keys that decide an item are these."""
        self.shown = [*self.charges, *(own.charge for own in self._forgotten)]
        """A line may be for any of these."""
        self.metrics = {metric for charge in self.shown for metric in charge.metrics}

    def pieces(self, months: Sequence[Range]) -> dict[Range, Range]:
        """Cut months wherever a rate or a payer changes. Each piece has its month."""
        return {piece: month for month in months for piece in month.cut(self._cuts)}

    def lines(self, report: Report, months: Sequence[Range]) -> list[Line]:
        """Make the lines of some months, or parts of months, which are in order."""
        month_of = self.pieces(months)
        quantities: dict[Item, float] = {}
        doubts: dict[Item, float] = {}
        for piece, values, sums in report.totals(month_of, self.keys, self.metrics):
            for charge, item, quantity in self.items(values, piece, month_of[piece], sums.amounts):
                quantities[item] = quantities.get(item, 0.0) + quantity
                doubts[item] = doubts.get(item, 0.0) + charge.quantity(sums.doubt)
        return [
            Line(item, quantity, cents_for(quantity, item.rate), doubts[item] > TRIFLE * abs(quantity))
            for item, quantity in sorted(quantities.items(), key=lambda pair: pair[0].order)
        ]

    def items(
        self, values: Group, piece: Range, month: Range, amounts: Mapping[str, float]
    ) -> Iterator[tuple[Charge, Item, float]]:
        """Yield what some amounts are charged as, and how much of each. `values` are those of `keys`."""
        priced = ((charge, charge.quantity(amounts)) for charge in self.charges)
        for charge, quantity in (*priced, *((own.charge, own.quantity(amounts)) for own in self._forgotten)):
            if quantity:
                yield charge, self._item(charge, values, piece.start, month), quantity

    def costs(self, report: Report, periods: Sequence[Range]) -> dict[tuple[Range, Group], Sums]:
        """Keep each line's cents apart, for `rounded`. No period reaches past the end of a month."""
        period_of, places = self.pieces(periods), dict[Item, int]()
        month_of = {period: whole_period(period.start, Period.MONTH, report.zone) for period in periods}
        found: dict[tuple[Range, Group], Sums] = {}
        for piece, values, sums in report.totals(period_of, [*report.keys, *self.keys], self.metrics):
            period, group, own = period_of[piece], values[: len(report.keys)], values[len(report.keys) :]
            spent = found.setdefault((period, group), Sums(period.seconds, {}))
            for _, item, quantity in self.items(own, piece, month_of[period], sums.amounts):
                cents, line = quantity * (item.rate or 0) * 100, places.setdefault(item, len(places))
                amounts = {costs.COST: cents, f"{_LINE}{line}": cents, _UNPRICED: item.rate is None}
                spent.take_in(Sums(0, amounts))
        return found

    def rounded(self, unrounded: Sums | None) -> Sums:
        amounts = unrounded.amounts if unrounded else {}
        lines = (cents for name, cents in amounts.items() if name.startswith(_LINE))
        return Sums(0, {costs.COST: sum(map(costs.whole_cents, lines))})

    def lacks_rate(self, sums: Sums) -> bool:
        return bool(sums.amounts.get(_UNPRICED))

    def _make_item(self, charge: Charge, values: Group, instant: int, month: Range) -> Item:
        row = self._known.looked_up(dict(zip(self.keys, values, strict=True)), instant)
        account = {key: row[key] for key in self._account_keys}
        span = shared_by(month, self._known.tenure(account, instant))
        payer, pairs = tuple(row[key] for key in self._by), tuple(account.items())
        if not (term := self.term_for(charge, tuple(row[key] for key in self._rate_keys), instant)):
            return Item(payer, pairs, charge.name, span, None)
        rate_for = tuple(pair for pair in term.values.items() if pair[0] not in account)
        return Item(payer, pairs, charge.name, shared_by(span, term.span), term.number, rate_for)
