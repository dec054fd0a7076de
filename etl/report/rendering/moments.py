"""A chart's high points stand beneath it as text, since paper and a keyboard have no tooltip."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import NamedTuple

from etl.metric import Kind
from etl.ranges import Range
from etl.report.deriving.figure import Figure
from etl.report.deriving.peaks import Highest, highest
from etl.report.periods import describe_range
from etl.report.readable import count, fitting_unit
from etl.report.rendering.cards import PageView
from etl.report.resources import Resource


class Moment(NamedTuple):
    what: str
    amount: str
    when: str
    whose: str = ""


def of_resource(view: PageView, resource: Resource) -> Iterator[Moment]:
    unit, load = (view.unit.level, view.unit.size), resource.load_metrics
    waiting = resource.others.get("waiting")
    if resource.load_label != "waiting" and (found := highest(view.report, load)):
        what = "Highest level" if found.bin.seconds <= 3600 else "Highest mean"
        what += "" if view.is_plain else f" {resource.load_label}"
        yield from _told(view, what + ", in the busiest hour" * (found.bin.seconds == 3600), found, *unit)
        if found.bin.seconds < 3600:
            yield from _told(view, "Busiest hour", highest(view.report, load, hourly=True), *unit)
    if waiting:
        yield from _told(view, "Largest backlog", highest(view.report, (waiting,)), *unit)


def of_counted(view: PageView, figure: Figure) -> Iterator[Moment]:
    report, metrics = view.report, (figure.name,)
    if report.schema.kinds[figure.name] is Kind.PEAK:
        yield from _told(view, "Highest peak", highest(report, metrics), *view.unit_of(figure))
        return
    hour = highest(report, metrics, hourly=True)
    if found := hour or highest(report, metrics):
        unit = fitting_unit(view.label_of(figure.name).unit, found.value)
        yield from _told(view, "Busiest hour" if hour else "Most", found, *unit)


def _told(view: PageView, what: str, found: Highest | None, unit: str, size: float) -> Iterator[Moment]:
    if found and found.value > 0:
        whose = view.with_keys(found.group) if found.group and view.report.own_keys else ""
        when = describe_period(found.bin, view.report.zone)
        yield Moment(what, f"{count(found.value / size)} {unit}".strip(), when, whose)


def describe_period(period: Range, zone: tzinfo) -> str:
    start, end = describe_range(period, zone).split(" to ")
    if start[:10] == end[:10]:
        return f"{start} to {end[11:]}"
    if start[11:] == end[11:] == "00:00":
        last_day = datetime.fromtimestamp(period.end - 1, zone).date().isoformat()
        return last_day if last_day == start[:10] else f"{start[:10]} through {last_day}"
    return f"{start} to {end}"
