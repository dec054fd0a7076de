"""A source is where reports come from. Each hands every value to `accept` exactly once."""

import os
import stat
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from etl.errors import OccupancyError
from etl.node.faults import explain
from etl.node.probes.neuron.framing import LARGEST_REPORT, split
from etl.node.watched import Watched

Accept = Callable[[Any], bool]
"""It takes a JSON value, or None for bytes that are not JSON, and says whether that was a report."""

LONGEST_BACKLOG = 64 * 2**20
"""Of a file with more than so many bytes unread, only the end is read."""
_PIPE_READ = 2**20


class _Mark(NamedTuple):
    """A mark is bytes that were read, and their end. While they are still there, the file has only grown."""

    end: int
    raw: bytes

    def is_in(self, file: BinaryIO) -> bool:
        file.seek(self.end - len(self.raw))
        return file.read(len(self.raw)) == self.raw


class FileSource:
    """This source is a file that is replaced, rewritten or appended to."""

    def __init__(self, path: Path, accept: Accept) -> None:
        self._path = path
        self._accept = accept
        self._offset = 0
        self._last_piece = self._last_report = _Mark(0, b"")
        self._watched = Watched(str(path), self._read)

    def poll(self, patience: float) -> str | None:
        """Take in what is new, and return what is wrong with the source."""
        try:
            self._watched.call(patience)
        except Exception as error:
            return explain(error)
        return None

    def settle(self, patience: float) -> None:
        self.poll(patience)

    def _read(self) -> None:
        with self._path.open("rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise OccupancyError(f"{self._path} is not a file.", "For standard input, give --neuron -.")
            self._find_place(file)
            while True:
                start = file.seek(self._offset)
                for piece in split(file.read(LARGEST_REPORT)):
                    self._offset = start + piece.end
                    self._last_piece = _Mark(self._offset, piece.raw)
                    if self._accept(piece.value):
                        self._last_report = self._last_piece
                if self._offset == start:
                    return

    def _find_place(self, file: BinaryIO) -> None:
        if self._last_report.is_in(file) and self._last_piece.is_in(file):
            self._offset = max(self._last_report.end, self._last_piece.end)
        else:
            # Reports have no time or number, but periods in nanoseconds make each one's text unique.
            report = self._last_report.raw
            file.seek(0)
            found = file.read(LARGEST_REPORT).rfind(report) if report else -1
            self._offset = found + len(report) if found >= 0 else 0
            if found >= 0:
                self._last_report = self._last_piece = _Mark(self._offset, report)
        if (skip_to := os.fstat(file.fileno()).st_size - LONGEST_BACKLOG) > self._offset:
            file.seek(skip_to)
            file.readline(LARGEST_REPORT)
            self._offset = file.tell()


class StreamSource:
    """This source drains standard input or a named pipe as it is written, so that the writer never blocks."""

    def __init__(self, path: Path | None, accept: Accept) -> None:
        self._accept = accept
        self._problem: str | None = None
        self._has_begun = threading.Event()
        self._has_ended = threading.Event()
        threading.Thread(target=self._run, args=[path], name="neuron", daemon=True).start()

    def poll(self, patience: float) -> str | None:
        return self._problem

    def settle(self, patience: float) -> None:
        """Wait for the first report, then briefly for the end, which only a saved stream has."""
        if self._has_begun.wait(patience):
            self._has_ended.wait(min(patience, 2))

    def _run(self, path: Path | None) -> None:
        while True:
            try:
                # Unbuffered: a thread that waits inside sys.stdin's lock would abort the interpreter's exit.
                with open(path or 0, "rb", buffering=0, closefd=bool(path)) as pipe:
                    self._drain(pipe)
            except Exception as error:
                self._problem = explain(error)
            self._has_begun.set()
            self._has_ended.set()
            if path is None:
                return
            # A named pipe gets a new writer when neuron-monitor is restarted.
            time.sleep(1)

    def _drain(self, pipe: BinaryIO) -> None:
        pending = b""
        while chunk := pipe.read(_PIPE_READ):
            self._problem = None
            pending = self._take(pending + chunk)
        # A report that was cut short ends here; so does one that seemed to be part of it.
        while pending.strip():
            self._accept(None)
            pending = self._take(pending[pending.find(b"\n{", 1) + 1 or len(pending) :].lstrip())

    def _take(self, data: bytes) -> bytes:
        taken = 0
        for piece in split(data):
            taken = piece.end
            if self._accept(piece.value):
                self._has_begun.set()
        return data[taken:].lstrip()
