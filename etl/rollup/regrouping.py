"""Re-cuts chunks, so that rows at another interval are never replaced in halves."""

from collections.abc import Iterable, Iterator

from etl.rollup.chunk import Chunk
from etl.window import Window, snap


def in_whole_stretches(chunks: Iterable[Chunk], stretch: int) -> Iterator[Chunk]:
    """The same bins, in chunks that meet only at multiples of `stretch` seconds."""
    waiting: Chunk | None = None
    for chunk in chunks:
        if waiting:
            chunk, waiting = _joined(waiting, chunk), None
        after, before, interval = chunk.window.after, chunk.window.before, chunk.window.interval
        edge = snap(before, stretch)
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
