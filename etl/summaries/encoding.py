"""An encoder makes the JSON of rows a column at a time, which is far quicker than one row after another."""

import math
import operator
from collections.abc import Sequence
from datetime import tzinfo
from itertools import repeat

import orjson

from etl.distribution import Distribution, counts_of
from etl.documents import Json
from etl.metric import Kind
from etl.summaries import names
from etl.summaries.row import Kept, Key, Rows, Tallies, Tally
from etl.summaries.shape import Shape
from etl.timetext import format_instant
from etl.zones import zone_name

# JSON has no bare control characters, so this cannot come from a user's text.
_GAP = orjson.Fragment(b"\0")
# Keeps a mark far below the 32 KB that a keyword can hold.
_MOST_SETTLING_VALUES = 32


class Encoder:
    def __init__(self, shape: Shape, interval: int, origin: str, zone: tzinfo | None = None) -> None:
        self._shape = shape
        kinds = [f"{kind}:{name}" for name, kind in shape.kinds.items() if kind is not Kind.LEVEL]
        lists = {names.KINDS: kinds, names.COARSENED_FROM: list(shape.coarsened_from)}
        # Each is a bucket's field up to its number, after a comma.
        self._bucket_stems = {
            place: "," + orjson.dumps(names.bucket_stem(name)).decode().removesuffix('"')
            for name, place in shape.distributions.items()
        }
        self._after_keys: Json = {
            names.FINE_COUNT if shape.coarsened_from else names.COUNT: None,
            **dict.fromkeys(shape.metrics),
            names.INTERVAL: interval,
            names.COMPLETE: None,
            names.ORIGIN: origin,
            names.DIGEST: None,
            names.MEMBERS: None,
            names.DEFINITIONS: shape.fingerprint(),
            **{name: entries for name, entries in lists.items() if entries},
            **({names.TIMEZONE: zone_name(zone)} if zone else {}),
        }

    def fields_of(self, key: Key) -> Json:
        """Return the fields of a group's rows. Those that differ from row to row are None."""
        return {names.TIMESTAMP: None, **dict(zip(self._shape.keys, key, strict=True)), **self._after_keys}

    def documents(self, rows: Rows) -> list[bytes]:
        tallies = rows.tallies
        provisional = b",%b:%%d" % orjson.dumps(names.PROVISIONAL)
        # A distribution's buckets are among the extras, and its own field has only its count.
        columns = [
            list(map(float, column)) if place in self._bucket_stems else column
            for place, column in enumerate(tallies.columns)
        ]
        # In the order of the template's gaps.
        gaps = [
            repeat(orjson.dumps(format_instant(rows.start))),
            *map(_texts, (tallies.records, *columns)),
            repeat(orjson.dumps(rows.is_complete)),
            *map(_texts, (rows.digests, tallies.members)),
            [
                provisional % n + extra if n else extra
                for n, extra in zip(tallies.provisional, rows.extras, strict=True)
            ],
        ]
        documents = list(map(operator.mod, rows.templates, zip(*gaps, strict=False)))
        is_whole = not any(math.isnan(sum(column)) for column in columns)
        return documents if is_whole else list(map(self._without_unknowns, documents))

    def extras(self, tallies: Tallies, kept: Kept | None = None) -> list[bytes]:
        """Return the fields that follow each row's others. Only a lone row can have a `kept` part."""
        if not tallies.lives[1][0]:
            extras = [b""] * len(tallies)
        else:
            form = b",%b:[%%d,%%d,%%d,%%d]" % orjson.dumps(names.LIVES)
            extras = list(map(form.__mod__, zip(*tallies.lives, strict=True)))
        for place, stem in self._bucket_stems.items():
            for row, value in enumerate(tallies.columns[place]):
                if value and isinstance(value, Distribution):
                    extras[row] += (stem + value.text.replace(":", '":').replace(",", stem)).encode()
        if kept is None:
            return extras
        values = {
            name: sorted(counts_of(value).items()) or value
            for name, value in zip(self._shape.metrics, kept.tally.values, strict=True)
            if value
        }
        facts = [
            kept.tally.records,
            kept.tally.members,
            kept.tally.lives.first_start,
            *(kept.horizon or (0, 0)),
        ]
        text = orjson.dumps([*facts, kept.is_accepted, values]).decode()
        return [b"%b,%b:%b" % (*extras, orjson.dumps(names.KEPT), orjson.dumps(text))]

    def bucket_fields(self, bins: Sequence[Rows]) -> set[str]:
        """Name the fields of the buckets that some rows have."""
        return {
            names.bucket_field(name, bucket)
            for name, place in self._shape.distributions.items()
            for bucket in set().union(
                *(counts_of(own) for rows in bins for own in rows.tallies.columns[place])
            )
        }

    def settling_mark(self, whole_bin: Tally) -> Json:
        """Return the fields that a row gains while its records move to other rows of the bin."""
        values = dict(zip(self._shape.metrics, whole_bin.values, strict=True))
        steady = [name for name in self._shape.mutability.steady if values[name]][:_MOST_SETTLING_VALUES]
        totals = [whole_bin.provisional, whole_bin.members, {name: values[name] for name in steady}]
        return {
            names.SETTLING_COUNT: whole_bin.records,
            names.SETTLING: orjson.dumps(totals, default=float).decode(),
            names.DIGEST: 0,
        }

    def _without_unknowns(self, document: bytes) -> bytes:
        """Leave out each metric that is unknown, such as one that no fine row had. It is not zero."""
        for name in self._shape.metrics:
            document = document.replace(b",%b:null" % orjson.dumps(name), b"")
        return document


def template_of(fields: Json) -> bytes:
    """Make a document with a gap for each value that is None, and one for more fields at its end."""
    text = orjson.dumps({name: _GAP if value is None else value for name, value in fields.items()})
    return text[:-1].replace(b"%", b"%%").replace(b"\0", b"%b") + b"%b}"


def _texts(numbers: Sequence[float]) -> list[bytes]:
    """Return each number as JSON, in which NaN is null."""
    return orjson.dumps(list(numbers))[1:-1].split(b",")
