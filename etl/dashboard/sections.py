"""An index gets a section for each resource, and then for waits, distributions, totals and peaks."""

from collections.abc import Iterator

from etl.dashboard import panels
from etl.dashboard.queries import GROUP_BY, LISTED_GROUPS, TOP_GROUPS, Queries
from etl.dashboard.subject import Subject
from etl.documents import Json
from etl.metric import Kind
from etl.report.readable import hours_of, is_bytes, with_unit
from etl.report.resources import SECONDS_WAITED, STARTED_JOBS, UNKNOWN_WAITS, Resource, find_resources

_GROUP = f"${{{GROUP_BY}:text}}"

_MEAN = "Each bar is the mean over the bins that start in it. The bin that is still open is left out."
_RANGE = "Over the bins that start in the time range, including the one that is still open."
_SPREAD = (
    "Of the records that started then, within 5%. If it is blank although some did, "
    "their amounts are far from any that the index held: print the dashboard again."
)
# The higher comes first, since each bar stands in front of the one before.
_RANKS = {"p95": 95, "median": 50}
_PEAK = (
    "The highest level that any one group reached, where a group is one value of every key. "
    "The peaks of different groups do not add up."
)


def coverage(subject: Subject) -> Json:
    """Make the panel above the sections, since a range may reach back to where this tier was pruned."""
    queries = Queries(subject)
    about = "No panel counts the time outside these. If the older rows were pruned, open the coarser tier."
    ends = [queries.extreme_bin("first bin", "min"), queries.extreme_bin("last bin", "max")]
    return panels.figures("Rows in the range", about, "dateTimeAsIso", ends, width=24, height=3)


def sections(subject: Subject) -> Iterator[tuple[str, list[Json]]]:
    """Yield each section's title and panels."""
    queries, kinds = Queries(subject), subject.schema.kinds
    levels = [metric for metric, kind in kinds.items() if kind is Kind.LEVEL]
    waiting = [metric for metric in levels if metric.startswith("waiting.")]
    for resource in find_resources(metric for metric in levels if metric not in waiting):
        yield (
            subject.label_of(resource.name),
            [*_resource_figures(queries, resource), *_resource_charts(queries, resource)],
        )
    has_waits = STARTED_JOBS in kinds and SECONDS_WAITED in kinds
    if waiting or has_waits:
        backlogs = [_backlog(queries, metric) for metric in waiting]
        yield "Waiting", [*backlogs, *([_mean_wait(queries)] if has_waits else [])]
    if subject.schema.distributions:
        yield "Distributions", list(_distributions(queries))
    if summed := [metric for metric, kind in kinds.items() if kind not in (Kind.LEVEL, Kind.PEAK)]:
        yield "Totals and events", list(_totals(queries, summed))
    if peaks := [metric for metric, kind in kinds.items() if kind is Kind.PEAK]:
        yield "Peaks", list(_peaks(queries, peaks))


def _parts(resource: Resource) -> dict[str, tuple[str, ...]]:
    """Return the metrics that add up to each of the resource's figures, by its label."""
    parts = {
        "offered": resource.offered,
        "claimed": resource.claimed,
        "used": resource.used,
        **resource.others,
    }
    return {label: (part,) if isinstance(part, str) else part for label, part in parts.items() if part}


def _resource_figures(queries: Queries, resource: Resource) -> Iterator[Json]:
    hours = [queries.total(label, metrics, as_hours=True) for label, metrics in _parts(resource).items()]
    title = f"{_hours_title(queries.subject, resource)} in the range"
    yield panels.figures(title, _RANGE, "locale", hours, width=18 if resource.has_utilisation else 24)
    if resource.offered and resource.claimed:
        share = queries.ratio("utilisation", resource.claimed, [resource.offered], of_whole_range=True)
        yield panels.figures(f"{resource.name}: utilisation in the range", _RANGE, "percentunit", [share], 6)


def _resource_charts(queries: Queries, resource: Resource) -> Iterator[Json]:
    name, unit = queries.subject.label_of(resource.name), _unit(queries.subject, resource.metrics[0])
    parts = _parts(resource)
    means = {label: queries.mean(label, metrics) for label, metrics in parts.items()}
    if supply := [label for label in ("offered", "claimed") if label in means]:
        statuses = [queries.mean(status, [metric]) for status, metric in resource.statuses.items()]
        title = f"{name}: {' and '.join(supply)}"
        yield panels.bars(title, _MEAN, unit, [means[label] for label in supply], statuses)
    if resource.offered and resource.claimed:
        share = queries.ratio("utilisation", resource.claimed, [resource.offered])
        yield panels.bars(f"{name}: utilisation", "Claimed over offered.", "percentunit", [share])
    if resource.used and resource.measured:
        share = queries.ratio(
            "efficiency", [resource.used], [resource.measured], where_positive=resource.measured
        )
        about = "Used over claimed, of the runs whose use is known."
        yield panels.bars(f"{name}: efficiency", about, "percentunit", [share])
    if queries.subject.keys:
        everyone = queries.mean("all", resource.load_metrics)
        top = queries.mean("", resource.load_metrics, by_group=True)
        title = f"{name}: {resource.load_label}, top {TOP_GROUPS} by {_GROUP}"
        yield panels.bars(title, _MEAN, unit, [everyone], [top])
        yield _hours_table(queries, resource)
    for label in means:
        if label not in supply:
            yield panels.bars(f"{name}: {label}", _MEAN, unit, [means[label]])


def _hours_table(queries: Queries, resource: Resource) -> Json:
    metrics = list(dict.fromkeys([*resource.load_metrics, *resource.metrics]))
    headings = [metric.removesuffix(f".{resource.name}") for metric in metrics]
    title = f"{_hours_title(queries.subject, resource)} by {_GROUP}"
    about = f"{_RANGE} At most {LISTED_GROUPS} groups are listed."
    return panels.table(title, about, queries.hours_by_group(metrics), headings)


def _backlog(queries: Queries, metric: str) -> Json:
    name = queries.subject.label_of(metric).removeprefix("waiting.")
    top = [queries.mean("", [metric], by_group=True)] if queries.subject.keys else []
    unit = _unit(queries.subject, metric)
    return panels.bars(f"Backlog: {name}", _MEAN, unit, [queries.mean("all", [metric])], top)


def _mean_wait(queries: Queries) -> Json:
    unknown = [UNKNOWN_WAITS] if UNKNOWN_WAITS in queries.subject.schema.kinds else []
    wait = queries.ratio("wait", [SECONDS_WAITED], [STARTED_JOBS], less=unknown)
    return panels.bars(
        "Mean wait", "Of the jobs that started within each bar, and whose wait is known.", "s", [wait]
    )


def _distributions(queries: Queries) -> Iterator[Json]:
    subject = queries.subject
    for name in subject.schema.distributions:
        is_time = subject.unit_of(name) in ("s", "seconds") or (
            name.endswith("seconds") and not subject.unit_of(name)
        )
        title, unit = subject.label_of(name), "s" if is_time else _unit(subject, name)
        whole = [queries.percentile(label, name, rank, of_whole_range=True) for label, rank in _RANKS.items()]
        yield panels.figures(f"{title} in the range", _SPREAD, unit, whole, height=9, has_zeros=True)
        bars = [queries.percentile(label, name, rank) for label, rank in _RANKS.items()]
        yield panels.bars(f"{title}: p95 and median", _SPREAD, unit, bars)


def _totals(queries: Queries, metrics: list[str]) -> Iterator[Json]:
    subject = queries.subject
    sums = [queries.total(_with_unit(subject, metric), [metric], as_hours=False) for metric in metrics]
    yield panels.figures("Totals in the range", _RANGE, "locale", sums, width=24)
    for metric in metrics:
        top = [queries.hourly_rate("", metric, by_group=True)] if queries.subject.keys else []
        yield panels.bars(
            f"{subject.label_of(metric)} per hour",
            _MEAN,
            _unit(subject, metric),
            [queries.hourly_rate("all", metric)],
            top,
        )


def _peaks(queries: Queries, metrics: list[str]) -> Iterator[Json]:
    subject = queries.subject
    highest = [
        queries.highest(_with_unit(subject, metric), metric, of_whole_range=True) for metric in metrics
    ]
    yield panels.figures("Highest peak of one group in the range", _PEAK, "locale", highest, width=24)
    for metric in metrics:
        name, unit = subject.label_of(metric), _unit(subject, metric)
        yield panels.bars(f"{name}: highest of one group", _PEAK, unit, [queries.highest(name, metric)])


def _unit_name(subject: Subject, metric: str) -> str:
    return "GiB" if subject.scale_of(metric) != 1 else subject.unit_of(metric)


def _unit(subject: Subject, metric: str) -> str:
    """Return the id of a metric's unit in Grafana."""
    name = _unit_name(subject, metric)
    if is_bytes(name):
        return "decbytes"
    return "gbytes" if name == "GiB" else f"suffix: {name}" if name else "short"


def _with_unit(subject: Subject, metric: str) -> str:
    return with_unit(subject.label_of(metric), _unit_name(subject, metric))


def _hours_title(subject: Subject, resource: Resource) -> str:
    unit = _unit_name(subject, resource.metrics[0])
    return f"{subject.label_of(resource.name)}: {hours_of(unit) if unit else 'hours'}"
