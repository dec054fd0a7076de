"""These functions match names as people type them to the names that exist."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable

from etl.text import did_you_mean

_CHOICES_SHOWN = 20


def match_name(typed: str, names: Iterable[str]) -> str | None:
    """Return the name itself, or the only one that differs in nothing but letter case."""
    alike = [name for name in names if name.casefold() == typed.casefold()]
    return typed if typed in alike else alike[0] if len(alike) == 1 else None


def offer_choices(typed: str, names: Iterable[str], plural: str) -> str:
    choices = sorted(names)
    listed = ", ".join(choices[:_CHOICES_SHOWN]) + (", ..." if len(choices) > _CHOICES_SHOWN else "")
    return f"{did_you_mean(typed, choices, 0.6)} The {plural}: {listed or 'none'}.".lstrip()


def is_pattern(typed: str) -> bool:
    return "*" in typed or "?" in typed


def match_pattern(pattern: str, names: Iterable[str]) -> list[str]:
    """Return the names that fit. `*` is any text and `?` is one character; brackets mean themselves."""
    return list(filter(re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match, names))


def folded(text: str) -> str:
    """Drop what a spreadsheet or its user changes unasked: case, spacing and a number's leading zeros."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return (plain.lstrip("0") or "0") if plain.isdecimal() else plain


def split_lists(options: Iterable[str]) -> list[str]:
    """Return the names in an option that may be repeated, or hold several between commas."""
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


def list_some(names: Iterable[str], most: int = 10) -> str:
    """List the first few names, as in "a, b and 3 more"."""
    listed = [name[:100] for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
