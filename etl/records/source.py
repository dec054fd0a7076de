"""A record source is an index of records as a run of the rollup sees it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from etl.cluster.client import Index
from etl.cluster.searching import has_any
from etl.errors import OccupancyError
from etl.log import log
from etl.profile import Profile
from etl.records import changes, lifetimes
from etl.records.binning.binner import Binner
from etl.records.binning.tuning import Tuning
from etl.records.checks import mapping, patterns, values
from etl.records.mapped import MappedIndex
from etl.records.survey import Extent, Sketch
from etl.summaries.chunk import Chunk
from etl.summaries.cluster_store import ClusterStore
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

    def check_is_whole(self, window: Window, origin: str, *, allows_closed: bool) -> None:
        if not allows_closed:
            patterns.check_none_is_closed(self.mapped, origin)
        patterns.check_no_twins(self.mapped, window, self.now)

    def is_in(self, store: Store) -> bool:
        if not (isinstance(store, ClusterStore) and store.index.is_beside(self.index)):
            return False
        having_times = map(self.mapped.fields.indices_with, self.profile.lifetime.time_fields)
        return not set(store.fields.indices).isdisjoint(chain(*having_times))

    @cached_property
    def extent(self) -> Extent | None:
        return lifetimes.extent(self.mapped, self.now)

    @property
    def pruned_until(self) -> int:
        return 0

    @property
    def truncation(self) -> str | None:
        return self.mapped.truncation()

    @property
    def truncated_metrics(self) -> list[str]:
        cut = set(self.mapped.truncated_fields)
        return [name for name in self.shape.metrics if cut.intersection(self.profile.fields_of(name))]

    def lacking(self, window: Window) -> list[str]:
        absent, fields_of = set(values.fields_without_values(self.mapped, window)), self.profile.fields_of
        keys = [key for key in self.shape.keys if fields_of(key) and absent.issuperset(fields_of(key))]
        return [*keys, *(name for name in self.shape.metrics if absent.intersection(fields_of(name)))]

    def has_records_in(self, window: Window) -> bool:
        return has_any(self.index, lifetimes.records_in(self.mapped, window, self.now))

    def reach(self, window: Window) -> float | None:
        return lifetimes.earliest_start_of_those_ending_in(self.mapped, window, self.now)

    def is_complete(self, start: int) -> bool:
        return True

    def chunks(self, parts: Iterable[Window], whole: Window) -> Iterator[Chunk]:
        return chain.from_iterable(map(Binner(self.mapped, whole, self.now, self.tuning).chunks, parts))

    def conditions(self) -> object:
        return changes.conditions(self.mapped)

    def sketch(self, window: Window) -> Sketch:
        return changes.take_sketch(self.mapped, window, self.now)

    def close(self) -> None:
        self.index.cluster.close()
