"""Runs the real command, as a process of its own."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass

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
        or name == "OCCUPANCY_CACHE_DIR"
    }
    return kept | (extra or {})


def occupancy(*arguments, code=0, env=None, stdin=None, timeout=300):
    """Asserts the exit code, unless `code` is None, and that no traceback was printed."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(env),
        input=stdin or "",
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stderr}"
    return Result(done.returncode, done.stdout, done.stderr)


def start(*arguments, env=None):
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
