"""How one job's tallies become rows and documents, and how stored documents are read back."""

import hashlib
import math
import operator
import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import orjson

from etl.metric import Kind
from etl.profile import Profile
from etl.summaries import encoding, names
from etl.summaries.identity import displaced, tails_of
from etl.summaries.row import UNKNOWN_MEMBERS, Key, Rows, StoredRow, Tallies, Tally
from etl.timetext import format_instant

Document = dict[str, Any]

# 40 bits: the digests of a bin's rows then add up exactly in a double, which is how an engine sums.
_DIGEST_BYTES = 5
DIGEST_LIMIT = 1 << 8 * _DIGEST_BYTES
_MOST_GROUPS_KEPT = 50_000
# Keeps a mark far below the 32 KB that a keyword can hold.
_MOST_SETTLING_VALUES = 32


class _Group(NamedTuple):
    """What a group's rows share, worked out once."""

    tail: str
    unique_tail: str
    hasher: hashlib.blake2b
    template: bytes


@dataclass(frozen=True)
class Layout:
    profile: Profile
    interval: int
    origin: str
    now: float
    coarsened_from: tuple[str, ...] = ()
    """The finer indices behind a coarse tier's rows."""
    incomplete_bins: frozenset[int] = frozenset()
    """The starts of the bins whose input is known to be incomplete, whatever the clock says."""
    _groups: dict[Key, _Group] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.profile.columns)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.profile.keys)

    def is_complete(self, start: int) -> bool:
        return start + self.interval <= self.now and start not in self.incomplete_bins

    def fingerprint(self, among: Collection[str] | None = None) -> str:
        """A short hash of what the lifetime, keys and metrics mean.

        Taken `among` the names that a stored row has, it equals that row's if the profile has only gained.
        """
        defined = sorted(name for name in (*self.keys, *self.columns) if among is None or name in among)
        meanings = [self.profile.lifetime_definition, *([n, self.profile.definition(n)] for n in defined)]
        return "d" + hashlib.sha256(orjson.dumps(meanings)).hexdigest()[:11]

    def rows(self, start: int, tallies: Tallies) -> Rows:
        """Of a whole bin, whose tallies are in key order."""
        stamp = format_instant(start)
        tails, unique_tails, hashers, _ = zip(*self._groups_of(tallies), strict=True)
        are_displaced = displaced(tails, unique_tails)
        if any(are_displaced):
            tails = tuple(map(operator.getitem, zip(tails, unique_tails, strict=True), are_displaced))
        counts = (tallies.records, tallies.provisional, tallies.members)
        shared = (repeat(start), repeat(self.is_complete(start)))
        figures = map(self._digested.pack, *shared, are_displaced, *counts, *tallies.columns)
        return Rows([stamp + tail for tail in tails], start, tallies, _digests(hashers, figures))

    def documents(self, rows: Rows, *, is_doubtful: bool = False) -> list[bytes]:
        """As JSON. Rows that are doubtful say that they are incomplete."""
        tallies = rows.tallies
        provisional = b",%b:%%d" % orjson.dumps(names.PROVISIONAL)
        # In the order of the template's fields.
        gaps = [
            repeat(orjson.dumps(format_instant(rows.start))),
            *map(encoding.texts, (tallies.records, *tallies.columns)),
            repeat(orjson.dumps(self.is_complete(rows.start) and not is_doubtful)),
            *map(encoding.texts, (rows.digests, tallies.members)),
            [provisional % count if count else b"" for count in tallies.provisional],
        ]
        documents = encoding.filled([group.template for group in self._groups_of(tallies)], gaps)
        if self.coarsened_from:
            # A metric that no fine row had is unknown, not zero.
            return [encoding.without_nulls(document, self.columns) for document in documents]
        return documents

    def settling_mark(self, whole_bin: Tally) -> Document:
        """The fields that a row gains while its records move to other rows of the bin."""
        values = dict(zip(self.columns, whole_bin.values, strict=True))
        steady = [name for name in self.profile.steady_columns if values[name]][:_MOST_SETTLING_VALUES]
        totals = [whole_bin.provisional, whole_bin.members, {name: values[name] for name in steady}]
        return {
            names.SETTLING_COUNT: whole_bin.records,
            names.SETTLING: orjson.dumps(totals).decode(),
            names.DIGEST: 0,
        }

    def stored_row(self, id: str, start: float, document: Document) -> StoredRow:
        """Reads a flat document of any release, or of the predecessor, in the terms of today's profile."""
        key = tuple([str(document.get(name)) for name in self.keys])
        records = record_count(document)
        if self.has_same_meaning(document):
            values = _numbers(document, self.columns)
            members = document.get(names.MEMBERS, UNKNOWN_MEMBERS)
        else:
            values, members = (math.nan,) * len(self.columns), UNKNOWN_MEMBERS
        provisional = document.get(names.PROVISIONAL, 0)
        if names.MEMBERS not in document and self._may_have_been_running(start, document):
            provisional = records
        return StoredRow(
            id,
            start,
            document.get(names.INTERVAL),
            Tally(key, records, provisional, members, values),
            tuple([place for place, name in enumerate(self.keys) if name not in document]),
            document.get(names.COMPLETE) is not False,
            names.ORIGIN in document,
            self._settling(document),
        )

    def has_same_meaning(self, document: Document) -> bool:
        """Whether the row's keys and metrics were defined as they are now. Older rows do not say."""
        stored = document.get(names.DEFINITIONS)
        if stored is None or stored == self._shared[names.DEFINITIONS]:
            return True
        if stored not in self._earlier_meanings:
            self._earlier_meanings[stored] = stored == self.fingerprint(document)
        return self._earlier_meanings[stored]

    @cached_property
    def _earlier_meanings(self) -> dict[str, bool]:
        return {}

    @cached_property
    def _digested(self) -> struct.Struct:
        return struct.Struct(f"<q??qqq{len(self.columns)}d")

    @cached_property
    def _shared(self) -> Document:
        """The fields that follow the metrics. Those that are None differ from row to row."""
        kinds = [f"{c.kind}:{name}" for name, c in self.profile.columns.items() if c.kind is not Kind.LEVEL]
        lists = {names.KINDS: kinds, names.COARSENED_FROM: list(self.coarsened_from)}
        return {
            names.INTERVAL: self.interval,
            names.COMPLETE: None,
            names.ORIGIN: self.origin,
            names.DIGEST: None,
            names.MEMBERS: None,
            names.DEFINITIONS: self.fingerprint(),
            **{name: entries for name, entries in lists.items() if entries},
        }

    def _groups_of(self, tallies: Tallies) -> list[_Group]:
        known = self._groups
        return [known.get(key) or self._new_group(key) for key in tallies.keys]

    def _new_group(self, key: Key) -> _Group:
        if len(self._groups) >= _MOST_GROUPS_KEPT:
            self._groups.clear()
        keys = dict(zip(self.keys, key, strict=True))
        tails = tails_of(key, [keys[name] for name in self.profile.id_keys])
        fields = {
            names.TIMESTAMP: None,
            **keys,
            names.FINE_COUNT if self.coarsened_from else names.COUNT: None,
            **dict.fromkeys(self.columns),
            **self._shared,
        }
        hasher = hashlib.blake2b(orjson.dumps([fields, tails.plain]), digest_size=_DIGEST_BYTES)
        group = self._groups[key] = _Group(*tails, hasher, encoding.template(fields))
        return group

    def _may_have_been_running(self, start: float, document: Document) -> bool:
        """For rows of format 1, which do not count their provisional records."""
        recent = self.profile.provisional_seconds
        if recent and (start + self.interval > self.now - recent or document.get(names.COMPLETE) is False):
            return True
        return any(document.get(name) for name in self._provisional_columns)

    @cached_property
    def _provisional_columns(self) -> list[str]:
        return self.profile.provisional_columns

    def _settling(self, document: Document) -> Tally | None:
        records = document.get(names.SETTLING_COUNT)
        if records is None:
            return None
        # A mark of format 1 has only the count.
        provisional, members, values = orjson.loads(document.get(names.SETTLING, "[0, 0, {}]"))
        return Tally((), records, provisional, members, _numbers(values, self.columns))


def record_count(document: Document) -> int:
    count = document.get(names.COUNT) or document.get(names.FINE_COUNT)
    return count if isinstance(count, int) else 0


def _numbers(document: Document, columns: Sequence[str]) -> tuple[float, ...]:
    return tuple([v if isinstance(v, float | int) else math.nan for v in map(document.get, columns)])


def _digests(hashers: Iterable[hashlib.blake2b], figures: Iterable[bytes]) -> list[int]:
    digests = []
    for of_group, of_row in zip(hashers, figures, strict=True):
        hasher = of_group.copy()
        hasher.update(of_row)
        digests.append(hasher.digest())
    return list(map(int.from_bytes, digests))
