"""Decides what to write, delete and hold. Pure: fresh and stored rows in, a plan out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from etl.rollup.rows import Row

SETTLED_AFTER = 3600
"""Seconds after a bin closes in which its count may still fall without alarm."""


class Hold(Enum):
    """Why a bin is left as it is, and the flags that override that."""

    EMPTIED = ("the source has no records there any more", "--force --allow-empty")
    FEWER_RECORDS = ("the source has fewer records there than the stored rows count", "--force")
    PREDECESSORS_ROW = ("a row with no origin, such as the predecessor's, would be deleted", "--force")

    def __init__(self, reason: str, override: str) -> None:
        self.reason = reason
        self.override = override


@dataclass(frozen=True)
class Overrides:
    force: bool = False
    allow_empty: bool = False
    rewrite: bool = False


class StoredRow(NamedTuple):
    records: int
    digest: int | None
    has_origin: bool


class StoredBin(NamedTuple):
    """Sums over a bin's stored rows, which the engine gives without reading them."""

    rows: int
    records: int
    digest_sum: float
    settling_count: int | None = None
    """The bin's total count, noted by a run that was cut off while moving records between rows."""

    def matches(self, fresh: Sequence[Row]) -> bool:
        return (
            (self.rows, self.records, self.settling_count) == (len(fresh), _count(fresh), None)
            # Exact up to 8,192 rows; beyond that the engine's sum is rounded.
            and math.isclose(self.digest_sum, sum(row.digest for row in fresh), rel_tol=2**-52)
        )


@dataclass
class BinPlan:
    start: int
    writes: list[Row] = field(default_factory=list)
    deletions: list[str] = field(default_factory=list)
    unchanged: int = 0
    hold: Hold | None = None
    settling_count: int | None = None
    """Set if the stored counts will add up to too much until every write and deletion is done."""


def needs_stored_rows(fresh: Sequence[Row], stored: StoredBin | None, overrides: Overrides) -> bool:
    if stored is None:
        return False
    if not fresh:
        return overrides.force and overrides.allow_empty
    return not stored.matches(fresh)


def plan_bin(
    start: int,
    fresh: list[Row],
    stored: StoredBin | None,
    stored_rows: Mapping[str, StoredRow],
    is_settled: bool,
    overrides: Overrides,
) -> BinPlan:
    """`stored_rows` is by id, and is consulted only where `needs_stored_rows`."""
    if stored is None:
        return BinPlan(start, writes=fresh)
    if not needs_stored_rows(fresh, stored, overrides):
        if not fresh:
            return BinPlan(start, hold=Hold.EMPTIED)
        return BinPlan(start, writes=fresh) if overrides.rewrite else BinPlan(start, unchanged=len(fresh))

    fresh_ids = {row.id for row in fresh}
    stale = [id for id in stored_rows if id not in fresh_ids]
    total = _count(fresh)
    if not overrides.force:
        # From the rows themselves, since the engine's sum is 0 in an index that does not map `count`.
        counted = sum(row.records for row in stored_rows.values())
        stored_total = counted if stored.settling_count is None else stored.settling_count
        if is_settled and total < stored_total:
            return BinPlan(start, hold=Hold.FEWER_RECORDS)
        if not all(stored_rows[id].has_origin for id in stale):
            return BinPlan(start, hold=Hold.PREDECESSORS_ROW)

    writes = [
        row
        for row in fresh
        if (old := stored_rows.get(row.id)) is None
        or (old.digest, old.records) != (row.digest, row.records)
        or overrides.rewrite
    ]
    shrinks = stale or any(
        row.id in stored_rows and row.records < stored_rows[row.id].records for row in writes
    )
    settling_count = total if shrinks and writes else None
    return BinPlan(start, writes, stale, len(fresh) - len(writes), settling_count=settling_count)


def _count(rows: Sequence[Row]) -> int:
    return sum(row.records for row in rows)
