import json
from datetime import UTC, datetime

import pytest

from tests.support.command import occupancy


class Collector:
    """A collector is a profile in a folder, with indices of its own for the records and their summaries."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.records, self.summaries = server.name("records"), server.name("summaries")
        self.notes = server.name_as(f"{self.records}_notes")
        self.profile = folder / "profile.toml"

    def write_profile(self, text):
        self.profile.write_text(f'input = "{self.records}"\noutput = "{self.summaries}"\n{text}')
        return self

    def save(self, content, name="input"):
        """The content is text, or else documents for a file of JSON lines."""
        text = content if isinstance(content, str) else "".join(f"{json.dumps(line)}\n" for line in content)
        (self.folder / name).write_text(text)
        return self.folder / name

    def run(self, *words, code=0, url=None):
        return occupancy(*words, "--profile", self.profile, "-a", url or self.server.url, code=code)

    def collect(self, *words, code=0, url=None):
        return self.run("collect", "records", *words, code=code, url=url)

    def load(self, content, *words, code=0):
        return self.collect("--file", self.save(content), *words, code=code)

    def lifetimes(self, *fields):
        """Each stored record is its start, its end and the fields."""
        documents = self.server.documents(self.records).values()
        found = [(*map(self.seconds, (d["start"], d.get("end"))), *map(d.get, fields)) for d in documents]
        return sorted(found, key=lambda life: (life[0], repr(life)))

    @staticmethod
    def seconds(text):
        return text and datetime.fromisoformat(text).astimezone(UTC).timestamp()


@pytest.fixture
def collector(server, tmp_path):
    return Collector(server, tmp_path)
