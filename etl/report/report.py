"""A question as the user typed it, and the report that answers it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo

from etl.cluster.client import Index, Json
from etl.errors import UsageError
from etl.report import queries
from etl.report.coverage import survey
from etl.report.periods import Period, Range
from etl.report.resources import Resource, find_resources
from etl.report.schema import SOURCE, Schema, match_name, offer_choices, read_schema
from etl.report.totals import Rows, Total
from etl.timetext import parse_time
from etl.window import parse_interval
from etl.zones import parse_zone

MOST_CONDITIONS = 1000


@dataclass(frozen=True)
class Question:
    after: str
    before: str
    by: Sequence[str] = ()
    where: Sequence[str] = ()
    only: Sequence[str] = ()
    period: Period | None = None
    timezone: str = "UTC"
    interval: str = "20m"


@dataclass(frozen=True)
class Report:
    schema: Schema
    rows: Rows
    span: Range
    zone: tzinfo
    period: Period | None
    keys: list[str]
    """What to group by; `source` is among them wherever the rows have it."""
    where: dict[str, list[str]]
    resources: list[Resource]
    notes: list[str] = field(default_factory=list)
    """What a reader should know before trusting the figures."""

    @property
    def metrics(self) -> list[str]:
        return [metric for resource in self.resources for metric in resource.metrics]

    @property
    def sources(self) -> list[str | None]:
        return list(dict.fromkeys(grid.source for grid in self.rows.grids))

    @property
    def conditions(self) -> str:
        return "; ".join(f"{key} = {' or '.join(values)}" for key, values in self.where.items())

    def totals(
        self, periods: Iterable[Range], keys: list[str], metrics: Sequence[str] = ()
    ) -> Iterator[Total]:
        return self.rows.totals(periods, [self.schema.keys[key] for key in keys], metrics or self.metrics)

    def matching(self, *filters: Json) -> "Report":
        return replace(self, rows=replace(self.rows, filters=[*self.rows.filters, *filters]))

    def of_source(self, source: str | None) -> "Report":
        grids = [grid for grid in self.rows.grids if grid.source == source]
        keys = [key for key in self.keys if key != SOURCE]
        return replace(self, rows=replace(self.rows, grids=grids), keys=keys)


def prepare(index: Index, question: Question, clock: float) -> Report:
    """Checks the question against the index, and finds the rows; the renderers ask for the sums."""
    now, zone = math.ceil(clock), parse_zone(question.timezone)
    span = _resolve_range(question, now, zone)
    assumed_interval = parse_interval(question.interval)
    conditions = _split_conditions(question.where)

    schema = read_schema(index)
    keys = [schema.key(name, "--by") for name in _split_lists(question.by)]
    if SOURCE in schema.keys and SOURCE not in keys:
        keys.insert(0, SOURCE)
    where: dict[str, list[str]] = {}
    for name, value in conditions:
        where.setdefault(schema.key(name, "--where"), []).append(value)
    filters: dict[str, Json] = {
        key: queries.key_in(schema.keys[key], [*values, *map(str.strip, values)])
        for key, values in where.items()
    }
    resources = _choose(find_resources(schema.metrics), _split_lists(question.only))

    # Holes are judged without --where: a site that was down is not a gap in the summaries.
    source_filter = [filters[SOURCE]] if SOURCE in filters else []
    grids = survey(index, schema, span, source_filter, assumed_interval, now)
    rows = Rows(index, grids, list(filters.values()), now)
    return Report(schema, rows, span, zone, question.period, list(dict.fromkeys(keys)), where, resources)


def _resolve_range(question: Question, now: int, zone: tzinfo) -> Range:
    after = max(0, round(parse_time(question.after, "--after", now, zone)))
    before = min(now, round(parse_time(question.before, "--before", now, zone)))
    if after > now:
        raise UsageError(f'--after "{question.after}" is in the future.', f"Bare dates are read in {zone}.")
    if after >= before:
        raise UsageError(
            f'the range from --after "{question.after}" to --before "{question.before}" is empty.',
            "--after is the earlier end, and --before is not included: for one day, give the next date.",
        )
    return Range(after, before)


def _split_lists(options: Iterable[str]) -> list[str]:
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


def _split_conditions(options: Sequence[str]) -> list[tuple[str, str]]:
    if len(options) > MOST_CONDITIONS:
        raise UsageError(f"--where is given {len(options):,} times; the limit is {MOST_CONDITIONS:,}.")
    conditions = []
    for option in options:
        key, equals, value = option.partition("=")
        if not equals or not key.strip() or key.rstrip()[-1] in "!<>~":
            raise UsageError(
                f'--where "{option[:100]}" is not KEY=VALUE.',
                "Write it as slot_type=GPU. Repeat a key to allow several values.",
            )
        conditions.append((key, value.encode(errors="replace").decode()))
    return conditions


def _choose(resources: list[Resource], typed: list[str]) -> list[Resource]:
    by_name = {resource.name: resource for resource in resources}
    chosen = {}
    for word in typed:
        name = match_name(word, by_name) or match_name(f"{word}s", by_name)
        if not name:
            raise UsageError(
                f'--only: the rows have no resource "{word[:100]}".',
                offer_choices(word, by_name, "resources"),
            )
        chosen[name] = by_name[name]
    return list(chosen.values()) or resources
