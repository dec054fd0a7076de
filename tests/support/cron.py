"""A site whose cron line runs on a moved clock."""

import json
import re
import shlex

from tests.support.command import occupancy
from tests.support.oracle import stamp
from tests.support.warm import CLOCK

HOUR, DAY = 3600, 86400
MIDNIGHT = 1_767_225_600
"""2026-01-01."""
CPUS = "claimed.total.Cpus"


def jobcomp(jobid, start, end, user="ann", cpus=1, **fields):
    """A document of Slurm's jobcomp plugin. Times are seconds from MIDNIGHT; None leaves a field out."""
    times = {"@submit": start, "@eligible": start, "@start": start, "@end": end}
    tres = f"cpu={cpus},mem=1G,node=1"
    document = {"jobid": jobid, "cluster": "lab", "username": user, "account": "physics", "partition": "main"}
    document |= {"state": "COMPLETED", "total_cpus": cpus, "tres_req": tres, "tres_alloc": tres}
    document |= times | fields
    return {
        name: stamp(MIDNIGHT + value) if name in times else value
        for name, value in document.items()
        if value is not None
    }


class Cron:
    """Times are seconds from MIDNIGHT. The source is a pattern, and each of its indices has a label."""

    def __init__(self, server, profile="jobcomp", after="30d", mapping=None):
        self.server, self.profile, self.after, self.mapping = server, profile, after, mapping
        self.source, self.output = server.pattern("source"), server.name("output")
        self.now = 0
        self._indices = {}

    def index(self, label=0):
        if label not in self._indices:
            self._indices[label] = self.server.create(self.mapping)
        return self._indices[label]

    def add(self, documents, label=0):
        self.server.load(self.index(label), documents)

    def remove(self, *ids, label=0):
        self.server.remove(self.index(label), ids)

    def drop(self, label):
        self.server.call("DELETE", f"/{self._indices.pop(label)}")

    def command(self, *arguments, code=0, env=None):
        given = {CLOCK: str(MIDNIGHT + self.now), "OCCUPANCY_ADDRESS": self.server.url}
        return occupancy(*arguments, code=code, env=given | (env or {}))

    def run(self, command, *flags, **expectations):
        subject = [f"--profile={self.profile}", "-i", self.source, "-o", self.output, f"--after={self.after}"]
        return self.command(command, *subject, *flags, **expectations)

    def tick(self, now, *flags, **expectations):
        self.now = now
        return self.run("summarize", "--catch-up", *flags, **expectations)

    def follow(self, messages, flag, **expectations):
        """Run the one printed command that has the flag."""
        (line,) = [line for line in re.findall(r"occupancy [a-z]+ --.*", messages) if flag in line.split()]
        return self.command(*shlex.split(line)[1:], **expectations)

    def rows(self, index=None):
        return list(self.server.documents(index or self.output).values())

    def total(self, metric, index=None, **keys):
        return sum(row[metric] for row in self.rows(index) if keys.items() <= row.items())

    def hours(self, metric=CPUS, index=None, **keys):
        rows = (row for row in self.rows(index) if keys.items() <= row.items())
        return round(sum(row[metric] * row["interval"] for row in rows) / HOUR, 6)

    def report(self, *flags, index=None, after=0, before=None, code=0):
        """Return the lines of a report, and its warnings."""
        edges = ["--after", stamp(MIDNIGHT + after), "--before", stamp(MIDNIGHT + (before or self.now))]
        result = self.command(
            "report", "-i", index or self.output, *edges, "--format=json", *flags, code=code
        )
        return [json.loads(line) for line in result.out.splitlines()], result.err

    def coarsen(self, output, *flags, source=None, **expectations):
        return self.command("coarsen", "-i", source or self.output, "-o", output, *flags, **expectations)

    def prune(self, kept_in, before, source=None):
        places = ["-i", source or self.output, "--kept-in", kept_in]
        return self.command("prune", *places, "--before", stamp(MIDNIGHT + before))
