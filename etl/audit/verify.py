"""Recomputes bins the slow and obvious way, sharing no arithmetic with the Painless, and compares."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from etl.audit.records import NANOSECONDS, read_records
from etl.rollup.history import HEARTBEATS_DUE_FOR
from etl.rollup.source import Source
from etl.summaries.store import Store, rows_in
from etl.timetext import format_instant
from etl.window import Window, join_bins

_EXACT = 1e-9
# The engine computes with the value as indexed, which these types round.
_TOLERANCE_BY_TYPE = {"float": 1e-6, "half_float": 1e-2, "scaled_float": 1e-2}
_ROWS_AT_ONCE = 50_000
_BINS_AT_ONCE = 256

Place = tuple[float, tuple[str, ...]]
"""A row's timestamp and keys."""


@dataclass(frozen=True)
class Finding:
    start: float
    keys: dict[str, str]
    is_drift: bool
    problem: str
    values: dict[str, dict[str, Any]] = field(default_factory=dict)

    def document(self) -> dict[str, Any]:
        kind = "drift" if self.is_drift else "difference"
        where = {"timestamp": format_instant(self.start), "keys": self.keys}
        return {"kind": kind, "problem": self.problem, **where, "values": self.values}


def sample_of(window: Window, bins: int | None, seed: int | None) -> list[Window]:
    if bins is None or bins >= window.bins:
        return [window]
    return join_bins(random.Random(seed).sample(window.starts, bins), window.interval)


class Verifier:
    def __init__(self, source: Source, output: Store, now: float) -> None:
        self._source = source
        self._output = output
        self._running_since = int(now - HEARTBEATS_DUE_FOR) * NANOSECONDS
        self._tolerances = {"count": 0.0} | {
            metric: max(
                [
                    _EXACT,
                    *(
                        _TOLERANCE_BY_TYPE.get(kind, 0)
                        for name in names
                        for kind in source.fields.types(name)
                    ),
                ]
            )
            for metric, names in source.profile.metrics.items()
        }
        self.rows = 0

    def findings(self, window: Window) -> Iterator[Finding]:
        while window.bins:
            chunk = self._what_fits(window.head(_BINS_AT_ONCE))
            yield from self._compare(chunk)
            window = window.since(chunk.before)

    def _what_fits(self, chunk: Window) -> Window:
        rows = 0
        for start, stored in sorted(self._output.bins(chunk).items()):
            rows += stored.rows
            if rows > _ROWS_AT_ONCE:
                return Window(chunk.after, start + chunk.interval, chunk.interval)
        return chunk

    def _compare(self, chunk: Window) -> Iterator[Finding]:
        stored = self._output.index.cluster.retrying(lambda: self._read_stored(chunk))
        expected, live_bins = self._source.index.cluster.retrying(lambda: self._recompute(chunk))
        for place in sorted(stored.keys() | expected.keys()):
            self.rows += 1
            copies, values = stored.get(place, []), {}
            if place not in expected:
                problem = "not in the source"
            elif len(copies) != 1:
                problem = "stored twice" if copies else "not stored"
            else:
                problem, values = "values differ", self._differences(copies[0], expected[place])
                if not values:
                    continue
            keys = dict(zip(self._source.profile.keys, place[1], strict=True))
            yield Finding(place[0], keys, place[0] in live_bins, problem, values)

    def _differences(self, stored: list[Any], expected: list[float]) -> dict[str, dict[str, Any]]:
        return {
            name: {"stored": have, "source": want}
            for (name, tolerance), have, want in zip(self._tolerances.items(), stored, expected, strict=True)
            if not (isinstance(have, int | float) and math.isclose(have, want, rel_tol=tolerance))
        }

    def _read_stored(self, chunk: Window) -> dict[Place, list[list[Any]]]:
        stored: dict[Place, list[list[Any]]] = {}
        for start, _, row in self._output.read(rows_in(chunk), list):
            place = (start, tuple(str(row.get(key)) for key in self._source.profile.keys))
            stored.setdefault(place, []).append([row.get(name) for name in self._tolerances])
        return stored

    def _recompute(self, chunk: Window) -> tuple[dict[Place, list[float]], set[int]]:
        """Each row's count and metrics, and the bins that a still-running record touches."""
        expected: dict[Place, list[float]] = {}
        live_bins: set[int] = set()
        metrics = list(self._source.profile.metrics.values())
        length = chunk.interval * NANOSECONDS
        for record in read_records(self._source, chunk):
            products = (math.prod([record.numbers[name] for name in names]) for names in metrics)
            amounts = [(column, amount) for column, amount in enumerate(products, 1) if amount]
            first = max(chunk.after, record.start // length * chunk.interval)
            starts = range(first, min(chunk.before, record.end // NANOSECONDS + 1), chunk.interval)
            if record.end >= self._running_since:
                live_bins.update(starts)
            for start in starts:
                edge = start * NANOSECONDS
                weight = (min(record.end, edge + length) - max(record.start, edge)) / length
                row = expected.get((start, record.key))
                if row is None:
                    row = expected[start, record.key] = [0, *[0.0] * len(metrics)]
                row[0] += 1
                for column, amount in amounts:
                    row[column] += weight * amount
        return expected, live_bins
