"""A slip is a place where one of the user's files does not fit the rows.

A report that --where narrows may go to one PI, so these warnings then name nothing of anyone else's.
"""

from collections import defaultdict
from collections.abc import Iterator

from etl.metric import UNKNOWN, Kind
from etl.ranges import Range
from etl.report.asking.capacity import Capacity
from etl.report.asking.lookups import Lookup
from etl.report.asking.names import list_some, offer_choices
from etl.report.asking.terms import Terms
from etl.report.periods import describe_range
from etl.report.report import Report
from etl.report.resources import Resource
from etl.report.totalling.sums import Measure
from etl.summaries.names import SOURCE
from etl.text import did_you_mean


def find_slips(report: Report) -> Iterator[str]:
    for terms in report.terms:
        yield from _unknown_values(report, terms)
    for lookup in report.known.lookups if report.rows.grids else ():
        yield from _not_looked_up(report, lookup)
    for resource in report.resources if report.capacity and report.rows.grids else ():
        if report.capacity and resource.offered in report.capacity.metrics:
            yield from _without_capacity(report, report.capacity, resource)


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


def _without_capacity(report: Report, capacity: Capacity, resource: Resource) -> Iterator[str]:
    """Claims that no line of the file covers would make the utilisation too high."""
    name, offered = capacity.terms.name, resource.offered or ""
    if narrowing := report.known.stored_behind(own.key for own in report.conditions):
        every = [own for own in capacity.offers if own.metric == offered and own.span.overlap(report.span)]
        undivided = [key for key in narrowing if all(key not in own.values for own in every)]
        if every and undivided and not any(own.metric == offered for own in report.offers()):
            yield f"{name} does not divide {resource.name} by {undivided[0]}, so --where leaves no capacity."
            return
    keys = list(dict.fromkeys([*capacity.terms.keys, *filter(None, [report.schema.source_key])]))
    offers = [own for own in capacity.offers if own.metric == offered]
    pieces = report.span.cut(edge for own in offers for edge in own.span)
    measures = [Measure(metric, metric, Kind.LEVEL) for metric in (offered, *resource.claimed)]
    lacking: dict[str, list[Range]] = {}
    for piece, group, sums in report.stored_totals(pieces, keys, measures):
        row = dict(zip(keys, group, strict=True))
        if report.schema.has_sources and row[SOURCE] not in capacity.sources_of(offered):
            continue
        if sums.amounts[offered]:
            yield f"{name} takes the place of the rows' own {offered}."
        is_covered = any(own.span.overlap(piece) and own.values.items() <= row.items() for own in offers)
        if not is_covered and resource.load(sums.amounts) > resource.load(defaultdict(float, sums.doubt)):
            lacking.setdefault(" / ".join(row[key] for key in capacity.terms.keys), []).append(piece)
    if lacking:
        times = sorted(piece for own in lacking.values() for piece in own)
        whose = (
            f" with {' / '.join(capacity.terms.keys)} {list_some(sorted(lacking))}"
            if capacity.terms.keys
            else ""
        )
        yield (
            f"{name} has no capacity of {resource.name}{whose} for some or all of "
            f"{describe_range(Range(times[0].start, times[-1].end), report.zone)}. "
            "Those claims still count, so a utilisation that includes them is too high."
        )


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
