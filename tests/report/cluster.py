"""A seeded quarter of jobs, its summary rows, and exact answers from the jobs themselves."""

import random
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.support import oracle

HOUR, DAY = 3600, 86400
CHICAGO = ZoneInfo("America/Chicago")
ACCOUNTS = {"physics": 8, "physics-lab": 3, "biology": 5, "chemistry": 2, "007": 1}
KEYS = ("source", "account", "partition")
LEVELS = ["offered.Cpus", "claimed.total.Cpus", "claimed.finished.Cpus", "claimed.evicted.Cpus"]
LEVELS += ["used.Cpus", "measured.Cpus", "waiting.Cpus", "claimed.total.GPUs", "claimed.total.Memory"]
KINDS = dict.fromkeys(LEVELS, "level") | {"traffic": "total", "peak.Cpus": "peak"}
KINDS |= {"started.jobs": "at_end", "started.wait_seconds": "at_end"}


def at(text, zone=CHICAGO):
    return int(datetime.fromisoformat(text).replace(tzinfo=zone).timestamp())


FIRST, LAST = at("2026-01-01"), at("2026-04-01")
FEBRUARY, MARCH = (at("2026-02-01"), at("2026-03-01")), (at("2026-03-01"), LAST)


class Job(NamedTuple):
    account: str
    partition: str
    submitted: int
    start: int
    end: int
    cpus: int
    gpus: int
    status: str
    used: Fraction | None

    @property
    def amounts(self):
        measured = {} if self.used is None else {"used.Cpus": self.used, "measured.Cpus": self.cpus}
        claims = dict.fromkeys(["claimed.total.Cpus", f"claimed.{self.status}.Cpus", "peak.Cpus"], self.cpus)
        rest = {"claimed.total.GPUs": self.gpus, "claimed.total.Memory": 2048 * self.cpus, "traffic": 1000}
        return claims | measured | rest

    def seconds(self, after, before):
        return max(0, min(self.end, before) - max(self.start, after))


def _jobs():
    rng = random.Random(15)
    for _ in range(240):
        (account,) = rng.choices(list(ACCOUNTS), list(ACCOUNTS.values()))
        start, cpus, gpus = (
            rng.randrange(FIRST + DAY, LAST - DAY),
            rng.choice([1, 4, 16, 64]),
            rng.choice([0, 0, 2]),
        )
        is_measured = account != "chemistry" and rng.random() < 0.7
        yield Job(
            account,
            "gpu" if gpus else "cpu",
            start - rng.randrange(4 * HOUR),
            start,
            start + rng.randrange(60, 20 * HOUR),
            cpus,
            gpus,
            rng.choice(["finished", "finished", "evicted"]),
            Fraction(rng.randrange(101), 100) * cpus if is_measured else None,
        )


JOBS = list(_jobs())
CAPACITY = 256


def rows(interval=HOUR):
    lives = [oracle.Life(FIRST, LAST, ("slurm", "unknown", "unknown"), {"offered.Cpus": CAPACITY})]
    for job in JOBS:
        key, wait = ("slurm", job.account, job.partition), job.start - job.submitted
        waiting = {"waiting.Cpus": job.cpus, "started.jobs": 1, "started.wait_seconds": wait}
        lives += [
            oracle.Life(job.start, job.end, key, job.amounts),
            oracle.Life(job.submitted, job.start, key, waiting),
        ]
    bins = oracle.expected_bins(lives, KINDS, FIRST // interval * interval, LAST, interval)
    shared = {"interval": interval, "complete": True, "origin": "spans"}
    shared["_kinds"] = [f"{kind}:{name}" for name, kind in KINDS.items() if kind != "level"]
    return [
        {"timestamp": oracle.stamp(start), **dict(zip(KEYS, key, strict=True)), **shared}
        | {name: float(row[name]) for name in KINDS}
        for (start, key), row in bins.items()
    ]


def jobs_of(*accounts, partition=None):
    return [job for job in JOBS if job.account in accounts and partition in (None, job.partition)]


def hours(jobs, span, metric="claimed.total.Cpus"):
    return sum(Fraction(job.seconds(*span), HOUR) * job.amounts.get(metric, 0) for job in jobs)


def hourly_levels(jobs, span):
    """The mean of claimed CPUs in each hour."""
    jobs = [job for job in jobs if job.seconds(*span)]
    return [float(hours(jobs, (start, start + HOUR))) for start in range(*span, HOUR)]


def peak(jobs, span):
    instants = [max(job.start, span[0]) for job in jobs if job.seconds(*span)]
    return max(sum(job.cpus for job in jobs if job.start <= instant < job.end) for instant in instants)


def cents(money):
    """Halves go up."""
    return int(money * 100 + Fraction(1, 2))
