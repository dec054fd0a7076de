"""A decoder reads a stored row of any release, or of the predecessor, in the terms of today's shape."""

import math
from collections.abc import Sequence

import orjson

from etl.distribution import Distribution
from etl.documents import Json
from etl.metric import UNKNOWN
from etl.summaries import names
from etl.summaries.row import UNKNOWN_LIVES, UNKNOWN_MEMBERS, Horizon, Kept, Lives, StoredRow, Tally
from etl.summaries.shape import Shape
from etl.summaries.store import Hit


class Decoder:
    def __init__(self, shape: Shape, interval: int, now: float) -> None:
        self._shape = shape
        self._interval = interval
        self._now = now
        self._meanings: dict[str | None, Shape | None] = {None: shape, shape.fingerprint(): shape}

    def row(self, hit: Hit) -> StoredRow:
        (start, id, document), keys, metrics = hit, self._shape.keys, self._shape.metrics
        records = record_count(document)
        if meaning := self._meaning(document):
            values, members = self._values(document), document.get(names.MEMBERS, UNKNOWN_MEMBERS)
            lives = Lives(*document.get(names.LIVES, UNKNOWN_LIVES))
        else:
            values, members, lives = (math.nan,) * len(metrics), UNKNOWN_MEMBERS, UNKNOWN_LIVES
        provisional = document.get(names.PROVISIONAL, 0)
        if names.MEMBERS not in document and self._may_have_been_running(hit):
            provisional = records
        return StoredRow(
            id,
            start,
            document.get(names.INTERVAL),
            Tally(
                tuple([str(document.get(name, UNKNOWN)) for name in keys]),
                records,
                provisional,
                members,
                values,
                lives,
            ),
            tuple([place for place, name in enumerate(keys) if name not in document]),
            document.get(names.COMPLETE) is not False,
            names.ORIGIN in document,
            self._settling(document),
            self._kept(document) if meaning else None,
            document.get(names.DIGEST),
            meaning is self._shape and names.ORIGIN in document,
        )

    def has_same_meaning(self, document: Json) -> bool:
        """Say whether the row's keys and metrics were defined as they are now. Older rows do not tell."""
        return self._meaning(document) is not None

    def _meaning(self, document: Json) -> Shape | None:
        stored = document.get(names.DEFINITIONS)
        if stored not in self._meanings:
            shapes = filter(None, (self._shape, self._shape.former))
            self._meanings[stored] = next(
                (one for one in shapes if stored == one.fingerprint(document)), None
            )
        return self._meanings[stored]

    def _values(self, document: Json) -> tuple[float, ...]:
        values = list(_numbers(document, self._shape.metrics))
        for name, place in self._shape.distributions.items():
            if not math.isnan(values[place]):
                fields = names.bucket_fields(document, name)
                values[place] = Distribution({bucket: document[field] for bucket, field in fields.items()})
        return tuple(values)

    def _kept(self, document: Json) -> Kept | None:
        if names.KEPT not in document:
            return None
        records, members, first_start, *horizon, is_accepted, amounts = orjson.loads(document[names.KEPT])
        # What the lost records had of a metric that the shape has gained since is not known, and is left out.
        stored = (amounts.get(name) or 0.0 for name in self._shape.metrics)
        values = tuple(Distribution(dict(value)) if isinstance(value, list) else value for value in stored)
        tally = Tally((), records, 0, members, values, UNKNOWN_LIVES._replace(first_start=first_start))
        return Kept(tally, Horizon(*horizon) if any(horizon) else None, is_accepted)

    def _may_have_been_running(self, hit: Hit) -> bool:
        """Guess for a row of format 1, which does not count its provisional records."""
        mutability = self._shape.mutability
        if (recent := mutability.provisional_for) and (
            hit.start + self._interval > self._now - recent or hit.document.get(names.COMPLETE) is False
        ):
            return True
        return any(map(hit.document.get, mutability.provisional_metrics))

    def _settling(self, document: Json) -> Tally | None:
        records = document.get(names.SETTLING_COUNT)
        if records is None:
            return None
        # A mark of format 1 has only the count.
        provisional, members, values = orjson.loads(document.get(names.SETTLING, "[0, 0, {}]"))
        return Tally((), records, provisional, members, _numbers(values, self._shape.metrics))


def record_count(document: Json) -> int:
    count = document.get(names.COUNT) or document.get(names.FINE_COUNT)
    return count if isinstance(count, int) else 0


def _numbers(document: Json, metrics: Sequence[str]) -> tuple[float, ...]:
    return tuple([v if isinstance(v, float | int) else math.nan for v in map(document.get, metrics)])
