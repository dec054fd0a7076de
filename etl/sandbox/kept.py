"""The kept engine is a local OpenSearch that outlives the command that starts it, and keeps its data."""

import contextlib
import fcntl
import os
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from etl.errors import OccupancyError, UsageError
from etl.log import log
from etl.sandbox.engine import (
    START_SECONDS,
    STOP_SECONDS,
    Engine,
    data_argument,
    free_port,
    is_ready,
    loopback,
)

_DYING_SECONDS = 5


def data_folder() -> Path:
    if chosen := os.environ.get("OCCUPANCY_ENGINE_DIR"):
        return Path(chosen).expanduser().resolve()
    if os.geteuid() == 0:
        # The engine runs as an unprivileged user, who cannot enter root's home.
        return Path("/var/lib/occupancy-engine")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "occupancy/engine").resolve()


class KeptEngine:
    def __init__(self) -> None:
        self.home = data_folder()
        # Under root the node's folder belongs to nobody, so what root reads and writes stays outside it.
        self.folder = self.home / "node"
        self._port_file = self.home / "port"

    @property
    def port(self) -> int | None:
        """This is the port of the last start. It is used again, so that the address stays."""
        try:
            return int(self._port_file.read_text())
        except (OSError, ValueError):
            return None

    @property
    def url(self) -> str:
        return str(loopback(self.port or 0))

    def processes(self) -> list[psutil.Process]:
        """Find the engine by the folder in its command line, since process ids are used again."""
        mark = data_argument(self.folder)
        return [
            process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or ())
        ]

    def is_ready(self) -> bool:
        return self.port is not None and is_ready(loopback(self.port))

    def start(self, heap: str) -> bool:
        """Return once the engine answers, and say whether it had to be started."""
        if any(map(str.isspace, str(self.home))):
            raise UsageError(
                f'OpenSearch cannot run in "{self.home}", whose path has a space.',
                "Set OCCUPANCY_ENGINE_DIR to another folder.",
            )
        with self._locked():
            if self._was_running():
                return False
            port = self._port_to_use()
            engine = Engine(heap=heap, folder=self.folder, port=port)
            self._port_file.write_text(f"{port}\n")
            engine.start()
            try:
                engine.wait()
            except BaseException:
                engine.stop(gracefully=False)
                raise
            return True

    def stop(self) -> bool:
        """Say whether it was running."""
        if not self.home.exists():
            return False
        with self._locked():
            processes = self.processes()
            for end in (psutil.Process.terminate, psutil.Process.kill):
                for process in self.processes():
                    with contextlib.suppress(psutil.NoSuchProcess):
                        end(process)
                _wait_while(lambda: bool(self.processes()), STOP_SECONDS)
            return bool(processes)

    def _was_running(self) -> bool:
        """Wait for an engine that an earlier command left starting, or stopping."""
        _wait_while(lambda: bool(self.processes()) and not self.is_ready(), START_SECONDS)
        if (is_running := bool(self.processes())) and not self.is_ready():
            raise OccupancyError(
                f"the engine runs, but does not answer at {self.url}.",
                f"Run `occupancy engine stop`, and start it again. Its log is {self.folder}/engine.log.",
            )
        return is_running

    def _port_to_use(self) -> int:
        if port := self.port:
            # An engine that has just been killed holds its port until its memory has been freed.
            _wait_while(lambda: not _is_free(port), _DYING_SECONDS)
            if _is_free(port):
                return port
            log.warning("port %d is taken, so the engine has a new address.", port)
        return free_port()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Two starts at once take turns, so the second finds the first."""
        try:
            for folder, mode in ((self.home, 0o755), (self.folder, 0o700)):
                if not folder.exists():
                    folder.mkdir(parents=True, exist_ok=True)
                    folder.chmod(mode)
            lock = (self.home / "lock").open("w")
        except OSError as error:
            raise OccupancyError(
                f"cannot keep an engine in {self.home}: {error.strerror}.",
                "Set OCCUPANCY_ENGINE_DIR to another folder.",
            ) from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _wait_while(condition: Callable[[], bool], seconds: float) -> None:
    give_up = time.monotonic() + seconds
    while condition() and time.monotonic() < give_up:
        time.sleep(0.2)


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
