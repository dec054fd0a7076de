"""These functions find the numbers behind the page's charts: each resource's timeline and heat map."""

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from etl.metric import Kind
from etl.ranges import Range
from etl.report.deriving.figure import Figure
from etl.report.periods import CALENDAR, WEEKDAYS, AnyPeriod, Period, calendar, hour_of_week_name, slots
from etl.report.readable import duration, fitting_unit, with_unit
from etl.report.rendering import moments
from etl.report.rendering.cards import MEAN_WAIT, PageView
from etl.report.rendering.moments import describe_period
from etl.report.rendering.view import View
from etl.report.report import Report
from etl.report.resources import Hours, Resource
from etl.report.totalling.sums import Group, Sums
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

_WAIT_UNITS = [("hours", 3600), ("minutes", 60), ("seconds", 1)]

Chart = dict[str, Any]


class Timeline(NamedTuple):
    title: str
    chart: Chart
    moments: list[moments.Moment]


@dataclass(frozen=True)
class Steps:
    name: str
    """This is a name such as "hour" or "20m bin"."""
    periods: list[Range]
    zone: tzinfo

    def axis(self) -> Chart:
        """Edges are in the zone's wall time, since the chart library knows no zones."""
        edges = [_wall_time(self.periods[0].start, self.zone)]
        for period in self.periods:
            # An hour that a clock change repeats gets half its width, so that time still runs forward.
            edges.append(max(_wall_time(period.end, self.zone), edges[-1] + (period.seconds + 1) // 2))
        return {
            "edges": edges,
            "hours": [period.seconds / 3600 for period in self.periods],
            "labels": [describe_period(period, self.zone) for period in self.periods],
        }


def choose_steps(report: Report) -> tuple[Steps, Steps]:
    """Choose the timeline's and the heat map's steps: the period asked for, or else the finest legible."""
    affordable = _TIMELINE_VALUES // max(len(report.metrics) * len(report.sources), 1)
    is_asked_for = report.period not in (None, Period.HOUR_OF_WEEK)
    wanted = _MOST_STEPS_ASKED_FOR if is_asked_for else 2 * _MOST_HEAT_COLUMNS
    timeline = _finest(report, max(min(wanted, affordable), 1))
    if is_asked_for and timeline.name != report.period:
        report.note(
            f"The charts go by {timeline.name}: by {report.period} they would be too dense. "
            "The csv and json formats have no such limit."
        )
    is_legible = len(timeline.periods) <= _MOST_HEAT_COLUMNS
    return timeline, timeline if is_legible else _finest(report, _MOST_HEAT_COLUMNS)


def _finest(report: Report, most: int) -> Steps:
    span = report.span
    interval = max((grid.interval for grid in report.rows.grids), default=3600)
    suits_bins = span.seconds <= _SHORT_RANGE if interval < 3600 else 3600 < interval < 86400
    if not report.period and suits_bins and span.seconds <= (most - 1) * interval:
        inner = range(span.start // interval * interval + interval, span.end, interval)
        bins = itertools.starmap(Range, itertools.pairwise([span.start, *inner, span.end]))
        return Steps(f"{format_duration(interval)} bin", list(bins), report.zone)
    for period in _candidates(report.period, interval):
        periods = list(itertools.islice(calendar(span, period, report.zone), most + 1))
        if len(periods) <= most:
            return Steps(period, periods, report.zone)
    return Steps("equal slice", span.slices(most), report.zone)


def _candidates(asked: AnyPeriod | None, interval: int) -> Sequence[AnyPeriod]:
    """Return the period that was asked for, and then those to fall back on."""
    if asked in CALENDAR:
        return CALENDAR[CALENDAR.index(asked) :]
    # Longer bins cannot tell one hour from the next.
    usual = CALENDAR if interval <= 3600 else CALENDAR[CALENDAR.index(Period.DAY) :]
    return usual if asked is None or asked is Period.HOUR_OF_WEEK else [asked, *usual]


def timelines(report: Report, views: list[PageView], steps: Steps) -> list[Timeline]:
    """A queue's wait comes first, then each resource, and then each total, event and peak."""
    resources = _with_resources(views)
    by_name = {figure.name: (view, figure) for view in views for figure in view.figures}
    counted = [by_name[name] for name in report.counted if name in by_name][:_MOST_COUNTED_CHARTS]
    waits = [by_name[MEAN_WAIT]] if MEAN_WAIT in by_name else []
    metrics = [metric for _, resource in resources for metric in resource.metrics]
    metrics += [metric for _, figure in (*waits, *counted) for metric in figure.draws_on]
    found = {period: sums for period, _, sums in report.totals(steps.periods if metrics else [], [], metrics)}
    lines = [found.get(period) for period in steps.periods]
    of_waits = [_wait_timeline(figure, steps, lines) for _, figure in waits]
    of_resources = [_resource_timeline(view, resource, lines) for view, resource in resources]
    of_counted = [_counted_timeline(view, figure, steps, lines) for view, figure in counted]
    return (
        of_waits + of_resources + of_counted if views[0].is_of_queue else of_resources + of_waits + of_counted
    )


def _with_resources(views: list[PageView]) -> list[tuple[PageView, Resource]]:
    return [(view, view.ranking.resource) for view in views if view.ranking.resource]


def _resource_timeline(view: PageView, resource: Resource, steps: Sequence[Sums | None]) -> Timeline:
    def series(*metrics: str) -> list[float | None]:
        return [_rounded(sums.amounts if sums else None, metrics, view) for sums in steps]

    total = view.ranking.total.amounts
    lines = {"offered": resource.offered, "used": resource.used, **resource.others}
    with_status = sum(total[metric] for metric in resource.statuses.values())
    chart = {
        "unit": view.unit.level,
        "isMean": True,
        "claimed": series(*resource.claimed) if resource.claimed else None,
        "hasRest": bool(resource.claimed) and resource.load(total) > with_status * 1.001,
        "areas": [[status, series(metric)] for status, metric in resource.statuses.items()],
        "lines": [["mean" if view.is_plain else label, series(own)] for label, own in lines.items() if own],
    }
    return Timeline(view.level_title, chart, list(moments.of_resource(view, resource)))


def _wait_timeline(figure: Figure, steps: Steps, lines: Sequence[Sums | None]) -> Timeline:
    waits = _values(figure, lines)
    longest = max((wait for wait in waits if wait is not None), default=0)
    unit, size = next((own for own in _WAIT_UNITS if longest >= 3 * own[1]), _WAIT_UNITS[-1])
    title = f"Mean wait in {unit}, of the jobs that started in each {steps.name}"
    chart = _one_line(figure.label, unit, size, waits)
    if not longest:
        return Timeline(title, chart, [])
    when = describe_period(steps.periods[waits.index(longest)], steps.zone)
    return Timeline(title, chart, [moments.Moment("Longest mean wait", duration(longest), when)])


def _counted_timeline(view: PageView, figure: Figure, steps: Steps, lines: Sequence[Sums | None]) -> Timeline:
    is_peak, values = view.report.schema.kinds[figure.name] is Kind.PEAK, _values(figure, lines)
    unit, size = view.unit_of(figure)
    if not view.ranking.resource:
        unit, size = fitting_unit(view.label_of(figure.name).unit, max(abs(own or 0) for own in values))
    name = (
        view.label_of(figure.name).text or view.heading(figure)
        if view.ranking.resource
        else view.wording(figure)
    )
    chart = _one_line(name, unit, size, values)
    if is_peak and view.report.own_keys:
        chart["holders"] = _holders(view, figure.name, steps, values)
    what = "highest" if is_peak else "sum"
    what += f" of any one {view.one_group}" if figure.is_lower_bound(view.ranking.total) else ""
    title = f"{with_unit(name, unit)}, the {what} in each {steps.name}"
    return Timeline(title, chart, list(moments.of_counted(view, figure)))


def _values(figure: Figure, lines: Sequence[Sums | None]) -> list[float | None]:
    values = (figure.value(sums) if sums else None for sums in lines)
    return [value if isinstance(value, int | float) else None for value in values]


def _one_line(name: str, unit: str, size: float, values: Sequence[float | None]) -> Chart:
    series = [None if value is None else _short(value / size) for value in values]
    return {"unit": unit, "isMean": False, "claimed": None, "areas": [], "lines": [[name, series]]}


def _holders(view: PageView, peak: str, steps: Steps, highest: Sequence[float | None]) -> list[str | None]:
    """Name the group that held each step's peak, if it is among those with the highest peaks of all."""
    report, groups = view.report, view.ranking.groups
    named = (group for group in groups if group != view.ranking.rest)
    likely = heapq.nlargest(MOST_HEAT_ROWS, named, key=lambda group: groups[group].peaks.get(peak, 0))
    to_reach = dict(zip(steps.periods, highest, strict=True))
    holders: dict[Range, str] = {}
    for period, group, sums in report.around(likely).totals(steps.periods, report.keys, [peak]):
        if to_reach[period] and sums.peaks.get(peak) == to_reach[period]:
            holders.setdefault(period, view.with_keys(group)[:_LONGEST_LABEL])
    return [holders.get(period) for period in steps.periods]


def heat_maps(report: Report, views: list[PageView], steps: Steps) -> list[Chart]:
    """Return one heat map for each resource."""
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
            "label": "mean" if view.is_plain else resource.load_label,
            "names": [(view.name(group) or "all")[:_LONGEST_LABEL] for group in groups],
            "load": grid(view, groups, load),
            "offered": grid(view, groups, capacity),
            "isShare": bool(capacity),
        }
        for (view, resource), groups, (load, capacity) in zip(resources, shown, parts, strict=True)
    ]


def weeks(report: Report, views: list[PageView]) -> list[Chart]:
    """Return each resource's mean load by weekday and hour, or nothing if the range does not suit that."""
    is_fitting = _WEEK - 3600 <= report.span.seconds <= _LONGEST_FOR_WEEK
    is_sharp = all(grid.interval <= 3600 for grid in report.rows.grids)
    if report.period is not Period.HOUR_OF_WEEK and not (is_fitting and is_sharp):
        return []
    resources = _with_resources(views)
    loads = [metric for _, resource in resources for metric in resource.load_metrics]
    hours = calendar(report.span, Period.HOUR, report.zone)
    found = {part: sums.amounts for part, _, sums in report.totals(hours if loads else [], [], loads)}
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
    """Return the metrics of the load, and of the capacity that it is a share of, if groups have one."""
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
