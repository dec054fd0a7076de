"""A subject is what a dashboard has to know about the index that it draws."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from etl.errors import UsageError
from etl.log import log
from etl.metric import Kind
from etl.report.resources import BYTES_PER_STORED_UNIT
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.intervals import PREDECESSOR_INTERVAL, find_misfit, stored_intervals, stored_zone
from etl.summaries.names import INTERVAL, ORIGIN, SOURCE
from etl.summaries.schema import Schema, read_schema
from etl.summaries.selection import Has, with_value
from etl.summaries.shape import Label
from etl.summaries.store import Store
from etl.timetext import format_duration


@dataclass(frozen=True)
class Subject:
    index: str
    schema: Schema
    interval: int
    takes_unstated: bool
    """This says whether the rows that record no interval are drawn."""
    sources: tuple[str, ...]
    """These are the values of the key `source`, with the one to show first at the front."""
    zone: tzinfo | None = None
    """The bins are days of this zone."""

    @cached_property
    def midnights(self) -> tuple[int, int]:
        """Bins begin so many seconds after the days of UTC do: in summer, and in winter."""
        seasons = (datetime.now(self.zone or UTC).replace(month=month, day=1) for month in (1, 7))
        summer, winter = sorted(-int((day.utcoffset() or timedelta()).total_seconds()) for day in seasons)
        return summer, winter

    @cached_property
    def keys(self) -> dict[str, str]:
        """A viewer can choose values of these keys, or group by them. Each has its field here."""
        return {
            key: field
            for key, field in self.schema.keys.items()
            if key not in (ORIGIN, self.schema.source_key)
        }

    @cached_property
    def variables(self) -> dict[str, str]:
        """This names each key's variable. Grafana allows only letters, digits and underscores in a name."""
        names: dict[str, str] = {}
        for key in self.keys:
            name = "key_" + re.sub(r"\W", "_", key, flags=re.ASCII)
            while name in names.values():
                name += "_"
            names[key] = name
        return names

    def unit_of(self, metric: str) -> str:
        return self.schema.labels.get(metric, Label()).unit

    def label_of(self, metric: str) -> str:
        return self.schema.labels.get(metric, Label()).text or metric

    def scale_of(self, metric: str) -> float:
        """Return what turns a stored amount of memory or disk into GiB. Anything else is shown as stored."""
        is_level = self.schema.kinds.get(metric) in (Kind.LEVEL, Kind.PEAK)
        stored = BYTES_PER_STORED_UNIT.get(metric.rpartition(".")[2])
        return stored / 2**30 if stored and is_level and not self.unit_of(metric) else 1.0


def read_subject(store: ClusterStore, interval: int | None) -> Subject:
    """`interval` chooses among rows of several intervals, and is that of the rows which record none."""
    schema = read_schema(store)
    _warn_of_doubts(store, schema)
    stored = stored_intervals(store)
    drawn = _the_interval(store, stored, interval)
    takes_unstated = None not in stored or _unstated_fit(store, stored, drawn, interval)
    zone = stored_zone(store, with_value(INTERVAL, drawn)) if drawn in stored else None
    return Subject(store.name, schema, drawn, takes_unstated, _sources(store, schema), zone)


def _unstated_fit(store: Store, stored: set[int | None], drawn: int, chosen: int | None) -> bool:
    misfit = find_misfit(store, drawn)
    if misfit is None:
        if not chosen:
            length = format_duration(drawn)
            log.info("Rows that record no interval are taken to be %s long; see --interval.", length)
        return True
    if drawn in stored:
        log.warning("%s\nThey are left out. Print a dashboard for them with --interval.", misfit.text(store))
        return False
    if misfit.is_certain or not chosen:
        raise UsageError(misfit.text(store), "Give the length of their bins with --interval.")
    log.warning("%s", misfit.text(store))
    return True


def _the_interval(store: ClusterStore, stored: set[int | None], chosen: int | None) -> int:
    found = sorted({interval or chosen or PREDECESSOR_INTERVAL for interval in stored})
    listed = " and ".join(map(format_duration, found))
    if chosen and found and chosen not in found:
        raise UsageError(f"--interval: {store} has no {format_duration(chosen)} rows, only rows of {listed}.")
    if not chosen and len(found) > 1:
        raise UsageError(
            f"{store} has rows of {listed}, and a dashboard draws rows of one interval.",
            "Make a dashboard for each tier, or choose the rows with --interval.",
        )
    if not chosen and not found:
        raise UsageError(
            f"{store} has no rows yet, so the length of its bins is not known.", "Give it with --interval."
        )
    return chosen or found[0]


def _sources(store: ClusterStore, schema: Schema) -> tuple[str, ...]:
    if not schema.has_sources:
        return ()
    buckets = sorted(store.buckets(Has(SOURCE), [SOURCE]), key=lambda bucket: -bucket.rows)
    return tuple(bucket.values[0] for bucket in buckets)


def _warn_of_doubts(store: ClusterStore, schema: Schema) -> None:
    if schema.truncated:
        log.warning(
            "%s maps %s as an integer, so the dashboard will show it without its fractions.",
            store,
            ", ".join(schema.truncated),
        )
    shards = store.shards()
    if shards > 1:
        log.warning(
            "%s has %d shards, each of which picks its own top groups. Where a key has more than 25 values, "
            'a "top groups" panel can show too little for a group. The other panels are exact.',
            store,
            shards,
        )
