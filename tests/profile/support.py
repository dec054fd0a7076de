import csv
import json
import tomllib
from collections import Counter, defaultdict

from etl.profile.settings import entries_of
from tests.support.command import occupancy
from tests.support.oracle import stamp


def rolled_up(server, index, profile, after, before, *flags, by=()):
    """By the values of the keys `by`: each level in resource-seconds, and each other metric as it is."""
    window = ["--after", stamp(after), "--before", stamp(before), "--interval=1m"]
    result = occupancy("summarize", "-y", f"--profile={profile}", "-i", server.target(index), *window, *flags)
    assert "skipped=0" in result.err
    totals = defaultdict(Counter)
    for row in result.rows:
        counted = {entry.partition(":")[2] for entry in row.get("_kinds", ())}
        for name, value in row.items():
            if isinstance(value, float):
                totals[tuple(row[key] for key in by)][name] += value * (1 if name in counted else 60)
    return totals


def summarized(server, profile, output, after, before, *flags):
    """Run as cron would, and add up the stored rows: levels in resource-seconds, and peaks by the highest."""
    window = ["--after", stamp(after), "--before", stamp(before), "--interval=20m"]
    occupancy("summarize", "-a", server.url, f"--profile={profile}", "-o", output, *window, *flags)
    totals = Counter()
    for row in server.documents(output).values():
        kinds = {name: kind for kind, _, name in (entry.partition(":") for entry in row.get("_kinds", ()))}
        for name, value in entries_of(row):
            if isinstance(value, float) and kinds.get(name) == "peak":
                totals[name] = max(totals[name], value)
            elif isinstance(value, float):
                totals[name] += value * (1 if name in kinds else 1200)
    return totals


class Drafted:
    """A draft is run as a user would: saved as it is, collected if it says so, and then summarized."""

    def __init__(self, server, folder, source, *flags, code=0):
        self.server, self.source, self.path = server, source, folder / "draft.toml"
        result = occupancy("profile", "draft", "-a", server.url, *source, *flags, code=code)
        self.text, self.err, self.settings = result.out, result.err, tomllib.loads(result.out)
        self.path.write_text(self.text)
        self.output = server.name("summaries")
        self.records = server.name("records") if "collect" in self.settings else source[1]
        server.name_as(f"{self.records}_notes")

    @property
    def asks(self):
        assert ("guessed" in self.settings) == ("Answer with" in self.err), self.err
        return "guessed" in self.settings

    def collect(self):
        if "collect" in self.settings:
            places = ["-a", self.server.url, *self.source, "-o", self.records]
            occupancy("collect", "records", f"--profile={self.path}", *places)

    def totals(self, after, before):
        self.collect()
        return summarized(self.server, self.path, self.output, after, before, "-i", self.records)


def in_index(server, documents, mapping=None, **settings):
    return ["-i", server.load(server.create(mapping, **settings), documents)]


def in_file(path, documents):
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in documents for name in row)))
            writer.writeheader()
            writer.writerows(documents)
        else:
            file.writelines(json.dumps(document) + "\n" for document in documents)
    return ["--file", str(path)]
