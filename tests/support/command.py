"""Runs the real command, as a process of its own."""

import functools
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass

from tests.support.warm import Forker

COMMAND = [sys.executable, "-m", "etl"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


def environment(extra=None):
    """The developer's own settings must not steer a test to their cluster or telemetry."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OCCUPANCY_", "APPLICATIONINSIGHTS_", "APP_INSIGHTS_"))
        or name in ("OCCUPANCY_CACHE_DIR", "OCCUPANCY_STATE_DIR")
    }
    # The workers of pytest-xdist are told the width of its terminal.
    kept.pop("COLUMNS", None)
    return kept | (extra or {})


def occupancy(*arguments, code=0, env=None, stdin=None, timeout=300, fresh=False):
    """Asserts the exit code, unless `code` is None, and that no traceback was printed.

    The command is forked from a warm process. `fresh` starts a new interpreter, as a shell would.
    """
    arguments, env = list(map(str, arguments)), environment(env)
    if fresh or _read_at_start_up(env) != _START_UP:
        done = subprocess.run(
            [*COMMAND, *arguments],
            env=env,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        out, err = done.stdout, done.stderr
    else:
        done = _forker().start(arguments, env)
        out, err = done.communicate(stdin, timeout)
    assert "Traceback" not in err, err
    assert code is None or done.returncode == code, f"exit {done.returncode}\n{err}"
    return Result(done.returncode, out, err)


def _read_at_start_up(env):
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LC_", "LANG", "LD_"))}


_START_UP = _read_at_start_up(os.environ)


@functools.cache
def _forker():
    return Forker(environment())


def start_warm(*arguments, env=None):
    """A running command that can be killed, or waited for with `communicate`."""
    return _forker().start(list(map(str, arguments)), environment(env))


def start(*arguments, env=None):
    """A new interpreter, for tests of signals and start-up."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=environment(env), text=True, **pipes)


def signal_past_main_thread(process, number):
    """Linux gives a signal for a thread's id to that thread, so the main thread's call is not interrupted."""
    _main, second, *_ = os.listdir(f"/proc/{process.pid}/task")
    os.kill(int(second), number)


def suggested_command(messages):
    """The arguments of the one `occupancy ...` line that a message tells the operator to run."""
    (line,) = [line for line in messages.splitlines() if line.strip().startswith("occupancy summarize")]
    return shlex.split(line)[1:]
