"""Opening a scheduler's saved output, which may be compressed with gzip or come on standard input."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from etl.errors import UsageError

STANDARD_INPUT = "-"
_GZIP_MARK = b"\x1f\x8b"


def name_of(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def require_files(paths: Sequence[str | Path]) -> None:
    """Refuse a mistyped name before the files in front of it are loaded."""
    if sum(str(path) == STANDARD_INPUT for path in paths) > 1:
        raise UsageError("standard input can be read only once.", "Give - only once.")
    for path in paths:
        if str(path) != STANDARD_INPUT:
            with _explained(path):
                Path(path).stat()
            if Path(path).is_dir():
                raise UsageError(
                    f"cannot read --file {path}: Is a directory.", f"Name its files: --file {Path(path, '*')}"
                )


@contextmanager
def open_saved(path: str | Path, newline: str | None = None) -> Iterator[TextIO]:
    """The file's text. A fault in opening or reading it becomes a UsageError that names it."""
    is_stdin = str(path) == STANDARD_INPUT
    with _explained(path), open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
        content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MARK) else file
        with io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace", newline=newline) as text:
            yield text


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(
            f"cannot read --file {path}: its gzip data is damaged or cut short ({error}).",
            "Load an intact copy: nothing is counted twice.",
        ) from None
    except OSError as error:
        raise UsageError(f"cannot read --file {path}: {error.strerror}.") from None
