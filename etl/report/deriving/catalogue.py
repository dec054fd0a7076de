"""The catalogue has every figure that a report can give."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from etl.errors import UsageError
from etl.metric import Kind
from etl.report.deriving.allocations import allocation_figures
from etl.report.deriving.costs import cost_figures
from etl.report.deriving.distributions import DISTRIBUTIONS, distribution_figures
from etl.report.deriving.figure import (
    Block,
    Distinct,
    Ending,
    Fact,
    Figure,
    Form,
    PeakTime,
    Percentile,
    Topic,
    Value,
)
from etl.report.report import END, Report, Statistic, measured_use
from etl.report.resources import (
    ENERGY,
    METERED,
    METERED_AMONG,
    SECONDS_WAITED,
    STARTED_JOBS,
    UNKNOWN_WAITS,
    Resource,
    ratio,
)
from etl.report.totalling.sums import Sums

COUNTED = Topic("Totals and peaks")
_ACTIVE = Topic("Active")


def all_figures(report: Report, *, for_people: bool = False) -> list[Figure]:
    """Return the figures in the order of a table's columns. `for_people` is for the table and the page."""
    figures: list[Figure] = []
    peaks = [name for name in report.counted if report.schema.kinds[name] is Kind.PEAK]
    for resource in report.resources:
        figures += _resource_figures(resource, for_people)
        figures += _statistics(report, resource)
        for name in [name for name in peaks if name.endswith(f".{resource.name}")]:
            label = name.removesuffix(f".{resource.name}").replace(".", " ")
            figures += _peak(name, label, _topic(resource), Form.LEVEL)
            peaks.remove(name)
    figures += _counted_figures(report, peaks)
    figures += distribution_figures(report)
    figures += map(_distinct, report.distinct)
    costs, allocations = list(cost_figures(report)), list(allocation_figures(report))
    if taken := {figure.name for figure in costs + allocations} & {*report.schema.metrics, *report.keys}:
        raise UsageError(
            f'the rows have a field "{min(taken)}", which --rates or --allocations would add too.',
            "Rename the field in the profile.",
        )
    figures += costs
    if report.compared:
        figures += [
            change for figure in figures if figure.form is not Form.TIME for change in _changes(figure)
        ]
    figures += allocations
    # A profile's own metric keeps its name.
    own = {*report.schema.metrics, *report.keys}
    return [figure for figure in figures if figure.name not in own or figure.draws_on == (figure.name,)]


def _topic(resource: Resource) -> Topic:
    return Topic(resource.name, is_resource=True)


def _summed(metrics: tuple[str, ...]) -> Callable[[Sums], float]:
    if len(metrics) == 1:
        return lambda sums: sums.amounts[metrics[0]]
    return lambda sums: sum(sums.amounts[metric] for metric in metrics)


def _mean(metrics: tuple[str, ...], sums: Sums) -> float:
    return sum(sums.amounts[metric] for metric in metrics) * 3600 / sums.seconds


def _levels(resource: Resource) -> dict[str, tuple[str, ...]]:
    """Return the metrics behind each of a resource's headings, but for its statuses."""
    named = {"used": resource.used, **resource.others}
    levels = {"offered": (resource.offered,)} if resource.offered else {}
    claims = {"claimed": resource.claimed} if resource.claimed else {}
    return {**levels, **claims, **{label: (metric,) for label, metric in named.items() if metric}}


def _column(resource: Resource, label: str, metrics: tuple[str, ...]) -> str:
    return (
        metrics[0]
        if len(metrics) == 1 and metrics[0] not in resource.statuses.values()
        else f"{label}.{resource.name}"
    )


def _resource_figures(resource: Resource, for_people: bool) -> Iterator[Figure]:
    topic = _topic(resource)

    def derived(label: str, form: Form, value: Callable[[Sums], Value], *draws_on: str) -> Figure:
        return Figure(f"{label}.{resource.name}", label, topic, form, value, draws_on)

    for label, metrics in _levels(resource).items():
        name = _column(resource, label, metrics)
        figure = Figure(name, label, topic, Form.HOURS, _summed(metrics), metrics, in_records=name in metrics)
        if label == "used" and resource.claimed:
            figure = _unless_unmeasured(figure, resource, everywhere=for_people)
        yield replace(figure, is_main=label == resource.load_label)
    if waiting := resource.others.get("waiting"):
        yield derived("backlog", Form.LEVEL, partial(_mean, (waiting,)), waiting)
    if resource.offered and resource.claimed:
        both = (resource.offered, *resource.claimed)
        for figure in (
            derived("idle", Form.HOURS, lambda sums: resource.idle(sums.amounts), *both),
            derived("utilisation", Form.SHARE, lambda sums: resource.utilisation(sums.amounts), *both),
        ):
            yield replace(figure, needs_capacity=True)
    for status, metric in resource.statuses.items():
        yield Figure(metric, status, topic, Form.HOURS, _summed((metric,)), (metric,), Block.OUTCOMES)
    if resource.has_goodput:
        both = (resource.statuses["finished"], *resource.claimed)
        figure = derived("goodput", Form.SHARE, lambda sums: resource.goodput(sums.amounts), *both)
        yield replace(figure, block=Block.OUTCOMES)
    if measured := resource.measured:
        use = measured_use(resource)

        def waste(sums: Sums) -> float | None:
            return sums.amounts[measured] - sums.amounts[use] if sums.amounts[measured] else None

        for figure in (
            Figure(measured, "measured", topic, Form.HOURS, _summed((measured,)), (measured,)),
            derived("waste", Form.HOURS, waste, measured, use),
            derived(
                "efficiency", Form.SHARE, lambda s: ratio(s.amounts[use], s.amounts[measured]), measured, use
            ),
        ):
            yield replace(figure, block=Block.EFFICIENCY)


def _unless_unmeasured(used: Figure, resource: Resource, *, everywhere: bool) -> Figure:
    """Make the use blank where there are claims, and none was measured.

    Without `measured.R`, a zero only probably means that: tables leave it blank, and records keep it.
    """
    if not resource.measured and not everywhere:
        return used
    signs = (*used.draws_on, *filter(None, [resource.measured]))

    def value(sums: Sums) -> Value:
        is_known = any(sums.amounts[name] for name in signs) or not resource.load(sums.amounts)
        return used.value(sums) if is_known else None

    return replace(used, value=value, also_needs=(*signs, *resource.claimed))


def _statistics(report: Report, resource: Resource) -> Iterator[Figure]:
    usual = _levels(resource)
    statuses = {status: (metric,) for status, metric in resource.statuses.items()}
    for label, metrics in (usual | statuses).items():
        column = metrics[0] if label in statuses else _column(resource, label, metrics)
        is_load = label == resource.load_label
        for statistic in report.statistics:
            name = f"{statistic.name}.{column}"
            fact = _fact_behind(statistic, name, metrics)
            figure = Figure(
                name,
                statistic.name if is_load else f"{statistic.name} {label}",
                _topic(resource),
                Form.LEVEL,
                partial(_fact, name) if fact else partial(_mean, metrics),
                metrics,
                Block.LEVELS,
                in_records=label in usual,
                in_tables=is_load,
                fact=fact,
            )
            is_use = label == "used" and resource.claimed
            yield _unless_unmeasured(figure, resource, everywhere=True) if is_use else figure
            if statistic.name == "max":
                yield _time_of(figure, Percentile(f"when.{name}", 100.0, metrics, is_time=True))


def _fact_behind(statistic: Statistic, name: str, metrics: tuple[str, ...]) -> Fact | None:
    if statistic.name == END:
        return Ending(name, metrics)
    return None if statistic.percentile is None else Percentile(name, statistic.percentile, metrics)


def _fact(name: str, sums: Sums) -> Value:
    return sums.facts.get(name)


def _time_of(peak: Figure, fact: Fact) -> Figure:
    value = partial(_fact, fact.name)
    return replace(
        peak,
        name=fact.name,
        label=f"{peak.label} at",
        form=Form.TIME,
        value=value,
        fact=fact,
        falls_short=None,
    )


def _peak(name: str, label: str, topic: Topic, form: Form) -> list[Figure]:
    block = Block.LEVELS if topic.is_resource else Block.MAIN
    peak = Figure(
        name,
        label,
        topic,
        form,
        lambda s: s.peaks.get(name),
        (name,),
        block,
        falls_short=lambda s: name in s.mixed,
    )
    return [peak, _time_of(peak, PeakTime(f"when.{name}", name))]


def _distinct(key: str) -> Figure:
    name = f"distinct.{key}"
    value = partial(_fact, name)
    return Figure(
        name, f"distinct {key}", _ACTIVE, Form.COUNT, value, (), is_main=True, fact=Distinct(name, key)
    )


def _unless_unmetered(energy: Figure) -> Figure:
    """Energy is blank where there are claims, and none was measured."""

    def value(sums: Sums) -> Value:
        return sums.amounts[ENERGY] if sums.amounts[ENERGY] or not sums.amounts[METERED_AMONG] else None

    return replace(energy, value=value, also_needs=(METERED_AMONG,))


def _counted_figures(report: Report, peaks: list[str]) -> list[Figure]:
    summed = [name for name in report.counted if report.schema.kinds[name] is not Kind.PEAK]
    has_wait = {STARTED_JOBS, SECONDS_WAITED} <= set(summed)
    figures = [
        Figure(
            name,
            name,
            COUNTED,
            Form.NUMBER if report.schema.kinds[name] is Kind.TOTAL else Form.COUNT,
            _summed((name,)),
            (name,),
            is_main=True,
            in_tables=not (has_wait and name == SECONDS_WAITED),
        )
        for name in summed
    ]
    if {METERED, METERED_AMONG} <= set(report.metrics):
        figures = [_unless_unmetered(own) if own.name == ENERGY else own for own in figures]
    if has_wait:

        def mean_wait(sums: Sums) -> float | None:
            known = sums.amounts[STARTED_JOBS] - sums.amounts.get(UNKNOWN_WAITS, 0.0)
            return ratio(sums.amounts[SECONDS_WAITED], known)

        counts = tuple(name for name in (STARTED_JOBS, SECONDS_WAITED, UNKNOWN_WAITS) if name in summed)
        figures.append(
            Figure("mean_wait_seconds", "mean wait", COUNTED, Form.SECONDS, mean_wait, counts, is_main=True)
        )
    return figures + [figure for name in peaks for figure in _peak(name, name, COUNTED, Form.NUMBER)]


def _changes(figure: Figure) -> Iterator[Figure]:
    """Yield the figure in the period before, the difference, and that difference as a share."""

    def previous(sums: Sums) -> float | None:
        return _number(figure.exact(sums.earlier)) if sums.earlier else None

    def change(sums: Sums) -> float | None:
        now, before = _number(figure.exact(sums)), previous(sums)
        if now is None or before is None:
            return None
        return round(now - before, 2) if figure.form is Form.MONEY else now - before

    def growth(sums: Sums) -> float | None:
        difference, before = change(sums), previous(sums)
        return difference / abs(before) if difference is not None and before else None

    is_alone = figure.is_main and figure.topic not in (COUNTED, _ACTIVE, DISTRIBUTIONS)
    is_usual = figure.is_main or (
        figure.in_tables and (figure.block is Block.LEVELS or figure.topic == COUNTED)
    )
    difference_form = Form.GROWTH if figure.form is Form.SHARE else figure.form
    for word, form, value in (
        ("previous", figure.form, previous),
        ("change", difference_form, change),
        ("growth", Form.GROWTH, growth),
    ):
        yield replace(
            figure,
            name=f"{word}.{figure.name}",
            label=word if is_alone else f"{word} {figure.label}",
            form=form,
            value=value,
            block=Block.LEVELS if figure.block is Block.LEVELS else Block.COMPARISON,
            is_main=False,
            in_records=is_usual,
            in_tables=is_usual and figure.in_tables,
            falls_short=None,
            looks_back=True,
        )


def _number(value: Value) -> float | None:
    return value if isinstance(value, int | float) else None
