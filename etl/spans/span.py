"""A span is levels held from a start to an end. It is the one kind of record that every collector writes."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from etl.spans.schema import KEYS, OPEN_MARK, PENDING, SEEN, WAIT
from etl.timetext import NAIVE_EPOCH


@dataclass(slots=True)
class Span:
    source: str
    pool: str
    identity: str
    """It names the machine or the run in its pool, and stays the same when the span is extended or ends."""
    start: float
    end: float
    """Both are in seconds since the Unix epoch."""
    amounts: dict[str, float]
    slot_type: str = "CPU"
    site: str | None = None
    partition: str | None = None
    account: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    """These are searchable details that are no group keys, such as job, user and host."""
    seen: float | None = None
    """This is when a run was last seen running, if that is later than `end`."""

    @property
    def id(self) -> str:
        name = "\0".join((self.source, self.pool, self.identity))
        return hashlib.blake2b(name.encode(errors="replace"), digest_size=16).hexdigest()

    def document(self) -> dict[str, Any]:
        keys = {key: value for key in KEYS if (value := getattr(self, key))}
        times = {"start": _format(self.start), "end": _format(self.end)}
        if self.seen:
            times[SEEN] = _format(self.seen)
        return {**keys, **times, **self.amounts, **self.labels}


def is_open(document: Mapping[str, Any]) -> bool:
    """Say whether a stored span is of a job that was still running or waiting."""
    return OPEN_MARK in document or document.get(WAIT) == PENDING


def time_of(document: Mapping[str, Any], name: str) -> float:
    """Return a stored span's `start`, `end` or `seen`, in seconds since the Unix epoch."""
    return datetime.fromisoformat(document[name]).timestamp()


def offered(levels: Mapping[str, float | None]) -> dict[str, float]:
    return _amounts(["offered"], levels)


def claimed(status: str, levels: Mapping[str, float | None]) -> dict[str, float]:
    return _amounts([f"claimed.{status}", "claimed.total"], levels)


def used(levels: Mapping[str, float | None]) -> dict[str, float]:
    return _amounts(["used"], levels)


def waiting(levels: Mapping[str, float | None]) -> dict[str, float]:
    """Return the amounts of a waiting span, which also needs the label `schema.WAIT`."""
    return _amounts(["waiting"], levels)


def details(numbers: Mapping[str, float | None]) -> dict[str, float]:
    """Keep those that are known, as whole numbers. An index that does not map them holds those exactly."""
    return {name: round(number) for name, number in numbers.items() if number is not None}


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
    return (NAIVE_EPOCH + timedelta(0, seconds)).isoformat("T", precision) + "Z"
