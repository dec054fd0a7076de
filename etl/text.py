"""Other people's text in messages and output: made safe to print, and matched against what was meant."""

import difflib
import re
from collections.abc import Iterable

# Control characters, line separators, marks that reorder a line, and lone surrogates (not encodable).
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_COMPARED = 255


def printable(text: str) -> str:
    """One line that cannot steer a terminal: each character that could is spelled out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def closest(typed: str, names: Iterable[str], likeness: float = 0.7) -> str | None:
    """The name that `typed` most likely means, ignoring case. None if none is `likeness` (0 to 1) alike."""
    by_folded = {name.casefold(): name for name in sorted(names)}
    matches = difflib.get_close_matches(typed[:_LONGEST_COMPARED].casefold(), by_folded, 1, likeness)
    return by_folded[matches[0]] if matches else None


def did_you_mean(typed: str, names: Iterable[str], likeness: float = 0.7) -> str:
    """A sentence to append to a message, with its leading space; empty if no name is close."""
    name = closest(typed, names, likeness)
    return "" if name is None else f' Did you mean "{name}"?'
