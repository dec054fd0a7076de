"""A store is an index of summaries, or several. One that does not exist yet is empty.

A kind of store implements the few abstract methods, and every other question is answered from those.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from etl.cluster.bulk import Applied
from etl.cluster.errors import DeniedError
from etl.documents import Json
from etl.fields import Fields
from etl.metric import key_text
from etl.summaries import coverage, names
from etl.summaries.coverage import Coverage
from etl.summaries.grouping import Bucket, Counted, Dimension, How, Series, Steps, Summed
from etl.summaries.row import BinSums, Key
from etl.summaries.selection import (
    ANY_ROW,
    EVERY_DOCUMENT,
    HALF_DONE,
    Every,
    Has,
    Selection,
    Starting,
    rows_in,
    with_value,
)
from etl.summaries.shape import Shape
from etl.window import Window

T = TypeVar("T")

ENDS = (Summed(names.TIMESTAMP, How.LOWEST), Summed(names.TIMESTAMP, How.HIGHEST))
# A page of a series has at most so many buckets, and so many sums.
_SERIES_PAGE, _SERIES_SUMS = 10_000, 100_000
_BIN_SUMS = tuple(map(Summed, (names.COUNT, names.FINE_COUNT, names.DIGEST)))


class Note(NamedTuple):
    """A note is a document that is no row."""

    index_name: str
    id: str
    document: Json
    version: tuple[int, int]


class Hit(NamedTuple):
    start: float
    id: str
    document: Json
    """Every value stands under its dotted name."""


class Store(ABC):
    name: str

    @property
    @abstractmethod
    def fields(self) -> Fields:
        """Return the mapping as it was when it was first asked for. A missing index has no `indices`."""

    @abstractmethod
    def buckets(
        self, rows: Selection, by: Sequence[Dimension], figures: Sequence[Summed] = (), page: int = 5000
    ) -> Iterator[Bucket]:
        """Yield each bucket that has rows, in order of its values. `page` bounds those asked for at once."""

    @abstractmethod
    def read(self, rows: Selection, fold: Callable[[Iterator[Hit]], T], *, ids_only: bool = False) -> T:
        """Return what `fold`, such as `list`, makes of the rows. After a fault, it is called afresh."""

    @abstractmethod
    def any_row(self, rows: Selection) -> Hit | None: ...

    @abstractmethod
    def notes(self) -> list[Note]:
        """Return the notes of today's format and of earlier ones. Several indices may each have some."""

    @abstractmethod
    def rewrite_note(self, id: str, rewritten: Callable[[list[Note]], Json]) -> None:
        """Store what is `rewritten` from all the notes, afresh if another run comes between."""

    @abstractmethod
    def create(self, shape: Shape) -> None:
        """Create the index, unless it exists."""

    def expect_counts(self, fields: set[str]) -> None:
        """Prepare for rows that have whole numbers in these fields, if that saves time."""
        return

    @abstractmethod
    def put(self, documents: Iterable[tuple[str, bytes]]) -> Applied: ...

    @abstractmethod
    def amend(self, changes: Iterable[tuple[str, Json]]) -> Applied:
        """Set some fields of each document that is still there."""

    @abstractmethod
    def delete(self, ids: Iterable[str]) -> Applied: ...

    @abstractmethod
    def refresh(self) -> None:
        """Let searches see what has been written."""

    @abstractmethod
    def require_none_rejected(self, rejected: dict[str, str]) -> None: ...

    @abstractmethod
    def neighbour(self, name: str) -> "Store":
        """Return another store in the same place, which need not exist."""

    @abstractmethod
    def is_beside(self, other: "Store") -> bool: ...

    @abstractmethod
    def close(self) -> None:
        """End the work of other threads at their next request."""

    @property
    def exists(self) -> bool:
        return bool(self.fields.indices)

    def own_indices_named(self, name: str) -> set[str]:
        """Return those of this store's indices that a name, which may be an alias or a pattern, leads to."""
        own = set(self.fields.indices)
        if name in own or len(own) < 2:
            return own & {name}
        try:
            return own.intersection(self.neighbour(name).fields.indices)
        except DeniedError:
            return set()

    def maps(self, name: str) -> bool:
        return bool(self.fields.types(name))

    def has_any(self, rows: Selection) -> bool:
        return self.any_row(rows) is not None

    def figures(self, rows: Selection, figures: Sequence[Summed]) -> Bucket:
        """Work out figures for all the rows together."""
        empty = Bucket((), 0, [0.0 if figure.how is How.SUM else None for figure in figures])
        return next(self.buckets(rows, [], figures), empty)

    def extent(self, rows: Selection = EVERY_DOCUMENT) -> tuple[int, int] | None:
        """Return the first and the last of the rows' timestamps."""
        first, last = self.figures(rows, ENDS).figures
        return None if first is None else (int(first), int(last))

    def past_extent(self, now: float) -> tuple[int, int] | None:
        """Return the extent without any row in the future, which says nothing about past runs."""
        found = self.extent()
        return self.extent(Starting(before=int(now) + 1)) if found and found[1] > now else found

    def distinct(self, rows: Selection, keys: Sequence[str]) -> Iterator[Key]:
        """Yield each combination of the keys' values that some row has."""
        return (tuple(map(key_text, bucket.values)) for bucket in self.buckets(rows, keys))

    def timestamps(self, rows: Selection, page: int = 5000) -> Iterator[float]:
        return (bucket.values[0] for bucket in self.buckets(rows, [names.TIMESTAMP], page=page))

    def series(
        self, rows: Selection, keys: Sequence[str], metrics: Sequence[str], bins: Window
    ) -> Iterator[Series]:
        """Sum some metrics in each bin of each group. A row belongs to the bin in which it starts."""
        by: list[Dimension] = [*keys, Steps(names.TIMESTAMP, bins.interval, bins.after % bins.interval)]
        figures = list(map(Summed, metrics))
        start, count, page = bins.after, 1, min(_SERIES_PAGE, _SERIES_SUMS // max(len(metrics), 1))
        while start < bins.before:
            end, seen = min(bins.before, start + count * bins.interval), 0
            found = self.buckets(rows & Starting(start, end), by, figures, page)
            for values, of_group in itertools.groupby(found, lambda bucket: bucket.values[:-1]):
                own = list(of_group)
                seen += len(own)
                places = [(bucket.values[-1] - bins.after) // bins.interval for bucket in own]
                yield Series(values, places, list(zip(*(bucket.figures for bucket in own), strict=True)))
            # Each further page of a search scans its rows again, so the next stretch is to fill most of one.
            start, count = end, max(1, min(8 * count, int(0.8 * page * count / max(seen, 1))))

    def counts(
        self, rows: Selection, keys: Sequence[str], distribution: str, fields: Mapping[int, str], bins: Window
    ) -> Iterator[Counted]:
        """Count the records in each of a distribution's buckets, which have these `fields`, in that way."""
        for values, places, sums in Store.series(self, rows, keys, list(fields.values()), bins):
            cells = [
                (place, bucket, round(records))
                for bucket, column in zip(fields, sums, strict=True)
                for place, records in zip(places, column, strict=True)
                if records
            ]
            if cells:
                yield Counted(values, *zip(*cells, strict=True))

    def sums(self, rows: Selection, by: Sequence[Dimension]) -> Iterator[tuple[tuple[int, ...], BinSums]]:
        return ((bucket.values, _bin_sums(bucket)) for bucket in self.buckets(rows, by, _BIN_SUMS))

    def binned(
        self,
        rows: Selection,
        window: Window,
        by: Sequence[Dimension] = (),
        figures: Sequence[Summed] = (),
        page: int = 5000,
    ) -> Iterator[Bucket]:
        """Yield buckets whose first value is the start of one of the window's bins."""
        if window.zone:
            # The engine is told only of offsets, since its rules for a zone may be older than this host's.
            if not (extent := self.extent(rows & rows_in(window))):
                return
            window = window.ruler.window(extent[0], extent[1] + 1)
        for part, length in window.even_parts():
            by_bin = Steps(names.TIMESTAMP, length, part.after % length if window.zone else 0)
            yield from self.buckets(rows_in(part) & rows, [by_bin, *by], figures, page)

    def bins(self, window: Window) -> dict[int, BinSums]:
        """Sum each bin that has rows. A row that is off the grid belongs to the bin that holds it."""
        buckets = self.binned(EVERY_DOCUMENT, window, figures=_BIN_SUMS)
        return {bucket.values[0]: _bin_sums(bucket) for bucket in buckets}

    def bins_with(self, rows: Selection, window: Window) -> list[int]:
        return [bucket.values[0] for bucket in self.binned(rows, window)]

    def half_done(self, window: Window) -> list[int]:
        """Return the bins that a run was cut off in, whose records may be counted twice."""
        return self.bins_with(HALF_DONE, window)

    def variants(self, rows: Selection) -> list[Hit]:
        """Return the newest of the rows for each origin, interval and set of definitions."""
        by = list(filter(self.fields.groupable, (names.ORIGIN, names.INTERVAL, names.DEFINITIONS)))
        newest = (
            self.any_row(Every([rows, Starting(last), *map(with_value, by, values)]))
            for values, _, (_, last) in self.buckets(rows, by, ENDS)
        )
        return list(filter(None, newest))

    def finer_indices(self, rows: Selection = ANY_ROW) -> list[str]:
        """Name the indices that the rows were coarsened from, directly or not."""
        field = names.COARSENED_FROM
        return [name for (name,) in self.distinct(rows & Has(field), [field])] if self.maps(field) else []

    @cached_property
    def coverages(self) -> dict[str, Coverage]:
        """Each concrete index has its coverage here. That of an earlier format is empty."""
        notes = self.notes()
        return {
            name: _coverage_of([n for n in notes if n.index_name == name]) for name in self.fields.indices
        }

    @property
    def coverage(self) -> Coverage:
        """This is the coverage of a store that is one index."""
        return next(iter(self.coverages.values()), Coverage())

    def change_coverage(self, change: Callable[[Coverage], Coverage]) -> bool:
        """Apply a change to the stored coverage, whatever other runs do meanwhile. Say whether it was one."""
        if change(self.coverage) == self.coverage:
            return False

        def rewritten(notes: list[Note]) -> Json:
            self.coverages = {self.name: change(_coverage_of(notes))}
            return self.coverage.document()

        self.rewrite_note(coverage.ID, rewritten)
        self.refresh()
        return True


def _bin_sums(bucket: Bucket) -> BinSums:
    count, fine_count, digests = bucket.figures
    return BinSums(bucket.rows, round(count + fine_count), digests)


def _coverage_of(notes: list[Note]) -> Coverage:
    return coverage.coverage_from({note.id: note.document for note in notes})
