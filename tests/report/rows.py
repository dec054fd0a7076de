"""Summary rows made by hand, and the command that reports on them."""

from tests.support.command import occupancy
from tests.support.oracle import stamp

KEYWORD = {"type": "keyword", "fields": {"keyword": {"type": "keyword"}}}
HOUR, DAY = 3600, 86400
MARCH = 1772323200  # 2026-03-01T00:00:00Z
ONE_DAY = ("--after", "2026-03-01", "--before", "2026-03-02")


def cpus(offered, finished=0.0, evicted=0.0):
    levels = {"finished": finished, "evicted": evicted, "total": finished + evicted}
    return {"offered.Cpus": float(offered), **{f"claimed.{s}.Cpus": float(v) for s, v in levels.items()}}


def steady(fields, start=MARCH, seconds=DAY, interval=1200):
    """The same row in every bin."""
    shared = {"count": 1, "interval": interval, "complete": True, "origin": "records", "digest": 7}
    return [{"timestamp": stamp(t), **shared, **fields} for t in range(start, start + seconds, interval)]


def as_predecessor(rows):
    dropped = ("interval", "complete", "origin", "digest")
    return [{name: value for name, value in row.items() if name not in dropped} for row in rows]


def store(server, rows, shards=1):
    """Under the mapping that summarize gives a new index."""
    types = {str: KEYWORD, float: {"type": "double"}, int: {"type": "long"}, bool: {"type": "boolean"}}
    types[list] = {"type": "keyword"}
    mapping = {name: types[type(value)] for row in rows for name, value in row.items()}
    return server.load(server.create({**mapping, "timestamp": {"type": "date"}}, shards, "summaries"), rows)


def report(server, index, *arguments, **settings):
    return occupancy("report", "--index", server.target(index), *arguments, **settings)


def records(server, index, *arguments, **settings):
    return report(server, index, "--format", "json", *arguments, **settings).rows


def spans_rows():
    """A Slurm cluster and the node agent, which both describe the same ten CPUs."""
    zero = dict.fromkeys([*cpus(0), "claimed.running.Cpus", "used.Cpus"], 0.0)

    def row(source, account, levels):
        return steady({"source": source, "site": "unknown", "account": account, **zero, **levels})

    return [
        *row("slurm", "unknown", cpus(10)),
        *row("slurm", "physics", cpus(0, 3, 1) | {"used.Cpus": 2.0}),
        *row("slurm", "biology", cpus(0, 1)),
        *row("node", "unknown", cpus(10) | {"used.Cpus": 3.0}),
    ]
