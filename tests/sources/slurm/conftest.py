import pytest

from tests.sources.slurm.support import Replay
from tests.support.command import occupancy


@pytest.fixture
def slurm(tmp_path):
    return Replay(tmp_path / "bin")


@pytest.fixture
def jobinfo(slurm):
    def run(*arguments, code=0, env=None):
        return occupancy("jobinfo", *arguments, code=code, env=slurm.env | (env or {}))

    return run
