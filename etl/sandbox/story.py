"""The demo's pool is a week at eight made-up sites, with a daily cycle, an outage, evictions and waste."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from etl.documents import Json
from etl.timetext import format_instant

HOUR, DAY = 3600, 86400
SPAN = 7 * DAY
_LONGEST_LIFE = 6 * HOUR
_BUSIEST_HOUR = 14


@dataclass(frozen=True)
class Site:
    name: str
    starts_per_hour: float
    cpus: int
    busy: float
    """Jobs claim this share of its capacity at the busiest hour."""
    gpu_share: float = 0.0
    evicted: float = 0.03
    failed: float = 0.04
    """Both are shares of what was claimed."""
    efficiency: float = 0.88
    """Jobs use this share of the CPUs that they claimed."""
    life: float = 2.5 * HOUR


SITES = (
    Site("Atlantis", 26, 16, 0.97, gpu_share=0.15),
    Site("Camelot", 22, 16, 0.94, gpu_share=0.1),
    Site("El-Dorado", 12, 8, 0.98, gpu_share=0.8, efficiency=0.3),
    Site("Mordor", 34, 16, 0.93, gpu_share=0.2, evicted=0.45, life=1.2 * HOUR),
    Site("Lilliput", 24, 2, 0.9),
    Site("Shangri-La", 14, 16, 0.42, gpu_share=0.2),
    Site("Utopia", 12, 8, 0.99, evicted=0.0, failed=0.01),
    Site("Avalon", 10, 8, 0.88, failed=0.2),
)
OUTAGE_SITE, EVICTING_SITE, IDLE_SITE, WASTING_SITE = "Camelot", "Mordor", "Shangri-La", "El-Dorado"


def outage(end: int) -> range:
    start = end - 3 * DAY - 10 * HOUR
    return range(start, start + 20 * HOUR)


def glideins(end: int, seed: int = 1) -> Iterator[tuple[str, Json]]:
    """Yield ids and records, for the `SPAN` seconds that lead up to `end`."""
    rng = random.Random(seed)
    for site in SITES:
        down = outage(end) if site.name == OUTAGE_SITE else range(0)
        # Begun early, so that the week opens on a full pool.
        clock = float(end - SPAN - _LONGEST_LIFE)
        number = 0
        while (clock := clock + rng.uniform(0.5, 1.5) * HOUR / _starts_per_hour(site, clock)) < end:
            start = int(clock)
            if start in down:
                continue
            stop = min(start + int(min(rng.lognormvariate(math.log(site.life), 0.4), _LONGEST_LIFE)), end)
            is_cut_off = bool(down) and start < down.start < stop
            number += 1
            yield (
                f"{site.name}-{number}",
                _record(rng, site, start, down.start if is_cut_off else stop, is_cut_off),
            )


def _daylight(instant: float) -> float:
    """Return a level that goes from 0 at night to 1 at the busiest hour."""
    return (1 + math.cos((instant / HOUR - _BUSIEST_HOUR) * math.tau / 24)) / 2


def _starts_per_hour(site: Site, instant: float) -> float:
    return site.starts_per_hour * (0.65 + 0.35 * _daylight(instant))


def _record(rng: random.Random, site: Site, start: int, end: int, is_cut_off: bool) -> Json:
    capacity = {
        "GPUs": rng.choice((1, 2)) if rng.random() < site.gpu_share else 0,
        "Cpus": site.cpus,
        "Memory": site.cpus * 4096,
        "Disk": site.cpus * 20 * 2**20,
    }
    busy = site.busy * (0.68 + 0.32 * _daylight((start + end) / 2)) * rng.uniform(0.92, 1.0)
    lost = {
        "evicted": 0.6 if is_cut_off else site.evicted * rng.uniform(0.6, 1.4),
        "failed": site.failed * rng.uniform(0.5, 1.5),
        "removed": rng.uniform(0, 0.04),
    }
    shares = {**lost, "finished": 1 - sum(lost.values()), "total": 1.0}
    appetite = {"GPUs": 1.0 if capacity["GPUs"] else 0.0, "Cpus": 1.0, "Memory": 0.75, "Disk": 0.4}
    return {
        "DaemonStartTime": format_instant(start),
        "LastHeardFrom": format_instant(end),
        "site": site.name,
        "country": "XX",
        "institution": f"University of {site.name}",
        "resource": f"{site.name}-CE",
        **{f"Total{resource}": amount for resource, amount in capacity.items()},
        **{
            f"occupancy.{status}.{resource}": round(busy * share * wanted, 6)
            for resource, wanted in appetite.items()
            for status, share in shares.items()
        },
        "occupancy.used.Cpus": round(busy * site.efficiency * rng.uniform(0.9, 1.1), 6),
    }
