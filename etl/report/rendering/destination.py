"""A destination is where a report is written."""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from etl.errors import OccupancyError


@contextlib.contextmanager
def open_destination(path: Path | None, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open standard output, or a file that is replaced only once the report is whole."""
    try:
        if path is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8")
            yield sys.stdout
            sys.stdout.flush()
        elif path.exists() and not path.is_file():
            with path.open("w", encoding=encoding, newline="") as pipe:
                yield pipe
        else:
            with _replacing(path.resolve(), encoding) as draft:
                yield draft
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OccupancyError(
            f"cannot write {path or 'the report'}: {error.strerror}.",
            "Give --out a file in a folder that exists, has space, and is yours to write.",
        ) from None


@contextlib.contextmanager
def _replacing(path: Path, encoding: str) -> Iterator[TextIO]:
    draft = path.with_name(f".occupancy-{os.urandom(6).hex()}.part")
    try:
        with draft.open("x", encoding=encoding, newline="") as out:
            if path.exists():
                shutil.copymode(path, draft)
            yield out
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
