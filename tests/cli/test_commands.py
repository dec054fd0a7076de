"""Finding a command, and mistakes in doing so."""

import subprocess
import sys

import pytest

from etl import __version__
from etl.cli.main import COMMANDS
from tests.support.command import environment, occupancy

LIST_IMPORTS = "import atexit, sys, etl.cli.main as m; atexit.register(lambda: print(*sys.modules)); m.main()"


def module_of(command):
    return f"etl.cli.{command.replace(' ', '_')}"


@pytest.mark.parametrize("command", ["", "summarize", "verify", "doctor", "scripts install"])
def test_help_imports_no_other_command_and_nothing_heavy(command):
    arguments = [sys.executable, "-c", LIST_IMPORTS, *command.split(), "--help"]
    *help_lines, modules = subprocess.check_output(arguments, env=environment(), text=True).splitlines()
    assert help_lines[0].startswith(f"Usage: occupancy {command}")
    others = {module_of(other) for other in COMMANDS if other != command}
    assert not set(modules.split()) & {"elasticsearch", "elastic_transport", "rich", "tenacity", *others}


@pytest.mark.parametrize("group", [[], ["collect"], ["profile"]])
def test_a_missing_command_gets_the_list(group):
    result = occupancy(*group, code=2)
    assert result.err.startswith("Usage: occupancy")
    assert (result.err, result.out) == (occupancy(*group, "-h").out, "")
    assert "Commands:" in result.err


def test_a_misspelt_command_gets_a_suggestion():
    assert "Did you mean 'summarize'" in occupancy("summarise", code=2).err
    assert "See `occupancy collect --help`" in occupancy("collect", "pbs", code=2).err


@pytest.mark.parametrize("command", ["summarize", "collect slurm"])
def test_an_extra_argument_is_not_repeated(command):
    result = occupancy(*command.split(), "--password", "correct", "horse", code=2)
    assert "extra argument" in result.err
    assert f"`occupancy {command} --help`" in result.err
    assert "horse" not in result.err


def test_the_version():
    assert occupancy("--version").out == f"occupancy {__version__}\n"
