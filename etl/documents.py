"""A document is a JSON object, as a feeder sends it or as an index stores it."""

from typing import Any

Json = dict[str, Any]
Sent = dict[str, list[Any]]
"""A document's values stand under their dotted names."""


def flatten(document: Json, prefix: str = "") -> Sent:
    """Return every value under its dotted name, however the document nests them."""
    flat: Sent = {}
    for name, value in document.items():
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, list):
                pending += reversed(item)
            elif isinstance(item, dict):
                for inner, values in flatten(item, f"{prefix}{name}.").items():
                    flat.setdefault(inner, []).extend(values)
            elif item is not None:
                flat.setdefault(prefix + name, []).append(item)
    return flat


def pick(document: Json, name: str) -> Any:
    """Return the value under a dotted name, however the document nests it. Several come as a list."""
    if (found := document.get(name)) is not None or "." not in name:
        return found
    parent, _, rest = name.partition(".")
    while rest:
        inner = document.get(parent)
        if isinstance(inner, dict) and (found := pick(inner, rest)) is not None:
            return found
        if isinstance(inner, list):
            return flatten({parent: inner}).get(name)
        step, _, rest = rest.partition(".")
        parent += f".{step}"
    return None
