"""These functions work out what the hours cost, at the rates.

A report's line has its cost for each resource rounded to a cent once, and its totals are sums of those.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.asking.names import list_some
from etl.report.asking.terms import Charge, Term, Terms, mass_in
from etl.report.deriving.figure import Figure, Form, Topic
from etl.report.readable import amount, quantity_name, singular
from etl.report.report import Report
from etl.report.resources import ENERGY, Hours
from etl.report.totalling.sums import Group, Sums

_TOPIC = Topic("Cost")
_USUALLY_PRICED = ("Cpus", "GPUs")
_WEIGHTED, _UNWEIGHTED = "Billing", "unweighted.Cpus"
COST = "_cost"
"""This amount of a line is its cents for all resources. Each resource has its own three amounts too."""


def _cents(charge: Charge) -> str:
    return f"_cost.{charge.name}"


def _priced(charge: Charge) -> str:
    return f"_priced.{charge.name}"


def _unpriced(charge: Charge) -> str:
    return f"_unpriced.{charge.name}"


class Prices:
    """Prices apply the rates to a report's rows, and remember what had no rate."""

    def __init__(self, rates: Terms) -> None:
        self._rates = rates
        self.charges = rates.charges
        self.changes = {edge for term in rates.terms for edge in term.span}
        self._terms: dict[tuple[Charge, tuple[str, ...]], dict[Group, list[Term]]] = {}
        for term in rates.terms:
            by_values = self._terms.setdefault((term.charge, tuple(term.values)), {})
            by_values.setdefault(tuple(term.values.values()), []).append(term)
        self._matching = functools.cache(self._find_matching)
        self._without_rate: dict[Charge, dict[Group, None]] = {}

    def costs(self, report: Report, periods: Sequence[Range]) -> dict[tuple[Range, Group], Sums]:
        """Return unrounded costs by period and group. Rows are priced by the rates' own keys and dates."""
        period_of = {piece: period for period in periods for piece in period.cut(self.changes)}
        metrics = {metric for charge in self.charges for metric in charge.metrics}
        costs: dict[tuple[Range, Group], Sums] = {}
        for piece, values, sums in report.totals(period_of, [*report.keys, *self._rates.keys], metrics):
            group, rate_values = values[: len(report.keys)], values[len(report.keys) :]
            line = costs.setdefault((period_of[piece], group), Sums(period_of[piece].seconds, {}))
            for charge in self.charges:
                line.take_in(self._price(charge, rate_values, piece, sums))
        return costs

    def rounded(self, unrounded: Sums | None) -> Sums:
        """Round a line of `costs` to whole cents. None stands for a group that used nothing."""
        line = Sums(0, {}, doubt=dict(unrounded.doubt) if unrounded else {})
        found = unrounded.amounts if unrounded else {}
        for charge in self.charges:
            line.amounts[_cents(charge)] = whole_cents(found.get(_cents(charge), 0.0))
            line.amounts |= {name: found.get(name, 0.0) for name in (_priced(charge), _unpriced(charge))}
        line.amounts[COST] = sum(line.amounts[_cents(charge)] for charge in self.charges)
        return line

    def lacks_rate(self, sums: Sums) -> bool:
        return any(sums.amounts.get(_unpriced(charge)) for charge in self.charges)

    def notes(self) -> Iterator[str]:
        for charge, groups in self._without_rate.items():
            names = list_some(" / ".join(values) for values in sorted(groups))
            whose = f" with {' / '.join(self._rates.keys)} {names}" if self._rates.keys else ""
            yield (
                f"{self._rates.name} has no rate for {charge.name}{whose}, in some or all of the time. "
                "Their cost is not known: add a line for them, or one with empty keys for all the rest."
            )

    def _price(self, charge: Charge, values: Group, piece: Range, sums: Sums) -> Sums:
        quantity = charge.quantity(sums.amounts)
        term = self.term_for(charge, values, piece.start) if quantity else None
        if quantity and not term:
            return Sums(0, {_unpriced(charge): quantity})
        rate = term.number if term else 0.0
        line = Sums(0, {_priced(charge): quantity, _cents(charge): quantity * rate * 100})
        line.amounts[COST] = line.amounts[_cents(charge)]
        if unsure := charge.quantity(sums.doubt):
            line.doubt = {
                _priced(charge): unsure,
                **dict.fromkeys([_cents(charge), COST], unsure * rate * 100),
            }
        return line

    def term_for(self, charge: Charge, values: Group, instant: int) -> Term | None:
        """Find the rate for some values of the rates' keys: that of the line that names the most keys."""
        valid = [
            term for term in self._matching(charge, values) if term.span.start <= instant < term.span.end
        ]
        closest = [
            term for term in valid if not any(term.values.keys() < other.values.keys() for other in valid)
        ]
        if rival := next((term for term in closest if term.number != closest[0].number), None):
            raise UsageError(
                f"{self._rates.name}: lines {closest[0].line} and {rival.line} give different rates "
                f"for {charge.name} with {' / '.join(self._rates.keys)} {' / '.join(values)}.",
                "Add a line that names the keys of both.",
            )
        if not closest:
            self._without_rate.setdefault(charge, {})[values] = None
        return closest[0] if closest else None

    def _find_matching(self, charge: Charge, values: Group) -> list[Term]:
        row = dict(zip(self._rates.keys, values, strict=True))
        return [
            term
            for (own, keys), by_values in self._terms.items()
            if own == charge
            for term in by_values.get(tuple(row[key] for key in keys), [])
        ]


def whole_cents(cents: float) -> float:
    """Round to whole cents. Halves go up, also those that floating point has left a hair short."""
    return float(Decimal(f"{cents:.6f}").to_integral_value(ROUND_HALF_UP))


class Forgotten(NamedTuple):
    """This is something that the rates leave out, and perhaps should not."""

    charge: Charge
    unless: Charge | None = None
    """Work that has any of this is paid for through it."""

    def quantity(self, amounts: Hours) -> float:
        return 0.0 if self.unless and self.unless.quantity(amounts) else self.charge.quantity(amounts)


def find_forgotten(report: Report, rates: Terms) -> list[Forgotten]:
    """Leaving memory and disk out of the rates is usual; leaving out GPUs that were claimed may be a slip.

    A scheduler's billing units stand for all that a job held, but some jobs have none.
    """
    priced = {metric for charge in rates.charges for metric in charge.metrics}
    if priced == {ENERGY}:
        return []
    units = next((charge for charge in rates.charges if charge.name.rpartition(".")[2] == _WEIGHTED), None)
    found = {
        resource.name: Forgotten(Charge(resource.name, resource.claimed), units)
        for resource in report.resources
        if resource.name in _USUALLY_PRICED and resource.claimed and priced.isdisjoint(resource.metrics)
    }
    cpus_have_a_price = any(term.number and term.charge.name.endswith("Cpus") for term in rates.terms)
    if units and _UNWEIGHTED in report.metrics and _UNWEIGHTED not in priced and not cpus_have_a_price:
        found["Cpus"] = Forgotten(Charge(_UNWEIGHTED, (_UNWEIGHTED,)))
    return list(found.values())


def unpriced_resources(report: Report) -> Iterator[str]:
    if not report.rates:
        return
    for forgotten in find_forgotten(report, report.rates):
        charge, unless = forgotten
        names = [*charge.metrics, *(unless.metrics if unless else ())]
        totals = report.totals([report.span], report.keys if unless else [], names)
        if hours := sum(forgotten.quantity(total.sums.amounts) for total in totals):
            yield (
                f"{report.rates.name} has no line for {charge.name}, so the cost leaves out "
                f"{amount(hours)} {quantity_name(charge.name)}. If they are free, give them the rate 0."
            )


def cost_figures(report: Report) -> Iterator[Figure]:
    """Rates in a unit of mass give carbon, under the same names."""
    mass = mass_in(report.rates.currency) if report.rates else ""
    for figure in _costs(report, f"{mass} CO2e" if mass else "cost"):
        yield replace(figure, topic=Topic("Carbon")) if mass else figure


def _costs(report: Report, word: str) -> Iterator[Figure]:
    charges = report.rates.charges if report.rates else []
    for charge in charges:
        yield from _quantities(charge, quantity_name(charge.name, report.schema.kinds.get(charge.name)))
    for charge in charges:
        label = f"{singular(charge.name)} {word}"
        yield _money(f"cost.{charge.name}", label, _cents(charge), [charge], len(charges) > 1)
    if charges:
        yield _money("cost", word, COST, charges, True)


def _quantities(charge: Charge, unit: str) -> Iterator[Figure]:
    priced, unpriced = _priced(charge), _unpriced(charge)
    yield Figure(f"priced.{charge.name}", unit, _TOPIC, Form.NUMBER, lambda s: s.amounts[priced], (priced,))
    label = f"{unit} with no rate"
    yield Figure(
        f"unpriced.{charge.name}", label, _TOPIC, Form.NUMBER, lambda s: s.amounts[unpriced], (unpriced,)
    )


def _money(name: str, label: str, cents: str, charges: list[Charge], in_tables: bool) -> Figure:
    def falls_short(sums: Sums) -> bool:
        return any(sums.amounts[_unpriced(charge)] for charge in charges)

    def value(sums: Sums) -> float | None:
        return None if falls_short(sums) and not sums.amounts[cents] else sums.amounts[cents] / 100

    return Figure(
        name,
        label,
        _TOPIC,
        Form.MONEY,
        value,
        (cents,),
        is_main=cents == COST,
        in_tables=in_tables,
        falls_short=falls_short,
    )
