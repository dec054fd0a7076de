"""A small centre: spans, their summaries, its sheets, and the folders of its statements."""

import csv
import html
import re
from datetime import UTC, datetime

import occupancy as api
from tests.support.command import occupancy
from tests.support.oracle import stamp

HOUR = 3600
OWNERS = "account,pi,department\nphysics,Curie,Science\noptics,Curie,Science\nbiology,Mendel,Life\n"
RATES = "resource,partition,rate,currency\nCpus,,0.02,USD\nCpus,gpu,0.03,USD\nGPUs,,0.5,USD\n"
_KEYWORDS = ("source", "pool", "site", "partition", "account", "slot_type", "user", "job")


def job(id, account, start, hours, cpus, gpus=0, status="finished", **keys):
    begin = datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()
    levels = {"Cpus": float(cpus), "GPUs": float(gpus)}
    return {
        "source": "slurm",
        "pool": "lab",
        "partition": "gpu" if gpus else "main",
        "account": account,
        "user": "ann",
        "job": str(id),
        "start": stamp(int(begin)),
        "end": stamp(int(begin + hours * HOUR)),
        **{f"claimed.{kind}.{name}": level for kind in (status, "total") for name, level in levels.items()},
        **keys,
    }


JOBS = [
    job(1, "physics", "2026-03-02", 100, 10),
    job(2, "physics", "2026-03-12", 50, 4, gpus=2, user="bob", status="failed"),
    job(3, "biology", "2026-03-31 20:00", 10, 30, user="cy"),
    job(4, "optics", "2026-04-10", 10, 5),
]


class Centre:
    def __init__(self, server, folder, jobs=JOBS):
        self.server, self.folder = server, folder
        amounts = {name: {"type": "double"} for own in jobs for name in own if name.startswith("claimed.")}
        times = {name: {"type": "date"} for name in ("start", "end")}
        self.spans = server.create({name: {"type": "keyword"} for name in _KEYWORDS} | times | amounts)
        self.summaries = server.name("summaries")
        self.sheets = {}
        self.save("lookup", OWNERS)
        self.save("rates", RATES)
        self.add(*jobs)

    def save(self, option, text):
        self.sheets[option] = self.folder / f"{option}.csv"
        self.sheets[option].write_text(text, encoding="utf-8")

    def add(self, *jobs):
        self.server.load(self.spans, {own["job"]: own for own in jobs})
        self.summarize()

    def summarize(self, after="2026-03-01", **options):
        api.summarize(
            profile="spans-by-user",
            input_index=self.server.target(self.spans),
            output_index=self.summaries,
            **{"after": after, "before": "2026-07-01", "interval": "1h", **options},
        )

    def run(self, command, *arguments, **settings):
        sheets = [f"--{option}={path}" for option, path in self.sheets.items()]
        return occupancy(command, "-i", self.server.target(self.summaries), *sheets, *arguments, **settings)

    def issue(self, month, *arguments, name=None, **settings):
        folder = self.folder / "bills" / (name or month)
        return Issued(
            folder, self.run("statement", "--during", month, "--out", folder, *arguments, **settings)
        )


class Issued:
    def __init__(self, folder, result):
        self.folder, self.out, self.err = folder, result.out, result.err

    def table(self, name):
        with (self.folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def amounts(self, key="pi", column="amount"):
        return {row[key]: row[column] for row in self.table("summary")}

    def lines(self, *columns, kind=None):
        return [tuple(map(row.get, columns)) for row in self.table("lines") if kind in (None, row["kind"])]

    def page(self, name):
        """Return the words that a reader sees."""
        body = (self.folder / f"{name}.html").read_text(encoding="utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
