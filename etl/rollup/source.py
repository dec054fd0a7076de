"""A source is what a run rolls up: an index of records, or a finer tier of summaries."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from etl.records.survey import Extent, Sketch, Truncation
from etl.summaries.chunk import Chunk
from etl.summaries.coverage import Coverage, Derivation
from etl.summaries.row import Horizon, Key, Tally
from etl.summaries.shape import Shape
from etl.summaries.store import Store
from etl.window import Window


class Source(Protocol):
    """The defaults suit a source that has nothing to check, and cannot tell what has changed."""

    @property
    def shape(self) -> Shape: ...

    @property
    def extent(self) -> Extent | None:
        """An empty source has none."""

    def chunks(self, parts: Iterable[Window], whole: Window) -> Iterator[Chunk]:
        """Compute some parts of a window, oldest first. A chunk is given only once all of it is known."""

    def count_in(self, window: Window) -> int:
        """Count the records that touch a window, and perhaps a few that do not."""

    def newcomers(self, bin: Window, horizons: Mapping[Key, Horizon]) -> dict[Key, Tally]:
        """Compute one bin for some groups, from only the records that are beyond each group's horizon."""
        return {}

    def has_record_starting(self, millisecond: int) -> bool:
        return True

    def as_formerly(self, bin: Window) -> list[Tally] | None:
        """Compute one bin as earlier releases did, if that was another way."""
        return None

    def newest_by(self, key: str) -> dict[str, float]:
        return {}

    @property
    def derivation(self) -> Derivation | None:
        return None

    def check(self, window: Window) -> None:
        """Raise the first fault that would make a run give nonsense, and log the warnings."""
        return

    def check_is_whole(self, window: Window, origin: str, *, allows_closed: bool) -> None:
        """Raise if some of the window's records are hidden, or are there twice."""
        return

    def is_in(self, store: Store) -> bool:
        return False

    @property
    def coverage(self) -> Coverage | None:
        """A finer tier has one."""
        return None

    def truncation(self, window: Window) -> Truncation | None:
        """Sample the window's records for fractions that the index has cut."""
        return None

    def lacking(self, window: Window) -> list[str]:
        """Return the keys and metrics that draw on a field which no record of the window has."""
        return []

    def reach(self, window: Window) -> float | None:
        """Return the earliest start of the window's records, if that lies before it."""
        return None

    def is_complete(self, start: int) -> bool:
        """Say no for a bin whose input is known to be incomplete, whatever the clock says."""
        return True

    def conditions(self) -> object:
        """Return, as JSON, all that rows depend on besides the records.

        None means that there is no sketch.
        """
        return None

    def sketch(self, window: Window) -> Sketch:
        return {}

    def close(self) -> None:
        """End the work of other threads at their next request."""
        return
