"""A pool that lives on: glideins come, report and go, sites are renamed, and retention takes the oldest."""

from collections import Counter

from tests.support import oracle
from tests.support.glideins import HOUR, MAPPING, T0, glidein
from tests.support.oracle import stamp

BIN = 1200
WINDOW = 6 * HOUR


class World:
    def __init__(self, server, rng):
        self.source = server.create(MAPPING, shards=rng.choice([1, 2, 3]))
        self.now = T0
        self.records = {}
        self.thinned = set()
        """The timestamps of the bins that retention has taken a record from."""
        self._server, self._rng = server, rng
        self._sites = [f"S{number}" for number in range(rng.randint(2, 6))]
        self._deaths = {}
        for _ in range(40):
            self._arrive(self.now - rng.uniform(0, WINDOW + HOUR))
        server.load(self.source, self.records)

    @property
    def window(self):
        return self.now - WINDOW, self.now

    def expected(self):
        return oracle.expected_rows(self.records.values(), *self.window, BIN)

    def move_on(self):
        """Returns what happened."""
        rng, before, events = self._rng, dict(self.records), Counter()
        if rng.random() < 0.7:
            self.now += BIN
            self._hear_from_the_living()
            for _ in range(rng.randrange(4)):
                self._arrive(self.now - rng.uniform(0, BIN))
        for name, chance, event in [
            ("late arrivals", 0.3, lambda: self._arrive(self.now - rng.uniform(BIN, 2 * HOUR))),
            ("late claims", 0.3, lambda: self._claim(rng.choice(list(self.records)))),
            ("relabels", 0.15, self._relabel),
            ("retention", 0.1, self._expire),
        ]:
            if rng.random() < chance:
                event()
                events[name] += 1
        if gone := before.keys() - self.records.keys():
            self._server.remove(self.source, gone)
        if changed := {id: record for id, record in self.records.items() if record != before.get(id)}:
            self._server.load(self.source, changed)
        return events

    def _arrive(self, start):
        rng, id = self._rng, len(self._deaths)
        self._deaths[id] = death = int(start + rng.lognormvariate(8.3, 1))
        amounts = {"TotalCpus": rng.choice([1.0, 8.0, 1000.0]), "TotalGPUs": rng.choice([0, 0, 2])}
        self.records[id] = glidein(start, min(death, self.now), rng.choice(self._sites), **amounts)
        self._claim(id)

    def _claim(self, id):
        self.records[id] = self.records[id] | {"occupancy.total.Cpus": self._rng.random()}

    def _hear_from_the_living(self):
        for id in [id for id in self.records if self._deaths[id] > self.now - BIN]:
            self.records[id] = self.records[id] | {"LastHeardFrom": stamp(min(self._deaths[id], self.now))}
            self._claim(id)

    def _relabel(self):
        old = self._rng.choice(self._sites)
        new = self._rng.choice([*self._sites, f"R{self.now}"])
        self._sites = [new if site == old else site for site in self._sites]
        for id, record in self.records.items():
            if record["site"] == old:
                self.records[id] = record | {"site": new, "resource": f"{new}-CE"}

    def _expire(self):
        limit = self.now - self._rng.uniform(WINDOW - 2 * HOUR, WINDOW + HOUR)
        for id in [id for id in self.records if self._deaths[id] < limit]:
            rows = oracle.expected_rows([self.records.pop(id)], T0 - 2 * WINDOW, self.now, BIN)
            self.thinned |= {timestamp for timestamp, *_ in rows}
