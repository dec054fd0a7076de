"""These tables are for finance: a summary with one row for each statement, and all of their lines."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from etl.errors import UsageError
from etl.report.deriving.records import Cell
from etl.report.periods import iso_time
from etl.report.totalling.sums import Group
from etl.statement.lines import Line
from etl.statement.statements import Billing, Statement, total
from etl.statement.words import period_name

MONEY = ("charges", "adjustments", "amount")


class Table(NamedTuple):
    names: list[str]
    records: list[list[Cell]]


def summary_table(billing: Billing, files: Mapping[Group, str]) -> Table:
    own = ["period", *MONEY, "currency", "unpriced", "overdrawn", "file"]
    records: list[list[Cell]] = [
        [
            statement.reference,
            *statement.payer,
            billing.issue.name,
            *(total(lines) / 100 for lines in (statement.charges, statement.adjustments, statement.lines)),
            billing.currency,
            billing.unpriced(statement.lines),
            any(balance.remaining < 0 for balance in statement.balances),
            files[statement.payer],
        ]
        for statement in billing.statements
    ]
    return Table(_names(billing.by, own), records)


def lines_table(billing: Billing) -> Table:
    accounts = (key for line in billing.issue.lines for key, _ in line.item.account)
    keys = list(dict.fromkeys([*billing.by, *accounts]))
    own = ["kind", "period", "resource", "unit", "rate_for", "quantity", "rate", "amount", "currency"]
    own += ["estimated", "period_start", "period_end"]
    # Glideins have a key "resource", and their rates call the other column "metric" too.
    own = ["metric" if name == "resource" and name in keys else name for name in own]
    records = [record for statement in billing.statements for record in _lines(billing, statement, keys)]
    return Table(_names(keys, own), records)


def _lines(billing: Billing, statement: Statement, keys: list[str]) -> Iterator[list[Cell]]:
    def record(kind: str, line: Line) -> list[Cell]:
        item, zone = line.item, billing.report.zone
        values = dict(zip(billing.by, item.payer, strict=True)) | dict(item.account)
        return [
            statement.reference,
            *map(values.get, keys),
            *(kind, period_name(item.span, zone), item.resource, billing.unit(item.resource)),
            "; ".join(f"{key}={value}" for key, value in item.rate_for),
            *(round(line.quantity, 6), item.rate, None if item.rate is None else line.cents / 100),
            *(billing.currency, line.is_estimate),
            *(iso_time(edge, zone) for edge in item.span),
        ]

    yield from (record("charge", line) for line in statement.charges)
    yield from (record("adjustment", line) for line in statement.adjustments)


def _names(keys: list[str], own: list[str]) -> list[str]:
    if taken := set(keys) & {"reference", *own}:
        raise UsageError(
            f'the key "{min(taken)}" is also a column of the tables for finance.',
            "Rename it in the lookup or the profile.",
        )
    return ["reference", *keys, *own]
