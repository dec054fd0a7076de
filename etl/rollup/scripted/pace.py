"""Chooses how much to ask for at once, from what earlier searches held. It never changes a value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from etl.rollup.scripted.answer import Answer
from etl.rollup.scripted.request import Limits

MOST_CHUNK_BINS = 256
MOST_PAGE_GROUPS = 200_000

# The client holds two chunks at a time. A row costs it as much as a dozen more values would.
_CHUNK_VALUES = 1_500_000
_ROW_OVERHEAD = 12
# Of 8 bytes, in the engine: 64 MB for one shard, and 192 MB for all that a search reads.
_SHARD_WORDS = 8_000_000
_SEARCH_WORDS = 24_000_000
_FEWEST_WORDS = 50_000
_INSTANT_WORDS = 20
# One loop sweeps them, and Painless allows a loop a million turns.
_SEARCH_INSTANTS = 800_000
# Aiming below the limits leaves room for a chunk that is busier than the last.
_AIM = 0.75


@dataclass(frozen=True)
class Tuning:
    """None of these changes a value."""

    chunk_bins: int = MOST_CHUNK_BINS
    page_groups: int = MOST_PAGE_GROUPS
    stored_scripts: bool = False


class Pace:
    """`bins` is the length of the next chunk, and `pages` the number of searches to begin it with."""

    def __init__(self, tuning: Tuning, columns: int) -> None:
        self.most_rows = _CHUNK_VALUES // (columns + _ROW_OVERHEAD)
        self._most_groups = min(tuning.page_groups, self.most_rows)
        self.bins = self._most_bins = tuning.chunk_bins
        self.pages = self._fewest_pages = 1

    def limits(self, shards: int) -> Limits:
        """The coordinating node holds every shard's result at once, so more shards get less each."""
        words = max(_FEWEST_WORDS, min(_SHARD_WORDS, _SEARCH_WORDS // shards))
        return Limits(
            self._most_groups, self.most_rows, words, words // _INSTANT_WORDS, _SEARCH_WORDS, _SEARCH_INSTANTS
        )

    def note_chunk(self, bins: int, pages: Sequence[Answer]) -> None:
        fullness = sum(page.fullness for page in pages)
        fitting = int(bins * _AIM / fullness) if fullness else self._most_bins
        if bins == self.bins or fullness > _AIM:
            self.bins = max(1, min(fitting, 2 * self.bins, self._most_bins))
        groups = sum(page.groups for page in pages)
        needed = math.ceil(groups / (_AIM * self._most_groups)) if groups > self._most_groups else 1
        self.pages = max(needed, self._fewest_pages)

    def note_too_long(self, bins: int) -> None:
        self.bins = max(1, bins // 4)

    def note_too_slow(self, bins: int, pages: int) -> None:
        """Never ask for so much again: unlike a full heap, a slow search does not pass, and costs minutes."""
        if bins > 1:
            self._most_bins = max(1, bins // 4)
        else:
            self._fewest_pages = max(self._fewest_pages, 4 * pages)
