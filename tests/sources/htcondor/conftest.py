import itertools
import json

import pytest

from etl.sources.htcondor.from_files import FileCollection
from etl.sources.htcondor.ledger import Ledger
from etl.sources.htcondor.stored import Stored


@pytest.fixture
def save(tmp_path):
    """Writes a list of ads, or text as it is, to a new file."""
    numbers = itertools.count()

    def write(content):
        path = tmp_path / f"ads-{next(numbers)}.json"
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    return write


@pytest.fixture
def convert(save):
    """The documents of a dry run over files that hold each of `contents`."""

    def run(*contents, site_attribute="GLIDEIN_Site"):
        ledger = Ledger(Stored(None, "htcondor"), site_attribute, after=0)
        return [span.document() for span in FileCollection(ledger, map(save, contents)).spans()]

    return run
