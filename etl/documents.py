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
