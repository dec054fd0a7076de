"""The groups of one source, ranked for each resource: what the table and the page both show."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from etl.cluster.queries import UNKNOWN
from etl.errors import UsageError
from etl.report.readable import Unit, amount, choose_unit, percent
from etl.report.report import Report
from etl.report.resources import Hours, Resource
from etl.report.totals import Group

MOST_RANKED = 20_000


class Figure(NamedTuple):
    label: str
    value: Callable[[Hours], float | None]
    is_share: bool = False
    is_status: bool = False
    needs_capacity: bool = False

    def text(self, hours: Hours) -> str:
        return (percent if self.is_share else amount)(self.value(hours))


@dataclass(frozen=True)
class Ranking:
    resource: Resource
    unit: Unit
    total: Hours
    groups: dict[Group, Hours]
    """Largest first, without those that have none of the resource."""
    undivided_by: str | None
    """A key that only claims have, as Slurm's account: a group then has no utilisation of its own."""

    @property
    def figures(self) -> list[Figure]:
        resource, size = self.resource, self.unit.size

        def stored(label: str, *metrics: str, is_status: bool = False) -> Figure:
            return Figure(label, lambda hours: sum(hours[m] for m in metrics) / size, is_status=is_status)

        def idle(hours: Hours) -> float | None:
            return None if (value := resource.idle(hours)) is None else value / size

        figures = [stored("offered", resource.offered)] if resource.offered else []
        figures += [stored("claimed", *resource.claimed)] if resource.claimed else []
        figures += [stored("used", resource.used)] if resource.used else []
        figures += [stored(label, metric) for label, metric in resource.others.items()]
        if resource.has_utilisation:
            figures += [] if "idle" in resource.others else [Figure("idle", idle, needs_capacity=True)]
            figures.append(Figure("utilisation", resource.utilisation, is_share=True, needs_capacity=True))
        figures += [stored(status, metric, is_status=True) for status, metric in resource.statuses.items()]
        if resource.has_goodput:
            figures.append(Figure("goodput", resource.goodput, is_share=True, is_status=True))
        return figures

    def applies_to_groups(self, figure: Figure) -> bool:
        return not (figure.needs_capacity and self.undivided_by)


def rank(report: Report) -> list[Ranking]:
    """For a report of one source. A resource that is zero throughout is left out."""
    groups: dict[Group, Hours] = {}
    for _, group, hours in report.totals([report.span], report.keys):
        groups[group] = hours
        if len(groups) > MOST_RANKED:
            raise UsageError(
                f"there are more than {MOST_RANKED:,} groups to rank.",
                "Use --format csv or json, give fewer --by keys, or narrow it with --where.",
            )
    total = add_up(groups.values(), report.metrics)
    rankings = list(_rankings(report, groups, total))
    for key in {ranking.undivided_by for ranking in rankings} - {None}:
        note = f"Capacity is not recorded by {key}, so idle time and utilisation are given only in total."
        report.notes.extend([] if note in report.notes else [note])
    return rankings


def add_up(parts: Iterable[Hours], metrics: Iterable[str]) -> Hours:
    total = dict.fromkeys(metrics, 0.0)
    for part in parts:
        for metric in total:
            total[metric] += part[metric]
    return total


def _rankings(report: Report, groups: dict[Group, Hours], total: Hours) -> Iterator[Ranking]:
    for whole in report.resources:
        if largest := max(abs(total[metric]) for metric in whole.metrics):
            resource = whole.narrowed(total)
            ranked = _largest_first(groups, resource)
            unit = choose_unit(resource.name, largest, report.span.seconds / 3600)
            yield Ranking(resource, unit, total, ranked, _undivided_by(report.keys, ranked, resource))


def _largest_first(groups: dict[Group, Hours], resource: Resource) -> dict[Group, Hours]:
    metrics = resource.metrics
    having = [group for group, hours in groups.items() if any(hours[metric] for metric in metrics)]
    having.sort(key=lambda group: (-resource.load(groups[group]), -groups[group][metrics[0]]))
    return {group: groups[group] for group in having}


def _undivided_by(keys: list[str], groups: dict[Group, Hours], resource: Resource) -> str | None:
    if resource.offered:
        for position, key in enumerate(keys):
            named = [hours for group, hours in groups.items() if group[position] != UNKNOWN]
            if named and not any(hours[resource.offered] for hours in named):
                return key
    return None
