"""A daemon or a batch system may start a command with a standard stream closed, and a reader may leave."""

import os
import subprocess

import pytest

from tests.support.command import COMMAND, environment
from tests.support.glideins import Job, random_pool


def run_with(closing, *arguments):
    shell = ["sh", "-c", f'exec "$@" {closing}', "sh"]
    return subprocess.run(
        [*shell, *COMMAND, *arguments], env=environment(), capture_output=True, text=True, timeout=300
    )


def test_a_closed_input_is_an_empty_one():
    done = run_with("<&-", "collect", "slurm", "--file", "-", "--dry-run")
    assert done.returncode == 2
    assert done.stderr.startswith("error: standard input has no header line")


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_summaries_are_written_with_nowhere_to_print(server, closing):
    job = Job.over(server, random_pool(1))
    assert run_with(closing, "summarize", *job.arguments()).returncode == 0
    job.assert_matches_oracle()


def code_with_dead(stream, *arguments, env=None):
    """The exit code of a command whose `stream` is a pipe that nobody reads any more."""
    reading, writing = os.pipe()
    os.close(reading)
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: writing}
    try:
        return subprocess.run([*COMMAND, *arguments], env=environment(env), timeout=300, **streams).returncode
    finally:
        os.close(writing)


@pytest.mark.parametrize("command", [["verify"], ["summarize", "--plan"]])
def test_the_verdict_outlasts_its_reader(server, command):
    job = Job.over(server, random_pool(1), interval=300)
    job.run()
    job.replace_source(job.records[:5])
    assert code_with_dead("stdout", *command, *job.arguments()) == 3


def test_a_fault_that_doctor_finds_outlasts_its_reader(server):
    job = Job.over(server, random_pool(1))
    job.output = server.create({"offered.Cpus": {"type": "long"}})
    assert code_with_dead("stdout", "doctor", *job.arguments()) == 3


def test_a_run_whose_log_is_dead_writes_everything_and_tells_how_it_ended(server):
    job = Job.over(server, random_pool(1))
    assert code_with_dead("stderr", "summarize", "-v", *job.arguments()) == 0
    job.assert_matches_oracle()
    job.replace_source(job.records[:5])
    assert code_with_dead("stderr", "summarize", *job.arguments()) == 3
    assert code_with_dead("stderr", "summarize", *job.arguments(), "--interval=20") == 2


def test_a_log_on_a_full_disk_does_not_stop_a_run(server):
    job = Job.over(server, random_pool(1))
    assert run_with("2>/dev/full", "summarize", *job.arguments()).returncode == 0
    job.assert_matches_oracle()
