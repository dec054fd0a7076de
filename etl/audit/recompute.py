"""These pure functions bin records the slow and obvious way, one record and one bin at a time.

They share no arithmetic with the Painless, which is what makes their agreement worth something.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate

from etl.distribution import bucket_of
from etl.metric import Kind
from etl.records.reading import Record
from etl.records.sent import NANOSECONDS
from etl.summaries.row import Key
from etl.window import Window


class Expected:
    """This is what one row should hold. A column is a place among the profile's, and zeros are left out."""

    __slots__ = ("buckets", "living", "living_sums", "negative_sums", "records", "steps", "sums")

    def __init__(self) -> None:
        self.records = 0
        self.sums: dict[int, float] = defaultdict(float)
        self.living = 0
        self.living_sums: dict[int, float] = defaultdict(float)
        """This is the part of `sums` that comes from the `living` records."""
        self.negative_sums: dict[int, float] = defaultdict(float)
        self.steps: dict[int, dict[int, Fraction]] = {}
        """This says by how much each peak's level changes at each instant."""
        self.buckets: dict[int, Counter[int]] = defaultdict(Counter)
        """These are the records in each bucket of each distribution, whose sum is how many it counts."""

    def value(self, column: int) -> float:
        if steps := self.steps.get(column):
            return float(max(accumulate(steps[instant] for instant in sorted(steps))))
        return self.sums.get(column, 0.0)

    def magnitude(self, column: int) -> float:
        """Return the value as if no amounts had cancelled. Rounding errors are relative to that."""
        return abs(self.value(column)) + 2 * abs(self.negative_sums.get(column, 0.0))


def by_bin(records: Iterable[Record], window: Window) -> Iterator[tuple[int, list[Record]]]:
    """Yield the start of each bin that has records, with those records, oldest first."""
    length = window.interval * NANOSECONDS
    waiting = sorted(records, key=lambda record: record.start, reverse=True)
    alive: list[Record] = []
    low = window.after * NANOSECONDS
    while alive or waiting:
        if not alive:
            low = max(low, waiting[-1].start // length * length)
        if low >= window.before * NANOSECONDS:
            return
        while waiting and waiting[-1].start < low + length:
            alive.append(waiting.pop())
        if alive := [record for record in alive if record.end >= low]:
            yield low // NANOSECONDS, alive.copy()
        low += length


def rows_of_bin(
    records: Iterable[Record], start: int, interval: int, kinds: Sequence[Kind], living_since: float
) -> dict[Key, Expected]:
    """A record that ends at `living_since` or later is living."""
    low, high = start * NANOSECONDS, (start + interval) * NANOSECONDS
    rows: dict[Key, Expected] = defaultdict(Expected)
    for record in records:
        # A record counts in the bin that begins where it ends, though it spends no time there.
        if record.end < low or record.start >= high:
            continue
        row, is_living = rows[record.key], record.end >= living_since * NANOSECONDS
        row.records += 1
        row.living += is_living
        shares = _shares(record, low, high)
        for column, amount in enumerate(record.amounts):
            if kinds[column] is Kind.DISTRIBUTION:
                if amount >= 0 and record.start >= low:
                    row.buckets[column][bucket_of(amount)] += 1
                    row.sums[column] += 1
                    row.living_sums[column] += is_living
                continue
            if not amount:
                continue
            if kinds[column] is Kind.PEAK:
                _add_steps(row, column, record, low, high)
                part = amount
            else:
                part = shares[kinds[column]] * amount
                row.sums[column] += part
                if is_living:
                    row.living_sums[column] += part
            if amount < 0:
                row.negative_sums[column] += part
    return dict(rows)


def _shares(record: Record, low: int, high: int) -> dict[Kind, float]:
    """Say how much of each kind of amount belongs to the bin from `low` to `high`."""
    overlap, length = min(record.end, high) - max(record.start, low), record.end - record.start
    return {
        Kind.LEVEL: overlap / (high - low),
        Kind.TOTAL: overlap / length if length else 1.0,
        Kind.AT_START: float(low <= record.start < high),
        Kind.AT_END: float(low <= record.end < high and not record.is_open),
    }


def _add_steps(row: Expected, column: int, record: Record, low: int, high: int) -> None:
    if column not in row.steps:
        row.steps[column] = defaultdict(Fraction, {low: Fraction(0)})
    steps, amount = row.steps[column], Fraction(record.amounts[column])
    steps[max(record.start, low)] += amount
    if record.end < high:
        steps[record.end] -= amount
