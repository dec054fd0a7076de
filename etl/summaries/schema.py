"""The keys and metrics of a summaries index, read from the index itself, so that no profile is needed."""

from dataclasses import dataclass

from etl.cluster.client import Index
from etl.cluster.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields, read_fields
from etl.cluster.paging import composite_buckets
from etl.errors import OccupancyError
from etl.metric import Kind
from etl.summaries.names import INTERVAL, KINDS, ORIGIN, TIMESTAMP, is_bookkeeping

MOST_METRICS = 1000

_NAME_THE_OUTPUT = "Name the index that `occupancy summarize` writes (its -o), not the one that it reads."


@dataclass(frozen=True)
class Schema:
    keys: dict[str, str]
    """The field to group by, for each key. `origin` is among them, since rows can be told apart by it."""
    metrics: tuple[str, ...]
    kinds: dict[str, Kind]
    """For every metric."""
    truncated: tuple[str, ...]
    """Metrics that are mapped as integers."""
    fields: Fields


def read_schema(index: Index) -> Schema:
    """`index` may be a list or a pattern. Raises unless all of it holds summaries that can be added up."""
    fields = read_fields(index)
    if not fields.types(TIMESTAMP) or not fields.types(TIMESTAMP) <= DATE_TYPES:
        raise OccupancyError(
            f'{index} holds no summaries: it has no date field "{TIMESTAMP}" '
            f"(found: {fields.describe(TIMESTAMP)}).",
            _NAME_THE_OUTPUT,
        )
    names = sorted(name for name in fields.capabilities if name == ORIGIN or not is_bookkeeping(name))
    metrics = tuple(name for name in names if fields.types(name) & NUMBER_TYPES)
    for name in (*metrics, INTERVAL):
        if not fields.types(name) <= NUMBER_TYPES or not fields.has_doc_values(name):
            raise OccupancyError(
                f'"{name}" cannot be summed in {index} (found: {fields.describe(name)}).',
                "Name only indices of summaries, in which it is a number.",
            )
    if not 0 < len(metrics) <= MOST_METRICS:
        raise OccupancyError(
            f"{index} has {len(metrics):,} numeric metrics; a report takes 1 to {MOST_METRICS:,}.",
            _NAME_THE_OUTPUT,
        )
    keys = {
        name: field
        for name in names
        if name not in metrics and not name.endswith(".keyword") and (field := fields.groupable(name))
    }
    stated = _stated_kinds(index, fields)
    kinds = {name: stated.get(name, Kind.LEVEL) for name in metrics}
    truncated = tuple(name for name in metrics if fields.types(name) & INTEGER_TYPES)
    return Schema(keys, metrics, kinds, truncated, fields)


def _stated_kinds(index: Index, fields: Fields) -> dict[str, Kind]:
    field = fields.groupable(KINDS)
    if field is None:
        return {}
    entries = {"composite": {"sources": [{"entry": {"terms": {"field": field}}}]}}
    kinds: dict[str, Kind] = {}
    for bucket in composite_buckets(index, {"size": 0, "aggs": {"entries": entries}}):
        kind, _, name = bucket["key"]["entry"].partition(":")
        if kind not in tuple(Kind):
            raise OccupancyError(
                f'{index} has "{name}" as a metric of the unknown kind "{kind}".', "Upgrade occupancy."
            )
        if kinds.setdefault(name, Kind(kind)) != kind:
            raise OccupancyError(
                f'some rows of {index} hold "{name}" as a {kinds[name]}, and others as a {kind}.',
                "Such rows cannot be combined. Give each profile an index of its own.",
            )
    return kinds
