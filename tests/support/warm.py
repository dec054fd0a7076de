"""Starts commands by forking a process that has already imported the product.

Imports are most of the time that a small command takes. A forked command is still a process of its own, with
its own arguments, environment, folder, streams and exit code.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

CLOCK = "TEST_CLOCK"
"""This variable sets a forked command's clock, in epoch seconds."""

_ROOT = Path(__file__).parents[2]
# Tests replace these modules' libraries, or they start threads, which a fork would lose.
_NOT_PRELOADED = ("etl.__main__", "etl.node", "etl.sandbox", "etl.sources.htcondor")


class Forker:
    """The tests' end. The warm process exits when this end closes."""

    def __init__(self, env):
        self._requests, theirs = socket.socketpair()
        with theirs:
            # Python chooses its buffering from the streams that it starts with, so these are pipes too.
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                env=env,
                cwd=_ROOT,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        atexit.register(self._close)
        assert self._requests.recv(1), self._process.communicate()[1]

    def _close(self):
        self._requests.close()
        self._process.communicate()

    def start(self, arguments, env):
        return Forked(self._requests, arguments, env)


class Forked:
    """A running command, with the parts of `subprocess.Popen` that tests need."""

    def __init__(self, requests, arguments, env):
        self.args = arguments
        self.returncode = None
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
        ours, theirs = socket.socketpair()
        handed_over = [theirs.detach(), their_in, their_out, their_err]
        socket.send_fds(requests, [b"."], handed_over)
        for descriptor in handed_over:
            os.close(descriptor)
        with ours:
            ours.sendall(json.dumps([arguments, env, os.getcwd()]).encode() + b"\n")
            self._news = ours.makefile()
        self._streams = [os.fdopen(our_in, "w"), os.fdopen(our_out), os.fdopen(our_err)]
        self.pid = int(self._news.readline())

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def communicate(self, input=None, timeout=None):
        stdin, stdout, stderr = self._streams
        with stdout, stderr, self._news, ThreadPoolExecutor(4) as threads:
            threads.submit(_feed, stdin, input or "")
            out, err = threads.submit(stdout.read), threads.submit(stderr.read)
            try:
                self.returncode = int(threads.submit(self._news.readline).result(timeout))
            except BaseException:
                self.kill()
                raise
            return out.result(), err.result()


def _feed(stream, text):
    with suppress(BrokenPipeError), stream:
        stream.write(text)


def _takes_arguments(number: int, path: Path):
    pass


def _preload():
    import typer

    import etl

    for module in pkgutil.walk_packages(etl.__path__, "etl."):
        if not module.name.startswith(_NOT_PRELOADED):
            importlib.import_module(module.name)
    # typer imports more of itself, and of pydantic, when it first converts an argument.
    app = typer.Typer()
    app.command()(_takes_arguments)
    app(["1", "."], standalone_mode=False)
    assert len(os.listdir("/proc/self/task")) == 1, "an import started a thread"
    gc.freeze()


def _serve(requests):
    """Returns only in a process that is to become a command, with that command's description."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests.send(b".")
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            return _fork_watched(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _fork_watched(news, *streams):
    """The parent stays behind to tell the test the command's process id, and then its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(news, closefd=False) as lines:
        description = json.loads(lines.readline())
    if pid := os.fork():
        try:
            for descriptor in streams:
                os.close(descriptor)
            os.write(news, b"%d\n" % pid)
            os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    os.close(news)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return description


def _become(arguments, env, folder):
    from etl.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    if now := env.get(CLOCK):
        real_time, shift = time.time, float(now) - time.time()
        time.time = lambda: real_time() + shift
    sys.argv = ["occupancy", *arguments]
    try:
        main()
    except SystemExit as end:
        # Taking every module apart would cost as much as a small command. Tests of the exit start afresh.
        sys.stderr.flush()
        os._exit(end.code)


if __name__ == "__main__":
    _preload()
    _become(*_serve(socket.socket(fileno=int(sys.argv[1]))))
