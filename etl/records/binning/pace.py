"""The pace is how much to ask for at once, as learned from earlier searches. It never changes a value."""

import math
from collections.abc import Sequence

from etl.records.binning.answer import Answer
from etl.records.binning.request import Limits
from etl.records.binning.tuning import MOST_CHUNK_BINS, Tuning

MOST_PIECES_FOR_REFUSALS = 16
"""Each range of hashes reads all the keys, so a cluster that refuses a sixteenth would refuse less too."""
MOST_IDENTITIES = 4_000_000
"""Their fingerprints, and the table in which repeats are sought, take 96 MB."""

# The client holds two chunks at a time. A row costs it as much as a dozen more values would.
_CHUNK_VALUES = 1_500_000
_ROW_OVERHEAD = 14
# Of 8 bytes, in the engine: 64 MB for one shard, and 192 MB for all that a search reads.
_SHARD_WORDS = 8_000_000
_SEARCH_WORDS = 24_000_000
_FEWEST_WORDS = 50_000
_INSTANT_WORDS = 20
# One loop sweeps them, and Painless allows a loop a million turns.
_SEARCH_INSTANTS = 800_000
# A bucket's state takes this much before it holds any group.
_BUCKET_WORDS = 2000
# Aiming below the limits leaves room for a chunk that is busier than the last.
_AIM = 0.75


class Pace:
    """`bins` is the length of the next chunk, and `pieces` the number of searches that it may need."""

    def __init__(self, tuning: Tuning, metrics: int) -> None:
        self.most_rows = _CHUNK_VALUES // (metrics + _ROW_OVERHEAD)
        self._most_groups = min(tuning.page_size or self.most_rows, self.most_rows)
        self.bins = self._most_bins = min(tuning.chunk_bins or MOST_CHUNK_BINS, MOST_CHUNK_BINS)
        self.pieces = self._fewest_pieces = 1

    def limits(self, shards: int) -> Limits:
        """Give each shard less where there are many, since the coordinating node holds all their results."""
        words = max(_FEWEST_WORDS, min(_SHARD_WORDS, _SEARCH_WORDS // shards))
        return Limits(
            self._most_groups,
            self.most_rows,
            words,
            words // _INSTANT_WORDS,
            _SEARCH_WORDS,
            _SEARCH_INSTANTS,
            MOST_IDENTITIES,
        )

    def buckets(self, values: int, limits: Limits) -> int:
        """Size the pages for a key with so many values, so that a bucket may be twice the average."""
        planned = math.ceil(values / (2 * max(self.pieces, 2)))
        return max(1, min(planned, limits.most_groups, limits.most_words // (2 * _BUCKET_WORDS)))

    def note_chunk(self, bins: int, answers: Sequence[Answer]) -> None:
        fullness = sum(answer.fullness for answer in answers)
        fitting = int(bins * _AIM / fullness) if fullness else self._most_bins
        if bins == self.bins or fullness > _AIM:
            self.bins = max(1, min(fitting, 2 * self.bins, self._most_bins))
        groups = sum(answer.groups for answer in answers)
        needed = math.ceil(groups / (_AIM * self._most_groups)) if groups > self._most_groups else 1
        self.pieces = max(needed, self._fewest_pieces)

    def note_too_long(self, bins: int) -> None:
        self.bins = max(1, bins // 4)

    def note_too_slow(self, bins: int) -> None:
        """Never ask for so much again: unlike a full heap, a slow search does not pass, and costs minutes."""
        if bins > 1:
            self._most_bins = max(1, bins // 4)
        else:
            self.pieces = self._fewest_pieces = min(4 * self._fewest_pieces, MOST_PIECES_FOR_REFUSALS)
