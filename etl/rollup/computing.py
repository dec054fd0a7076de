"""Computing asks the source for chunks, and makes rows of each while the next is being computed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from etl.background import one_ahead
from etl.rollup.cache.memory import KnownBin
from etl.rollup.job import AnyJob
from etl.rollup.preparing.prepared import Prepared
from etl.summaries.chunk import Chunk
from etl.summaries.factory import RowFactory
from etl.summaries.row import BinSums, Rows
from etl.window import Window, snap


@dataclass(frozen=True)
class Computed:
    chunk: Chunk
    rows: dict[int, Rows]

    def known(self, start: int) -> KnownBin:
        sums = self.rows[start].sums if start in self.rows else BinSums()
        return KnownBin(sums, self.chunk.begun.get(start, 0), self.chunk.skipped_in.get(start, 0))


def compute(job: AnyJob, prepared: Prepared) -> Iterator[Computed]:
    factory = RowFactory(job.source.shape, job.encoder)
    for chunk in one_ahead(
        _in_whole_blocks(job.source.chunks(prepared.parts, prepared.window), prepared.block)
    ):
        rows = {start: factory.rows(start, own, job.is_complete(start)) for start, own in chunk.bins.items()}
        yield Computed(chunk, rows)


def _in_whole_blocks(chunks: Iterable[Chunk], block: int) -> Iterator[Chunk]:
    """Cut chunks anew at multiples of `block`, so that a row of another interval is never half replaced."""
    waiting: Chunk | None = None
    for chunk in chunks:
        if waiting:
            chunk, waiting = _joined(waiting, chunk), None
        after, before, interval = chunk.window.after, chunk.window.before, chunk.window.interval
        edge = snap(before, block)
        if edge == before:
            yield chunk
        elif edge <= after:
            waiting = chunk
        else:
            waiting = _part(chunk, Window(edge, before, interval))
            yield _part(chunk, Window(after, edge, interval))
    if waiting:
        yield waiting


def _joined(first: Chunk, second: Chunk) -> Chunk:
    return Chunk(
        Window(first.window.after, second.window.before, first.window.interval),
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
