"""The one kind of record that every collector writes: levels held from a start to an end."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

DEFAULT_INDEX = "occupancy_spans"
RESOURCES = ("GPUs", "Cpus", "Memory", "Disk")
"""Memory is in MiB, and Disk in KiB."""
STATUSES = ("evicted", "removed", "finished", "failed", "running")
KEYS = ("source", "pool", "site", "partition", "account", "slot_type")
AMOUNTS = tuple(
    f"{kind}.{resource}"
    for kind in ("offered", *(f"claimed.{status}" for status in (*STATUSES, "total")), "used")
    for resource in RESOURCES
)


@dataclass(slots=True)
class Span:
    source: str
    pool: str
    identity: str
    """Names the machine or the run within its pool, and stays the same when the span is extended or ends."""
    start: float
    end: float
    """Seconds since the Unix epoch."""
    amounts: dict[str, float]
    slot_type: str = "CPU"
    site: str | None = None
    partition: str | None = None
    account: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    """Searchable details that are no group keys, such as job, user and host."""

    @property
    def id(self) -> str:
        name = "\0".join((self.source, self.pool, self.identity))
        return hashlib.blake2b(name.encode(errors="replace"), digest_size=16).hexdigest()

    def document(self) -> dict[str, Any]:
        keys = {key: value for key in KEYS if (value := getattr(self, key))}
        times = {"start": _format(self.start), "end": _format(self.end)}
        return {**keys, **times, **self.amounts, **self.labels}


def offered(levels: Mapping[str, float | None]) -> dict[str, float]:
    return _amounts(["offered"], levels)


def claimed(status: str, levels: Mapping[str, float | None]) -> dict[str, float]:
    return _amounts([f"claimed.{status}", "claimed.total"], levels)


def used(levels: Mapping[str, float | None]) -> dict[str, float]:
    return _amounts(["used"], levels)


def slot_type(gpus: float | None) -> str:
    return "GPU" if gpus else "CPU"


def _amounts(kinds: Iterable[str], levels: Mapping[str, float | None]) -> dict[str, float]:
    """`levels` is by resource; one that is unknown is left out."""
    return {
        f"{kind}.{resource}": float(level)
        for kind in kinds
        for resource, level in levels.items()
        if level is not None
    }


def _format(seconds: float) -> str:
    precision = "milliseconds" if seconds % 1 else "seconds"
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
