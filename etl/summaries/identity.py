"""A row's `_id` is its timestamp, and then the values of its shape's id keys."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from etl.summaries.row import Key

LONGEST_ID = 512
"""The engines allow an id this many bytes."""
_ROOM_AFTER_TIMESTAMP = LONGEST_ID - len("2000-01-01T00:00:00")


class Tails(NamedTuple):
    """A tail is what follows the timestamp in a group's ids."""

    plain: str
    unique: str
    """It is used in a bin where a later group, in key order, has the same plain tail and so keeps it."""


def tails_of(key: Key, id_values: list[str]) -> Tails:
    plain = "".join(f".{value}" for value in id_values).encode()
    suffix = "~" + hashlib.sha256(orjson.dumps(key)).hexdigest()[:16]
    unique = plain[: _ROOM_AFTER_TIMESTAMP - len(suffix)].decode(errors="ignore") + suffix
    return Tails(plain.decode() if len(plain) <= _ROOM_AFTER_TIMESTAMP else unique, unique)


def displaced(plain: Sequence[str], unique: Sequence[str]) -> list[bool]:
    """Say of each of a bin's groups, in key order, whether it must take its unique tail."""
    are_displaced = [False] * len(plain)
    if len(set(plain)) < len(plain):
        taken: set[str] = set()
        for place in reversed(range(len(plain))):
            are_displaced[place] = plain[place] in taken
            taken.add(unique[place] if are_displaced[place] else plain[place])
    return are_displaced
