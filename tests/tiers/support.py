"""A fine and a coarse index, and the commands that work on them."""

from dataclasses import dataclass

from tests.report.rows import DAY, MARCH, store
from tests.support.command import occupancy
from tests.support.oracle import stamp
from tests.support.server import Server


def rows(server, index):
    """Without the notes."""
    found = server.documents(index) if server.exists(index) else {}
    return {id: document for id, document in found.items() if "timestamp" in document}


def day(number):
    return stamp(MARCH + number * DAY)


@dataclass
class Tiers:
    server: Server
    fine: str
    coarse: str

    @classmethod
    def of(cls, server, fine_rows):
        return cls(server, store(server, fine_rows), server.name("coarse"))

    def coarsen(self, *flags, **expectations):
        """Up to a fixed day, so that the window does not grow with the years."""
        indices = ["-i", self.server.target(self.fine), "-o", self.coarse]
        return occupancy("coarsen", *indices, "--before", day(14), *flags, **expectations)

    def prune_arguments(self, before, url=None):
        return [
            "prune",
            "-i",
            f"{url or self.server.url}/{self.fine}",
            "--kept-in",
            self.coarse,
            "--before",
            before,
        ]

    def prune(self, before, *flags, **expectations):
        return occupancy(*self.prune_arguments(before), *flags, **expectations)

    def fine_rows(self):
        return rows(self.server, self.fine)

    def coarse_rows(self):
        return rows(self.server, self.coarse)

    def fine_days(self):
        return sorted({int(row["timestamp"][8:10]) - 1 for row in self.fine_rows().values()})

    def coarse_values(self, metric="offered.Cpus", key="site"):
        """By the number of the day, and the key's value."""
        found = self.coarse_rows().values()
        return {(int(row["timestamp"][8:10]) - 1, row.get(key)): row.get(metric) for row in found}

    def lose_fine(self, is_lost):
        self.server.remove(self.fine, [id for id, row in self.fine_rows().items() if is_lost(row)])

    def change_fine(self, is_changed, fields):
        changed = {id: row | fields for id, row in self.fine_rows().items() if is_changed(row)}
        self.server.load(self.fine, changed)
