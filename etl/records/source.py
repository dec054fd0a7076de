"""A record source is an index of records as a run of the rollup sees it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from etl.cluster.client import Index
from etl.cluster.indices import read_fields
from etl.cluster.searching import count
from etl.errors import OccupancyError, UsageError
from etl.log import log
from etl.profile import Profile
from etl.profile.expression import Call, field_names
from etl.records import changes, lifetimes
from etl.records.binning.binner import Binner
from etl.records.binning.tuning import Tuning
from etl.records.checks import fractions, mapping, patterns, values
from etl.records.copies import Copies
from etl.records.mapped import MappedIndex
from etl.records.reading import RecordReader
from etl.records.survey import Extent, Sketch, Truncation
from etl.summaries.chunk import Chunk
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.coverage import Coverage, Derivation
from etl.summaries.row import Horizon, Key, Tally
from etl.summaries.shape import Shape
from etl.summaries.store import Store
from etl.window import Window


@dataclass(frozen=True)
class RecordSource:
    """etl/rollup/source.py says what the methods are for. Nothing is sent before one is called."""

    index: Index
    profile: Profile
    now: float
    is_built_in: bool = False
    tuning: Tuning = field(default_factory=Tuning)

    def __str__(self) -> str:
        return str(self.index)

    @property
    def shape(self) -> Shape:
        return self.profile.shape

    @cached_property
    def mapped(self) -> MappedIndex:
        return MappedIndex.read(self.index, self.profile, self.is_built_in)

    def faults(self, window: Window | None) -> list[OccupancyError]:
        """Find what would make a run fail or give nonsense.

        A `window` in 1970 allows records of that year.
        """
        return mapping.faults(self.mapped) or values.faults(self.mapped, window)

    def check(self, window: Window | None) -> None:
        if faults := self.faults(window):
            raise faults[0]
        for warning in [
            *mapping.warnings(self.mapped),
            *(values.warnings(self.mapped, window) if window else ()),
        ]:
            log.warning("%s", warning)

    def truncation(self, window: Window) -> Truncation | None:
        return fractions.truncation(self.mapped, window)

    def check_is_whole(self, window: Window, origin: str, *, allows_closed: bool) -> None:
        if not allows_closed:
            patterns.check_none_is_closed(self.mapped, origin)
        if not self.has_identity:
            patterns.check_no_twins(self.mapped, window, self.now)

    @property
    def has_identity(self) -> bool:
        """The profile names its records, by fields that the index has."""
        parts = self.profile.identity_expressions
        return bool(parts) and all(
            isinstance(part, Call) or self.mapped.fields.types(*field_names(part)) for part in parts
        )

    def is_in(self, store: Store) -> bool:
        if not (isinstance(store, ClusterStore) and store.index.is_beside(self.index)):
            return False
        having_times = map(self.mapped.fields.indices_with, self.profile.lifetime.time_fields)
        return not set(store.fields.indices).isdisjoint(chain(*having_times))

    @cached_property
    def extent(self) -> Extent | None:
        return lifetimes.extent(self.mapped, self.now)

    @property
    def derivation(self) -> Derivation:
        return Derivation(str(self.index), tuple(sorted(self.profile.filters)), self.shape.meanings)

    @property
    def coverage(self) -> Coverage | None:
        return None

    def lacking(self, window: Window) -> list[str]:
        absent, fields_of = set(values.fields_without_values(self.mapped, window)), self.profile.fields_of
        keys = [key for key in self.shape.keys if fields_of(key) and absent.issuperset(fields_of(key))]
        return [*keys, *(name for name in self.shape.metrics if absent.intersection(fields_of(name)))]

    def count_in(self, window: Window) -> int:
        return count(self.index, lifetimes.records_in(self.mapped, window, self.now))

    def newest_by(self, key: str) -> dict[str, float]:
        names = field_names(self.profile.resolve(key))
        if not (
            field := (len(names) == 1 and self.mapped.fields.groupable(names[0]))
            or read_fields(self.index, [f"{key}*"]).groupable(key)
        ):
            raise UsageError(f'--silence-by: {self.index.name} has no field "{key}" to group by.')
        return lifetimes.newest_by(self.mapped, field, self.now)

    def reach(self, window: Window) -> float | None:
        return lifetimes.earliest_start_of_those_ending_in(self.mapped, window, self.now)

    def is_complete(self, start: int) -> bool:
        return True

    def chunks(self, parts: Iterable[Window], whole: Window) -> Iterator[Chunk]:
        binner = self._binner(whole)
        yield from chain.from_iterable(map(binner.chunks, parts))
        binner.warn_of_unreadable_text()
        if found := self.copies.description:
            log.warning("%s", found)

    def newcomers(self, bin: Window, horizons: Mapping[Key, Horizon]) -> dict[Key, Tally]:
        (chunk,) = self._binner(bin).chunks(bin, horizons)
        return {tally.key: tally for tally in chunk.bins.get(bin.after, ())}

    def has_record_starting(self, millisecond: int) -> bool:
        records = RecordReader(self.mapped, self.now).starting_in([millisecond // 1000])
        return any(record.start // 1_000_000 == millisecond for record in records)

    def as_formerly(self, bin: Window) -> list[Tally] | None:
        if self._former is None:
            return None
        (chunk,) = self._former.chunks([bin], bin)
        return list(chunk.bins.get(bin.after, ()))

    @cached_property
    def _former(self) -> "RecordSource | None":
        return replace(self, profile=self.profile.former) if self.profile.former else None

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.mapped, self.now)

    def _binner(self, whole: Window) -> Binner:
        return Binner(self.mapped, whole, self.now, self.tuning, self.copies)

    def conditions(self) -> object:
        return changes.conditions(self.mapped)

    def sketch(self, window: Window) -> Sketch:
        return changes.take_sketch(self.mapped, window, self.now)

    def close(self) -> None:
        self.index.cluster.close()
