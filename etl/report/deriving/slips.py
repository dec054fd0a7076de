"""A slip is a place where a lookup, the rates or the allocations do not fit the rows.

A report that --where narrows may go to one PI, so these warnings then name nothing of anyone else's.
"""

from collections.abc import Iterator

from etl.metric import UNKNOWN
from etl.report.asking.lookups import Lookup
from etl.report.asking.names import list_some, offer_choices
from etl.report.asking.terms import Terms
from etl.report.report import Report
from etl.text import did_you_mean


def find_slips(report: Report) -> Iterator[str]:
    for terms in filter(None, (report.rates, report.allocations)):
        yield from _unknown_values(report, terms)
    for lookup in report.known.lookups if report.rows.grids else ():
        yield from _not_looked_up(report, lookup)


def _unknown_values(report: Report, terms: Terms) -> Iterator[str]:
    """A misspelt value would otherwise get the general rate, or seem to have spent nothing."""
    for key in terms.keys:
        values = report.known.values(key)
        strays = [term for term in terms.terms if key in term.values and term.values[key] not in values]
        if not strays:
            continue
        if report.conditions:
            lines = list_some(map(str, sorted(term.line for term in strays)))
            yield f"{terms.name}, line {lines}: no row has that {key}."
        else:
            named = list(dict.fromkeys(term.values[key] for term in strays))
            choices = offer_choices(named[0], values, "values")
            yield f"{terms.name} names {key} {list_some(named)}, which no row has. {choices}"


def _not_looked_up(report: Report, lookup: Lookup) -> Iterator[str]:
    keys, groups, missing = list(lookup.matched), set(), set()
    for era, group, _ in report.totals(report.span.cut(lookup.changes), keys, ()):
        groups.add(group)
        if set(group) != {UNKNOWN} and not lookup.entry(dict(zip(keys, group, strict=True)), era.start).line:
            missing.add(group)
    if missing:
        names = sorted(map(" / ".join, missing))
        hint = (
            "" if report.conditions else did_you_mean(names[0], map(" / ".join, lookup.table.keys() - groups))
        )
        when = " in some or all of the time" if missing & lookup.table.keys() else ""
        yield (
            f"{lookup.name} has no line for {' / '.join(keys)} {list_some(names)}{when}, "
            f'so their {" and ".join(lookup.added)} is "{UNKNOWN}".{hint}'
        )
