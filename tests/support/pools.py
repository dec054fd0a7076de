"""Seeded synthetic pools: glideins, shaped like a real `condor_status` index, and batch jobs."""

import functools
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from etl.timetext import format_instant

Record = dict[str, Any]

HEARTBEAT = 600
# Millions of heartbeats fall on the same few seconds.
_format_beat = functools.lru_cache(maxsize=200_000)(format_instant)
_COUNTRIES = ("US", "DE", "CA", "BE", "DK", "JP", "SE", "GB")
_OUTCOME_SHARES = {"evicted": 0.15, "removed": 0.05, "finished": 0.7, "failed": 0.1}
JOB_MAPPING = {
    "properties": {
        **{name: {"type": "date"} for name in ("start", "end")},
        **{name: {"type": "keyword"} for name in ("user", "account", "partition")},
        **{name: {"type": "long"} for name in ("cpus", "memory", "gpus")},
    }
}


@dataclass(frozen=True)
class Pool:
    """The defaults are the standard pool. Times are in seconds; no record outlives `end`."""

    end: int
    span: int = 2 * 86400
    records: int = 200_000
    resources: int = 80
    median_life: float = 2.5 * 3600
    longest_life: int = 48 * 3600
    has_heartbeats: bool = True
    seed: int = 1

    def glideins(self) -> Iterator[tuple[str, Record]]:
        """Ids and records."""
        return self.as_of(self.end)

    def as_of(self, instant: int) -> Iterator[tuple[str, Record]]:
        """The records as they stood at `instant`, when some had not started and others were still alive."""
        rng = random.Random(self.seed)
        ranks = range(self.resources)
        sizes = list(itertools.accumulate(1 / (rank + 1) for rank in ranks))
        for number in range(self.records):
            (rank,) = rng.choices(ranks, cum_weights=sizes)
            start = self.end - self.span + int((number + rng.random()) * self.span / self.records)
            life = min(rng.lognormvariate(math.log(self.median_life), 1.1), self.longest_life)
            end = min(start + int(life), instant)
            capacity = _capacity(rng)
            claims = _claims(rng, capacity, max(0, end - start)) if rng.random() < 0.8 else {}
            if start <= instant:
                yield f"glidein-{number}", {**self._times(start, end), **_keys(rank), **capacity, **claims}

    def _times(self, start: int, end: int) -> Record:
        times: Record = {"DaemonStartTime": format_instant(start), "LastHeardFrom": format_instant(end)}
        if self.has_heartbeats:
            times["@timestamp"] = [_format_beat(beat) for beat in (*range(start, end, HEARTBEAT), end)]
        return times


@dataclass(frozen=True)
class JobPool:
    """Finished jobs: many groups with few records each. They end between `end - span` and `end`."""

    end: int
    span: int = 30 * 86400
    records: int = 1_500_000
    users: int = 2000
    seed: int = 1

    def jobs(self) -> Iterator[tuple[str, Record]]:
        """Ids and records, in the order in which they ended, as a scheduler delivers them."""
        rng = random.Random(self.seed)
        ranks = range(self.users)
        activity = list(itertools.accumulate(1 / (rank + 1) for rank in ranks))
        for number in range(self.records):
            (user,) = rng.choices(ranks, cum_weights=activity)
            end = self.end - self.span + int((number + rng.random()) * self.span / self.records)
            life = int(min(rng.lognormvariate(math.log(1800), 1.5), 7 * 86400))
            cpus = rng.choice((1, 1, 2, 4, 8, 16, 32))
            yield (
                f"job-{self.seed}-{number}",
                {
                    "start": format_instant(end - life),
                    "end": format_instant(end),
                    "user": f"user{user:05}",
                    "account": f"account{user % 97:02}",
                    "partition": rng.choice(("batch", "gpu", "long")),
                    "cpus": cpus,
                    "memory": cpus * rng.choice((2000, 2500, 4000)),
                    "gpus": rng.choice((1, 2, 4)) if rng.random() < 0.2 else 0,
                },
            )


def _keys(rank: int) -> Record:
    site = rank // 2
    return {
        "site": f"Site{site:02}",
        "country": _COUNTRIES[site % len(_COUNTRIES)],
        "institution": f"Institute{site:02}",
        "resource": f"Site{site:02}-CE{rank % 2 + 1}",
    }


def _capacity(rng: random.Random) -> Record:
    cpus = rng.choice((1, 2, 4, 8, 16))
    return {
        "TotalGPUs": rng.choice((1, 1, 2, 4)) if rng.random() < 0.3 else 0,
        "TotalCpus": float(cpus),
        "TotalMemory": cpus * rng.choice((2000, 2500, 4000)),
        "TotalDisk": rng.randrange(10_000_000, 1_000_000_000),
    }


def _claims(rng: random.Random, capacity: Record, life: int) -> Record:
    claims: Record = {}
    # The first minutes go to start-up, so a living glidein's fractions change at every heartbeat.
    working_share = life / (life + 300)
    for resource in ("GPUs", "Cpus", "Memory", "Disk"):
        busy = rng.uniform(0.5, 1.0) * working_share * bool(capacity[f"Total{resource}"])
        parts = {
            status: round(busy * share * rng.uniform(0.8, 1.1), 6)
            for status, share in _OUTCOME_SHARES.items()
        }
        parts["total"] = round(sum(parts.values()), 6)
        claims |= {f"occupancy.{status}.{resource}": fraction for status, fraction in parts.items()}
    return claims
