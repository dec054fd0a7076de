import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from etl.sandbox import story
from etl.sandbox.engine import free_port
from tests.support.command import occupancy, signal_past_main_thread, start
from tests.support.proxy import STALL, first


def demo_indices(text):
    names = set(re.findall(r"occupancy-demo-\w+-(?:records|summaries)", text))
    assert len(names) == 2
    return names


def read_until(process, words):
    seen = ""
    while words not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line
    return seen


@pytest.fixture
def open_folder():
    """Unlike tmp_path, one that an engine started by root can enter."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def misleading():
    """Settings that are meant for a real job; nothing listens at their address."""
    nowhere = f"http://127.0.0.1:{free_port()}"
    settings = {"ADDRESS": nowhere, "AFTER": "1h", "INTERVAL": "1d", "PROFILE": "spans", "TIMEZONE": "Mars"}
    settings |= dict.fromkeys(["INDEX", "INPUT_INDEX", "OUTPUT_INDEX"], f"{nowhere}/real")
    return {f"OCCUPANCY_{name}": value for name, value in settings.items()}


def test_on_a_cluster_it_ends_with_the_table_and_a_page(server, tmp_path, misleading):
    result = occupancy("demo", "--address", server.url, env={**misleading, "TMPDIR": str(tmp_path)})
    assert all(re.search(rf"^{site.name} +[\d,]+ +[\d,]+", result.out, re.M) for site in story.SITES)
    assert re.search(rf"waste +efficiency\n(.+\n)*{story.WASTING_SITE} .* 30%", result.out)
    assert re.search(r"peak offered GPUs\n.+\n\S+ +[\d,]+ +[\d.]+ +[\d.]+\n", result.out)
    *costs, total = re.findall(r" ([\d,]+)\.(\d\d)$", result.out.partition("\nCost\n")[2], re.M)
    assert len(costs) == len(story.SITES)
    assert sum(int("".join(cost).replace(",", "")) for cost in costs) == int("".join(total).replace(",", ""))
    assert "warning" not in result.err
    page = Path(result.out.split()[-1])
    assert list(tmp_path.iterdir()) == [page]
    assert f'<th scope="row">{story.OUTAGE_SITE}</th>' in page.read_text()
    assert not any(map(server.exists, demo_indices(result.err)))


def test_a_stopped_demo_removes_its_indices(server, tmp_path):
    with start("demo", "--address", server.url, "--keep", "--out", tmp_path / "page.html") as process:
        names = demo_indices(read_until(process, "Summarizing"))
        process.terminate()
        assert process.wait(120) == 128 + signal.SIGTERM
    assert not any(map(server.exists, names))
    assert list(tmp_path.iterdir()) == []


def test_a_demo_stops_while_its_cluster_hangs(server, proxy, tmp_path):
    proxy.rule = first(1, lambda request: request.is_rollup, STALL)
    process = start("demo", "--address", proxy.url, "--out", tmp_path / "page.html")
    assert proxy.stalled.wait(120)
    signal_past_main_thread(process, signal.SIGINT)
    messages = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGINT
    assert not any(map(server.exists, demo_indices(messages)))


def test_an_unreachable_cluster_gets_one_message(tmp_path):
    result = occupancy("demo", "-a", f"127.0.0.1:{free_port()}", "--out", tmp_path / "page.html", code=1)
    assert result.err.startswith("error: cannot reach")
    assert "warning" not in result.err


@pytest.mark.own_engine
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_engine(open_folder, number):
    # A test run under nohup would pass its deafness on.
    hangup = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process = start("demo", env={"TMPDIR": str(open_folder)})
    signal.signal(signal.SIGHUP, hangup)
    with process:
        read_until(process, "Waiting for OpenSearch")
        (engine,) = psutil.Process(process.pid).children()
        process.send_signal(number)
        assert process.wait(120) == 128 + number
        assert process.stderr.read() == f"Stopped by {number.name}.\n"
    assert not engine.is_running()
    assert list(open_folder.iterdir()) == []


@pytest.mark.own_engine
def test_a_kept_engine_answers_the_printed_commands(open_folder, misleading):
    out = occupancy("demo", "--keep", env={**misleading, "TMPDIR": str(open_folder)}, timeout=900).out
    stop = re.search(r"^  (kill -9 (\d+); rm -rf .*)$", out, re.M)
    engine = psutil.Process(int(stop[2]))
    try:
        commands = re.findall(r"^  occupancy (.*)$", out, re.M)
        assert len(commands) == 5
        answers = [occupancy(*shlex.split(command)) for command in commands]
        assert story.EVICTING_SITE in answers[0].out
    finally:
        subprocess.run(stop[1], shell=True, check=True)
    psutil.wait_procs([engine], 5)
    assert not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE
    assert [path.suffix for path in open_folder.iterdir()] == [".html"]
