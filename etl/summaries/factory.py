"""A factory makes rows of a bin's tallies, by giving each its id and its digest."""

import hashlib
import operator
import struct
from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import orjson

from etl.summaries.encoding import Encoder, template_of
from etl.summaries.identity import displaced, tails_of
from etl.summaries.row import Kept, Key, Rows, StoredRow, Tallies, Tally
from etl.summaries.shape import Shape
from etl.timetext import format_instant

# 40 bits: the digests of a bin's rows then add up exactly in a double, which is how an engine sums.
_DIGEST_BYTES = 5
DIGEST_LIMIT = 1 << 8 * _DIGEST_BYTES
_MOST_GROUPS_KEPT = 50_000


class _Group(NamedTuple):
    """What a group's rows share is worked out once."""

    tail: str
    unique_tail: str
    hasher: hashlib.blake2b
    template: bytes


class RowFactory:
    def __init__(self, shape: Shape, encoder: Encoder) -> None:
        self._id_places = list(map(shape.keys.index, shape.id_keys))
        self._encoder = encoder
        self._digested = struct.Struct(f"<q??qqq{len(shape.metrics)}d")
        self._groups: dict[Key, _Group] = {}

    def rows(self, start: int, tallies: Tallies, is_complete: bool) -> Rows:
        """Make the rows of a whole bin, whose tallies are in key order."""
        stamp, known = format_instant(start), self._groups
        groups = [known.get(key) or self._new_group(key) for key in tallies.keys]
        tails, unique_tails, hashers, templates = zip(*groups, strict=True)
        are_displaced = displaced(tails, unique_tails)
        if any(are_displaced):
            tails = tuple(map(operator.getitem, zip(tails, unique_tails, strict=True), are_displaced))
        extras = self._encoder.extras(tallies)
        digests = self._digests(start, is_complete, tallies, are_displaced, hashers, extras)
        return Rows(start, is_complete, tallies, [stamp + tail for tail in tails], digests, templates, extras)

    def row(self, start: int, tally: Tally, kept: Kept | None, is_complete: bool, id: str | None) -> Rows:
        """Make one row under a given id or, for None, under the one that no other group can have."""
        group, tallies = self._groups.get(tally.key) or self._new_group(tally.key), Tallies.of([tally])
        unique_id, extras = format_instant(start) + group.unique_tail, self._encoder.extras(tallies, kept)
        is_displaced = id in (None, unique_id) and group.tail != group.unique_tail
        digests = self._digests(start, is_complete, tallies, [is_displaced], [group.hasher], extras)
        return Rows(start, is_complete, tallies, [id or unique_id], digests, [group.template], extras)

    def has_made(self, row: StoredRow) -> bool:
        """Say whether a row of this shape and origin still has the figures that its digest was made of."""
        # A doubtful row is stored as incomplete, under the digest of a complete one.
        made = (self.row(int(row.start), row.tally, row.kept, flag, row.id) for flag in (True, False))
        return any(rows.digests[0] == row.digest for rows in made)

    def _digests(
        self,
        start: int,
        is_complete: bool,
        tallies: Tallies,
        are_displaced: Iterable[bool],
        hashers: Iterable[hashlib.blake2b],
        extras: Iterable[bytes],
    ) -> list[int]:
        counts = (tallies.records, tallies.provisional, tallies.members)
        figures = map(
            self._digested.pack, repeat(start), repeat(is_complete), are_displaced, *counts, *tallies.columns
        )
        digests = []
        for of_group, of_row in zip(hashers, map(operator.add, figures, extras), strict=True):
            hasher = of_group.copy()
            hasher.update(of_row)
            digests.append(hasher.digest())
        return list(map(int.from_bytes, digests))

    def _new_group(self, key: Key) -> _Group:
        if len(self._groups) >= _MOST_GROUPS_KEPT:
            self._groups.clear()
        tails, fields = tails_of(key, [key[place] for place in self._id_places]), self._encoder.fields_of(key)
        hasher = hashlib.blake2b(orjson.dumps([fields, tails.plain]), digest_size=_DIGEST_BYTES)
        group = self._groups[key] = _Group(*tails, hasher, template_of(fields))
        return group
