"""Summary rows: their ids, digests and documents."""

import hashlib
import math
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from etl.cluster.indices import KEY_MAPPING
from etl.profile import Profile
from etl.rollup.scripted.aggregator import Chunk
from etl.timetext import format_instant

LONGEST_ID = 512
"""Bytes; the engines' limit."""
# 40 bits: the digests of a bin's rows then add up exactly in a double, which is how an engine sums.
_DIGEST_BYTES = 5
_TIMESTAMP_LENGTH = len("2000-01-01T00:00:00")
_ROOM_AFTER_TIMESTAMP = LONGEST_ID - _TIMESTAMP_LENGTH
_PACKED_HEAD = struct.Struct("<dd")


class Row(NamedTuple):
    id: str
    start: int
    keys: dict[str, str]
    records: int
    packed: bytes
    """Little-endian doubles: the count, then each metric."""
    digest: int


@dataclass(frozen=True)
class RowFormat:
    profile: Profile
    interval: int
    origin: str
    now: float

    @cached_property
    def _metrics(self) -> struct.Struct:
        return struct.Struct(f"<8x{len(self.profile.metrics)}d")

    def mapping(self) -> dict[str, Any]:
        return {
            "_meta": {"occupancy": {"kind": "summaries", "format": 1}},
            # For the keys and metrics that a profile gains later.
            "date_detection": False,
            "dynamic_templates": [
                {"keys": {"match_mapping_type": "string", "mapping": KEY_MAPPING}},
                {"metrics": {"match_mapping_type": "double", "mapping": {"type": "double"}}},
            ],
            "properties": {
                "timestamp": {"type": "date"},
                **dict.fromkeys([*self.profile.keys, "origin"], KEY_MAPPING),
                **{name: {"type": "double"} for name in self.profile.metrics},
                **{name: {"type": "long"} for name in ("count", "interval", "digest", "settling_count")},
                "complete": {"type": "boolean"},
            },
        }

    def is_complete(self, start: int) -> bool:
        return start + self.interval <= self.now

    @cached_property
    def _template(self) -> dict[str, Any]:
        """Copying a dict of the final size is twice as quick as growing one."""
        names = ["timestamp", *self.profile.keys, "count", *self.profile.metrics]
        return {
            **dict.fromkeys(names),
            "interval": self.interval,
            "complete": None,
            "origin": self.origin,
            "digest": None,
        }

    def document(self, row: Row) -> dict[str, Any]:
        document = self._template | row.keys
        document.update(zip(self.profile.metrics, self._metrics.unpack(row.packed), strict=True))
        document["timestamp"] = row.id[:_TIMESTAMP_LENGTH]
        document["count"] = row.records
        document["complete"] = self.is_complete(row.start)
        document["digest"] = row.digest
        return document

    def rows(self, chunk: Chunk) -> dict[int, list[Row]]:
        """By bin, for every bin of the chunk; each bin's rows are in key order."""
        starts = chunk.window.starts
        stamps = [format_instant(start) for start in starts]
        # A digest covers everything in the document, so an equal one means that there is nothing to write.
        salts = [
            f"{stamp}{self.is_complete(start)}".encode() for stamp, start in zip(stamps, starts, strict=True)
        ]
        shared = orjson.dumps([list(self.profile.metrics), self.interval, self.origin])
        by_bin: list[list[Row]] = [[] for _ in starts]
        groups = {key: dict(zip(self.profile.keys, key, strict=True)) for key in sorted(chunk.groups)}
        tails = {
            key: "".join(f".{keys[name]}" for name in self.profile.id_keys) for key, keys in groups.items()
        }
        sharers = Counter(tails.values())
        taken: set[tuple[int, str]] = set()
        # Backwards, because the last in key order keeps an id that several rows of a bin would share.
        for key, keys in reversed(groups.items()):
            plain, hashed = tails[key], _hashed_tail(tails[key], key)
            if len(plain.encode()) > _ROOM_AFTER_TIMESTAMP:
                plain = hashed
            is_shared = sharers[plain] > 1
            group_hash = hashlib.blake2b(shared + orjson.dumps([keys, plain]), digest_size=_DIGEST_BYTES)
            for number, count, packed in self._unpack(chunk.groups[key]):
                tail, row_hash = plain, group_hash.copy()
                if is_shared:
                    if (number, plain) in taken:
                        tail = hashed
                        row_hash.update(b"hashed")
                    taken.add((number, plain))
                row_hash.update(salts[number] + packed)
                digest = int.from_bytes(row_hash.digest())
                by_bin[number].append(Row(stamps[number] + tail, starts[number], keys, count, packed, digest))
        return {start: rows[::-1] for start, rows in zip(starts, by_bin, strict=True)}

    def _unpack(self, packs: list[bytes]) -> Iterator[tuple[int, int, bytes]]:
        """Each row's bin number, count, and packed values."""
        size = self._metrics.size + 8
        packed = packs[0] if len(packs) == 1 else _add_packs(packs, struct.Struct(f"<{size // 8}d"))
        for at in range(0, len(packed), size):
            number, count = _PACKED_HEAD.unpack_from(packed, at)
            yield int(number), int(count), packed[at + 8 : at + size]


def _add_packs(packs: list[bytes], layout: struct.Struct) -> bytes:
    by_bin = defaultdict(list)
    for packed in packs:
        for number, *values in layout.iter_unpack(packed):
            by_bin[number].append(values)
    return b"".join(
        layout.pack(number, *map(math.fsum, zip(*rows, strict=True))) for number, rows in by_bin.items()
    )


def _hashed_tail(tail: str, key: tuple[str, ...]) -> str:
    suffix = "~" + hashlib.sha256(orjson.dumps(key)).hexdigest()[:16]
    return tail.encode()[: _ROOM_AFTER_TIMESTAMP - len(suffix)].decode(errors="ignore") + suffix
