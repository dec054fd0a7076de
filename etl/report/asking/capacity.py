"""A file of capacity says what was offered, where the records do not.

Each of its lines counts as a row that has the line's keys, and no others, for as long as the line holds.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.asking.files import GivenRows
from etl.report.asking.keys import Keys
from etl.report.asking.sources import inner_sources
from etl.report.asking.terms import Term, Terms, find_charges, read_terms
from etl.report.resources import Resource
from etl.summaries.names import SOURCE

_CAPACITY = ("capacity", "offered", "count", "size", "amount")


class Offer(NamedTuple):
    metric: str
    values: dict[str, str]
    span: Range
    level: float
    """It is in the stored unit."""


@dataclass(frozen=True)
class Capacity:
    terms: Terms
    offers: list[Offer]

    @property
    def metrics(self) -> set[str]:
        return {offer.metric for offer in self.offers}

    def sources_of(self, metric: str) -> set[str]:
        return {own.values[SOURCE] for own in self.offers if own.metric == metric and SOURCE in own.values}


def read_capacity(
    given: Path | GivenRows, keys: Keys, resources: list[Resource], now: int, zone: tzinfo
) -> Terms:
    loaded = [resource for resource in resources if resource.load_label not in ("offered", "waiting")]
    names = {resource.name for resource in loaded}
    charges = [charge for charge in find_charges(loaded, {}) if charge.name in names]
    terms = read_terms(given, "--capacity", _CAPACITY, keys, charges, 0, now, zone)
    _check_parts(terms)
    return terms


def with_capacity(resource: Resource, terms: Terms) -> Resource:
    """A resource that the file names is offered, and whatever load it has is what was claimed of that."""
    if all(charge.name != resource.name for charge in terms.charges):
        return resource
    load = resource.load_metrics
    return replace(
        resource,
        offered=resource.offered or f"offered.{resource.name}",
        claimed=load,
        used=None if resource.used in load else resource.used,
        others={label: metric for label, metric in resource.others.items() if metric not in load},
    )


def bind_capacity(terms: Terms, resources: Sequence[Resource], sources: Collection[str]) -> Capacity:
    """Make offers of the lines about `resources`. `sources` are those that have rows, if rows have any."""
    offered = {resource.name: resource.offered for resource in resources}
    outer = sorted(set(sources) - inner_sources(sources, {}))
    offers = []
    for term in (term for term in terms.terms if offered.get(term.charge.name)):
        if len(outer) > 1 and SOURCE not in term.values:
            raise UsageError(
                f"{terms.name}, line {term.line}: this may be the capacity of {' or of '.join(outer)}.",
                'Give the file a column "source", or choose one with --where source=NAME.',
            )
        values = ({SOURCE: outer[0]} if outer else {}) | term.values
        offers.append(
            Offer(offered[term.charge.name] or "", values, term.span, term.number * term.charge.size)
        )
    return Capacity(terms, offers)


def _check_parts(terms: Terms) -> None:
    """Lines add up, so one for the whole cannot stand beside one for a part."""
    by_keys: dict[tuple[str, ...], list[Term]] = {}
    for term in terms.terms:
        by_keys.setdefault(tuple(term.values), []).append(term)
    for some, others in itertools.combinations(by_keys.values(), 2):
        for one, other in itertools.product(some, others):
            shared = one.values.keys() & other.values.keys()
            is_apart = any(one.values[key] != other.values[key] for key in shared)
            if one.charge == other.charge and one.span.overlap(other.span) and not is_apart:
                raise UsageError(
                    f"{terms.name}: lines {one.line} and {other.line} may count the same {one.charge.name}.",
                    "The lines are added up. Fill in the same keys on both, or remove the one for the whole.",
                )
