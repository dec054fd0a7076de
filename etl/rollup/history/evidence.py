"""Evidence is what a run knows besides a bin's tallies, and what more it can ask the source."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from etl.ranges import holds
from etl.rollup.job import AnyJob
from etl.rollup.preparing.scope import Scope
from etl.summaries.coverage import Coverage
from etl.summaries.row import Horizon, Key, Tally
from etl.summaries.shape import LIVING_FOR
from etl.window import Window

_DAY = 86400
# A row's count of provisional records is as old as the row, and is believed for so long after they settle.
_PROVISIONAL_FOR_LONGER = 2 * _DAY
_LATEST_ARRIVAL, _OLDEST_SHARE = 3 * _DAY, 0.25


@dataclass(frozen=True)
class Evidence:
    job: AnyJob
    scope: Scope
    coverage: Coverage
    """It is the store's, as the run found it."""
    truncated: Collection[str]
    """These metrics draw on a field whose fractions the index has cut."""
    chunk: Window
    _starts: dict[int, bool] = field(default_factory=dict)

    @cached_property
    def lacking(self) -> Collection[str]:
        """No record of the chunk has the fields that these keys and metrics draw on."""
        return self.job.source.lacking(self.chunk)

    def newcomers(self, start: int, horizons: Mapping[Key, Horizon]) -> dict[Key, Tally]:
        return self.job.source.newcomers(self.bin(start), horizons) if horizons else {}

    def bin(self, start: int) -> Window:
        return self.chunk.since(start).head(1)

    def is_asked_for(self, start: int) -> bool:
        """Say no for a bin that is covered only for the sake of long records."""
        return start >= self.scope.quiet_before

    def is_growing(self, start: int) -> bool:
        """Say whether living records may have added time to the bin since its rows were written."""
        return self.bin(start).before > min(self.job.now, self.scope.last_stored or 0) - LIVING_FOR

    def is_followed(self, start: int) -> bool:
        """Say whether a finer tier has lowered the bin on purpose."""
        finer = self.job.source.coverage
        return finer is not None and holds(finer.lowered, start, self.bin(start).before)

    def is_thinned(self, start: int, first_start: int) -> bool:
        """Say whether a row has lost records before, or lies where retention takes them."""
        return holds(self.coverage.kept, start, start + 1) or bool(
            self._has_edge(start) and self.edge(start, first_start)
        )

    def is_expected(self, start: int, first_start: int) -> bool:
        """Say whether --catch-up keeps a loss with no alarm, given where its first record began."""
        if not self.is_asked_for(start):
            return True
        began_before_window = 0 < first_start < self.scope.quiet_before * 1000
        is_at_edge = self._has_edge(start) and self.edge(start, first_start)
        return bool(
            self.job.manner.catch_up and self.job.source.extent and (began_before_window or is_at_edge)
        )

    def is_about_to_expire(self, instant: float) -> bool:
        """Say whether --catch-up keeps the loss of a record that ended then, because retention is so near.

        Where indices roll over, records go by their arrival. So a late one outlasts others that ended later.
        """
        extent = self.job.source.extent
        if not (self.job.manner.catch_up and extent and self._has_edge(int(instant))):
            return False
        near = min(_LATEST_ARRIVAL, _OLDEST_SHARE * ((extent.newest or 0) - extent.earliest_end))
        return self.scope.outlasts(extent) and instant < extent.earliest_end + near

    def may_vanish(self, start: int, first_start: int) -> bool:
        """Say whether a provisional record that is gone was replaced, and not taken by retention."""
        extent, end = self.job.source.extent, self.bin(start).before
        is_at_edge = self.is_old(start) and self.edge(start, first_start)
        return bool(extent and extent.earliest_start < end and not is_at_edge)

    def is_old(self, start: int) -> bool:
        living_for = self.job.source.shape.mutability.living_for
        return self.bin(start).before < self.job.now - living_for - _PROVISIONAL_FOR_LONGER

    def has_expired(self, began: int) -> bool:
        """Say whether a record is gone that began long ago, so that retention may have taken it."""
        extent = self.job.source.extent
        if not (extent and began and self.is_old(began // 1000)):
            return False
        if began < int(extent.earliest_start * 1000):
            return True
        if began < self.scope.quiet_before * 1000 and began not in self._starts:
            self._starts[began] = self.job.source.has_record_starting(began)
        return not self._starts.get(began, True)

    def edge(self, start: int, first_start: int, last_end: int = 0) -> Horizon | None:
        """Return the source's old edge, if a bin's lost records may lie behind it."""
        if not (extent := self.job.source.extent):
            return None
        if start < extent.earliest_end and last_end < int(extent.earliest_end * 1000):
            return Horizon.at(int(extent.earliest_end * 1000) - 1, is_living=False)
        if 0 < first_start < int(extent.earliest_start * 1000):
            return Horizon(int(extent.earliest_start * 1000) - 1)
        return None

    def is_all_beyond(self, horizon: Horizon | None) -> bool:
        if not (horizon and (extent := self.job.source.extent)):
            return False
        return (
            extent.earliest_start * 1000 > horizon.last_start or extent.earliest_end * 1000 > horizon.last_end
        )

    def _has_edge(self, start: int) -> bool:
        """A source with under a day of records is new or was wiped, and shows nothing about retention."""
        extent = self.job.source.extent
        return not self.is_asked_for(start) or bool(
            extent and (extent.newest or 0) - extent.earliest_end >= _DAY
        )
