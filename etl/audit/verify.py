"""A verifier compares stored rows with bins recomputed in Python. It reads no cache and runs no script."""

import heapq
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import groupby
from operator import itemgetter
from typing import Any

from etl.audit.drift import BothSides, Drift, Stored
from etl.audit.recompute import Expected, by_bin, rows_of_bin
from etl.distribution import counts_of, value_of
from etl.records.copies import without_copies
from etl.records.mapped import MappedIndex
from etl.records.reading import Record, RecordReader
from etl.rollup.history.loss import Rules, identity_of
from etl.rollup.job import RecordJob
from etl.summaries import names
from etl.summaries.factory import RowFactory
from etl.summaries.row import Key, Tally, without
from etl.summaries.selection import rows_in
from etl.summaries.store import Hit, Store
from etl.timetext import format_instant
from etl.window import Window, join_bins, snap

_EXACT = 1e-9
# Rows that were written before a field was given one of these types are still right.
_TOLERANCE_BY_TYPE = {"float": 1e-6, "half_float": 1e-2, "scaled_float": 1e-2}
# These two keep the records, and the stored rows, to about 50 MB each.
_VALUES_AT_ONCE = 1_500_000
_OVERHEAD_IN_VALUES = 12

StoredBin = dict[Key, list[Stored]]


class Problem(StrEnum):
    VALUES_DIFFER = "values differ"
    NOT_STORED = "not stored"
    STORED_TWICE = "stored twice"
    NOT_IN_SOURCE = "not in the source"


@dataclass(frozen=True)
class Finding:
    start: float
    keys: dict[str, str]
    is_drift: bool
    problem: Problem
    values: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def lacks_records(self) -> bool:
        """The source has fewer records than the stored row counts."""
        counts = self.values.get(names.COUNT)
        return counts["source"] < counts["stored"] if counts else self.problem is Problem.NOT_IN_SOURCE

    def document(self) -> dict[str, Any]:
        kind = "drift" if self.is_drift else "difference"
        where = {"timestamp": format_instant(self.start), "keys": self.keys}
        return {"kind": kind, "problem": self.problem, **where, "values": self.values}


class Verifier:
    def __init__(self, job: RecordJob, at_once: int | None = None) -> None:
        """`at_once` bounds the records, and the stored rows, in memory; but a bin's rows are held whole."""
        source, store, shape, interval = job.source.mapped, job.store, job.source.shape, job.window.interval
        self.reader = RecordReader(source, job.now)
        self._extent = job.source.extent
        self.window = _without_pruned(job.window, store)
        self.rows = 0
        """So many have been compared."""
        self.twins: set[str] = set()
        """These records are in two indices under one id. They are looked for where there is no identity."""
        self._job = job
        self._factory = RowFactory(shape, job.encoder)
        self._made_alike = {
            names.DEFINITIONS: shape.fingerprint(),
            names.ORIGIN: job.origin,
            names.INTERVAL: interval,
        }
        self._store = store
        self._shape = shape
        self._decoder = job.decoder
        self._kinds = list(shape.kinds.values())
        self._tolerances = [_tolerance(source, name) for name in shape.metrics]
        self._at_once = at_once or _VALUES_AT_ONCE // (len(self._kinds) + _OVERHEAD_IN_VALUES)
        self._drift = Drift(Rules(shape, interval), job.now, self._tolerances)
        # Drift is what happens between two runs, so there must have been one.
        lately = replace(job.window, after=min(job.window.after, snap(self._drift.living_since, interval)))
        self._may_drift = store.has_any(rows_in(lately))

    def sample(self, bins: int, seed: int | None) -> list[Window]:
        """Choose random bins, from among those that the source or the store reaches back to."""
        stored = self._store.extent()
        firsts = [*([self._extent.earliest_start] if self._extent else []), *(stored or ())]
        starts = self.window.since(max(self.window.after, min(firsts, default=0))).starts
        return join_bins(random.Random(seed).sample(starts, min(bins, len(starts))), self.window.interval)

    def findings(self, window: Window) -> Iterator[Finding]:
        """Yield the findings, oldest first."""
        if not window.bins:
            return
        for bin in _side_by_side(self._expected(window), self._stored(window)):
            yield from self._compare(bin)

    def _expected(self, window: Window) -> Iterator[tuple[int, dict[Key, Expected]]]:
        def rows(start: int, records: Iterable[Record]) -> dict[Key, Expected]:
            return rows_of_bin(records, start, window.interval, self._kinds, self._drift.living_since)

        if window.bins == 1:
            yield (
                window.after,
                self.reader.read(window, lambda records: rows(window.after, self._once(records))),
            )
        elif self.reader.has_more_than(self._at_once, window):
            first_half = window.head(window.bins // 2)
            yield from self._expected(first_half)
            yield from self._expected(window.since(first_half.before))
        else:
            for start, records in by_bin(self._once(self.reader.read(window, list)), window):
                yield start, rows(start, records)

    def _once(self, records: Iterable[Record]) -> Iterable[Record]:
        """Leave out the copies of records."""
        source = self._job.source
        if source.has_identity:
            return without_copies(records)[0]
        if len(source.mapped.fields.indices) < 2:
            return records
        # Ids alone may repeat by chance, where each index numbers its own records.
        changing = self._shape.changing_places
        counted, twins = without_copies(
            record._replace(identity=(record.home[1], str(identity_of(record.key, changing))))
            for record in records
        )
        self.twins.update(f"{id} in {index}" for index, id in (twin.home for twin in twins))
        return counted

    def _stored(self, window: Window) -> Iterator[tuple[float, StoredBin]]:
        """Yield the rows by timestamp, so a row that is off the grid is in a bin of its own."""
        after, rows = window.after, 0
        for start, sums in sorted(self._store.bins(window).items()):
            if rows and rows + sums.rows > self._at_once:
                yield from self._store.read(
                    rows_in(replace(window, after=after, before=start)), self._by_start
                )
                after, rows = start, 0
            rows += sums.rows
        if rows:
            yield from self._store.read(rows_in(window.since(after)), self._by_start)

    def _by_start(self, hits: Iterator[Hit]) -> list[tuple[float, StoredBin]]:
        bins: dict[float, StoredBin] = defaultdict(dict)
        for hit in hits:
            has_our_digest = self._made_alike.items() <= hit.document.items()
            # The values that the row holds count, whichever profile defined them.
            hit.document.pop(names.DEFINITIONS, None)
            row = self._decoder.row(hit)
            tally = without(row.tally, row.kept.tally) if row.kept and row.kept.is_accepted else row.tally
            is_edited = has_our_digest and not self._factory.has_made(row)
            if tally.records or tally is row.tally or is_edited:
                bins[hit.start].setdefault(tally.key, []).append(Stored(tally, is_edited))
        return sorted(bins.items(), key=itemgetter(0))

    def _compare(self, this: BothSides) -> Iterator[Finding]:
        problems: dict[Key, tuple[Problem, dict[str, dict[str, Any]]]] = {}
        for key in sorted(this.stored.keys() | this.expected.keys()):
            self.rows += 1
            copies = this.stored.get(key, ())
            if key not in this.expected:
                problems[key] = Problem.NOT_IN_SOURCE, {}
            elif len(copies) != 1:
                problems[key] = Problem.STORED_TWICE if copies else Problem.NOT_STORED, {}
            elif values := self._differences(copies[0].tally, this.expected[key]):
                problems[key] = Problem.VALUES_DIFFER, values
        may_drift = problems and self._may_drift
        drifting = self._drift.explained(list(problems), this) if may_drift else set()
        for key, (problem, values) in problems.items():
            keys = dict(zip(self._shape.keys, key, strict=True))
            yield Finding(this.start, keys, key in drifting, problem, values)

    def _differences(self, stored: Tally, row: Expected) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        if stored.records != row.records:
            found[names.COUNT] = {"stored": stored.records, "source": row.records}
        for column, name in enumerate(self._shape.metrics):
            have, want = stored.values[column], row.value(column)
            if have != want and not abs(have - want) <= self._tolerances[column] * row.magnitude(column):
                found[name] = {"stored": None if math.isnan(have) else have, "source": want}
            elif name in self._shape.distributions:
                ours, theirs = counts_of(have), row.buckets[column]
                for bucket in sorted({*ours, *theirs}):
                    if (records := ours.get(bucket, 0)) != theirs[bucket]:
                        found[f"{name} near {value_of(bucket):.3g}"] = {
                            "stored": records,
                            "source": theirs[bucket],
                        }
        return found


def _without_pruned(window: Window, store: Store) -> Window:
    """Return the bins that `occupancy prune` has not emptied on purpose."""
    return window.since(max(window.after, store.coverage.pruned_until + window.interval - 1))


def _side_by_side(
    expected: Iterable[tuple[float, dict[Key, Expected]]], stored: Iterable[tuple[float, StoredBin]]
) -> Iterator[BothSides]:
    """Join two series of bins that are both oldest first."""
    one_sided = heapq.merge(
        (BothSides(start, rows, {}) for start, rows in expected),
        (BothSides(start, {}, rows) for start, rows in stored),
        key=lambda sides: sides.start,
    )
    for start, group in groupby(one_sided, key=lambda sides: sides.start):
        sides = list(group)
        yield BothSides(start, sides[0].expected, sides[-1].stored)


def _tolerance(source: MappedIndex, column: str) -> float:
    types = (kind for name in source.profile.fields_of(column) for kind in source.fields.types(name))
    return max([_EXACT, *(_TOLERANCE_BY_TYPE.get(kind, 0) for kind in types)])
