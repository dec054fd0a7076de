"""This module reads Slurm's durations, sizes, counts and times. Unknown is None; nonsense is a ValueError."""

import math
import re
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from etl.errors import UsageError
from etl.sources.slurm.dates import DateOrder
from etl.timetext import NAIVE_EPOCH, parse_time

KIB, MIB, GIB = 2**10, 2**20, 2**30

ACTIVE_STATES = frozenset(
    ["RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING", "STOPPED", "SIGNALING", "STAGE_OUT"]
)
WAITING_STATES = frozenset(["PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"])
STATES = frozenset(
    [
        *("COMPLETED", "RESIZING", "CANCELLED", "PREEMPTED", "REQUEUED", "NODE_FAIL", "FAILED", "TIMEOUT"),
        *("OUT_OF_MEMORY", "DEADLINE", "BOOT_FAIL", "LAUNCH_FAILED", "REVOKED"),
        *ACTIVE_STATES,
        *WAITING_STATES,
    ]
)

_NO_VALUE = {
    "",
    "none",
    "unknown",
    "n/a",
    "(null)",
    "unlimited",
    "infinite",
    "partition_limit",
    "invalid",
    "not_set",
}
_UNITS: dict[str, int] = {unit: KIB**power for power, unit in enumerate("KMGTPE", 1)}
_DURATION = re.compile(r"(?:(\d{1,15})-)?(\d{1,9}):(\d\d?)(?::(\d\d?))?([.,]\d+)?", re.A)
_SIZE = re.compile(r"(\d{1,20}(?:[.,]\d+)?)\s*(?:([KMGTPE])(?:i?B)?)?([CN])?", re.I | re.A)
_COUNT = re.compile(
    r"(\d{1,12}|\d{1,3}(?:[,' \xa0\u202f]\d{3})+)(?:[.,]00?)?|(\d{1,4}(?:\.\d+)?)([KM])", re.A
)
_ENERGY = re.compile(r"(\d{1,15}(?:[.,]\d{1,2})?)([KMGT]?)", re.I | re.A)
_USAGE_ITEM = re.compile(r"(?:^|,) ?(cpu|mem|fs/disk)=([^,]*)")
_STATE = re.compile(r"([A-Z][A-Z_]+)(\+)?(?: BY (\S+)| (?:BY?)?\+)?")
# Some versions print the number that Slurm derives from the name "gpu".
_GPUS = re.compile(r"(?:gres[:/])?(?:gpu|7696487)(?::[^:=]*[^\d:=][^:=]*)?(?:[:=](\d{1,9}))?", re.I | re.A)
# A counter that wraps shows as millions of years.
_LONGEST_DURATION = 10**13
LAST_INSTANT = 2**32
_FIRST_INSTANT = 86400
# Old versions print this flag bit as part of a per-CPU request.
_PER_CPU_FLAG = 2**31 * MIB


class Tres(NamedTuple):
    """These are the trackable resources that a job or a node has. Memory is in bytes."""

    cpus: int | None = None
    memory: float | None = None
    gpus: int = 0
    nodes: int | None = None
    billing: int | None = None
    gpu_type: str = ""
    """Several types are joined with a plus sign."""
    energy: float | None = None
    """This is in joules."""


class Usage(NamedTuple):
    """These are a step's totals over its tasks, in seconds and bytes."""

    cpu: float | None = None
    memory: float | None = None
    disk: float | None = None


class MemoryRequest(NamedTuple):
    amount: float
    per: str
    """It is C for each CPU, N for each node, or empty for the whole job."""

    def total(self, cpus: int | None, nodes: int | None) -> float | None:
        times = {"C": cpus, "N": nodes}.get(self.per, 1)
        return self.amount * times if times else None


class State(NamedTuple):
    name: str
    cancelled_by: str | None = None


def optional_text(text: str) -> str:
    return "" if text in ("(null)", "None", "N/A") else text


@lru_cache(maxsize=4096)
def duration(text: str) -> float | None:
    """Read `[days-]hours:minutes:seconds` or `minutes:seconds[.fraction]` as seconds."""
    found = _DURATION.fullmatch(text)
    if not found:
        _require_no_value(text, "a duration such as 1-02:03:04")
        return None
    days, first, second, third, fraction = found.groups()
    if days or third:
        whole = int(days or 0) * 86400 + int(first) * 3600 + int(second) * 60 + int(third or 0)
    else:
        whole = int(first) * 60 + int(second)
    if whole > _LONGEST_DURATION:
        return None
    return whole + float(fraction.replace(",", ".")) if fraction else whole


@lru_cache(maxsize=4096)
def count(text: str) -> int | None:
    found = _COUNT.fullmatch(text)
    if not found:
        _require_no_value(text, "a whole number")
        return None
    return int(re.sub(r"\D", "", found[1])) if found[1] else round(float(found[2]) * _UNITS[found[3]])


def measured_size(text: str) -> float | None:
    """Read bytes. Slurm's own measurements can be garbled (`16?`), which makes them unknown and no error."""
    if text[:-1].isdecimal() and text[-1] in _UNITS and len(text) <= 20:
        return float(text[:-1]) * _UNITS[text[-1]]
    found = _SIZE.fullmatch(text)
    return _bytes(found, 1) if found else None


@lru_cache(maxsize=4096)
def memory_request(text: str) -> MemoryRequest | None:
    """A request of 0 means all of a node, whose size is not given."""
    found = _SIZE.fullmatch(text)
    if not found:
        if not text.endswith("?"):
            _require_no_value(text, "an amount of memory such as 8G")
        return None
    amount, per = _bytes(found, MIB), (found[3] or "").upper()
    if amount >= _PER_CPU_FLAG:
        amount, per = amount % _PER_CPU_FLAG, "C"
    return MemoryRequest(amount, per) if amount else None


@lru_cache(maxsize=4096)
def tres(text: str) -> Tres | None:
    if not text:
        return None
    items = (item.partition("=") for item in text.lower().split(","))
    pairs = {name.strip(): value.strip().upper() for name, _, value in items}
    if not all(pairs.values()):
        _require_no_value(text, "a list such as cpu=4,mem=8G")
        return None
    # gres/gpu, where it is tracked, already includes every gres/gpu:TYPE.
    typed = {
        name.removeprefix("gres/gpu:"): count(value) or 0
        for name, value in pairs.items()
        if name.startswith("gres/gpu:")
    }
    memory = memory_request(pairs.get("mem", ""))
    return Tres(
        count(pairs.get("cpu", "")),
        memory.amount if memory else None,
        count(pairs.get("gres/gpu", "")) or sum(typed.values()),
        count(pairs.get("node", "")),
        count(billing) if _COUNT.fullmatch(billing := pairs.get("billing", "")) else None,
        "+".join(sorted(name for name, gpus in typed.items() if gpus)),
        joules(pairs.get("energy", "")),
    )


def joules(text: str) -> float | None:
    """Read an energy. Slurm gives 0 where nothing measures it, and nearly 2**64 where a reading failed."""
    found = _ENERGY.fullmatch(text)
    if not found:
        return None
    return float(found[1].replace(",", ".")) * 1000 ** " KMGT".index(found[2].upper() or " ") or None


@lru_cache(maxsize=4096)
def gres_gpus(text: str) -> int:
    """Count the GPUs in AllocGRES or ReqGRES (until Slurm 20.11): gpu:2, gpu:t4:2,mic:1 or just gpu."""
    items = re.sub(r"\([^()]*\)", "", text).removeprefix("PER_NODE:").split(",")
    found = [_GPUS.fullmatch(item.strip()) for item in items]
    if any("gpu" in item.lower() and not gpus for item, gpus in zip(items, found, strict=True)):
        raise ValueError("is not a list such as gpu:2")
    return sum(int(gpus[1] or 1) for gpus in found if gpus)


def minutes(text: str) -> float | None:
    """Read TimelimitRaw, which is in minutes, as seconds."""
    whole = count(text)
    return whole and whole * 60


def usage(text: str) -> Usage:
    pairs = dict(_USAGE_ITEM.findall(text))
    cpu = pairs.get("cpu", "")
    return Usage(
        duration(cpu) if _DURATION.fullmatch(cpu) else None,
        measured_size(pairs.get("mem", "")),
        measured_size(pairs.get("fs/disk", "")),
    )


@lru_cache(maxsize=4096)
def state(text: str) -> State:
    found = _STATE.fullmatch(text.upper())
    if not found:
        raise ValueError("is not a job state")
    # A narrow column shows OUT_OF_ME+.
    whole = [name for name in STATES if name.startswith(found[1])] if found[2] else []
    return State(whole[0] if len(whole) == 1 else found[1], found[3])


@lru_cache(maxsize=64)
def instant(zone: tzinfo, dates: DateOrder, fold: int, text: str) -> float | None:
    """Return seconds since the epoch. `fold` picks the second of a local hour that repeats."""
    if text.isdecimal() and (len(text) > 8 or text == "0"):
        seconds = float(text)
    else:
        try:
            moment = datetime.fromisoformat(text)
            if moment.tzinfo:
                seconds = moment.timestamp()
            else:
                # Several times faster than attaching the zone and asking for a timestamp.
                offset = zone.utcoffset(moment.replace(fold=1) if fold else moment) or timedelta()
                seconds = (moment - NAIVE_EPOCH - offset).total_seconds()
        except ValueError:
            if text.lower() in _NO_VALUE:
                return None
            seconds = _spelled_instant(dates.year_first(text), zone)
    if not -_FIRST_INSTANT < seconds < LAST_INSTANT:
        raise ValueError("is not between the years 1970 and 2106")
    return seconds if seconds > _FIRST_INSTANT else None


def eligible_instant(zone: tzinfo, dates: DateOrder, text: str) -> float:
    """Read Eligible, which is infinity for a job that is held, or waits for another."""
    return instant(zone, dates, 0, text) or math.inf


def _spelled_instant(text: str, zone: tzinfo) -> float:
    try:
        # With no "now", a duration comes back as NaN.
        seconds = parse_time(text, "", math.nan, zone)
    except UsageError as error:
        reason = error.cause.rpartition('": ')[2].rstrip(".") if '": ' in error.cause else ""
        raise ValueError(f"is not a time such as 2026-03-01T10:00:00{reason and ': '}{reason}") from None
    if math.isnan(seconds):
        raise ValueError("is not a time such as 2026-03-01T10:00:00")
    return seconds


def _bytes(found: re.Match[str], default_unit: int) -> float:
    return float(found[1].replace(",", ".")) * (_UNITS[found[2].upper()] if found[2] else default_unit)


def _require_no_value(text: str, expected: str) -> None:
    if text.lower() not in _NO_VALUE:
        raise ValueError(f"is not {expected}")
