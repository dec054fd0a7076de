"""Standard streams whose fate does not change a command's exit code.

A reader may leave, as `head` does, and a log's terminal or disk may go away. The command then carries on to
its verdict, and what it prints is dropped. Any other failure to write data, such as a full disk, is an error.
"""

import io
import os
import sys
import threading
from typing import Any, TextIO

_reader_left = threading.Event()


class ReaderLeft(Exception):
    """Ends a command quietly, with exit code 0."""


def stop_if_unread() -> None:
    """For a command that only prints: raises ReaderLeft once nobody reads standard output."""
    if _reader_left.is_set():
        raise ReaderLeft


def protect() -> None:
    """Replace the process's standard streams. Call it once, before anything is printed."""
    # Python has None for a stream that the caller has closed.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    sys.stdout = _text_stream(_Data(sys.stdout), sys.stdout)
    sys.stderr = _text_stream(_Messages(sys.stderr), sys.stderr)


def discard_output() -> None:
    """After a failed write, which Python would otherwise repeat and report when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Borrowed(io.FileIO):
    def __init__(self, owner: TextIO) -> None:
        super().__init__(owner.fileno(), "w", closefd=False)
        # Its file would be closed if it were collected.
        self._owner = owner


class _Data(_Borrowed):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except (BrokenPipeError, ConnectionResetError):
            _reader_left.set()
            return len(data)


class _Messages(_Borrowed):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _text_stream(raw: io.FileIO, like: TextIO) -> TextIO:
    is_prompt = bool(like.line_buffering or getattr(like, "write_through", False))
    return io.TextIOWrapper(io.BufferedWriter(raw), like.encoding, like.errors, line_buffering=is_prompt)
