"""The numbers behind the page's charts: a timeline and a heat map for each resource."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any

from etl.metric import Kind
from etl.ranges import Range
from etl.report.periods import CALENDAR, WEEKDAYS, Period, calendar, describe_range, hour_of_week_name, slots
from etl.report.rendering.view import View
from etl.report.report import Report
from etl.report.resources import Hours, Resource
from etl.report.totalling.sums import Group
from etl.timetext import format_duration

MOST_HEAT_ROWS = 50
_MOST_HEAT_COLUMNS = 400
_MOST_STEPS_ASKED_FOR = 2300
# These keep the page small whatever the number of sources and metrics.
_TIMELINE_VALUES = 100_000
_SHORT_RANGE = 2 * 86400
_LONGEST_LABEL = 100
_MOST_COUNTED_CHARTS = 8
_WEEK = 7 * 86400
# Past this, the hours of the week take long to fetch, so they are drawn only when asked for.
_LONGEST_FOR_WEEK = 14 * _WEEK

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
    wanted = _MOST_STEPS_ASKED_FOR if report.period in CALENDAR else 2 * _MOST_HEAT_COLUMNS
    timeline = _finest(report, max(min(wanted, affordable), 1))
    if report.period in CALENDAR and timeline.name != report.period:
        report.note(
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
    for period in CALENDAR[CALENDAR.index(report.period) if report.period in CALENDAR else 0 :]:
        periods = list(itertools.islice(calendar(span, period, report.zone), most + 1))
        if len(periods) <= most:
            return Steps(period, periods)
    return Steps("equal slice", span.slices(most))


def timelines(report: Report, views: list[View], steps: Steps) -> list[Chart]:
    """One for each resource, and then one for each total, event and peak."""
    resources = _with_resources(views)
    counted = report.counted[:_MOST_COUNTED_CHARTS]
    metrics = [*(metric for _, resource in resources for metric in resource.metrics), *counted]
    found = {
        period: sums.amounts | sums.peaks for period, _, sums in report.totals(steps.periods, [], metrics)
    }
    values = [found.get(period) for period in steps.periods]
    totals = {figure.name: (view, figure) for view in views for figure in view.ranking.figures}
    charts = [_timeline(view, resource, values) for view, resource in resources]
    for name in (name for name in counted if name in totals):
        view, figure = totals[name]
        what = "highest" if report.schema.kinds[name] is Kind.PEAK else "sum"
        what += " of any one group" if figure.is_lower_bound(view.ranking.total) else ""
        series = [_rounded(own, (name,), view) if own and name in own else None for own in values]
        chart = {
            "title": f"{name}, the {what} in each {steps.name}",
            "unit": view.unit.level,
            "isMean": False,
        }
        charts.append({**chart, "claimed": None, "hasRest": False, "areas": [], "lines": [[name, series]]})
    return charts


def _with_resources(views: list[View]) -> list[tuple[View, Resource]]:
    return [(view, view.ranking.resource) for view in views if view.ranking.resource]


def _timeline(view: View, resource: Resource, steps: Sequence[Hours | None]) -> Chart:
    def series(*metrics: str) -> list[float | None]:
        return [_rounded(hours, metrics, view) for hours in steps]

    unit, total = view.unit, view.ranking.total.amounts
    lines = {"offered": resource.offered, "used": resource.used, **resource.others}
    with_status = sum(total[metric] for metric in resource.statuses.values())
    return {
        "title": view.level_title,
        "unit": unit.level,
        "isMean": True,
        "claimed": series(*resource.claimed) if resource.claimed else None,
        "hasRest": bool(resource.claimed) and resource.load(total) > with_status * 1.001,
        "areas": [[status, series(metric)] for status, metric in resource.statuses.items()],
        "lines": [[label, series(metric)] for label, metric in lines.items() if metric],
    }


def heat_maps(report: Report, views: list[View], steps: Steps) -> list[Chart]:
    """One for each resource."""
    resources = _with_resources(views)
    shown = [
        [g for g in view.ranking.groups if g != view.ranking.rest][:MOST_HEAT_ROWS] for view, _ in resources
    ]
    wanted = {group for groups in shown for group in groups}
    parts = [_heat_metrics(view, resource) for view, resource in resources]
    metrics = [metric for load, capacity in parts for metric in (*load, *capacity)]
    cells: dict[tuple[Group, Range], Hours] = {
        (group, period): sums.amounts
        for period, group, sums in report.around(wanted).totals(
            steps.periods if wanted else [], report.keys, metrics
        )
        if group in wanted
    }

    def grid(view: View, groups: list[Group], summed: tuple[str, ...]) -> list[list[float | None]]:
        return [
            [_rounded(cells.get((group, period)), summed, view) for period in steps.periods]
            for group in groups
        ]

    return [
        {
            "unit": view.unit.level,
            "label": resource.load_label,
            "names": [(view.name(group) or "all")[:_LONGEST_LABEL] for group in groups],
            "load": grid(view, groups, load),
            "offered": grid(view, groups, capacity),
            "isShare": bool(capacity),
        }
        for (view, resource), groups, (load, capacity) in zip(resources, shown, parts, strict=True)
    ]


def weeks(report: Report, views: list[View]) -> list[Chart]:
    """For each resource, the mean load by weekday and hour; or none, if the range does not suit it."""
    is_fitting = _WEEK - 3600 <= report.span.seconds <= _LONGEST_FOR_WEEK
    is_sharp = all(grid.interval <= 3600 for grid in report.rows.grids)
    if report.period is not Period.HOUR_OF_WEEK and not (is_fitting and is_sharp):
        return []
    resources = _with_resources(views)
    loads = [metric for _, resource in resources for metric in resource.load_metrics]
    hours = calendar(report.span, Period.HOUR, report.zone)
    found = {part: sums.amounts for part, _, sums in report.totals(hours, [], loads)}
    parts = {slot.name: slot.parts for slot in slots(report.span, Period.HOUR_OF_WEEK, report.zone)}

    def mean(view: View, resource: Resource, own: tuple[Range, ...]) -> float | None:
        load = sum(resource.load(found[part]) for part in own if part in found) / view.unit.size
        return _short(load * 3600 / sum(part.seconds for part in own)) if own else None

    return [
        {
            "unit": view.unit.level,
            "days": WEEKDAYS,
            "levels": [
                [mean(view, resource, parts.get(hour_of_week_name(day, hour), ())) for hour in range(24)]
                for day in range(7)
            ],
        }
        for view, resource in resources
    ]


def _heat_metrics(view: View, resource: Resource) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The load, and the capacity that it is a share of, if groups have one."""
    if resource.offered and not view.ranking.undivided_by and resource.load_label != "offered":
        return resource.load_metrics, (resource.offered,)
    return resource.load_metrics, ()


def _rounded(hours: Hours | None, metrics: tuple[str, ...], view: View) -> float | None:
    if hours is None or not metrics:
        return None
    return _short(sum(hours[metric] for metric in metrics) / view.unit.size)


def _short(value: float) -> float:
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
