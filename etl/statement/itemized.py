"""An itemization is written as a table for people, or as csv or json."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TextIO

from etl.metric import UNKNOWN
from etl.records.sent import NANOSECONDS
from etl.report.deriving.records import Cell
from etl.report.periods import describe_range, iso_time
from etl.report.rendering.formats import Format
from etl.report.rendering.records import write_records_as_csv, write_records_as_json
from etl.report.rendering.workbook import open_workbook, write_facts, write_sheet
from etl.statement import text
from etl.statement.itemize import Entry, Itemization
from etl.statement.lines import ACCOUNT, Line
from etl.statement.words import money, quantity_text
from etl.text import printable

_USER = "user"


def write_itemization(result: Itemization, format: Format, out: TextIO) -> None:
    if format is Format.TABLE:
        out.writelines(f"{line}\n" for line in _table(result))
        return
    resources, keys = _resources(result), _keys(result)
    costs = [*(f"cost.{name}" for name in resources), "cost"] if result.report.rates else []
    own = ["start", "end", "state", "hours", *(f"quantity.{name}" for name in resources), *costs]
    names = ["job", *(f"key.{key}" if key in ("job", *own) else key for key in keys), *own]
    records = (_record(result, entry, keys, resources)[: len(names)] for entry in result.entries)
    if format is Format.JSON:
        write_records_as_json(names, records, out)
    elif format is Format.CSV:
        write_records_as_csv(names, records, costs, out)
    else:
        with open_workbook(out.buffer.write) as book:
            write_sheet(book, "Records", names, records, dict.fromkeys(own[3:], "#,##0.00"), 1)
            write_facts(book, {"Records": _heading(result)}, result.report.notes)


def _resources(result: Itemization) -> list[str]:
    listed = {item.resource for entry in result.entries for item in entry.quantities}
    return sorted(listed | {line.item.resource for line in result.lines})


def _keys(result: Itemization) -> list[str]:
    has_users = _USER not in result.keys and any(entry.listed.user for entry in result.entries)
    return [*[_USER] * has_users, *result.keys]


def _value(entry: Entry, key: str) -> str:
    return entry.keys.get(key, entry.listed.user or UNKNOWN)


def _lines(entry: Entry) -> list[Line]:
    return [Line(item, quantity, entry.cents[item]) for item, quantity in entry.quantities.items()]


def _record(result: Itemization, entry: Entry, keys: list[str], resources: list[str]) -> list[Cell]:
    def cost(lines: list[Line]) -> float | None:
        return None if any(line.is_unpriced for line in lines) else sum(line.cents for line in lines) / 100

    record, lines, zone = entry.listed.record, _lines(entry), result.report.zone
    by_resource = [[line for line in lines if line.item.resource == name] for name in resources]
    return [
        entry.listed.job,
        *(_value(entry, key) for key in keys),
        iso_time(record.start // NANOSECONDS, zone),
        None if record.is_open else iso_time(record.end // NANOSECONDS, zone),
        *(entry.state, round(entry.hours, 9)),
        *(round(sum((line.quantity for line in own), 0.0), 9) for own in by_resource),
        *map(cost, [*by_resource, lines]),
    ]


def _heading(result: Itemization) -> str:
    report = result.report
    return f"{describe_range(report.span, report.zone)} ({report.zone})" + (
        f", where {report.where}" if report.where else ""
    )


def _table(result: Itemization) -> Iterator[str]:
    report, resources, entries = result.report, _resources(result), result.entries
    yield from (printable(_heading(result)), "")
    if not entries and not result.lines:
        yield "There are no records."
        return
    # Other keys are shown only if they tell the records' rates apart.
    telling = [key for key in (report.rates.keys if report.rates else ()) if key in result.keys]
    varying = [key for key in (ACCOUNT, *telling) if len({entry.keys.get(key) for entry in entries}) > 1]
    keys = [key for key in _keys(result) if key in (_USER, *varying)]

    def figures(lines: Sequence[Line]) -> list[str]:
        quantities = (sum(line.quantity for line in lines if line.item.resource == own) for own in resources)
        cost = "≥" * any(line.is_unpriced for line in lines) + money(sum(line.cents for line in lines))
        return [*map(quantity_text, quantities), *([cost] if report.rates else [])]

    def moment(nanoseconds: int) -> str:
        return f"{datetime.fromtimestamp(nanoseconds // NANOSECONDS, report.zone):%Y-%m-%d %H:%M}"

    cells = [
        [
            entry.listed.job,
            *(_value(entry, key) for key in keys),
            *(moment(record.start), "" if record.is_open else moment(record.end)),
            *(entry.state, quantity_text(entry.hours), *figures(_lines(entry))),
        ]
        for entry in entries
        if (record := entry.listed.record)
    ]
    blanks = [""] * (len(keys) + 4)
    for name, sign in (("(expired)", 1), ("(not summarized)", -1)):
        if rest := [line for line in result.unexplained if line.quantity * sign > 0]:
            cells.append([name, *blanks, *figures(rest)])
    cells.append(["Total", *blanks, *figures(result.lines)])
    headings = ["job", *keys, "start", "end", "state", "hours", *map(result.unit, resources)]
    yield from text.table([*headings, *(["cost"] if report.rates else [])], cells)
