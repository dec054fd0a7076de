from functools import partial

import pytest

import occupancy
from tests.report import cluster
from tests.report.rows import store
from tests.support.server import Server


@pytest.fixture(scope="session")
def quarter(engine_url):
    """The URL of an index of `cluster.JOBS` in hourly rows. No test changes it."""
    server = Server(engine_url)
    yield server.target(store(server, cluster.rows(), shards=2))
    server.clean_up()


@pytest.fixture
def ask(quarter):
    return partial(occupancy.report, quarter, timezone="America/Chicago", during="2026-03")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="sheet.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return save
