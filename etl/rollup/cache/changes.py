"""The cache as one run uses it: load, divide the window, note what was computed, save."""

import hashlib
from collections.abc import Mapping, Sequence

import orjson

from etl import __version__
from etl.log import log
from etl.rollup.cache.file import MemoryFile, Saved
from etl.rollup.cache.memory import KnownBin, Memory
from etl.rollup.cache.sketch import UnknowableError, index_uuids, take_sketch
from etl.rollup.chunk import Chunk
from etl.rollup.job import Job
from etl.rollup.scripted import scripts
from etl.rollup.source import Source
from etl.summaries.row import BinSums, Row
from etl.window import Window

MOST_BINS = 200_000


class ChangeCache:
    def __init__(self, job: Job, source: Source, window: Window) -> None:
        """Raises UnknowableError."""
        self._job = job
        self._source = source
        self._window = window
        self._file = MemoryFile(_name(job), _conditions(job, source))
        loaded, self._began = self._file.load(job.now) or Saved(Memory({}, {}), job.now)
        self.memory = loaded.brought_up_to(take_sketch(source, window, job.now), window)
        self._learned: dict[int, KnownBin] = {}

    @classmethod
    def open(cls, job: Job, source: Source, window: Window) -> "ChangeCache | None":
        # The first bin is always computed.
        if not (job.uses_cache and job.binner is None and 1 < window.bins <= MOST_BINS):
            return None
        try:
            return cls(job, source, window)
        except UnknowableError as reason:
            log.debug("Every bin is computed, since changes cannot be told: %s", reason)
            return None

    def note(self, chunk: Chunk, fresh: Mapping[int, Sequence[Row]]) -> None:
        if chunk.is_miscounted:
            return
        # A bin's rows change when it becomes complete.
        for start in filter(self._job.layout.is_complete, chunk.window.starts):
            sums = BinSums.of(fresh.get(start, ()))
            self._learned[start] = KnownBin(sums, chunk.begun.get(start, 0), chunk.skipped_in.get(start, 0))

    def save(self) -> None:
        self._learned.pop(self._window.after, None)
        if not self._learned:
            return
        try:
            # Records that changed meanwhile may have been read in a state that neither sketch shows.
            sketch = take_sketch(self._source, self._window, self._job.now)
        except UnknowableError:
            return
        memory = Memory(self.memory.sketch, {**self.memory.bins, **self._learned})
        self._file.save(Saved(memory.brought_up_to(sketch, self._window), self._began), self._job.now)


def _name(job: Job) -> str:
    """A backfill has a file of its own, so that it does not displace cron's."""
    return _hashed(str(job.input), str(job.output), job.window.interval, job.reaches_now)[:24]


def _conditions(job: Job, source: Source) -> str:
    return _hashed(
        __version__,
        [scripts.stored_id(name) for name in scripts.NAMES],
        repr(job.profile),
        job.profile.filters,
        job.origin,
        source.fields.capabilities,
        index_uuids(source),
    )


def _hashed(*facts: object) -> str:
    return hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)).hexdigest()
