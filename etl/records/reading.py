"""A record reader makes a lifetime, a key and amounts of each document, in Python and with no script."""

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

from etl.cluster.queries import any_of
from etl.cluster.searching import count, first_hits, read_hits
from etl.documents import Json, Sent, flatten
from etl.errors import OccupancyError
from etl.metric import UNKNOWN
from etl.profile.evaluation import Facts, amount, computed_key, evaluator
from etl.profile.expression import Field, field_names
from etl.records.lifetimes import records_in, starting_in
from etl.records.mapped import MappedIndex
from etl.records.sent import NANOSECONDS, FieldReader
from etl.summaries.row import Key
from etl.window import Window

T = TypeVar("T")

# The default of index.max_result_window.
_MOST_HITS = 10_000


class Record(NamedTuple):
    start: int
    end: int
    """Both times are nanoseconds since the epoch."""
    is_open: bool
    key: Key
    amounts: Sequence[float]
    """There is one for each of the profile's metrics."""
    home: tuple[str, str] = ("", "")
    """This is the index that holds its document, and the document's id."""
    identity: Key = ()
    """It is empty if the profile names none, or the record lacks a part of it."""


class RecordReader:
    def __init__(self, source: MappedIndex, now: float) -> None:
        profile = source.profile
        self._source = source
        self._now = now
        self._lifetime = profile.lifetime
        self._readers = {
            name: FieldReader(source, name) for name in (*profile.lifetime.fields, *profile.value_fields)
        }
        self._units = {name: source.nanoseconds_per_unit(name) for name in profile.lifetime.fields}
        keys = [*profile.key_expressions.values(), *profile.identity_expressions]
        self._key_count = len(profile.keys)
        columns = [column.expression for column in profile.columns.values()]
        self._keys = [self._readers[key.name] if isinstance(key, Field) else evaluator(key) for key in keys]
        self._amounts = list(map(evaluator, columns))
        computed_keys = [key for key in keys if not isinstance(key, Field)]
        self._operands = [self._readers[name] for name in field_names(*columns, *computed_keys)]

    @property
    def mangled_fields(self) -> list[str]:
        """The index has lost something of these fields, in the records that were read so far."""
        return [name for name, reader in self._readers.items() if reader.is_mangled]

    def has_more_than(self, records: int, window: Window) -> bool:
        return count(self._source.index, records_in(self._source, window, self._now), records + 1) > records

    def read(self, window: Window, fold: Callable[[Iterator[Record]], T]) -> T:
        """Return what `fold` makes of the valid records that touch the window, and of a few that may not."""
        return read_hits(
            self._source.index,
            records_in(self._source, window, self._now),
            lambda hits: fold(filter(None, map(self._record, hits))),
            **self._wanted(),
        )

    def starting_in(self, seconds: Sequence[int]) -> list[Record]:
        """Read the records that start in some seconds, with no right but that to search."""
        query = any_of(*(starting_in(self._source, second, self._now) for second in seconds))
        hits = first_hits(self._source.index, query, _MOST_HITS, **self._wanted())
        if len(hits) == _MOST_HITS:
            if len(seconds) > 1:
                return [*self.starting_in(seconds[::2]), *self.starting_in(seconds[1::2])]
            hits = read_hits(self._source.index, query, list, **self._wanted())
        return [
            record for record in map(self._record, hits) if record and record.start // NANOSECONDS in seconds
        ]

    def _wanted(self) -> Json:
        return {
            "_source": list(self._readers),
            "fields": [reader.request for reader in self._readers.values()],
        }

    def _record(self, hit: Json) -> Record | None:
        sent = flatten(hit.get("_source", {}))
        start, end = self._start_and_end(hit, sent)
        if not start or start < 0:
            return None
        is_open = end is None
        if end is None:
            if self._lifetime.running is None:
                return None
            end = max(start, min(int(self._now) * NANOSECONDS, start + self._lifetime.running * NANOSECONDS))
        if end < start:
            return None
        values = {reader.name: reader.values(hit, sent) for reader in self._operands}
        facts = Facts(values, (end - start) / NANOSECONDS)
        amounts = array("d", [amount(evaluate(facts)) for evaluate in self._amounts])
        if not all(map(math.isfinite, amounts)):
            raise OccupancyError(
                f"an amount of the record {hit['_id']} in {hit['_index']} is too large to compute with.",
                "Correct the record, or leave it out with a filter.",
            )
        parts = [
            next(iter(key.texts(hit, sent)), None)
            if isinstance(key, FieldReader)
            else computed_key(key(facts))
            for key in self._keys
        ]
        key = tuple(UNKNOWN if part is None else part for part in parts[: self._key_count])
        identity = () if None in parts[self._key_count :] else tuple(map(str, parts[self._key_count :]))
        return Record(start, end, is_open, key, amounts, (hit["_index"], hit["_id"]), identity)

    def _start_and_end(self, hit: Json, sent: Sent) -> tuple[int | None, int | None]:
        def candidates(names: tuple[str, ...], choose: Callable[[list[int]], int]) -> Iterator[int]:
            return (choose(times) for name in names if (times := self._nanoseconds(name, hit, sent)))

        start = next((time for time in candidates(self._lifetime.start, min) if time > 0), None)
        end = next((time for time in candidates(self._lifetime.end, self._latest_end) if time > 0), None)
        duration = next(candidates(self._lifetime.duration, max), self._lifetime.constant)
        if duration is not None and start:
            return start, start + duration
        if duration is not None and end:
            return end - duration, end
        return start, end

    def _latest_end(self, times: list[int]) -> int:
        limit = (self._lifetime.still_open or math.inf) * NANOSECONDS
        return max((time for time in times if time < limit), default=0)

    def _nanoseconds(self, name: str, hit: Json, sent: Sent) -> list[int]:
        reader, unit = self._readers[name], self._units[name]
        if unit is None:
            return reader.instants(hit)
        return [round(Fraction(number) * unit) for number in reader.numbers(hit, sent)]
