"""A file keeps a memory on this host between runs.

One that is not whole, recent and ours counts as absent.
"""

import contextlib
import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import orjson

from etl.log import log
from etl.records.survey import Signature
from etl.rollup.cache.memory import KnownBin, Memory
from etl.summaries.row import BinSums

LIFE = 86400
"""Computing everything once a day bounds the harm of a change that no sequence number shows."""


class Saved(NamedTuple):
    memory: Memory
    began: float
    """Every bin was last computed then."""


@dataclass(frozen=True)
class MemoryFile:
    name: str
    conditions: str
    """This is a hash of everything besides the records on which a bin's rows depend."""

    def load(self, now: float) -> Saved | None:
        try:
            checksum, _, content = self._path().read_bytes().partition(b"\n")
        except (OSError, RuntimeError):
            return None
        if checksum != self._checksum(content):
            return None
        began, sketch, bins = orjson.loads(content)
        memory = Memory(
            {name: Signature(*signature) for name, *signature in sketch},
            {start: KnownBin(BinSums(*sums), begun, skipped) for start, begun, skipped, *sums in bins},
        )
        return Saved(memory, began) if 0 <= now - began < LIFE else None

    def save(self, saved: Saved, now: float) -> None:
        sketch = [[name, *signature] for name, signature in saved.memory.sketch.items()]
        bins = [
            [start, begun, skipped, sums.rows, sums.records, float(sums.digests)]
            for start, (sums, begun, skipped) in saved.memory.bins.items()
        ]
        content = orjson.dumps([saved.began, sketch, bins])
        try:
            path = self._path()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(prefix="changes-", suffix=".memo", dir=path.parent)
            with open(descriptor, "wb") as file:
                file.write(self._checksum(content) + b"\n" + content)
            os.replace(draft, path)
            _remove_expired(path.parent, now)
        except (OSError, RuntimeError) as error:
            log.info("The next run will compute every bin (%s). Set OCCUPANCY_STATE_DIR to a folder.", error)

    def _path(self) -> Path:
        return state_folder() / f"changes-{self.name}.memo"

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self.conditions.encode() + content).hexdigest().encode()


def state_folder() -> Path:
    """Return where this host remembers things, or raise RuntimeError for a user who has no home."""
    if folder := os.environ.get("OCCUPANCY_STATE_DIR"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "occupancy")


def _remove_expired(folder: Path, now: float) -> None:
    for path in folder.glob("changes-*.memo"):
        # Another run may remove it first.
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_mtime < now - LIFE:
                path.unlink()
