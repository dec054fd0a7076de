"""These functions find a cluster's indices of a known kind, by the fields that mark it."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from etl.cluster import indices
from etl.cluster.client import Index
from etl.cluster.errors import MissingIndexError

_BACKING_INDEX = re.compile(r"\.ds-(.+?)(?:-\d{4}\.\d\d\.\d\d)?-\d{6}")
_ROLLING_SUFFIX = re.compile(r"(?<=[-_.])\d{4}[-_.\d]*$")


def find_families(among: Index, marks: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """Name, for each kind, the indices that have all of its marks. A dated series is given as one pattern."""
    try:
        fields = indices.read_fields(among, sorted({name for names in marks.values() for name in names}))
    except MissingIndexError:
        return {kind: [] for kind in marks}
    everything = _visible(fields.indices)
    return {
        kind: _families(_visible(set.intersection(*map(fields.indices_with, names))), everything)
        for kind, names in marks.items()
    }


def is_there(index: Index) -> bool:
    try:
        return bool(indices.read_fields(index, ["_id"]).indices)
    except MissingIndexError:
        return False


def _visible(names: Collection[str]) -> set[str]:
    shown = (stream[1] if (stream := _BACKING_INDEX.fullmatch(name)) else name for name in names)
    return {name for name in shown if not name.startswith(".")}


def _families(names: set[str], everything: set[str]) -> list[str]:
    """A pattern is given only if it matches no index of another kind."""

    def family_of(name: str) -> str:
        pattern = _ROLLING_SUFFIX.sub("*", name)
        return name if any(fnmatchcase(other, pattern) for other in everything - names) else pattern

    return sorted(set(map(family_of, names)))
