"""Pruning deletes the fine rows that a coarse tier holds.

For each chunk, oldest first: compare the two tiers, note in the fine index's coverage that the bins which
agree are pruned, and only then delete their rows. Every other command reads the coarse tier for that time,
so a bin that a kill leaves half deleted is never taken for the truth.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum

from etl.errors import UsageError
from etl.rollup.outcome import Progress
from etl.summaries.agreement import Lack
from etl.summaries.chunk import Chunk
from etl.summaries.selection import Starting, rows_in
from etl.tiers import pairing
from etl.tiers.ledger import note_pruned
from etl.tiers.options import PruneOptions
from etl.tiers.pairing import Era
from etl.tiers.tier import Tier
from etl.timetext import format_duration
from etl.window import Window, parse_edge

_STILL_CORRECTED_FOR = 2 * 86400
"""This is the window that summarize covers by default."""


class Cause(Enum):
    """Each cause of a hold has advice for the operator, and the flag that accepts it, if one does."""

    CHANGING = ("Summarize and coarsen that range, then prune again.", "")
    STALE = ("Coarsen that range, then prune again.", "")
    THINNED = (
        "Coarsen that range, then prune again. "
        "If the fine index has lost rows there, --force keeps the coarse figures and prunes the rest.",
        "--force",
    )
    UNFINISHED = (
        "Run summarize with --catch-up, and coarsen. If the index is retired, pass --allow-unfinished.",
        "--allow-unfinished",
    )
    RETURNED = (
        "It was pruned before, so either rows were written there since, or the coarse tier has lost some.\n"
        'Coarsen skips it; see "Undo a prune" in docs/years.md.',
        "",
    )

    def __init__(self, advice: str, flag: str) -> None:
        self.advice = advice
        self.flag = flag


@dataclass(frozen=True)
class Hold:
    """A hold is the first bin that cannot be pruned.

    No later one is, since the coverage notes one instant.
    """

    window: Window
    cause: Cause
    reason: str


@dataclass
class Pruned(Progress):
    deleted: int = 0
    """So many rows were deleted, or would be."""
    emptied: Window | None = None
    """It runs from the first bin that lost its rows to the last."""
    hold: Hold | None = None

    def figures(self) -> dict[str, int]:
        return {"bins": self.bins_done, "deleted": self.deleted, "held": int(bool(self.hold))}


class Pruning:
    """`result` is current at every moment, so it also tells how far a run got that raised."""

    def __init__(self, fine: Tier, coarse: Tier, now: float, options: PruneOptions) -> None:
        """Read both tiers, and raise if pruning should not begin."""
        self.fine = fine
        self.coarse = coarse
        self.on_progress: Callable[[Progress], None] = lambda result: None
        self._options = options
        pairing.require_is_coarser(fine, coarse)
        if not options.plan:
            # A run that was killed may have left writes that no search sees yet.
            fine.store.refresh()
            coarse.store.refresh()
        if not options.allow_new_tier:
            pairing.require_holds_what_was_pruned(fine, coarse)
        before = parse_edge(options.before, "--before", now, coarse.zone)
        first, newest = fine.store.past_extent(now) or (math.inf, math.inf)
        self._eras = list(pairing.eras(fine, coarse, first, max(0, min(before, now))))
        self._unfinished_from = (
            math.inf if options.allow_unfinished else self._where_summarize_stopped(newest)
        )
        window = Window(0, 0, 1)
        if self._eras:
            window = replace(self._eras[-1].window, after=self._eras[0].window.after)
        if not options.allow_unfinished:
            self._require_is_old(window, now)
        self.result = Pruned(window, window.after)

    @property
    def forgotten(self) -> list[str]:
        """The coarse tier does not keep these keys and peaks."""
        names = (*self.fine.keys, *self.fine.schema.metrics)
        kept = [{*era.agreement.keys, *era.metrics} for era in self._eras]
        return [name for name in names if not all(name in some for some in kept)]

    def execute(self) -> Pruned:
        result = self.result
        for era in self._eras:
            for chunk in self.fine.rebinner(era.agreement.keys, era.metrics).chunks(era.window):
                hold = next(self._holds(era, chunk), None)
                end = hold.window.after if hold else chunk.window.before
                if agreed := [start for start in chunk.bins if start < end]:
                    self._delete(era.window.ruler.window(agreed[0], agreed[-1] + 1))
                result.done_until, result.hold = end, hold
                self.on_progress(result)
                if hold:
                    return result
        return result

    def stop(self) -> None:
        """Stop from another thread than `execute`'s. Any moment is a safe one."""
        for tier in (self.fine, self.coarse):
            tier.store.close()

    def _require_is_old(self, window: Window, now: float) -> None:
        recent = Starting(now - _STILL_CORRECTED_FOR, window.before)
        if self.fine.store.has_any(recent):
            raise UsageError(
                f"--before takes in rows of the last {format_duration(_STILL_CORRECTED_FOR)}, which records "
                "can still change. Once they are pruned, no change reaches them.",
                "Give an earlier time, such as 90d (m means minutes), or pass --allow-unfinished.",
            )

    def _where_summarize_stopped(self, newest: float) -> float:
        """Find any work that summarize left unfinished, since no catch-up gets behind what is pruned."""
        cut_off = self.fine.store.coverage.unfinished
        is_open = newest < math.inf and self.fine.incomplete_bins(Window(int(newest), int(newest) + 1, 1))
        return min(cut_off.start if cut_off else math.inf, newest if is_open else math.inf)

    def _holds(self, era: Era, fine: Chunk) -> Iterator[Hold]:
        if not fine.bins:
            return
        chunks = list(self.coarse.rebinner(era.agreement.keys, era.metrics).chunks(fine.window))
        coarse = {start: tallies for chunk in chunks for start, tallies in chunk.bins.items()}
        unsteady = [chunk.window for chunk in (fine, *chunks) if chunk.is_miscounted]
        left_open = self.coarse.incomplete_bins(fine.window) - self.fine.incomplete_bins(fine.window)
        for start, tallies in fine.bins.items():
            window = fine.window.since(start).head(1)
            is_remainder = window.before <= self.fine.store.coverage.pruned_until
            difference = era.agreement.difference(tallies, coarse.get(start, []), is_remainder=is_remainder)
            if any(part.after <= start < part.before for part in unsteady):
                yield Hold(window, Cause.CHANGING, "another run is changing its rows, or left them half done")
            elif is_remainder:
                if difference:
                    yield Hold(window, Cause.RETURNED, difference.example)
            elif window.before > self._unfinished_from:
                yield Hold(window, Cause.UNFINISHED, "summarize stopped there, before it had finished")
            elif difference and difference.lack is Lack.IN_COARSE:
                yield Hold(window, Cause.STALE, difference.example)
            elif difference and not self._options.force:
                yield Hold(window, Cause.THINNED, difference.example)
            elif start in left_open and not difference:
                yield Hold(window, Cause.STALE, "it was still open when it was last coarsened")

    def _delete(self, window: Window) -> None:
        store, result = self.fine.store, self.result
        if self._options.plan:
            result.deleted += sum(sums.rows for sums in store.bins(window).values())
        else:
            note_pruned(self.fine, window.before, self.coarse.name)
            deleted = store.read(
                rows_in(window), lambda hits: store.delete(hit.id for hit in hits), ids_only=True
            )
            store.require_none_rejected(deleted.rejected)
            result.deleted += deleted.done
            store.refresh()
        result.emptied = replace(window, after=(result.emptied or window).after)
