"""These tables tell the operator, on standard output, what has changed and what would be billed."""

import shutil
from collections.abc import Iterator, Sequence

from etl.ranges import merge
from etl.report.readable import group_name
from etl.report.rendering.layout import Column, lay_out
from etl.statement.statements import Billing, total
from etl.statement.words import money, period_name, quantity_text, rate_text
from etl.text import printable


def changes(billing: Billing) -> Iterator[str]:
    lines = [line for statement in billing.statements for line in statement.adjustments]
    compared = ", ".join(period_name(run, billing.report.zone) for run in merge(billing.compared))
    if not lines:
        yield f"Nothing has changed in {compared}." if compared else "Nothing could be compared."
        return
    yield f"Changed since the statements for {compared} were issued:"
    cells = [
        [
            group_name(tuple(dict.fromkeys([*item.payer, *(value for _, value in item.account)]))),
            period_name(item.span, billing.report.zone),
            billing.unit(item.resource),
            "+" * (line.quantity > 0) + quantity_text(line.quantity),
            "none" if item.rate is None else rate_text(item.rate),
            "+" * (line.cents > 0) + money(line.cents),
        ]
        for line in lines
        if (item := line.item)
    ]
    keys = dict.fromkeys([*billing.by, *(key for key, _ in lines[0].item.account)])
    headings = [" / ".join(keys), "period", "resource", "quantity", "rate", _amount(billing)]
    yield from table(headings, [*cells, ["Total", "", "", "", "", money(total(lines))]])


def totals(billing: Billing) -> Iterator[str]:
    parts = [(group_name(own.payer), own.charges, own.adjustments) for own in billing.statements]
    charges = [line for own in billing.statements for line in own.charges]
    parts.append(("Total", charges, [line for own in billing.statements for line in own.adjustments]))
    cells = [
        [name, money(total(charges)), money(total(adjustments)), money(total([*charges, *adjustments]))]
        for name, charges, adjustments in parts
    ]
    yield from table([" / ".join(billing.by), "charges", "adjustments", _amount(billing)], cells)


def table(headings: Sequence[str], cells: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lay out cells whose first column names them, and whose last row is their total."""
    names, *columns = (
        Column(printable(heading), [printable(own[place]) for own in cells])
        for place, heading in enumerate(headings)
    )
    # A line is of no use in pieces, so a file or a pipe gets it whole.
    width = shutil.get_terminal_size((1000, 0)).columns
    return (line.text for line in lay_out(names, [columns], [""] * len(cells), max(width, 40)))


def _amount(billing: Billing) -> str:
    return f"amount {billing.currency}".strip()
