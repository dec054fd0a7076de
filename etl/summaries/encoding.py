"""JSON for many documents of one shape, made a column at a time, which is far quicker than one by one."""

import operator
from collections.abc import Iterable, Mapping, Sequence

import orjson

# JSON has no bare control characters, so this cannot come from a user's text.
_GAP = orjson.Fragment(b"\0")


def template(fields: Mapping[str, object]) -> bytes:
    """A document with a gap for each value that is None, and one for more fields at its end."""
    text = orjson.dumps({name: _GAP if value is None else value for name, value in fields.items()})
    return text[:-1].replace(b"%", b"%%").replace(b"\0", b"%b") + b"%b}"


def filled(templates: Iterable[bytes], gaps: Iterable[Iterable[bytes]]) -> list[bytes]:
    """`gaps` has a column for each gap, in which each template has an entry."""
    return list(map(operator.mod, templates, zip(*gaps, strict=False)))


def texts(numbers: Sequence[float]) -> list[bytes]:
    """Each as JSON, for at least one. NaN is null."""
    return orjson.dumps(list(numbers))[1:-1].split(b",")


def without_nulls(document: bytes, names: Iterable[str]) -> bytes:
    """None of the `names` may be the first field's."""
    for name in names:
        document = document.replace(b",%b:null" % orjson.dumps(name), b"")
    return document
