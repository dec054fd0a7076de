import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from etl.sources.findings import Findings
from etl.sources.htcondor.from_files import FileCollection
from etl.sources.htcondor.ledger import Ledger
from etl.sources.htcondor.stored import Stored
from tests.support.command import occupancy


@dataclass
class Reading:
    spans: list
    findings: Findings

    @property
    def doubts(self):
        return {kind.what: count for kind, count in self.findings.doubts.items()}


@pytest.fixture
def save(tmp_path):
    """Writes a list of ads, or text as it is, to a new file. A path is a file already."""
    numbers = itertools.count()

    def write(content):
        if isinstance(content, Path):
            return content
        path = tmp_path / f"ads-{next(numbers)}"
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    return write


@pytest.fixture
def read(save):
    """A dry run over files that hold each of `contents`."""

    def run(*contents, site_attribute="GLIDEIN_Site", waiting=False):
        ledger = Ledger(Stored(None, "htcondor", waiting), site_attribute, after=0)
        spans = FileCollection(ledger, map(save, contents)).spans()
        return Reading([span.document() for span in spans], ledger.findings)

    return run


@pytest.fixture
def convert(read):
    """The documents that `read` gives."""
    return lambda *contents, **options: read(*contents, **options).spans


@pytest.fixture
def index(server):
    return server.name("spans")


@pytest.fixture
def load(server, index, save):
    """The real command, storing files that hold each of `contents`. Returns all that the index then holds."""

    def run(*contents, options=(), code=0):
        files = [word for content in contents for word in ("--file", save(content))]
        occupancy("collect", "htcondor", "-o", server.target(index), *files, *options, code=code)
        return list(server.documents(index).values()) if server.exists(index) else None

    return run
