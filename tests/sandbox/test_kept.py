"""`occupancy engine`, with a folder of the test's own."""

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from tests.support.command import occupancy
from tests.support.manual import DOCS, Page
from tests.support.server import Server


@pytest.fixture
def engine():
    # Unlike tmp_path, this is a folder that an engine started by root can enter.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        command = partial(occupancy, "engine", env={"OCCUPANCY_ENGINE_DIR": f"{folder}/kept"})
        yield command
        command("stop")


def test_before_the_first_start(engine, tmp_path):
    assert "never been started" in engine("status", code=1).out
    assert "was not running" in engine("stop").err
    assert "not a size" in engine("start", "--heap", "much", code=2).err
    assert "has a space" in engine("start", env={"OCCUPANCY_ENGINE_DIR": str(tmp_path / "a b")}, code=2).err


@pytest.mark.own_engine
def test_the_data_survives_a_kill_and_a_stop_and_a_second_start_finds_the_first(engine, tmp_path):
    text = (DOCS / "from-a-file.md").read_text()
    assert 'eval "$(occupancy engine start)"' in text and "\noccupancy engine stop\n" in text
    with ThreadPoolExecutor() as threads:
        starts = list(threads.map(lambda _: engine("start", "--heap", "512m"), range(2)))
    (line,) = {start.out for start in starts}
    assert sorted("already running" in start.err for start in starts) == [False, True]
    server = Server(re.fullmatch(r"export OCCUPANCY_ADDRESS=(http://127.0.0.1:\d+)\n", line)[1])
    page = Page("from-a-file.md", server, tmp_path)
    page.save_files()
    table = page.run("Make the page")[2].out

    process = psutil.Process(int(re.search(r"process (\d+)", engine("status").out)[1]))
    process.kill()
    assert engine("start", "--heap", "512m").out == line
    assert "has stopped" in engine("stop").err
    assert "not running" in engine("status", code=1).out
    assert engine("start", "--heap", "512m").out == line
    assert len(server.documents("trip_records")) == 4
    assert page.run("Make the page")[2].out == table
