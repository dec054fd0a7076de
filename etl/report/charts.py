"""The numbers behind the page's charts: a timeline and a heat map for each resource."""

import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any

from etl.report import queries
from etl.report.periods import Period, Range, calendar, describe_range
from etl.report.ranking import Ranking
from etl.report.readable import group_name
from etl.report.report import Report
from etl.report.resources import Hours
from etl.report.totals import Group
from etl.timetext import format_duration

MOST_HEAT_ROWS = 50
_MOST_HEAT_COLUMNS = 400
_MOST_STEPS_ASKED_FOR = 2300
# These keep the page small whatever the number of sources and metrics.
_TIMELINE_VALUES = 100_000
_SHORT_RANGE = 2 * 86400
_LONGEST_LABEL = 100

Chart = dict[str, Any]


@dataclass(frozen=True)
class Steps:
    name: str
    """Such as "hour" or "20m bin"."""
    periods: list[Range]

    def axis(self, zone: tzinfo) -> Chart:
        """Edges are in the zone's wall time, since the chart library knows no zones."""
        edges = [_wall_time(self.periods[0].start, zone)]
        for period in self.periods:
            # An hour that a clock change repeats gets half its width, so that time still runs forward.
            edges.append(max(_wall_time(period.end, zone), edges[-1] + (period.seconds + 1) // 2))
        return {
            "edges": edges,
            "hours": [period.seconds / 3600 for period in self.periods],
            "labels": [_label(period, zone) for period in self.periods],
        }


def choose_steps(report: Report) -> tuple[Steps, Steps]:
    """For the timeline and for the heat map: the period asked for, or else the finest that stays legible."""
    affordable = _TIMELINE_VALUES // (len(report.metrics) * max(len(report.sources), 1))
    wanted = _MOST_STEPS_ASKED_FOR if report.period else 2 * _MOST_HEAT_COLUMNS
    timeline = _finest(report, max(min(wanted, affordable), 1))
    if report.period and timeline.name != report.period:
        report.notes.append(
            f"The charts go by {timeline.name}: by {report.period} they would be too dense. "
            "The csv and json formats have no such limit."
        )
    is_legible = len(timeline.periods) <= _MOST_HEAT_COLUMNS
    return timeline, timeline if is_legible else _finest(report, _MOST_HEAT_COLUMNS)


def _finest(report: Report, most: int) -> Steps:
    span = report.span
    interval = max((grid.interval for grid in report.rows.grids), default=3600)
    if not report.period and interval < 3600 and span.seconds <= min(_SHORT_RANGE, (most - 1) * interval):
        inner = range(span.start // interval * interval + interval, span.end, interval)
        bins = itertools.starmap(Range, itertools.pairwise([span.start, *inner, span.end]))
        return Steps(f"{format_duration(interval)} bin", list(bins))
    choices = list(Period)
    for period in choices[choices.index(report.period or Period.HOUR) :]:
        periods = list(itertools.islice(calendar(span, period, report.zone), most + 1))
        if len(periods) <= most:
            return Steps(period, periods)
    return Steps("equal slice", span.slices(most))


def timelines(report: Report, rankings: list[Ranking], steps: Steps) -> list[Chart]:
    metrics = [metric for ranking in rankings for metric in ranking.resource.metrics]
    found = {period: hours for period, _, hours in report.totals(steps.periods, [], metrics)}
    return [_timeline(ranking, [found.get(period) for period in steps.periods]) for ranking in rankings]


def _timeline(ranking: Ranking, steps: list[Hours | None]) -> Chart:
    resource = ranking.resource

    def series(*metrics: str) -> list[float | None]:
        return [_rounded(hours, metrics, ranking) for hours in steps]

    areas = [[status, series(metric)] for status, metric in resource.statuses.items()]
    lines = {"offered": resource.offered, "used": resource.used, **resource.others}
    with_status = sum(ranking.total[metric] for metric in resource.statuses.values())
    return {
        "unit": ranking.unit.level,
        "claimed": series(*resource.claimed) if resource.claimed else None,
        "hasRest": bool(resource.claimed) and resource.load(ranking.total) > with_status * 1.001,
        "areas": areas,
        "lines": [[label, series(metric)] for label, metric in lines.items() if metric],
    }


def heat_maps(report: Report, rankings: list[Ranking], steps: Steps) -> list[Chart]:
    shown = [list(ranking.groups)[:MOST_HEAT_ROWS] for ranking in rankings]
    wanted = {group for groups in shown for group in groups}
    filters = [
        queries.key_in(report.schema.keys[key], (group[position] for group in wanted))
        for position, key in enumerate(report.keys)
    ]
    parts = [_heat_metrics(ranking) for ranking in rankings]
    metrics = list(dict.fromkeys(metric for load, capacity in parts for metric in (*load, *capacity)))
    cells: dict[tuple[Group, Range], Hours] = {
        (group, period): hours
        for period, group, hours in report.matching(*filters).totals(steps.periods, report.keys, metrics)
        if group in wanted
    }

    def grid(ranking: Ranking, groups: list[Group], summed: tuple[str, ...]) -> list[list[float | None]]:
        return [
            [_rounded(cells.get((group, period)), summed, ranking) for period in steps.periods]
            for group in groups
        ]

    return [
        {
            "unit": ranking.unit.level,
            "label": ranking.resource.load_label,
            "names": [(group_name(group) or "all")[:_LONGEST_LABEL] for group in groups],
            "load": grid(ranking, groups, load),
            "offered": grid(ranking, groups, capacity),
            "isShare": bool(capacity),
        }
        for ranking, groups, (load, capacity) in zip(rankings, shown, parts, strict=True)
    ]


def _heat_metrics(ranking: Ranking) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The load, and the capacity that it is a share of, if groups have one."""
    resource = ranking.resource
    if resource.offered and not ranking.undivided_by and resource.load_label != "offered":
        return resource.load_metrics, (resource.offered,)
    return resource.load_metrics, ()


def _rounded(hours: Hours | None, metrics: tuple[str, ...], ranking: Ranking) -> float | None:
    if hours is None or not metrics:
        return None
    value = sum(hours[metric] for metric in metrics) / ranking.unit.size
    return round(value) if abs(value) >= 1000 or not value else float(f"{value:.4g}")


def _wall_time(instant: int, zone: tzinfo) -> int:
    return int(datetime.fromtimestamp(instant, zone).replace(tzinfo=UTC).timestamp())


def _label(period: Range, zone: tzinfo) -> str:
    start, end = describe_range(period, zone).split(" to ")
    if start[:10] == end[:10]:
        return f"{start} to {end[11:]}"
    if start[11:] == end[11:] == "00:00":
        last_day = datetime.fromtimestamp(period.end - 1, zone).date().isoformat()
        return last_day if last_day == start[:10] else f"{start[:10]} through {last_day}"
    return f"{start} to {end}"
