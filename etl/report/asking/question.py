"""Preparing checks a question against a store, and finds the rows that answer it."""

import math
import re
from dataclasses import replace
from datetime import tzinfo

from etl.errors import UnfitError, UsageError
from etl.metric import Kind
from etl.ranges import Range
from etl.report.asking.capacity import bind_capacity, read_capacity, with_capacity
from etl.report.asking.conditions import resolve_conditions, split_conditions
from etl.report.asking.keys import Keys
from etl.report.asking.names import list_some, match_name, offer_choices, split_lists
from etl.report.asking.options import Question
from etl.report.asking.sources import read_nesting
from etl.report.asking.terms import COST, Terms, find_charges, read_allocations, read_rates
from etl.report.asking.when import When, parse_division, parse_month, resolve_when
from etl.report.periods import AnyPeriod, Fiscal, Period
from etl.report.report import END, Presentation, Report, Statistic
from etl.report.resources import SECONDS_WAITED, STARTED_JOBS, UNKNOWN_WAITS, Resource, find_resources
from etl.report.totalling.finding import Summaries
from etl.summaries.names import SOURCE
from etl.summaries.schema import Schema, read_schema
from etl.summaries.selection import EVERY_DOCUMENT, Every
from etl.summaries.store import Store
from etl.window import parse_interval
from etl.zones import parse_zone

MOST_TOP = 1000
MOST_STATISTICS = 20
_FISCAL_GUESS = "The fiscal year is taken to begin in October. Give --fiscal-start to say when yours does."
_NAMED_STATISTICS = {"mean": None, "min": 0.0, "median": 50.0, "max": 100.0, END: None}


def read_times(question: Question, now: int) -> tuple[tzinfo, When, AnyPeriod | None]:
    """Return the question's zone, range and period, which need no index to be checked."""
    zone, fiscal_start = parse_zone(question.timezone), parse_month(question.fiscal_start)
    when = resolve_when(question.after, question.before, question.during, now, zone, fiscal_start)
    period = None if question.period is None else parse_division(question.period, when, fiscal_start)
    return zone, when, period


def prepare(store: Store, question: Question, clock: float) -> Report:
    """Check the question against the index, and finds the rows; the renderers ask for the sums."""
    now = math.ceil(clock)
    zone, when, period = read_times(question, now)
    is_guessed = question.fiscal_start is None and any(
        isinstance(own, Fiscal) for own in (period, when.period)
    )
    assumed_interval = parse_interval(question.interval)
    typed_conditions = split_conditions(question.where or ())
    statistics = _statistics(question, period)
    _check_combination(question, period)

    schema = read_schema(store)
    known = Keys(store, schema)
    for given in question.lookup or ():
        known.add_lookup(given, now, zone)
    conditions = resolve_conditions(typed_conditions, known)
    every_resource = find_resources(name for name, kind in schema.kinds.items() if kind is Kind.LEVEL)
    capacity = question.capacity and read_capacity(question.capacity, known, every_resource, now, zone)
    if capacity:
        every_resource = [with_capacity(resource, capacity) for resource in every_resource]
    columns = split_lists(question.columns or ())
    named = [*columns, (question.sort or "").partition(":")[0].strip()]
    only = split_lists(question.only or ())
    resources, counted = _choose(every_resource, schema, only, named)
    distributions = _distributions(schema, only, named, statistics)
    if question.stat and not (resources or distributions):
        raise UsageError(
            "--stat is for levels and distributions, and this report has only totals, events or peaks."
        )

    charges = find_charges(every_resource, schema.kinds)
    metrics = [*(metric for resource in resources for metric in resource.metrics), *counted]
    rates = allocations = None
    if question.rates:
        rates = read_rates(question.rates, known, charges, now, zone)
    if question.allocations:
        allocations = read_allocations(question.allocations, known, charges, when.span.start, now, zone)
        allocations = allocations.among(metrics)
        _check_allocations(question, allocations, when.span, rates, metrics)
    rates = _rates_among(rates, metrics) if rates else None

    # Holes are judged without --where: a site that was down is not a gap in the summaries.
    filters = {c.key: c.rows for c in conditions if c.key in schema.keys}
    of_sources = filters.get(SOURCE, EVERY_DOCUMENT) if schema.has_sources else EVERY_DOCUMENT
    summaries = Summaries(store, schema, assumed_interval, now, of_sources)
    rows = summaries.rows_in(when.span).matching(Every(list(filters.values())))
    sources = {grid.source for grid in rows.grids if grid.source}
    is_nested = schema.has_sources and question.inside
    return Report(
        summaries=summaries,
        rows=rows,
        span=when.span,
        zone=zone,
        period=period,
        keys=_group_keys(question, known, schema, allocations),
        known=known,
        conditions=conditions,
        resources=resources,
        counted=counted,
        distributions=distributions,
        compared=when.before if question.compare else None,
        statistics=statistics,
        distinct=list(
            dict.fromkeys(known.find(name, "--distinct") for name in split_lists(question.distinct or ()))
        ),
        capacity=bind_capacity(capacity, resources, sources) if capacity else None,
        rates=rates,
        allocations=allocations,
        outer_of=read_nesting(question.inside or (), known.values(SOURCE)) if is_nested else {},
        layout=Presentation(columns, question.sort, question.top, question.fill),
        notes=[_FISCAL_GUESS] if is_guessed else [],
    )


def _check_combination(question: Question, period: AnyPeriod | None) -> None:
    if question.top is not None:
        if not 1 <= question.top <= MOST_TOP:
            raise UsageError(f"--top must be from 1 to {MOST_TOP:,}.")
        if not question.by and not question.allocations:
            raise UsageError("--top needs groups to choose from.", "Add --by, such as --by account.")
    if period is Period.HOUR_OF_WEEK and (question.compare or question.rates or question.allocations):
        raise UnfitError(
            ("rates", "allocations"),
            "--period hour-of-week cannot be used with --compare, --rates or --allocations.",
        )


def _check_allocations(
    question: Question, allocations: Terms, span: Range, rates: Terms | None, metrics: list[str]
) -> None:
    if COST in allocations.charges:
        if not rates:
            raise UnfitError(
                ("allocations",), f"{allocations.name} has an allocation of cost.", "Add --rates."
            )
        if left_out := rates.charges_outside(metrics):
            raise UnfitError(
                ("allocations",),
                f"{allocations.name} has an allocation of cost, which {left_out[0]} also draws on.",
                "Leave out --only, and choose what to show with --columns.",
            )
    is_undated = any(term.span.start == span.start for term in allocations.terms)
    if is_undated and question.after is None and question.during is None:
        raise UnfitError(
            ("allocations",),
            f"{allocations.name} does not say when each allocation begins.",
            'Give it a column "from", or give --during or --after to count from there.',
        )


def _rates_among(rates: Terms, metrics: list[str]) -> Terms:
    if left_out := rates.charges_outside(metrics):
        note = f"Because of --only, the cost leaves out {list_some(left_out)}."
        return replace(rates.among(metrics), notes=[*rates.notes, note])
    return rates


def _statistics(question: Question, period: AnyPeriod | None) -> list[Statistic]:
    names = [name.lower() for name in split_lists(question.stat or ())]
    if not names and period is Period.HOUR_OF_WEEK:
        names = ["mean"]
    if len(names) > MOST_STATISTICS:
        raise UsageError(f"--stat has {len(names):,} statistics; the limit is {MOST_STATISTICS}.")
    if END in names and period is Period.HOUR_OF_WEEK:
        raise UsageError("--stat end cannot be used with --period hour-of-week, which has no one end.")
    statistics = []
    for name in dict.fromkeys(names):
        if name in _NAMED_STATISTICS:
            statistics.append(Statistic(name, _NAMED_STATISTICS[name]))
        elif re.fullmatch(r"p(100|\d\d?(\.\d{1,6})?)", name, re.A):
            statistics.append(Statistic(name, float(name[1:])))
        else:
            raise UsageError(
                f'--stat "{name[:100]}" is not a statistic.',
                "Give mean, min, median, max, end, or a percentile such as p95 or p99.9.",
            )
    return statistics


def _group_keys(question: Question, known: Keys, schema: Schema, allocations: Terms | None) -> list[str]:
    keys = [known.find(name, "--by") for name in split_lists(question.by or ())]
    if allocations:
        keys = keys or list(allocations.keys)
        implied = {schema.source_key}
        if not set(allocations.keys) - implied <= set(keys) - implied <= known.following(allocations.keys):
            raise UnfitError(
                ("allocations",),
                f"{allocations.name} allocates by {', '.join(allocations.keys) or 'no key'}, "
                f"but the report goes by {', '.join(keys)}.",
                "Leave out --by, or give it those keys and any that a lookup adds to them.",
            )
    if schema.has_sources and SOURCE not in keys:
        keys.insert(0, SOURCE)
    return list(dict.fromkeys(keys))


def _choose(
    resources: list[Resource], schema: Schema, only: list[str], columns: list[str]
) -> tuple[list[Resource], list[str]]:
    """Return the resources, and the metrics that are not levels, which --only leaves or a column names."""
    counted = [name for name, kind in schema.kinds.items() if kind is not Kind.LEVEL]
    if not only:
        return resources, counted
    by_name = {resource.name: resource for resource in resources}
    by_metric = {metric: resource for resource in resources for metric in resource.metrics}
    owners, chosen = by_metric | by_name, []
    for word in only:
        name = match_name(word, [*owners, *counted, *schema.distributions]) or match_name(f"{word}s", by_name)
        if not name:
            raise UsageError(
                f'--only: the rows have no resource "{word[:100]}".',
                offer_choices(word, [*by_name, *counted, *schema.distributions], "resources"),
            )
        if name not in schema.distributions:
            chosen.append(owners[name].name if name in owners else name)
    return (
        [by_name[name] for name in dict.fromkeys(chosen) if name in by_name],
        [
            name
            for name in counted
            if name in chosen or name.rpartition(".")[2] in chosen or _is_needed(name, columns)
        ],
    )


def _distributions(
    schema: Schema, only: list[str], columns: list[str], statistics: list[Statistic]
) -> list[str]:
    """Choose the distributions to sum. Each has many buckets, so they are read only for a percentile."""
    named = [name for word in only if (name := match_name(word, schema.distributions))]
    if all(own.percentile is None for own in statistics):
        if named:
            raise UsageError(
                f'--only: "{named[0]}" is a distribution.', "Add --stat, such as --stat median,p95."
            )
        return []
    endings = {own.casefold().rpartition(".")[2] for own in columns}
    return [
        name
        for name in schema.distributions
        if not only or name in named or name.casefold().rpartition(".")[2] in endings
    ]


def _is_needed(metric: str, columns: list[str]) -> bool:
    is_of_waits = metric in (STARTED_JOBS, SECONDS_WAITED, UNKNOWN_WAITS)
    names = {metric.casefold(), *(("mean wait", "mean_wait_seconds") if is_of_waits else ())}
    return any(re.sub(r"^(previous|change|growth|when)\.", "", own.casefold()) in names for own in columns)
