"""A fine tier is a source for the rollup, whose records are its rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from etl.metric import Kind
from etl.records.survey import Extent
from etl.rollup.source import Source
from etl.summaries.chunk import Chunk
from etl.summaries.coverage import Coverage, Derivation
from etl.summaries.selection import Has, rows_in
from etl.summaries.shape import Mutability, Shape
from etl.summaries.store import Store
from etl.tiers.tier import Tier
from etl.window import Window

# Stored coarse rows are recognized by this text and by those of `_shape`, so their form must never change.
_LIFETIME = '{"start":["timestamp"],"end":["timestamp"]}'


class FineRows(Source):
    def __init__(
        self, tier: Tier, keys: Sequence[str], metrics: Mapping[str, Kind], window: Window, now: float
    ) -> None:
        kinds = {name: kind for kind in Kind for name in metrics if metrics[name] is kind}
        self._tier = tier
        self._now = now
        self._shape = replace(_shape(keys, kinds, tier.lineage()), labels=tier.store.coverage.labels)
        # A catch-up may reach back to any row.
        self._incomplete_bins = tier.incomplete_bins(replace(window, after=0))

    def __str__(self) -> str:
        return str(self._tier.store)

    @property
    def shape(self) -> Shape:
        return self._shape

    @cached_property
    def extent(self) -> Extent | None:
        found = self._tier.store.past_extent(self._now)
        return Extent(found[0], *found) if found else None

    def chunks(self, parts: Iterable[Window], whole: Window) -> Iterator[Chunk]:
        return chain.from_iterable(
            map(self._tier.rebinner(self._shape.keys, self._shape.kinds).chunks, parts)
        )

    def count_in(self, window: Window) -> int:
        return self._tier.store.figures(rows_in(window), []).rows

    def is_in(self, store: Store) -> bool:
        return store.is_beside(self._tier.store) and self._tier.name in store.fields.indices

    @property
    def coverage(self) -> Coverage:
        return self._tier.store.coverage

    @property
    def derivation(self) -> Derivation | None:
        return self.coverage.derivation

    def lacking(self, window: Window) -> list[str]:
        store, rows = self._tier.store, rows_in(window)
        names = self._shape.definitions if store.has_any(rows) else ()
        return [name for name in names if not store.has_any(rows & Has(name))]

    def is_complete(self, start: int) -> bool:
        return start not in self._incomplete_bins

    def close(self) -> None:
        self._tier.store.close()


def _shape(keys: Sequence[str], kinds: Mapping[str, Kind], lineage: tuple[str, ...]) -> Shape:
    definitions = {name: f"{kinds.get(name, 'key')} field({json.dumps(name)})" for name in (*keys, *kinds)}
    # The fine index has judged each figure that fell, and its coverage says where it let records go. What is
    # left to notice here is a group that has lost rows by other means, or has other rows that offer less.
    steady = [name for name, kind in kinds.items() if name.startswith("offered.") and kind is not Kind.PEAK]
    mutability = Mutability(steady=steady, only_growing=steady)
    return Shape(tuple(keys), tuple(keys), kinds, _LIFETIME, definitions, mutability, lineage)
