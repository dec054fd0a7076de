"""Computing asks the source for chunks, and makes rows of each while the next is being computed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

from etl.background import one_ahead
from etl.rollup.cache.memory import KnownBin
from etl.rollup.job import AnyJob
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.chunk import Chunk
from etl.summaries.factory import RowFactory
from etl.summaries.row import BinSums, Rows, Tallies
from etl.window import Ruler, Window


@dataclass(frozen=True)
class Computed:
    chunk: Chunk
    rows_of: Callable[[int, Tallies], Rows]

    def each_bin(self) -> Iterator[Rows]:
        """Make each bin's rows in turn, for a caller that need not hold them all."""
        return starmap(self.rows_of, self.chunk.bins.items())

    @cached_property
    def rows(self) -> dict[int, Rows]:
        return {rows.start: rows for rows in self.each_bin()}

    def known(self, start: int, keeping: BinSums | None) -> KnownBin:
        sums = keeping or (self.rows[start].sums if start in self.rows else BinSums())
        return KnownBin(sums, self.chunk.begun.get(start, 0), self.chunk.skipped_in.get(start, 0))


def compute(job: AnyJob, prepared: Prepared) -> Iterator[Computed]:
    factory = RowFactory(job.source.shape, job.encoder)
    chunks = _in_whole_blocks(job.source.chunks(prepared.parts, prepared.window), prepared.block)
    for chunk in one_ahead(chunks):
        yield Computed(chunk, lambda start, tallies: factory.rows(start, tallies, job.is_complete(start)))


def _in_whole_blocks(chunks: Iterable[Chunk], block: int) -> Iterator[Chunk]:
    """Cut chunks anew at multiples of `block`, so that a row of another interval is never half replaced."""
    waiting: Chunk | None = None
    for chunk in chunks:
        if waiting:
            chunk, waiting = _joined(waiting, chunk), None
        window = chunk.window
        edge = Ruler(block, window.zone).floor(window.before)
        if edge == window.before:
            yield chunk
        elif edge <= window.after:
            waiting = chunk
        else:
            waiting = _part(chunk, replace(window, after=edge))
            yield _part(chunk, replace(window, before=edge))
    if waiting:
        yield waiting


def _joined(first: Chunk, second: Chunk) -> Chunk:
    return Chunk(
        replace(first.window, before=second.window.before),
        first.bins | second.bins,
        first.begun | second.begun,
        first.skipped_in | second.skipped_in,
        first.is_miscounted or second.is_miscounted,
    )


def _part(chunk: Chunk, window: Window) -> Chunk:
    return Chunk(
        window,
        {start: tallies for start, tallies in chunk.bins.items() if start in window.starts},
        {start: count for start, count in chunk.begun.items() if start in window.starts},
        {start: count for start, count in chunk.skipped_in.items() if start in window.starts},
        chunk.is_miscounted,
    )
