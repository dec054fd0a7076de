"""Two indices of summaries may count the same records. Their derivations tell how far."""

from collections.abc import Collection
from enum import Enum, auto
from fnmatch import fnmatchcase
from itertools import product

from etl.summaries.coverage import Derivation


class Sharing(Enum):
    NOTHING = auto()
    """They add up, as two pools do. So do indices that have no derivation."""
    EVERYTHING = auto()
    """Either one can stand in for the other."""
    SOME = auto()
    PERHAPS = auto()
    """Their filters differ, and may or may not keep them apart."""


def sharing_of(one: Derivation | None, other: Derivation | None, metrics: Collection[str]) -> Sharing:
    if not (one and other and _may_meet(one.input, other.input)):
        return Sharing.NOTHING
    if one == other:
        return Sharing.EVERYTHING
    if (one.meanings.keys() & other.meanings.keys()).isdisjoint(metrics):
        return Sharing.NOTHING
    fewer, more = sorted((set(one.filters), set(other.filters)), key=len)
    has_exclusions = ",-" in one.input + other.input
    return Sharing.SOME if fewer <= more and not has_exclusions else Sharing.PERHAPS


def _may_meet(one: str, other: str) -> bool:
    """Say whether two inputs, each a cluster's address with a list of patterns, name an index in common."""
    (cluster, _, names), (other_cluster, _, other_names) = one.rpartition("/"), other.rpartition("/")
    pairs = product(names.split(","), other_names.split(","))
    return cluster == other_cluster and any(fnmatchcase(a, b) or fnmatchcase(b, a) for a, b in pairs)
