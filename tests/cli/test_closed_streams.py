"""A daemon or a batch system may start a command with a standard stream closed."""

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
