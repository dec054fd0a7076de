"""A field's name is read as words, however it is spelt."""

import re
from functools import cache

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_PLAIN_NAME = re.compile(r"(?!(?:and|or|not|true|false|lifetime)$)[^\W\d]\w*(?:\.\w+)*", re.I)


@cache
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def says(name: str, pattern: str) -> bool:
    """Say whether a word of the name begins as the pattern does: `jobStartTime` says `start`."""
    return bool(re.search(rf"\b(?:{pattern})", " ".join(words_of(name))))


def as_operand(name: str) -> str:
    """Write a field's name as an expression takes it."""
    return name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"


def as_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
