"""A run recalls what it may pass over, and remembers what it has computed. A fault here costs only time."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from etl.log import log
from etl.rollup.cache.file import MemoryFile, Saved
from etl.rollup.cache.memory import KnownBin, Memory
from etl.rollup.job import AnyJob
from etl.summaries.row import BinSums
from etl.window import Window

MOST_BINS = 200_000


@dataclass(frozen=True)
class Recall:
    file: MemoryFile
    saved: Saved
    stored: Mapping[int, BinSums] | None
    """These are the sums of the window's stored bins, if there was a memory to compare them with."""
    parts: list[Window]
    passed_over: list[KnownBin]


def recall(job: AnyJob, window: Window) -> Recall | None:
    # The first bin is always computed.
    if not 1 < window.bins <= MOST_BINS:
        return None
    try:
        if (conditions := job.source.conditions()) is None:
            return None
        # A backfill has a file of its own, so that it does not displace cron's.
        name = _hashed(
            str(job.source), str(job.store), window.interval, job.reaches_now, job.manner.catch_up
        )[:24]
        file = MemoryFile(name, _hashed(conditions, job.origin))
        loaded, began = file.load(job.now) or Saved(Memory({}, {}), job.now)
        memory = loaded.brought_up_to(job.source.sketch(window), window)
    except Exception as fault:
        log.debug("Every bin is computed, since changes cannot be told: %s", fault)
        return None
    if not memory.bins:
        return Recall(file, Saved(memory, began), None, [window], [])
    stored = job.store.bins(window)
    parts, passed_over = memory.divide(window, stored)
    log.debug("%d of %d bins have not changed, and are not computed.", len(passed_over), window.bins)
    return Recall(file, Saved(memory, began), stored, parts, passed_over)


def remember(job: AnyJob, window: Window, recalled: Recall, learned: Mapping[int, KnownBin]) -> None:
    if not learned.keys() - {window.after}:
        return
    earlier, began = recalled.saved
    try:
        # Records that changed meanwhile may have been read in a state that neither sketch shows.
        memory = Memory(earlier.sketch, {**earlier.bins, **learned}).brought_up_to(
            job.source.sketch(window), window
        )
        recalled.file.save(Saved(memory, began), job.now)
    except Exception as fault:
        log.debug("What this run has computed is not remembered: %s", fault)


def _hashed(*facts: object) -> str:
    return hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)).hexdigest()
