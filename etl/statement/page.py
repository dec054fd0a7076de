"""A page is one payer's statement, as an HTML file that has no script and fetches nothing."""

from collections.abc import Callable

from etl.report.asking.files import FOREVER
from etl.report.asking.terms import COST
from etl.report.rendering.templates import templates_of
from etl.statement import words
from etl.statement.lines import Pairs
from etl.statement.statements import Billing, Statement, total
from etl.text import printable


def page_maker(billing: Billing) -> Callable[[Statement], str]:
    zone = billing.report.zone
    environment = templates_of("etl.statement")
    environment.filters.update(
        label=words.key_label,
        money=words.money,
        quantity=words.quantity_text,
        rate=words.rate_text,
        period=lambda span: words.period_text(span, zone),
        day=lambda instant: words.day_text(instant, zone),
        date=words.date_text,
        unit=billing.unit,
        keys=_keys_of,
        values=_values_of,
        total=total,
    )
    template = environment.get_template("statement.html", globals={"COST": COST, "FOREVER": FOREVER})
    return lambda statement: template.render(billing=billing, statement=statement, span=billing.report.span)


def _keys_of(pairs: Pairs) -> str:
    return printable(" / ".join(words.key_label(key) for key, _ in pairs))


def _values_of(pairs: Pairs) -> str:
    return printable(" / ".join(value for _, value in pairs))
