"""A page is one payer's statement, as an HTML file that has no script and fetches nothing."""

from collections.abc import Callable
from datetime import date

import jinja2

from etl.report.asking.files import FOREVER
from etl.report.asking.terms import COST
from etl.statement import words
from etl.statement.lines import Pairs
from etl.statement.statements import Billing, Statement, total
from etl.text import printable


def page_maker(billing: Billing) -> Callable[[Statement], str]:
    zone = billing.report.zone
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        printable=printable,
        label=words.key_label,
        money=words.money,
        quantity=words.quantity_text,
        rate=words.rate_text,
        period=lambda span: words.period_text(span, zone),
        day=lambda instant: words.day_text(instant, zone),
        date=_date_text,
        unit=billing.unit,
        keys=_keys_of,
        values=_values_of,
        total=total,
    )
    template = environment.get_template("statement.html", globals={"COST": COST, "FOREVER": FOREVER})
    return lambda statement: template.render(billing=billing, statement=statement, span=billing.report.span)


def _date_text(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _keys_of(pairs: Pairs) -> str:
    return printable(" / ".join(words.key_label(key) for key, _ in pairs))


def _values_of(pairs: Pairs) -> str:
    return printable(" / ".join(value for _, value in pairs))
