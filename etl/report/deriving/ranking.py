"""A ranking orders the groups of one source for one topic. The table and the page both show it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from etl.errors import UsageError
from etl.metric import UNKNOWN
from etl.report.deriving.catalogue import all_figures
from etl.report.deriving.choosing import chosen_figures
from etl.report.deriving.facts import add_facts, add_joint_facts
from etl.report.deriving.figure import Figure, Form, PeakTime, Topic
from etl.report.deriving.lines import Batch, Lines, batches, whole_range
from etl.report.deriving.ordering import (
    Order,
    asked_order,
    finish,
    largest_first,
    note_if_blank,
    rest_of,
    top_groups,
)
from etl.report.deriving.records import ESTIMATED, PERIOD, PERIOD_END, PERIOD_START
from etl.report.periods import Period, Slot, slots
from etl.report.report import Report
from etl.report.resources import Resource
from etl.report.totalling.sums import Group, Sums, add_up

MOST_RANKED = 20_000
MOST_PERIOD_LINES = 50_000


@dataclass(frozen=True)
class Ranking:
    topic: Topic
    resource: Resource | None
    """It leaves out metrics that are zero throughout."""
    figures: list[Figure]
    order: Order
    total: Sums
    groups: Lines
    """These are in order, without those that have nothing to show."""
    rest: Group | None
    """This is the last of the groups, if it stands for those that --top leaves out."""
    periods: Batch
    undivided_by: str | None
    """Only claims have this key, such as Slurm's account, so a group has no utilisation of its own."""

    def applies_to_groups(self, figure: Figure) -> bool:
        return not (figure.needs_capacity and self.undivided_by)


def rank(report: Report, *, with_periods: bool) -> list[Ranking]:
    """Rank a report of one source. A topic that is zero throughout is left out."""
    possible = all_figures(report, for_people=True)
    chosen = chosen_figures(report, possible, [*report.keys, PERIOD, PERIOD_START, PERIOD_END, ESTIMATED])
    asked_order(report, possible)
    whole = dict(sorted(whole_range(report, possible).items()))
    if len(whole) > MOST_RANKED and not report.layout.top:
        raise UsageError(
            f"there are more than {MOST_RANKED:,} groups to rank.",
            "Use --top, or --format csv or json; give fewer --by keys, or narrow it with --where.",
        )
    if not whole:
        return []
    periods = _by_period(report, possible) if with_periods and report.period else {}
    if report.period is not Period.HOUR_OF_WEEK:
        _add_up_money(whole, periods)
    ranker = _Ranker(report, whole, periods, chosen, possible)
    rankings = list(ranker.rankings())
    for key in {
        ranking.undivided_by for ranking in rankings if any(f.needs_capacity for f in ranking.figures)
    } - {None}:
        report.note(
            f"Capacity is not recorded by {key}, so idle time and utilisation are given only in total."
        )
    return rankings


def _by_period(report: Report, figures: Sequence[Figure]) -> Batch:
    periods: Batch = {}
    count = 0
    for batch in batches(report, figures):
        periods |= {slot: lines for slot, lines in batch.items() if lines}
        count += sum(map(len, batch.values()))
        if count > MOST_PERIOD_LINES:
            raise UsageError(
                f"the table would have more than {MOST_PERIOD_LINES:,} lines for each resource.",
                "Use --format csv or json, a longer --period, or fewer --by keys.",
            )
    return periods


def _add_up_money(whole: Lines, periods: Batch) -> None:
    """A group's cost is the sum of its periods' lines, so that no cent is rounded twice."""
    for group, sums in whole.items() if periods else ():
        for name in [name for name in sums.amounts if name.startswith("_cost")]:
            sums.amounts[name] = sum(
                lines[group].amounts[name] for lines in periods.values() if group in lines
            )


class _Ranker:
    def __init__(
        self, report: Report, whole: Lines, periods: Batch, chosen: list[Figure], possible: list[Figure]
    ) -> None:
        self._report, self._whole, self._periods, self._possible = report, whole, periods, possible
        self._undivided = replace(report, period=None)
        self._slot: Slot = next(slots(report.span, None, report.zone))
        self._total = add_up(whole.values())
        amounts = self._total.amounts
        earlier = self._total.earlier.amounts if self._total.earlier else {}
        seen = {name: abs(value) + abs(earlier.get(name, 0)) for name, value in amounts.items()}
        self._resources = {
            resource.name: resource.narrowed(seen)
            for resource in report.resources
            if any(seen[metric] for metric in resource.metrics)
        }
        narrowed = replace(report, resources=list(self._resources.values()))
        self._shown = chosen or list(filter(self._says_something, all_figures(narrowed, for_people=True)))

    def _says_something(self, figure: Figure) -> bool:
        """What has no rate, and how much was measured, matter only where something is missing."""
        resource = self._resources.get(figure.topic.name)
        if resource and figure.name == resource.measured:
            amounts = self._total.amounts
            return not math.isclose(amounts[figure.name], resource.load(amounts))
        if isinstance(figure.fact, PeakTime):
            peak = figure.fact.peak
            return any(peak not in sums.mixed and sums.peaks.get(peak) for sums in self._whole.values())
        if figure.name.startswith("ran_out."):
            return any(figure.value(sums) for sums in self._whole.values())
        return figure.in_tables and not (
            figure.name.startswith("unpriced.") and not figure.value(self._total)
        )

    def rankings(self) -> Iterator[Ranking]:
        report = self._report
        by_topic: dict[Topic, list[Figure]] = {}
        for figure in self._shown:
            if not figure.topic.is_resource or figure.topic.name in self._resources:
                by_topic.setdefault(figure.topic, []).append(figure)
        shown = [figure for figures in by_topic.values() for figure in figures]
        orders = {topic: asked_order(report, self._possible, topic) for topic in by_topic}
        sorted_by = [figure for order in orders.values() if order for figure in order.figures]
        # Without --top, every topic has the same lines, so one pass over the bins serves them all.
        leading = [figure for figures in by_topic.values() for figure in largest_first(figures).figures]
        for_all = [*(leading if report.layout.top else shown), *sorted_by]
        add_facts(self._undivided, {self._slot: self._whole}, for_all)
        if not report.layout.top:
            add_facts(report, self._periods, shown)
        add_joint_facts(
            self._undivided, {self._slot: self._total}, shown if report.own_keys or report.layout.top else []
        )
        for topic, figures in by_topic.items():
            if groups := self._having(figures):
                yield self._ranking(topic, figures, groups, orders[topic])

    def _having(self, figures: list[Figure]) -> Lines:
        """Return the groups that have something to show, ordered by the first figure to settle ties."""
        amounts = [figure for figure in figures if figure.form is not Form.SHARE] or figures
        is_chosen = bool(self._report.layout.columns)
        having = {
            group: sums
            for group, sums in self._whole.items()
            if any(figure.value(sums) for figure in amounts)
            or (is_chosen and self._has_any(figures[0], sums))
        }
        return {group: having[group] for group in Order(figures[0], True).sorted(having)}

    def _has_any(self, figure: Figure, sums: Sums) -> bool:
        resource = self._resources.get(figure.topic.name) if figure.topic.is_resource else None
        return resource is not None and any(sums.amounts[metric] for metric in resource.metrics)

    def _ranking(self, topic: Topic, figures: list[Figure], groups: Lines, asked: Order | None) -> Ranking:
        report, periods, rest = self._report, self._periods, None
        largest = largest_first(figures)
        order = asked or largest
        if asked and asked.figures and asked.figures[0].topic == topic:
            note_if_blank(report, asked, groups)
        resource = self._resources[topic.name] if topic.is_resource else None
        undivided_by = _undivided_by(report, groups, resource)
        ranked = {group: groups[group] for group in order.sorted(groups)}
        if report.layout.top:
            kept = top_groups(report, groups, order, largest)
            has_rest = len(kept) < len(groups)
            ranked = finish(self._undivided, {self._slot: ranked}, figures, kept)[self._slot]
            periods = finish(report, periods, figures, kept)
            rest = rest_of(report, report.sources[0]) if has_rest else None
        total = self._total
        if not report.own_keys:
            # The one group is the total, and also has what cannot be added up, such as a date.
            (total,) = self._whole.values()
            total.facts |= self._total.facts
        return Ranking(topic, resource, figures, order, total, ranked, rest, periods, undivided_by)


def _undivided_by(report: Report, groups: Lines, resource: Resource | None) -> str | None:
    if resource and resource.offered:
        for key in report.own_keys:
            position = report.keys.index(key)
            named = [sums for group, sums in groups.items() if group[position] != UNKNOWN]
            if named and not any(sums.amounts[resource.offered] for sums in named):
                return key
    return None
