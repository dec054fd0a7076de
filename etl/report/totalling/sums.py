"""Sums are what one line of a report adds up to. Every figure is worked out from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from etl.metric import Kind
from etl.summaries.selection import Selection

Group = tuple[str, ...]
"""A group has one value for each of a report's keys."""

TRIFLE = 0.01
"""A figure is an estimate if splitting bins could have put it off by more than this share."""


class Measure(NamedTuple):
    """A measure is something that the cluster works out from the rows: as a rule, a metric."""

    name: str
    field: str
    kind: Kind
    """A distribution's buckets are of its kind. Most are empty, and a line leaves those out."""
    only: Selection | None = None
    """Only these rows count."""


@dataclass(slots=True)
class Sums:
    seconds: int
    """The line covers this much time."""
    amounts: dict[str, float]
    """These add up: resource-hours, totals, events and cents. Names that are not metrics begin with `_`."""
    peaks: dict[str, float] = field(default_factory=dict)
    """Each is the highest that any one row holds."""
    doubt: dict[str, float] = field(default_factory=dict)
    """An amount or a peak can be off by at most this much, because bins straddle the line's edges."""
    mixed: frozenset[str] = frozenset()
    """Several rows of one bin hold these peaks, so the true one may be higher than theirs."""
    facts: dict[str, float | date] = field(default_factory=dict)
    """These are what cannot be added up, such as a percentile."""
    earlier: "Sums | None" = None
    """This is the same line in the period before, if that has rows."""

    @classmethod
    def zero(cls, seconds: int, measures: Iterable[Measure]) -> "Sums":
        """Return the sums of a group that has no rows."""
        sums = cls(seconds, {})
        for measure in (own for own in measures if own.kind is not Kind.DISTRIBUTION):
            (sums.peaks if measure.kind is Kind.PEAK else sums.amounts)[measure.name] = 0.0
        return sums

    def is_estimate(self, name: str) -> bool:
        value = self.amounts.get(name) or self.peaks.get(name) or self.facts.get(name)
        return self.doubt.get(name, 0) > (TRIFLE * abs(value) if isinstance(value, int | float) else 0)

    def take_in(self, other: "Sums") -> None:
        """Add other sums, such as the same group's at another time. Each peak becomes the higher one."""
        for own, theirs in ((self.amounts, other.amounts), (self.doubt, other.doubt)):
            for name, value in theirs.items():
                own[name] = own.get(name, 0.0) + value
        for name, value in other.peaks.items():
            self.peaks[name] = max(value, self.peaks.get(name, value))
        self.mixed |= other.mixed


def add_up(groups: Iterable[Sums]) -> Sums:
    """Add up several groups over the same time, as one line. Their peaks are not added."""
    total, earlier = Sums(0, {}), []
    for sums in groups:
        total.mixed |= {name for name, peak in sums.peaks.items() if peak and total.peaks.get(name)}
        total.take_in(sums)
        total.seconds = sums.seconds
        earlier += [sums.earlier] if sums.earlier else []
    total.earlier = add_up(earlier) if earlier else None
    return total
