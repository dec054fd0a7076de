"""A report is a checked question, bound to the rows that answer it."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial
from typing import NamedTuple

from etl.metric import UNKNOWN, Kind
from etl.ranges import Range
from etl.report.asking.capacity import Capacity, Offer
from etl.report.asking.conditions import Condition
from etl.report.asking.keys import Keys
from etl.report.asking.sources import inner_sources
from etl.report.asking.terms import Terms
from etl.report.periods import AnyPeriod, period_before
from etl.report.resources import Resource
from etl.report.totalling.eras import Eras
from etl.report.totalling.finding import Summaries
from etl.report.totalling.offered import offered_totals, together, with_offered_series
from etl.report.totalling.series import Level, Levels, level_series
from etl.report.totalling.sums import Group, Measure
from etl.report.totalling.totals import Selected, Total, check_group_count
from etl.summaries.names import SOURCE
from etl.summaries.schema import Schema
from etl.summaries.selection import (
    EVERY_DOCUMENT,
    Above,
    Either,
    Every,
    Selection,
    groups_in,
    key_in,
)
from etl.window import Window

END = "end"


class Statistic(NamedTuple):
    name: str
    percentile: float | None
    """It is None for the mean, and for the level at the end."""


class Presentation(NamedTuple):
    """A presentation says which lines and columns to show, as the user typed it."""

    columns: Sequence[str] = ()
    sort: str | None = None
    top: int | None = None
    fill: bool = False


def measured_use(resource: Resource) -> str:
    """Name a resource's use in the rows that also say how much of their claims was measured."""
    return f"_measured_use.{resource.name}"


@dataclass(frozen=True)
class Report:
    summaries: Summaries
    rows: Selected
    span: Range
    zone: tzinfo
    period: AnyPeriod | None
    keys: list[str]
    """The report groups by these. `source` is among them wherever the rows are the collectors'."""
    known: Keys
    conditions: list[Condition]
    resources: list[Resource]
    counted: list[str]
    """These are the metrics that are not levels: totals, events and peaks."""
    distributions: list[str]
    """The statistics are taken of these too."""
    compared: Range | None
    statistics: list[Statistic]
    distinct: list[str]
    """The values of these keys are counted."""
    capacity: Capacity | None
    rates: Terms | None
    allocations: Terms | None
    outer_of: dict[str, str]
    """A source that runs inside another has that one here."""
    layout: Presentation
    notes: list[str] = field(default_factory=list)
    """These say what to know before trusting the figures. Copies of a report share the list."""

    @property
    def schema(self) -> Schema:
        return self.summaries.schema

    @property
    def metrics(self) -> list[str]:
        return [*(metric for resource in self.resources for metric in resource.metrics), *self.counted]

    @property
    def measures(self) -> list[Measure]:
        kinds = self.schema.kinds
        return (
            [
                Measure(name, name, kinds.get(name, Kind.LEVEL), self._still_counting(name))
                for name in self.metrics
            ]
            + [
                Measure(measured_use(resource), resource.used, Kind.LEVEL, Above(resource.measured, 0))
                for resource in self.resources
                if resource.used and resource.measured
            ]
            + [Measure(name, name, Kind.AT_START) for name in self.distributions]
            + [
                Measure(field, field, Kind.DISTRIBUTION)
                for name in self.distributions
                for field in self.schema.distributions[name].values()
            ]
        )

    @property
    def terms(self) -> list[Terms]:
        """These are the files that give numbers for keys and dates."""
        return list(
            filter(None, (self.rates, self.allocations, self.capacity.terms if self.capacity else None))
        )

    @property
    def sources(self) -> list[str | None]:
        return sorted({grid.source for grid in self.rows.grids}, key=str)

    @property
    def own_keys(self) -> list[str]:
        """These are the keys that tell the groups of one source apart."""
        return [key for key in self.keys if key != self.schema.source_key]

    @property
    def where(self) -> str:
        return "; ".join(map(str, self.conditions))

    def note(self, *notes: str) -> None:
        self.notes.extend(note for note in notes if note not in self.notes)

    def source_of(self, group: Group) -> str | None:
        return group[self.keys.index(SOURCE)] if self.schema.source_key in self.keys else None

    def own_values(self, group: Group) -> Group:
        return tuple(
            value for key, value in zip(self.keys, group, strict=True) if key != self.schema.source_key
        )

    def allows(self, row: Mapping[str, str]) -> bool:
        """Say whether --where admits some keys' values. It does not judge the keys that are left out."""
        return all(own.allows(row[own.key]) for own in self.conditions if own.key in row)

    def eras(self, keys: Sequence[str]) -> Eras:
        """Say how the rows that --where admits fall into groups of some keys, at any time."""
        allowed = {
            condition.key: set(filter(condition.allows, self.known.values(condition.key)))
            for condition in self.conditions
            if condition.key not in self.schema.keys
        }
        changes = self.known.changes([*keys, *(condition.key for condition in self.conditions)])
        return Eras(changes, partial(self.known.grouping, keys, allowed))

    def totals(
        self, periods: Iterable[Range], keys: Sequence[str], names: Collection[str] | None = None
    ) -> Iterator[Total]:
        """Yield the sums of the measures that are among `names`, or of all."""
        measures = [measure for measure in self.measures if names is None or measure.name in names]
        if not (self.capacity and self.capacity.metrics & {measure.name for measure in measures}):
            return self.stored_totals(periods, keys, measures)
        for_rows, for_file = itertools.tee(periods)
        offered = offered_totals(self.offers(), for_file, keys, measures)
        return together(self.stored_totals(for_rows, keys, measures), offered)

    def stored_totals(
        self, periods: Iterable[Range], keys: Sequence[str], measures: list[Measure]
    ) -> Iterator[Total]:
        """Yield the sums of any measures, from the rows alone."""
        return self.eras(keys).totals(self.rows, periods, measures)

    def series(self, bins: Window, groups: Collection[Group], levels: Sequence[Level]) -> dict[Group, Levels]:
        """Return some levels in each bin, for groups of a report of one source."""
        found = level_series(self.rows, bins, self.eras(self.keys).by_start(self.span), groups, levels)
        given = {offer.metric for offer in self.offers()}
        for metric in (level[0] for level in levels if level[0] in given):
            found = with_offered_series(found, self.offers(), bins, self.keys, metric)
        return found

    def offers(self) -> Iterator[Offer]:
        """Yield the lines of --capacity that --where admits, each with a value for every key."""
        unknown, sources = dict.fromkeys(self.schema.keys, UNKNOWN), self.sources
        for offer in self.capacity.offers if self.capacity else ():
            for span in offer.span.cut(self.known.changes(self.known.names)):
                row = self.known.looked_up(unknown | offer.values, span.start)
                if self.allows(row) and (not self.schema.has_sources or row[SOURCE] in sources):
                    yield offer._replace(values=row, span=span)

    def groups(self) -> set[Group]:
        """Return every group that has a row, or some capacity, in the range."""
        offers = (own for own in self.offers() if own.span.overlap(self.span))
        return {group for _, group in self._members()} | {
            tuple(own.values[key] for key in self.keys) for own in offers
        }

    def over(self, span: Range) -> "Report":
        """Return the same question for another range."""
        return replace(self, span=span, rows=self.summaries.rows_in(span).matching(self.rows.wanted))

    def before(self, period: Range) -> Range:
        """Return what --compare sets one of the report's periods, or its whole range, against."""
        if self.period is None:
            return self.compared or period
        return period_before(period, self.period, self.zone)

    def of_source(self, source: str | None) -> "Report":
        if source is None:
            return self
        return replace(
            self,
            summaries=replace(self.summaries, of_sources=key_in(SOURCE, [source])),
            rows=replace(self.rows, grids=[grid for grid in self.rows.grids if grid.source == source]),
        )

    def of_every_source(self) -> "Report":
        """Undo `of_source`: take in all the sources that --where admits."""
        chosen = next((own.rows for own in self.conditions if own.key == SOURCE), EVERY_DOCUMENT)
        if len(self.sources) > 1 or self.summaries.of_sources == chosen:
            return self
        return replace(self, summaries=replace(self.summaries, of_sources=chosen)).over(self.span)

    def inner_sources(self) -> set[str]:
        """Name the sources whose work is counted by another that --where admits."""
        sources = self.known.values(SOURCE) if self.schema.has_sources else ()
        return inner_sources([source for source in sources if self.allows({SOURCE: source})], self.outer_of)

    def without_inner_sources(self) -> "Report":
        """Keep the sources that are different work, and so add up to what is charged."""
        if not (inner := self.inner_sources()):
            return self
        return replace(
            self,
            summaries=replace(self.summaries, of_sources=self.summaries.of_sources & ~key_in(SOURCE, inner)),
            rows=replace(self.rows, grids=[grid for grid in self.rows.grids if grid.source not in inner]),
        )

    def without_conditions(self) -> "Report":
        if not self.conditions:
            return self
        summaries = replace(self.summaries, of_sources=EVERY_DOCUMENT)
        return replace(self, summaries=summaries, rows=summaries.rows_in(self.span), conditions=[])

    def around(self, groups: Collection[Group]) -> "Report":
        """Return a report with fewer rows, but still all those of `groups`."""
        keys, members = self.eras(self.keys).stored_keys, self._members_of(groups)
        each_key = [key_in(key, (own[at] for own in members)) for at, key in enumerate(keys)]
        return replace(self, rows=self.rows.matching(Every(each_key)))

    def without(self, groups: Collection[Group]) -> "Report":
        members = self._members_of(groups)
        parts = [
            when & groups_in(keys, [own for own in members if group_of(own) in groups])
            for when, (keys, group_of) in self.eras(self.keys).by_start(self.span)
        ]
        offers = [own for own in self.offers() if tuple(own.values[key] for key in self.keys) not in groups]
        capacity = self.capacity and replace(self.capacity, offers=offers)
        return replace(self, rows=self.rows.matching(~Either(parts)), capacity=capacity)

    def _still_counting(self, metric: str) -> Selection | None:
        """Select the rows whose value of a metric is not replaced by that of --capacity, if any is."""
        if not self.capacity or metric not in self.capacity.metrics:
            return None
        return ~key_in(SOURCE, self.capacity.sources_of(metric)) if self.schema.has_sources else Either([])

    def _members_of(self, groups: Collection[Group]) -> Collection[Group]:
        if not self.known.lookups:
            return groups
        return [stored for stored, group in self._members() if group in groups]

    def _members(self) -> Iterator[tuple[Group, Group]]:
        """Yield each combination of stored values, with each group that it falls in."""
        groupings = [grouping for _, grouping in self.eras(self.keys).within(self.span)]
        found = self.rows.store.distinct(self.rows.selection, groupings[0].keys)
        for count, stored in enumerate(found, 1):
            check_group_count(count)
            groups = {grouping.group_of(stored) for grouping in groupings}
            yield from ((stored, group) for group in groups if group is not None)
