"""Rates, allocations and capacity each give a number for a resource, some keys' values and some time."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from etl.errors import UsageError
from etl.metric import Kind
from etl.ranges import Range
from etl.report.asking.files import FROM_NAMES, UNTIL_NAMES, GivenRows, in_succession, open_sheet, spans_of
from etl.report.asking.keys import Keys
from etl.report.asking.names import folded, offer_choices
from etl.report.asking.sheet import Line, Sheet
from etl.report.resources import BYTES_PER_STORED_UNIT, Hours, Resource

MOST_LINES = 100_000
_RESOURCE = ("resource", "metric")
_RATE = ("rate", "price")
_ALLOCATION = ("allocation", "budget", "amount")
_REMARKS = {"note", "notes", "comment", "comments", "description", "currency"}
_SYNONYMS = {
    "core": "cpu",
    "mem": "memory",
    "ram": "memory",
    "money": "cost",
    "energy": "energy.kwh",
    "kwh": "energy.kwh",
}


class Charge(NamedTuple):
    """A charge is what a rate is for, or what an allocation is of."""

    name: str
    metrics: tuple[str, ...]
    size: float = 1.0
    """So many stored units make the file's unit. Memory and Disk go by the GiB-hour."""

    def quantity(self, amounts: Hours) -> float:
        return sum(amounts.get(metric, 0.0) for metric in self.metrics) / self.size


COST = Charge("cost", ())
"""This charge is for an allocation of money, which is spent at the rates."""


class Term(NamedTuple):
    """A term is one line of the file."""

    line: int
    charge: Charge
    values: dict[str, str]
    """These are the line's values, by key. A key that is left out may have any value."""
    span: Range
    number: float


@dataclass(frozen=True)
class Terms:
    name: str
    keys: list[str]
    terms: list[Term]
    notes: list[str]
    currency: str = ""
    """This is what the file's column "currency" or its numbers' sign says."""

    @functools.cached_property
    def charges(self) -> list[Charge]:
        return list(dict.fromkeys(term.charge for term in self.terms))

    def charges_outside(self, metrics: Sequence[str]) -> list[str]:
        return [charge.name for charge in self.charges if not set(charge.metrics) <= set(metrics)]

    def among(self, metrics: Sequence[str]) -> "Terms":
        """Return these terms without the lines about resources that --only leaves out."""
        return replace(self, terms=[term for term in self.terms if set(term.charge.metrics) <= set(metrics)])


def find_charges(resources: list[Resource], kinds: Mapping[str, Kind]) -> list[Charge]:
    """A resource stands for its claims. A metric can be named too, such as used.Cpus."""
    charges = []
    for resource in resources:
        size = 2**30 / BYTES_PER_STORED_UNIT.get(resource.name, 2**30)
        charges.append(Charge(resource.name, resource.load_metrics, size))
        charges += [Charge(name, (name,), size) for name in resource.metrics if name != resource.name]
    counted = [name for name, kind in kinds.items() if kind not in (Kind.LEVEL, Kind.PEAK)]
    return charges + [Charge(name, (name,)) for name in counted]


def read_rates(given: Path | GivenRows, keys: Keys, charges: list[Charge], now: int, zone: tzinfo) -> Terms:
    return read_terms(given, "--rates", _RATE, keys, charges, 0, now, zone)


def read_allocations(
    given: Path | GivenRows, keys: Keys, charges: list[Charge], default_start: int, now: int, zone: tzinfo
) -> Terms:
    found = read_terms(given, "--allocations", _ALLOCATION, keys, [*charges, COST], default_start, now, zone)
    for term in found.terms:
        if missing := [key for key in found.keys if key not in term.values]:
            raise UsageError(f"{found.name}, line {term.line}: it names no {missing[0]}.")
    return found


def read_terms(
    given: Path | GivenRows,
    option: str,
    number_names: tuple[str, ...],
    keys: Keys,
    charges: list[Charge],
    default_start: int,
    now: int,
    zone: tzinfo,
) -> Terms:
    sheet = open_sheet(
        given,
        option,
        lambda names: bool(set(names) & set(_RESOURCE) and set(names) & set(number_names)),
        f'the columns "{_RESOURCE[0]}" and "{number_names[0]}"',
        MOST_LINES,
    )
    # Glideins have a key "resource". A file that selects by it calls the other column "metric".
    what = "metric" if "metric" in sheet.headings else "resource"
    number, start, end = sheet.column(number_names) or "", sheet.column(FROM_NAMES), sheet.column(UNTIL_NAMES)
    own = {what, number, start, end}
    columns = {key: column for key, column in keys.columns_in(sheet).items() if column not in own}
    terms = []
    named: dict[str, Charge] = {}
    spans = spans_of(sheet, start, end, default_start, now, zone)
    for line, amount, span in zip(sheet.lines, sheet.numbers(number), spans, strict=True):
        if line.cells[what] not in named:
            named[line.cells[what]] = _charge(sheet, line, what, charges)
        cells = {key: line.cells[column] for key, column in columns.items()}
        values = {key: keys.spelling(key, cell) for key, cell in cells.items() if cell not in ("", "*")}
        terms.append(Term(line.number, named[line.cells[what]], values, span, amount))
    remarks = _REMARKS | (
        {"unit"} if all(mass_in(line.cells.get("unit", "")) for line in sheet.lines) else set()
    )
    ignored = [
        sheet.headings[name] for name in sheet.headings if name not in {*own, *columns.values(), *remarks}
    ]
    notes = [
        f'{sheet.name}: the column "{heading}" is ignored. {offer_choices(heading, keys.names, "keys")}'
        for heading in ignored
    ]
    series: dict[object, list[Term]] = {}
    for term in terms:
        series.setdefault((term.charge, *term.values.items()), []).append(term)
    ended = [term for own in series.values() for term in _one_after_another(sheet, own)]
    money = [line for line in sheet.lines if COST not in charges or named[line.cells[what]] == COST]
    return Terms(sheet.name, list(columns), ended, notes, _currency(sheet, money, number))


def _currency(sheet: Sheet, lines: list[Line], number_column: str) -> str:
    named = {
        _unit(line.cells.get("currency", "")) or mass_in(line.cells.get("unit", "")) for line in lines
    } - {""}
    if len(named) > 1:
        raise UsageError(f"{sheet.name} mixes {' and '.join(sorted(named)[:2])}.", "Use one currency.")
    letters = {*sheet.headings[number_column], *"".join(line.cells[number_column] for line in lines)}
    return min(named or {letter for letter in letters if unicodedata.category(letter) == "Sc"}, default="")


def mass_in(text: str) -> str:
    """Return the unit of a text such as "kg CO2e/kWh", in which a sheet prices carbon, or else nothing."""
    found = re.fullmatch(r"(kg|g|t|lb)\s*(co2\s*-?(e|eq)?)?\s*((/|per ).*)?", folded(text))
    return found[1] if found else ""


def _unit(currency: str) -> str:
    return mass_in(currency) or currency.upper()


def _charge(sheet: Sheet, line: Line, column: str, charges: list[Charge]) -> Charge:
    typed = line.cells[column]
    found = [charge for charge in charges if charge.name == typed]
    if found := found or [charge for charge in charges if _stem(charge.name) == _stem(typed)]:
        return found[0]
    choices = offer_choices(typed, (charge.name for charge in charges if "." not in charge.name), "resources")
    raise sheet.error(line, f'the rows have no resource "{typed[:50]}".', choices)


def _stem(name: str) -> str:
    """Reduce a name to a stem that is the same for Cpus, CPU and core-hours."""
    stem = folded(name).removesuffix("s").removesuffix("hour").rstrip(" -_").removesuffix("s")
    return _SYNONYMS.get(stem, stem)


def _one_after_another(sheet: Sheet, terms: list[Term]) -> list[Term]:
    """Order the lines for one resource and the same keys. A line with no end lasts until the next."""

    def clash(position: int) -> UsageError:
        term, following = terms[position : position + 2]
        return UsageError(
            f"{sheet.name}: lines {term.line} and {following.line} are about the same "
            f"{' / '.join([*term.values.values(), term.charge.name])} at the same time.",
            'Remove one, give them "from" dates, or tell them apart in the column of a key.',
        )

    if len(terms) == 1:
        return terms
    terms.sort(key=lambda term: term.span.start)
    spans = in_succession((term.span for term in terms), clash)
    return [term._replace(span=span) for term, span in zip(terms, spans, strict=True)]
