"""An itemization lists the records behind some lines, and shares each line's cents among them."""

import bisect
import itertools
import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from etl.audit.recompute import rows_of_bin
from etl.errors import UsageError
from etl.metric import UNKNOWN, Kind
from etl.ranges import Range
from etl.records.listing import Listed, Lister
from etl.records.reading import Record
from etl.records.sent import NANOSECONDS
from etl.records.source import RecordSource
from etl.report.asking.files import FOREVER
from etl.report.asking.terms import Term, Terms, find_charges
from etl.report.deriving.notes import find_notes
from etl.report.deriving.slips import find_slips
from etl.report.periods import Period, calendar
from etl.report.report import Report
from etl.statement.lines import Item, Line, Pricer, cents_for
from etl.statement.words import money, quantity_text, unit_label
from etl.summaries.names import ORIGIN, SOURCE
from etl.window import Window

# Summaries that map their metrics as `float` are good to about seven digits.
_SAME = 1e-6


@dataclass(slots=True)
class Entry:
    """An entry is one record's part in the period."""

    listed: Listed
    keys: dict[str, str]
    state: str
    hours: float
    quantities: dict[Item, float] = field(default_factory=dict)
    cents: dict[Item, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Itemization:
    report: Report
    keys: list[str]
    entries: list[Entry]
    unexplained: list[Line]
    """Each is what a line has beyond its records. It is negative where they have more."""
    lines: list[Line]

    def unit(self, resource: str) -> str:
        return unit_label(resource, self.report.schema.kinds.get(resource))


def itemize(asked: Report, source: RecordSource) -> Itemization:
    """List the records of a report's rows. The itemization's report has the warnings."""
    looked_up = [own.key for own in asked.conditions if own.key not in asked.schema.keys]
    report = replace(asked.without_inner_sources(), keys=looked_up)
    pricer = Pricer(report, report.rates or _free_of_charge(report), looked_up)
    months = list(calendar(report.span, Period.MONTH, report.zone))
    reader = _Reader(report, pricer, source, months)
    lines = pricer.lines(report, months)
    report.note(*find_notes(report), *find_slips(report), *pricer.notes())
    entries = reader.entries()
    result = Itemization(report, source.profile.keys, entries, list(_share_out(lines, entries)), lines)
    has_straddlers = any(
        edge != grid.ruler.floor(edge)
        for piece in reader.pieces
        for edge in piece
        for grid in report.rows.grids
    )
    report.note(*_about_unexplained(result, source, has_straddlers))
    return result


def _free_of_charge(report: Report) -> Terms:
    """Stand in for the rates, so that the quantities can be listed without any."""
    names = [resource.name for resource in report.resources] or report.counted
    charges = [own for own in find_charges(report.resources, report.schema.kinds) if own.name in names]
    return Terms("", [], [Term(0, charge, {}, Range(0, FOREVER), 0.0) for charge in charges], [])


class _Reader:
    def __init__(self, report: Report, pricer: Pricer, source: RecordSource, months: list[Range]) -> None:
        self._report, self._pricer, self._source = report, pricer, source
        self._month_of = pricer.pieces(months)
        self.pieces = list(self._month_of)
        profile = source.profile
        self._chosen_by = report.known.stored_behind(own.key for own in report.conditions)
        needed = {*pricer.metrics, *pricer.keys, *self._chosen_by} - {ORIGIN}
        if lacking := needed - {*profile.columns, *profile.keys}:
            raise UsageError(
                f'the summaries have "{min(lacking)}", and the profile does not.',
                "Give --profile the one that they were made with.",
            )
        statuses = {own: status for one in report.resources for status, own in one.statuses.items()}
        self._status_at = {at: statuses[name] for at, name in enumerate(profile.columns) if name in statuses}
        self._places = [at for at, name in enumerate(profile.columns) if name in pricer.metrics]
        self._metrics = [name for name in profile.columns if name in pricer.metrics]
        self._kinds = [profile.columns[name].kind for name in self._metrics]
        self._statuses = [*dict.fromkeys(self._status_at.values()), ""]
        origins = report.known.values(ORIGIN) if ORIGIN in report.schema.keys else {UNKNOWN}
        self._origin = min(origins) if len(origins) == 1 else source.index.name
        self._left_out = report.inner_sources()

    def entries(self) -> list[Entry]:
        report = self._report
        if faults := self._source.faults(None):
            raise faults[0]
        values: dict[str, set[str]] = {key: set() for key in self._chosen_by}
        for group in replace(report, keys=self._chosen_by).groups():
            for key, value in zip(self._chosen_by, group, strict=True):
                values[key].add(value)
        # A value that was asked for may have records that are not summarized yet.
        for condition in (own for own in report.conditions if own.key in values):
            values[condition.key].update(*condition.wanted.values())
        lister = Lister(self._source.mapped, report.rows.now)
        listed = lister.listed(Window(*report.span, 1), values, self._with_charged_amounts)
        listed.sort(key=lambda own: (own.record.start, own.job, own.record.home))
        return [entry for entry in map(self._entry, listed) if entry.quantities]

    def _with_charged_amounts(self, record: Record) -> Record | None:
        """Keep only the amounts that are charged, and then the place of the record's status."""
        amounts = [record.amounts[place] for place in self._places]
        status = next((own for place, own in self._status_at.items() if record.amounts[place]), "")
        slim = record._replace(amounts=array("d", [*amounts, self._statuses.index(status)]))
        return slim if any(amounts) else None

    def _entry(self, listed: Listed) -> Entry:
        record, known = listed.record, self._report.known
        *amounts, status = record.amounts
        keys = dict(zip(self._source.profile.keys, record.key, strict=True))
        entry = Entry(listed, keys, listed.state or self._statuses[int(status)], 0.0)
        if keys.get(SOURCE) in self._left_out:
            return entry
        row, charged = {ORIGIN: self._origin, **keys}, record._replace(amounts=amounts)
        values = tuple(row[key] for key in self._pricer.keys)
        first = bisect.bisect_right(self.pieces, record.start // NANOSECONDS, key=lambda piece: piece.end)
        for piece in itertools.takewhile(
            lambda own: own.start * NANOSECONDS <= record.end, self.pieces[first:]
        ):
            if self._report.allows(known.looked_up(row, piece.start)):
                inside = Range(record.start, record.end).overlap(Range(*(t * NANOSECONDS for t in piece)))
                entry.hours += inside / NANOSECONDS / 3600
                found = self._amounts_in(charged, piece)
                for _, item, quantity in self._pricer.items(values, piece, self._month_of[piece], found):
                    entry.quantities[item] = entry.quantities.get(item, 0.0) + quantity
        return entry

    def _amounts_in(self, record: Record, piece: Range) -> dict[str, float]:
        """Take the piece as one long bin, and total that as a report would."""
        (row,) = rows_of_bin([record], piece.start, piece.seconds, self._kinds, math.inf).values()
        return {
            name: row.value(place) * (piece.seconds / 3600 if kind is Kind.LEVEL else 1)
            for place, (name, kind) in enumerate(zip(self._metrics, self._kinds, strict=True))
        }


def _share_out(lines: list[Line], entries: list[Entry]) -> Iterator[Line]:
    """Give the entries their cents, and yield what they leave of each line.

    A running total is rounded, so each entry is within a cent of its exact cost, and they add up to the line.
    """
    line_of = {line.item: line for line in lines}
    entries_of: dict[Item, list[Entry]] = {item: [] for item in line_of}
    for entry in entries:
        for item in entry.quantities:
            entries_of.setdefault(item, []).append(entry)
    for item, own in entries_of.items():
        line = line_of.get(item) or Line(item, 0.0, 0)
        quantity, cents = 0.0, 0
        for entry in own:
            quantity += entry.quantities[item]
            entry.cents[item] = cents_for(quantity, item.rate) - cents
            cents += entry.cents[item]
        # A whole job can be a millionth of a large line, and its cost is not another's.
        if own and math.isclose(quantity, line.quantity, rel_tol=_SAME) and abs(line.cents - cents) <= 1:
            own[-1].cents[item] += line.cents - cents
        elif item in line_of or item.rate is not None:
            yield Line(item, line.quantity - quantity, line.cents - cents)


def _about_unexplained(result: Itemization, source: RecordSource, has_straddlers: bool) -> Iterator[str]:
    def described(lines: list[Line]) -> str:
        sums: dict[str, float] = {}
        for line in lines:
            sums[line.item.resource] = sums.get(line.item.resource, 0.0) + abs(line.quantity)
        worth = f", worth {money(abs(sum(line.cents for line in lines)))}" if result.report.rates else ""
        return " and ".join(f"{quantity_text(own)} {result.unit(name)}" for name, own in sums.items()) + worth

    shared = " The summaries also take an even share of bins that straddle an edge." if has_straddlers else ""
    if missing := [line for line in result.unexplained if line.quantity > 0]:
        yield (
            f"The summaries have {described(missing)} more than these records. Records have expired from "
            f"{source.index.name}, or were corrected since they were summarized.{shared}"
        )
    if extra := [line for line in result.unexplained if line.quantity < 0]:
        yield (
            f"These records have {described(extra)} more than the summaries, and so more than a statement "
            f"would. Summarize the period again.{shared}"
        )
