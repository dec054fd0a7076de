"""Rates and allocations. Both files give a number for a resource, some keys' values and a stretch of time."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from etl.errors import UsageError
from etl.metric import Kind
from etl.ranges import Range
from etl.report.asking.keys import Keys
from etl.report.asking.names import folded, list_some, offer_choices
from etl.report.asking.sheet import Line, Sheet, read_sheet
from etl.report.resources import BYTES_PER_STORED_UNIT, Hours, Resource

FOREVER = 2**40
_RESOURCE = ("resource", "metric")
_RATE = ("rate", "price")
_ALLOCATION = ("allocation", "budget", "amount")
_FROM = ("from", "start", "since", "valid_from", "start_date", "effective", "effective_date", "date")
_UNTIL = ("until", "end", "to", "valid_until", "valid_to", "end_date", "expires")
_REMARKS = {"note", "notes", "comment", "comments", "description", "currency"}
_SYNONYMS = {"core": "cpu", "mem": "memory", "ram": "memory", "money": "cost"}


class Charge(NamedTuple):
    """What a rate is for, or an allocation is of."""

    name: str
    metrics: tuple[str, ...]
    size: float = 1.0
    """Stored units in the unit of the file: Memory and Disk go by the GiB-hour."""

    def quantity(self, amounts: Hours) -> float:
        return sum(amounts.get(metric, 0.0) for metric in self.metrics) / self.size


COST = Charge("cost", ())
"""An allocation of money, spent at the rates."""


class Term(NamedTuple):
    """One line of the file."""

    line: int
    charge: Charge
    values: dict[str, str]
    """By key. A key that is left out may have any value."""
    span: Range
    number: float


@dataclass(frozen=True)
class Terms:
    name: str
    keys: list[str]
    terms: list[Term]
    notes: list[str]

    @property
    def charges(self) -> list[Charge]:
        return list(dict.fromkeys(term.charge for term in self.terms))

    def charges_outside(self, metrics: Sequence[str]) -> list[str]:
        return [charge.name for charge in self.charges if not set(charge.metrics) <= set(metrics)]

    def among(self, metrics: Sequence[str]) -> "Terms":
        """Without the lines about resources that --only leaves out."""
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


def read_rates(path: Path, keys: Keys, charges: list[Charge], now: int, zone: tzinfo) -> Terms:
    return _read(path, "--rates", _RATE, keys, charges, 0, now, zone)


def read_allocations(
    path: Path, keys: Keys, charges: list[Charge], default_start: int, now: int, zone: tzinfo
) -> Terms:
    found = _read(path, "--allocations", _ALLOCATION, keys, [*charges, COST], default_start, now, zone)
    for term in found.terms:
        if missing := [key for key in found.keys if key not in term.values]:
            raise UsageError(f"{found.name}, line {term.line}: it names no {missing[0]}.")
    return found


def _read(
    path: Path,
    option: str,
    number_names: tuple[str, ...],
    keys: Keys,
    charges: list[Charge],
    default_start: int,
    now: int,
    zone: tzinfo,
) -> Terms:
    sheet = read_sheet(
        path,
        option,
        lambda names: bool(set(names) & set(_RESOURCE) and set(names) & set(number_names)),
        f'the columns "{_RESOURCE[0]}" and "{number_names[0]}"',
    )
    # Glideins have a key "resource". A file that selects by it calls the other column "metric".
    what = "metric" if "metric" in sheet.headings else "resource"
    number, start, end = sheet.column(number_names) or "", sheet.column(_FROM), sheet.column(_UNTIL)
    own = {what, number, start, end}
    columns = {key: column for key, column in keys.columns_in(sheet).items() if column not in own}
    terms = []
    for line, amount in zip(sheet.lines, sheet.numbers(number), strict=True):
        first, last = sheet.dates(line, start, now, zone), sheet.dates(line, end, now, zone)
        if first and last and last.end <= first.start:
            raise sheet.error(line, "it ends before it starts.")
        span = Range(first.start if first else default_start, last.end if last else FOREVER)
        cells = {key: line.cells[column] for key, column in columns.items()}
        values = {key: keys.spelling(key, cell) for key, cell in cells.items() if cell not in ("", "*")}
        terms.append(Term(line.number, _charge(sheet, line, what, charges), values, span, amount))
    ignored = [
        sheet.headings[name] for name in sheet.headings if name not in {*own, *columns.values(), *_REMARKS}
    ]
    notes = [
        f'{sheet.name}: the column "{heading}" is ignored. {offer_choices(heading, keys.names, "keys")}'
        for heading in ignored
    ]
    notes += _unknown_values(sheet, terms, keys)
    return Terms(sheet.name, list(columns), _in_succession(sheet, terms), notes)


def _charge(sheet: Sheet, line: Line, column: str, charges: list[Charge]) -> Charge:
    typed = line.cells[column]
    found = [charge for charge in charges if charge.name == typed]
    if found := found or [charge for charge in charges if _stem(charge.name) == _stem(typed)]:
        return found[0]
    choices = offer_choices(typed, (charge.name for charge in charges if "." not in charge.name), "resources")
    raise sheet.error(line, f'the rows have no resource "{typed[:50]}".', choices)


def _stem(name: str) -> str:
    """The same for Cpus, CPU and core-hours."""
    stem = folded(name).removesuffix("s").removesuffix("hour").rstrip(" -_").removesuffix("s")
    return _SYNONYMS.get(stem, stem)


def _in_succession(sheet: Sheet, terms: list[Term]) -> list[Term]:
    """A line with no end lasts until the next one for the same resource and keys."""
    series: dict[object, list[Term]] = {}
    for term in terms:
        series.setdefault((term.charge, *term.values.items()), []).append(term)
    ended = []
    for own in series.values():
        own.sort(key=lambda term: term.span.start)
        for term, following in itertools.pairwise(own):
            if term.span.start == following.span.start or FOREVER > term.span.end > following.span.start:
                raise UsageError(
                    f"{sheet.name}: lines {term.line} and {following.line} are about the same "
                    f"{' / '.join([*term.values.values(), term.charge.name])} at the same time.",
                    'Remove one, give them "from" dates, or tell them apart in the column of a key.',
                )
            ended.append(term._replace(span=Range(term.span.start, min(term.span.end, following.span.start))))
        ended.append(own[-1])
    return ended


def _unknown_values(sheet: Sheet, terms: list[Term], keys: Keys) -> list[str]:
    """A misspelt value would otherwise get the general rate, or seem to have spent nothing."""
    unknown: dict[str, list[str]] = {}
    for key, value in dict.fromkeys(pair for term in terms for pair in term.values.items()):
        if value not in keys.values(key):
            unknown.setdefault(key, []).append(value)
    return [
        f"{sheet.name} names {key} {list_some(values)}, which no row has. "
        + offer_choices(values[0], keys.values(key), "values")
        for key, values in unknown.items()
    ]
