"""A distribution counts records in buckets of their amounts, so that distributions can be added up.

Each doubling has eight buckets, which are centred on the powers of 2**(1/8). So an amount is within 4.5% of
its bucket's value, and a power of two is exact. painless/distributions.painless numbers them in the same way.
"""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import Self

_PER_DOUBLING = 8
_BUCKET_OF_ONE = 81
ZERO, TOO_LARGE = 0, 482
"""These hold the amounts below about 0.001, and those above about 1e15."""
BUCKETS = range(ZERO, TOO_LARGE + 1)

MOST_DISTRIBUTIONS = 8
"""Each bucket that is in use is a field of the index, so a profile may have only so many."""


def bucket_of(amount: float) -> int:
    """Return the bucket of an amount that is not negative."""
    if not amount:
        return ZERO
    return max(ZERO, min(TOO_LARGE, _BUCKET_OF_ONE + round(_PER_DOUBLING * math.log2(amount))))


def value_of(bucket: int) -> float:
    return 0.0 if bucket == ZERO else math.exp2((bucket - _BUCKET_OF_ONE) / _PER_DOUBLING)


def percentile(counts: Mapping[int, float], rank: float) -> float | None:
    """Return the lowest amount that `rank` percent of the records do not exceed, if that is known."""
    buckets = sorted(bucket for bucket, count in counts.items() if count > 0)
    running = list(accumulate(counts[bucket] for bucket in buckets))
    for bucket, records in zip(buckets, running, strict=True):
        # The slack is for a rank such as 99.9, which no float holds exactly.
        if 100 * records >= rank * running[-1] * (1 - 1e-14):
            return None if bucket == TOO_LARGE else value_of(bucket)
    return None


class Distribution(float):
    """As a number, a distribution is how many records it counts, and so it is compared like any count.

    Its buckets follow it through addition and subtraction. A plain 0.0 is an empty one.
    """

    __slots__ = ("text",)
    text: str
    """This has each bucket with its records, in order, as in "81:2,137:1". Most are only ever written out."""

    def __new__(cls, counts: Mapping[int, int]) -> Self:
        text = ",".join(f"{bucket}:{records:.0f}" for bucket, records in sorted(counts.items()))
        return cls.from_text(text, sum(counts.values()))

    @classmethod
    def from_text(cls, text: str, records: float) -> Self:
        self = float.__new__(cls, records)
        self.text = text
        return self

    @property
    def counts(self) -> dict[int, int]:
        numbers = map(int, self.text.replace(",", " ").replace(":", " ").split())
        return dict(zip(numbers, numbers, strict=True))

    def __add__(self, other: float) -> float:
        if math.isnan(other):
            return other
        return Distribution(Counter(self.counts) + Counter(counts_of(other)))

    __radd__ = __add__

    def __sub__(self, other: float) -> float:
        """Take records out. One whose amount has changed since is taken from the nearest bucket."""
        if math.isnan(other):
            return other
        ours, theirs = Counter(self.counts), Counter(counts_of(other))
        left = ours - theirs
        for bucket, records in sorted((theirs - ours).items()):
            for _, nearest in sorted((abs(other_bucket - bucket), other_bucket) for other_bucket in left):
                taken = min(records, left[nearest])
                left[nearest] -= taken
                records -= taken
        return Distribution(+left)


def counts_of(value: float) -> Mapping[int, int]:
    """Return the records in each bucket of a tally's value. Other kinds of metric have none."""
    return value.counts if isinstance(value, Distribution) else {}
