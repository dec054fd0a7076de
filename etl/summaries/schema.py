"""A schema is the keys and metrics of a store, read from the store itself, so that no profile is needed."""

from dataclasses import dataclass, field

from etl.errors import OccupancyError
from etl.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields
from etl.metric import Kind
from etl.summaries.names import INTERVAL, KINDS, ORIGIN, SOURCE, TIMESTAMP, bucket_fields, is_bookkeeping
from etl.summaries.selection import Has, key_in
from etl.summaries.shape import Label
from etl.summaries.store import Store

MOST_METRICS = 1000

_COLLECTORS = ("slurm", "htcondor", "node")
_NAME_THE_OUTPUT = "Name the index that `occupancy summarize` writes (its -o), not the one that it reads."


@dataclass(frozen=True)
class Schema:
    keys: dict[str, str]
    """Each key has a field to group by. `origin` is among them, since rows can be told apart by it."""
    metrics: tuple[str, ...]
    kinds: dict[str, Kind]
    truncated: tuple[str, ...]
    """These metrics are mapped as integers."""
    fields: Fields
    has_sources: bool
    """`source` is the collectors' key, whose values may describe the same machines and so do not add up."""
    labels: dict[str, Label] = field(default_factory=dict)
    """Only the metrics to which a profile gave a label or a unit are here."""
    distributions: dict[str, dict[int, str]] = field(default_factory=dict)
    """Each has the field of every bucket in use. They are not among the `metrics`, which have sums."""

    @property
    def every_kind(self) -> dict[str, Kind]:
        return self.kinds | dict.fromkeys(self.distributions, Kind.DISTRIBUTION)

    @property
    def source_key(self) -> str | None:
        """A user's own key of that name is an ordinary one."""
        return SOURCE if self.has_sources else None


def read_schema(store: Store) -> Schema:
    """Read the schema, and raise unless all of the store's indices hold summaries that can be added up."""
    fields = store.fields
    if not fields.types(TIMESTAMP) or not fields.types(TIMESTAMP) <= DATE_TYPES:
        raise OccupancyError(
            f'{store} holds no summaries: it has no date field "{TIMESTAMP}" '
            f"(found: {fields.describe(TIMESTAMP)}).",
            _NAME_THE_OUTPUT,
        )
    names = sorted(name for name in fields.capabilities if name == ORIGIN or not is_bookkeeping(name))
    metrics = tuple(name for name in names if fields.types(name) & NUMBER_TYPES)
    for name in (*metrics, INTERVAL):
        if not fields.types(name) <= NUMBER_TYPES or not fields.has_doc_values(name):
            raise OccupancyError(
                f'"{name}" cannot be summed in {store} (found: {fields.describe(name)}).',
                "Name only indices of summaries, in which it is a number.",
            )
    if not 0 < len(metrics) <= MOST_METRICS:
        raise OccupancyError(
            f"{store} has {len(metrics):,} numeric metrics; a report takes 1 to {MOST_METRICS:,}.",
            _NAME_THE_OUTPUT,
        )
    keys = {
        name: groupable
        for name in names
        if name not in metrics and not name.endswith(".keyword") and (groupable := fields.groupable(name))
    }
    stated = _stated_kinds(store)
    distributions = {
        name: bucket_fields(fields.capabilities, name)
        for name in metrics
        if stated.get(name) is Kind.DISTRIBUTION
    }
    metrics = tuple(name for name in metrics if name not in distributions)
    kinds = {name: stated.get(name, Kind.LEVEL) for name in metrics}
    truncated = tuple(name for name in metrics if fields.types(name) & INTEGER_TYPES)
    has_sources = SOURCE in keys and _is_of_spans(store, keys, metrics)
    return Schema(keys, metrics, kinds, truncated, fields, has_sources, _labels(store), distributions)


def _labels(store: Store) -> dict[str, Label]:
    """Where indices give a metric different units, no label would be true of its sum."""
    given = [entry for _, coverage in sorted(store.coverages.items()) for entry in coverage.labels.items()]
    return {
        name: label
        for name, label in given
        if all(other.unit == label.unit for other_name, other in given if other_name == name)
    }


def _is_of_spans(store: Store, keys: dict[str, str], metrics: tuple[str, ...]) -> bool:
    is_like_spans = "pool" in keys or any(name.startswith("offered.") for name in metrics)
    return is_like_spans or store.has_any(key_in(SOURCE, _COLLECTORS))


def _stated_kinds(store: Store) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for (entry,) in store.distinct(Has(KINDS), [KINDS]) if store.fields.groupable(KINDS) else ():
        kind, _, name = entry.partition(":")
        if kind not in tuple(Kind):
            raise OccupancyError(
                f'{store} has "{name}" as a metric of the unknown kind "{kind}".', "Upgrade occupancy."
            )
        if kinds.setdefault(name, Kind(kind)) != kind:
            raise OccupancyError(
                f'some rows of {store} hold "{name}" as a {kinds[name]}, and others as a {kind}.',
                "Such rows cannot be combined. Give each profile an index of its own.",
            )
    return kinds
