"""What the name of a field suggests."""

import re

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")


def says(name: str, pattern: str) -> bool:
    """Whether a word of the name begins as the pattern says: `jobStartTime` says `start`."""
    return bool(re.search(rf"\b(?:{pattern})", " ".join(_WORD.findall(name)).lower()))
