"""Small pools, and a job over one."""

import random
from dataclasses import dataclass

from tests.support import oracle
from tests.support.command import occupancy, start
from tests.support.oracle import RESOURCES, STATUSES, stamp
from tests.support.server import Server

T0 = 1772359200
"""2026-03-01T10:00:00"""
HOUR = 3600

MAPPING = {
    **{name: {"type": "date"} for name in ("DaemonStartTime", "LastHeardFrom")},
    **{name: {"type": "keyword"} for name in oracle.KEYS[:4]},
    **{f"Total{resource}": {"type": "double"} for resource in RESOURCES},
    **{f"occupancy.{status}.{resource}": {"type": "double"} for status in STATUSES for resource in RESOURCES},
}


def glidein(start, end, site="A", **fields):
    keys = {"site": site, "country": "DE", "institution": "Lab", "resource": f"{site}-CE"}
    times = {"DaemonStartTime": stamp(start), "LastHeardFrom": stamp(end)}
    return {**times, **keys, "TotalCpus": 4.0, "TotalGPUs": 0, **fields}


def random_pool(seed, size=60, after=T0, span=4 * HOUR, sites=5):
    """Awkward on purpose: edges, milliseconds, missing fields, broken lifetimes, amounts of any size."""
    rng = random.Random(seed)
    records = []
    for _ in range(size):
        begin = after + rng.choice([rng.randrange(-span // 4, span), rng.randrange(span // 1200) * 1200])
        life = rng.choice(
            [0, 1200, rng.randrange(600), rng.randrange(span // 2), rng.randrange(2 * span), -50]
        )
        record = glidein(begin, begin + life, f"S{rng.randrange(sites)}", TotalGPUs=rng.choice([0, 0, 1, 4]))
        record |= {"TotalCpus": rng.choice([0.1, 1.0, 64.0]), "TotalMemory": 10 ** rng.uniform(-6, 12)}
        record["institution"] = rng.choice(["Lab", "Lab", "Lab", "unknown"])
        if rng.random() < 0.3:
            record["LastHeardFrom"] += f".{rng.randrange(1000):03}"
        for _ in range(rng.randrange(6)):
            record[f"occupancy.{rng.choice(STATUSES)}.{rng.choice(RESOURCES)}"] = rng.uniform(0, 1.3)
        for name in (
            "institution",
            "institution",
            "TotalGPUs",
            "TotalCpus",
            "DaemonStartTime",
            "LastHeardFrom",
        ):
            if rng.random() < 0.06:
                record.pop(name, None)
        records.append(record)
    return records


@dataclass
class Job:
    server: Server
    records: list
    source: str
    output: str
    after: int = T0
    before: int = T0 + 4 * HOUR
    interval: int = 1200

    @classmethod
    def over(cls, server, records, mapping=MAPPING, shards=1, **window):
        source = server.load(server.create(mapping, shards), records)
        return cls(server, list(records), source, server.name("output"), **window)

    def arguments(self, url=None):
        indices = ["-i", f"{url or self.server.url}/{self.source}", "-o", self.output]
        return [
            *indices,
            "--after",
            stamp(self.after),
            "--before",
            stamp(self.before),
            f"--interval={self.interval}s",
        ]

    def run(self, *flags, command="summarize", url=None, **expectations):
        return occupancy(command, *self.arguments(url), *flags, **expectations)

    def start(self, *flags, url=None):
        return start("summarize", *self.arguments(url), *flags)

    def replace_source(self, records):
        if gone := range(len(records), len(self.records)):
            self.server.remove(self.source, gone)
        if records:
            self.server.load(self.source, records)
        self.records = list(records)

    def expected(self):
        return oracle.expected_rows(self.records, self.after, self.before, self.interval)

    def stored(self):
        return self.server.documents(self.output) if self.server.exists(self.output) else {}

    def assert_matches_oracle(self):
        oracle.assert_equal(self.stored().values(), self.expected())


def relabelled(records, old, new):
    return [
        record | {"site": new, "resource": f"{new}-CE"} if record["site"] == old else record
        for record in records
    ]


def figures(result):
    """The closing line's."""
    pairs = result.err.splitlines()[-1].partition(": ")[2].split()
    return {name: float(value) for name, _, value in (pair.partition("=") for pair in pairs)}
