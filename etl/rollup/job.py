"""One run of the rollup. A dry run, a plan and a real run share everything but the last step."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from typing import BinaryIO

import orjson

from etl.background import in_background
from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.log import log
from etl.profile import Profile
from etl.rollup import extent
from etl.rollup.apply import apply
from etl.rollup.guards import check_output
from etl.rollup.plan import SETTLED_AFTER, BinPlan, Overrides, StoredBin, needs_stored_rows, plan_bin
from etl.rollup.result import Result
from etl.rollup.rows import Row, RowFormat
from etl.rollup.scripted.aggregator import Aggregator, Chunk, Tuning
from etl.rollup.source import Source
from etl.rollup.stored import Output
from etl.window import Window

# How long a run that is ending lets the chunk in hand finish. Cutting it off is safe, only untidy.
_GRACE_SECONDS = 5
# So many rejections mean that the mapping refuses every row, and going on would only fill memory.
_MOST_REJECTIONS = 10_000


class Mode(Enum):
    WRITE = auto()
    PLAN = auto()
    DRY_RUN = auto()


@dataclass(frozen=True)
class Job:
    input: Index
    output: Index
    profile: Profile
    is_built_in: bool
    window: Window
    now: float
    origin: str
    mode: Mode = Mode.WRITE
    overrides: Overrides = field(default_factory=Overrides)
    catch_up: bool = False
    tuning: Tuning = field(default_factory=Tuning)


class Run:
    """`result` is current at every moment, so it also tells how far a run got that raised."""

    def __init__(
        self, job: Job, lines: BinaryIO | None = None, on_progress: Callable[[Result], None] | None = None
    ) -> None:
        """A dry run writes its rows to `lines`."""
        self.job = job
        self.result = Result(job.window, job.window.after)
        self.has_begun_writing = False
        self._lines = lines
        self._on_progress = on_progress
        self._layout = RowFormat(job.profile, job.window.interval, job.origin, job.now)
        self._output = Output(job.output, None)
        self._is_created = False
        self._finishing: Future[None] | None = None
        self._handing_over = threading.Lock()
        self._is_stopped = False

    def execute(self) -> Result:
        source = Source.checked(self.job.input, self.job.profile, self.job.is_built_in)
        self.result.truncation = source.truncation()
        if self.job.mode is not Mode.DRY_RUN:
            self._read_output(source)
        window = extent.without_empty_start(self.result.window, source, self._output)
        self._advance(window.after)
        # Each chunk is printed or stored while the cluster computes the next.
        try:
            for chunk in Aggregator(source, window, self.job.tuning).chunks():
                if self._finishing:
                    self._finishing.result()
                with self._handing_over:
                    if self._is_stopped:
                        return self.result
                    self._finishing = in_background(partial(self._finish, chunk))
            if self._finishing:
                self._finishing.result()
        finally:
            self._let_chunk_finish()
        if self.job.mode is Mode.WRITE and (self.result.written or self.result.deleted):
            indices.refresh(self.job.output)
        if self.result.rejected:
            raise bulk.rejection_error(self.job.output, self.result.rejected)
        return self.result

    def stop(self) -> None:
        """From another thread than `execute`'s. No request begins after this has returned."""
        with self._handing_over:
            self._is_stopped = True
        self._let_chunk_finish()
        for index in (self.job.input, self.job.output):
            index.cluster.close()

    def _let_chunk_finish(self) -> None:
        if self._finishing:
            wait([self._finishing], _GRACE_SECONDS)

    def _read_output(self, source: Source) -> None:
        job, result = self.job, self.result
        self._output = Output.read(job.output)
        self._is_created = self._output.fields is not None
        if self._is_created and job.mode is Mode.WRITE:
            # A run that was killed may have left writes that no search sees yet.
            indices.refresh(job.output)
        hole = extent.find_hole(job.window, job.now, source, self._output)
        if hole and job.catch_up:
            log.info("Catching up on %s.", hole)
            result.window, result.done_until = replace(job.window, after=hole.after), hole.after
        else:
            result.hole = hole
        check_output(self._output, source, result.window, job.origin, job.now, job.overrides.force)

    def _finish(self, chunk: Chunk) -> None:
        result = self.result
        if self.job.mode is Mode.DRY_RUN:
            fresh = self._layout.rows(chunk)
            self._print(fresh)
        else:
            stored = in_background(partial(self._output.bins, chunk.window))
            fresh = self._layout.rows(chunk)
            self._store(self._plan(fresh, stored.result()))
        result.records += chunk.records
        result.skipped += chunk.skipped
        result.rows += sum(map(len, fresh.values()))
        self._advance(chunk.window.before)

    def _advance(self, until: int) -> None:
        self.result.done_until = until
        if self._on_progress:
            self._on_progress(self.result)

    def _print(self, fresh: dict[int, list[Row]]) -> None:
        assert self._lines is not None
        name, document = orjson.dumps(self.job.output.name), self._layout.document
        for rows in fresh.values():
            lines = [
                b'{"_index":%b,"_id":%b,%b\n' % (name, orjson.dumps(row.id), orjson.dumps(document(row))[1:])
                for row in rows
            ]
            self._lines.write(b"".join(lines))

    def _plan(self, fresh: dict[int, list[Row]], stored: dict[int, StoredBin]) -> list[BinPlan]:
        overrides, interval = self.job.overrides, self.job.window.interval
        differing = [
            start for start, rows in fresh.items() if needs_stored_rows(rows, stored.get(start), overrides)
        ]
        stored_rows = self._output.rows(differing, interval)
        settled_before = self.job.now - SETTLED_AFTER - interval
        return [
            plan_bin(
                start, rows, stored.get(start), stored_rows.get(start, {}), start < settled_before, overrides
            )
            for start, rows in fresh.items()
        ]

    def _store(self, plans: list[BinPlan]) -> None:
        result = self.result
        if self.job.mode is Mode.PLAN:
            written, deleted = (
                sum(len(plan.writes) for plan in plans),
                sum(len(plan.deletions) for plan in plans),
            )
        else:
            if not self._is_created:
                indices.create(self.job.output, self._layout.mapping())
                self._is_created = True
            self.has_begun_writing = True
            written, deleted, rejected = apply(self.job.output, plans, self._layout)
            result.rejected |= rejected
        result.written += written
        result.deleted += deleted
        for plan in plans:
            result.note(plan)
        if len(result.rejected) > _MOST_REJECTIONS:
            raise bulk.rejection_error(self.job.output, result.rejected)
