import fcntl
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.node.support import Series, scrape
from tests.support.command import environment, occupancy, signal_past_main_thread
from tests.support.waiting import eventually

ONCE = ("node", "--once", "--period", "0.2s")


def test_once_prints_one_sample_of_this_machine(tmp_path):
    result = occupancy(*ONCE, "--format", "JSON", "--user-disk", tmp_path)
    (taken,) = result.rows
    host = taken["host"]
    assert (taken["pool"], taken["node"]) == ("default", socket.gethostname())
    assert len(host["cpu"]["core_percent"]) == os.cpu_count()
    assert 0 <= host["cpu"]["percent"] <= 100
    assert host["memory"]["total_bytes"] == psutil.virtual_memory().total
    assert [(disk["path"], disk["total_bytes"]) for disk in host["disks"]] == [
        (path, shutil.disk_usage(path).total) for path in ("/", str(tmp_path))
    ]


def test_once_in_the_other_formats():
    assert occupancy(*ONCE).out.count("  Memory  ") == 1
    assert (
        Series(occupancy(*ONCE, "--format", "prometheus").out).value("occupancy_node_cpus") == os.cpu_count()
    )
    both = occupancy(*ONCE, "--format", "torchserve", "--format", "json", "--node", "n 1").out.splitlines()
    assert [line.partition("|")[2].partition(",")[0] for line in both[:-1]] == [
        "#Level:Host|#hostname:n_1"
    ] * 7
    assert both[-1].startswith("{")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_long_period_at_once_with_exit_0(agent, number):
    running = agent("--format", "json", "--period", "1h")
    eventually(lambda: running.samples)
    running.stop(number)
    assert running.out.endswith("}\n")


def test_a_signal_that_misses_the_sleeping_main_thread_ends_a_long_period_too(agent):
    running = agent("--format", "json", "--period", "1h")
    eventually(lambda: running.samples)
    signal_past_main_thread(running.process, signal.SIGTERM)
    assert running.process.wait(60) == 0


def test_a_pause_is_covered_by_one_long_sample_and_no_burst(agent):
    running = agent("--format", "json")
    running.wait_for_samples(1)
    running.process.send_signal(signal.SIGSTOP)
    subprocess.run(["sleep", "1"], check=True)
    running.process.send_signal(signal.SIGCONT)
    running.wait_for_samples(4)
    running.stop()
    lengths = [taken["seconds"] for taken in running.samples]
    assert max(lengths) >= 0.9
    assert min(lengths) >= 0.05


def test_head_ends_an_agent_that_only_prints(agent):
    running = agent(stdout=subprocess.PIPE)
    assert b"UTC" in running.process.stdout.readline()
    running.process.stdout.close()
    assert running.process.wait(60) == 0
    assert "error" not in running.log.lower()


def test_a_stuck_or_closed_stdout_stops_no_other_output(agent):
    running = agent("-p", 0, "--format", "prometheus", stdout=subprocess.PIPE)
    fcntl.fcntl(running.process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    eventually(lambda: scrape(running.url).value("occupancy_node_output_queued", output="stdout") >= 5)
    running.process.stdout.close()
    eventually(lambda: scrape(running.url).value("occupancy_node_output_dropped_total", output="stdout") >= 8)
    running.stop()
    assert running.log.count("its reader has gone") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--period 5", "has no unit"),
        ("--interval 0s", "--period must be from 0.1s to 1h"),
        ("--format xml", "is not one of"),
        ("-p 0 --cert-file a.pem", "go together"),
        ("--cert-file a.pem --key-file b.pem", "--cert-file needs --port"),
        ("--once -p 0", "would exit before a scrape"),
        ("--once --neuron no-such-file", "does not exist"),
        ("--neuron .", "is not a file"),
        ("--pool 'a\nb'", "must be one line"),
        ("-o http://127.0.0.1:1", "names a cluster but no index"),
    ],
)
def test_bad_usage_names_its_cause(arguments, cause):
    assert cause in occupancy("node", *shlex.split(arguments), code=2, timeout=60).err


def run_with(prelude, *arguments):
    program = f"import atexit, sys; {prelude}; from etl.cli.main import main; main()"
    command = [sys.executable, "-c", program, *ONCE, *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)


def test_the_nvidia_extra_is_needed_only_when_asked_for():
    without = "sys.modules['pynvml'] = None"
    assert run_with(without).returncode == 0
    refused = run_with(without, "--nvidia")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert 'pip install ".[nvidia]"' in refused.stderr


def test_what_was_not_asked_for_is_not_imported():
    done = run_with("atexit.register(lambda: print(*sys.modules, file=sys.stderr))", "--no-nvidia")
    loaded = set(done.stderr.split())
    assert "psutil" in loaded
    assert not loaded & {"elastic_transport", "prometheus_client", "pynvml", "rich", "ssl"}


def test_the_systemd_unit_runs_a_command_that_works(agent):
    unit = (Path(__file__).parents[2] / "examples/occupancy-node.service").read_text().splitlines()
    (command,) = [line.removeprefix("ExecStart=").split() for line in unit if line.startswith("ExecStart=")]
    (options,) = [line.strip('"').split("=", 2)[2] for line in unit if line.startswith("Environment=")]
    assert command[1:] == ["node", "$NODE_OPTIONS"]
    running = agent(*options.split(), "--port", 0)
    assert scrape(running.url).value("occupancy_node_cpus") == os.cpu_count()
    running.stop()
