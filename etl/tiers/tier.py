"""A tier is one index of summaries, as coarsen and prune read it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

from etl.errors import OccupancyError, UsageError
from etl.log import log
from etl.metric import Kind
from etl.rollup.options import Places
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.intervals import PREDECESSOR_INTERVAL, find_misfit, stored_intervals, stored_zone
from etl.summaries.names import INTERVAL, ORIGIN
from etl.summaries.rebinning import Rebinner
from etl.summaries.schema import Schema, read_schema
from etl.summaries.selection import INCOMPLETE, rows_in
from etl.summaries.store import ENDS, Store
from etl.tiers.options import Fine
from etl.timetext import format_duration, format_instant
from etl.window import LONGEST_INTERVAL, Window
from etl.zones import zone_name


def open_pair(fine: Fine, coarse: str, places: Places) -> tuple["Tier", ClusterStore]:
    """Open the fine tier, and the store of a coarse one, which need not exist."""
    stated, index = fine.stated_interval, places.connection.open(fine.input_index, "-i")
    store = ClusterStore.as_output(places.connection.open_output(coarse, index, places.output))
    return Tier.open(ClusterStore(index), stated), store


@dataclass(frozen=True)
class Tier:
    store: Store
    schema: Schema
    stated_interval: int | None
    """The user may have given the interval of the rows that record none."""

    @classmethod
    def open(cls, store: Store, stated_interval: int | None = None) -> "Tier":
        schema = read_schema(store)
        if len(schema.fields.indices) > 1:
            raise UsageError(
                f"{store} names {len(schema.fields.indices)} indices, and a tier is one index.",
                "Run the command once for each, with a coarse index for each.",
            )
        if schema.truncated:
            raise OccupancyError(
                f"{store} maps {', '.join(schema.truncated)} as an integer, so its sums lack the fractions.",
                "Reindex it into an index that maps every metric as a double.\n"
                "The documents keep the true values.",
            )
        return cls(store, schema, stated_interval)

    @property
    def name(self) -> str:
        """This is the index's own name, also where it was given by an alias."""
        return self.schema.fields.indices[0]

    @property
    def keys(self) -> list[str]:
        return [key for key in self.schema.keys if key != ORIGIN]

    @cached_property
    def zone(self) -> tzinfo | None:
        return stored_zone(self.store)

    @property
    def assumed_interval(self) -> int:
        return self.stated_interval or PREDECESSOR_INTERVAL

    def metrics_by(self, keys: Iterable[str]) -> dict[str, Kind]:
        """Return the metrics that are known by `keys` alone, which the peak of merged groups is not."""
        is_merging = set(self.keys) - set(keys)
        return {
            name: kind
            for name, kind in self.schema.every_kind.items()
            if not (is_merging and kind is Kind.PEAK)
        }

    def rebinner(self, keys: Sequence[str], metrics: Mapping[str, Kind]) -> Rebinner:
        return Rebinner(self.store, keys, metrics, self.assumed_interval)

    def lineage(self) -> tuple[str, ...]:
        """Name this index, and then those that its rows were coarsened from."""
        return (self.name, *self.store.finer_indices())

    def incomplete_bins(self, window: Window) -> frozenset[int]:
        return frozenset(self.store.bins_with(INCOMPLETE, window))

    def require_bins_fit(self, window: Window) -> None:
        """Refuse unless each of the rows in `window` lies wholly within one of its bins."""
        if self.zone and self.zone != window.zone:
            raise UsageError(
                f"{self.store} has days of {zone_name(self.zone)}, "
                f"which do not add up to those of {zone_name(window.zone)}.",
                "Coarsen the finer rows that it was made from.",
            )
        for stored in stored_intervals(self.store, rows_in(window)):
            if stored is None:
                self._check_assumed_interval(window)
            interval = stored or self.assumed_interval
            if window.interval % interval:
                raise UsageError(
                    f"{self.store} has rows of {format_duration(interval)}, "
                    f"and {format_duration(window.interval)} is not a multiple of that.",
                    "The coarse interval must be a whole number of fine bins.",
                )
        if split := self.split_bin(window):
            edge, interval = split
            raise UsageError(
                f"a day of {zone_name(window.zone)} begins at {format_instant(edge)} UTC, "
                f"inside a {format_duration(interval)} bin of {self.store}.",
                f"Summarize with --interval {format_duration(math.gcd(edge, interval))} into a new index, "
                "or keep UTC days, with --timezone UTC.",
            )

    def split_bin(self, window: Window) -> tuple[int, int] | None:
        """Return a local midnight that falls inside a bin, with that bin's length, if there is one."""
        if not window.zone or self.zone:
            return None
        for (stored,), _, (first, last) in self.store.buckets(rows_in(window), [INTERVAL], ENDS):
            interval = int(stored or self.assumed_interval)
            # The year ahead counts too, so that a tier which begins in winter does not fail in summer.
            for edge in window.ruler.starts(first, last + LONGEST_INTERVAL):
                if edge % interval:
                    return edge, interval
        return None

    def _check_assumed_interval(self, window: Window) -> None:
        misfit = find_misfit(self.store, self.assumed_interval, rows_in(window))
        if misfit and (misfit.is_certain or not self.stated_interval):
            raise UsageError(
                misfit.text(self.store),
                "Give --fine-interval. If it was changed at some time, take each range by itself.",
            )
        if misfit:
            log.warning("%s", misfit.text(self.store))
        elif not self.stated_interval:
            length = format_duration(self.assumed_interval)
            log.info("Rows that record no interval are taken to be %s long; see --fine-interval.", length)
