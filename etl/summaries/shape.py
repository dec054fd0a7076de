"""A shape says which keys and metrics a source's rows have, what they mean, and what may change in them."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import orjson

from etl.metric import Kind

LIVING_FOR = 3600
"""For this many seconds after its end, a record may still be changing, or on its way into the summaries."""


class Label(NamedTuple):
    """A label is what people call a metric, and its unit. Either may be empty."""

    text: str = ""
    unit: str = ""


@dataclass(frozen=True)
class Mutability:
    """Mutability is what may change in a row while its records are all there. Runs and `verify` share it."""

    changing_keys: Collection[str] = ()
    steady: Collection[str] = ()
    """These metrics fall only when a record is lost or restated."""
    only_growing: Collection[str] = ()
    """These steady metrics also never fall because a record lives on."""
    provisional_for: int | None = None
    """A record that ended at most so many seconds ago may yet turn out shorter."""
    provisional_metrics: Collection[str] = ()
    """A row of format 1 that has some of these counts a record that may turn out shorter."""
    is_restless: bool = False
    """Amounts are averages over a life, so each run rewrites every row of every living record."""
    may_all_live: bool = False
    """Records are updated in place, and nothing tells which of them are still living."""

    @property
    def living_for(self) -> int:
        return max(LIVING_FOR, self.provisional_for or 0)


@dataclass(frozen=True)
class Shape:
    keys: tuple[str, ...]
    id_keys: tuple[str, ...]
    kinds: Mapping[str, Kind]
    """It has each metric, in the order of a tally's values."""
    lifetime: str
    definitions: Mapping[str, str]
    """Like `lifetime`, the text for each key and metric changes only when its meaning does."""
    mutability: Mutability
    coarsened_from: tuple[str, ...] = ()
    """A coarse tier names the finer indices behind its rows."""
    former: "Shape | None" = None
    """Rows of this shape were made before a correction, and may be replaced."""
    labels: Mapping[str, Label] = field(default_factory=dict)
    """They are for people only, and are no part of any row or definition."""

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        return tuple(self.kinds)

    @cached_property
    def distributions(self) -> dict[str, int]:
        """Each distribution has its place among the metrics here."""
        return {name: place for place, name in enumerate(self.kinds) if self.kinds[name] is Kind.DISTRIBUTION}

    def places_of(self, metrics: Collection[str]) -> list[int]:
        return [place for place, name in enumerate(self.metrics) if name in metrics]

    @cached_property
    def changing_places(self) -> frozenset[int]:
        return frozenset(map(self.keys.index, self.mutability.changing_keys))

    @cached_property
    def meanings(self) -> dict[str, str]:
        """Each key and metric has a short hash of its definition here, and the lifetime has one under ""."""
        texts = {"": self.lifetime, **self.definitions}
        return {name: hashlib.sha256(text.encode()).hexdigest()[:8] for name, text in texts.items()}

    def fingerprint(self, among: Collection[str] | None = None) -> str:
        """Hash what the lifetime, keys and metrics mean.

        Taken `among` the names that a stored row has, it equals that row's if the shape has only gained.
        """
        defined = sorted(name for name in self.definitions if among is None or name in among)
        meanings = [self.lifetime, *([name, self.definitions[name]] for name in defined)]
        return "d" + hashlib.sha256(orjson.dumps(meanings)).hexdigest()[:11]


def leading_first(metrics: Iterable[str]) -> list[str]:
    """Order metrics as a message names them, with the usual CPU-hours first."""
    return sorted(metrics, key=lambda name: name not in ("claimed.total.Cpus", "offered.Cpus"))
