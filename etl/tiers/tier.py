"""One index of summaries, as coarsen and prune read it."""

from collections.abc import Iterable
from dataclasses import dataclass

from etl.cluster.client import Index
from etl.cluster.paging import composite_buckets
from etl.errors import OccupancyError, UsageError
from etl.log import log
from etl.metric import Kind
from etl.summaries.names import COARSENED_FROM, COMPLETE, ORIGIN
from etl.summaries.schema import Schema, read_schema
from etl.summaries.store import Store, rows_in
from etl.tiers.intervals import PREDECESSOR_INTERVAL, find_misfit, stored_intervals
from etl.timetext import format_duration
from etl.window import Window, snap


@dataclass(frozen=True)
class Tier:
    store: Store
    schema: Schema
    stated_interval: int | None
    """That of the rows which record none, if the user has given it."""

    @classmethod
    def open(cls, index: Index, stated_interval: int | None = None) -> "Tier":
        schema = read_schema(index)
        if len(schema.fields.indices) > 1:
            raise UsageError(
                f"{index} names {len(schema.fields.indices)} indices, and a tier is one index.",
                "Run the command once for each, with a coarse index for each.",
            )
        if schema.truncated:
            raise OccupancyError(
                f"{index} maps {', '.join(schema.truncated)} as an integer, so its sums lack the fractions.",
                "Reindex it into an index that maps every metric as a double.\n"
                "The documents keep the true values.",
            )
        return cls(Store(index, schema.fields), schema, stated_interval)

    @property
    def index(self) -> Index:
        return self.store.index

    @property
    def name(self) -> str:
        """The index's own name, also where it was given by an alias."""
        return self.schema.fields.indices[0]

    @property
    def keys(self) -> list[str]:
        return [key for key in self.schema.keys if key != ORIGIN]

    @property
    def assumed_interval(self) -> int:
        return self.stated_interval or PREDECESSOR_INTERVAL

    def metrics_by(self, keys: Iterable[str]) -> dict[str, Kind]:
        """Those that are known for groups told apart by `keys` alone: the peak of merged groups is not."""
        is_merging = set(self.keys) - set(keys)
        return {
            name: kind for name, kind in self.schema.kinds.items() if not (is_merging and kind is Kind.PEAK)
        }

    def lineage(self) -> tuple[str, ...]:
        """This index, and then those that its rows were coarsened from."""
        field = self.schema.fields.groupable(COARSENED_FROM)
        if field is None:
            return (self.name,)
        values = {"composite": {"sources": [{"name": {"terms": {"field": field}}}]}}
        buckets = composite_buckets(self.index, {"size": 0, "aggs": {"values": values}})
        return (self.name, *(bucket["key"]["name"] for bucket in buckets))

    def has_key(self, key: str, window: Window) -> bool:
        return self.store.has_any(rows_in(window), {"exists": {"field": key}})

    def incomplete_bins(self, window: Window) -> frozenset[int]:
        """The starts of the window's bins in which some row is not complete."""
        rows = {"bool": {"filter": [rows_in(window), {"term": {COMPLETE: False}}]}}
        return frozenset(snap(time, window.interval) for time in self.store.timestamps(rows))

    def require_bins_fit(self, window: Window) -> None:
        """Refuses unless each of the rows in `window` lies wholly within one of its bins."""
        for stored in stored_intervals(self.index, rows_in(window)):
            if stored is None:
                self._check_assumed_interval(window)
            interval = stored or self.assumed_interval
            if window.interval % interval:
                raise UsageError(
                    f"{self.index} has rows of {format_duration(interval)}, "
                    f"and {format_duration(window.interval)} is not a multiple of that.",
                    "The coarse interval must be a whole number of fine bins.",
                )

    def _check_assumed_interval(self, window: Window) -> None:
        misfit = find_misfit(self.store, self.assumed_interval, rows_in(window))
        if misfit and (misfit.is_certain or not self.stated_interval):
            raise UsageError(
                misfit.text,
                "Give --fine-interval. If it was changed at some time, take each range by itself.",
            )
        if misfit:
            log.warning("%s", misfit.text)
        elif not self.stated_interval:
            length = format_duration(self.assumed_interval)
            log.info("Rows that record no interval are taken to be %s long; see --fine-interval.", length)
