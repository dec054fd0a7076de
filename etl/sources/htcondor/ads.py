"""These functions read an ad's attributes, which may be absent, undefined, expressions or of another type."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from etl.sources.findings import Doubt

SOURCE = "htcondor"
LONGEST_TEXT = 256
LARGEST_AD = 4_000_000
"""This is in characters of a file. A real ad has 5,000 to 50,000."""
# Far above any real amount, and low enough that sums over a pool stay finite.
_LARGEST_AMOUNT = 1e15
_YEAR_3000 = 32_503_680_000
# What HTCondor and glideinWMS print or substitute where they have no value.
_NO_VALUE = {"", "undefined", "unknown"}
_UNEVALUATED = ("/Expr(", "$$(")
_WHOLE_NUMBER = re.compile(r" *-?[0-9]{1,18} *")

Ad = dict[str, Any]
"""Attribute names are in lower case, because HTCondor ignores their case and its daemons vary it."""


def lowered(attributes: Mapping[str, Any]) -> Ad:
    return dict(zip(map(str.lower, attributes), attributes.values(), strict=True))


class Projection:
    """A projection keeps the attributes that are wanted, in any letter case, of ads that have hundreds."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self.wanted = frozenset(name.lower() for name in wanted)
        self._met: set[str] = set()
        self._spellings: dict[str, str] = {}

    def __call__(self, attributes: dict[str, Any]) -> Ad:
        # Each spelling is lowered once, not once for each ad.
        if not self._met.issuperset(attributes):
            self._met.update(attributes)
            self._spellings |= {name: name.lower() for name in attributes if name.lower() in self.wanted}
        return {name: attributes[spelt] for spelt, name in self._spellings.items() if spelt in attributes}


def number(ad: Ad, *names: str) -> float | None:
    """Return the first number among `names` that is not negative."""
    for name in names:
        if (value := ad.get(name)) is None:
            continue
        if type(value) is str:
            try:
                value = float(value)
            except ValueError:
                continue
        if (type(value) is int or type(value) is float) and 0 <= value < _LARGEST_AMOUNT:
            return float(value)
    return None


def whole_number(ad: Ad, name: str) -> int | None:
    """Read a code, which may be negative."""
    value = ad.get(name)
    if type(value) is str and _WHOLE_NUMBER.fullmatch(value):
        return int(value)
    return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else None


def instant(ad: Ad, *names: str) -> int | None:
    """Return the first time among `names`, in Unix seconds. HTCondor writes 0 for never."""
    for name in names:
        value = ad.get(name)
        if type(value) is int and 0 < value < _YEAR_3000:
            return value
        value = number(ad, name) or 0
        # An export from a search index gives milliseconds.
        seconds = value if value < _YEAR_3000 else value / 1000
        if 1 <= seconds < _YEAR_3000:
            return int(seconds)
    return None


def text(ad: Ad, *names: str) -> str | None:
    """Return the first string or whole number among `names`, as text that is safe to store."""
    for name in names:
        if (value := ad.get(name)) is None:
            continue
        if type(value) is int:
            value = str(value)
        if type(value) is str:
            value = value.strip()[:LONGEST_TEXT]
            if value.lower() not in _NO_VALUE and not value.startswith(_UNEVALUATED):
                return value if value.isascii() else value.encode(errors="replace").decode()
    return None


def flag(ad: Ad, name: str) -> bool:
    value = ad.get(name)
    return value == 1 or (type(value) is str and value.strip().lower() == "true")


class UnusableAdError(Exception):
    """The ad cannot be placed in time, or told from others."""

    def __init__(self, doubt: Doubt) -> None:
        super().__init__(doubt.what)
        self.doubt = doubt


class UnreadableFileError(Exception):
    """A saved file is in no form that is read. The message says where it goes wrong."""
