"""The option and the sheets may each name the currency, and must agree."""

from etl.errors import UsageError
from etl.report.asking.terms import Terms
from etl.report.report import Report


def find_currency(report: Report, rates: Terms, given: str | None) -> str:
    sheets = [(terms.name, terms.currency) for terms in (rates, report.allocations) if terms]
    named = [(name, own) for name, own in [("--currency", (given or "").strip()), *sheets] if own]
    if not named:
        report.note("No currency is named, so the amounts have none. Add --currency.")
        return ""
    currency = named[0][1].upper() if len(named[0][1]) == 3 else named[0][1]
    for name, other in named[1:]:
        if _are_different(currency, other):
            raise UsageError(f"{named[0][0]} is in {currency}, and {name} in {other}.", "Use one currency.")
    return currency


def _are_different(currency: str, other: str) -> bool:
    """Many currencies share $, and so it agrees with any code but that of another sign."""
    codes = {"€": "EUR", "£": "GBP"}
    both = {codes.get(own, own.upper()) for own in (currency, other)}
    return len(both) > 1 and (all(map(str.isalpha, both)) or not both.isdisjoint(codes.values()))
