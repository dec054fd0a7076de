import os

import pytest

from etl.node.faults import Faults
from etl.node.outputs.insights_target import VARIABLES
from tests.node.support import Clock, RunningAgent


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    """A developer's own key must never send a test's samples to Azure."""
    for name in list(os.environ):
        if name in VARIABLES or name.startswith("AZ_BATCH_"):
            monkeypatch.delenv(name)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def faults():
    return Faults()


@pytest.fixture
def agent(tmp_path):
    """Starts `occupancy node` with these arguments, and kills it afterwards if it still runs."""
    started = []

    def start(*arguments, **options):
        started.append(RunningAgent(tmp_path / f"agent-{len(started)}", arguments, **options))
        return started[-1]

    yield start
    for running in started:
        running.kill()
