"""Framing cuts bytes into JSON values: one a line as neuron-monitor writes them, or indented for reading."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

LARGEST_REPORT = 4 * 2**20
"""This is in bytes. A runtime adds about 10 KB."""

_BLANKS = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


class Piece(NamedTuple):
    value: Any
    """It is None if `raw` is not JSON."""
    raw: bytes
    end: int
    """This is the offset of the byte after it."""


def split(data: bytes) -> Iterator[Piece]:
    """Yield the values. Stop before one that may still be being written, unless it is already too large."""
    text = data.decode(errors="surrogateescape")
    position = offset = 0
    while (start := _skip_blanks(text, position)) < len(text):
        value, end = _decode(text, start)
        if end is None:
            if len(data) - offset < LARGEST_REPORT:
                return
            end = _next_report(text, start)
        offset += len(_encode(text[position:end]))
        position = end
        yield Piece(value, _encode(text[start:end]), offset)


def _decode(text: str, start: int) -> tuple[Any, int | None]:
    if text[start] in "{[":
        try:
            return _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if text.find("\n", error.pos) < 0 or _skip_blanks(text, error.pos) == len(text):
                return None, None
        except (ValueError, RecursionError):
            pass
    return None, _next_report(text, start) if text.find("\n", start) >= 0 else None


def _next_report(text: str, start: int) -> int:
    return text.find("\n{", start) + 1 or text.rfind("\n", start) + 1 or len(text)


def _skip_blanks(text: str, position: int) -> int:
    found = _BLANKS.match(text, position)
    return found.end() if found else position


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
