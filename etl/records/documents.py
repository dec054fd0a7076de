"""A document index is the source of `collect records`. It is read with searches, and no script."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from etl.cluster.client import Index
from etl.cluster.indices import read_fields
from etl.cluster.queries import EVERYTHING, NOTHING, Query, all_of, any_of, has, none_of, one_of, time_range
from etl.cluster.searching import first_hits, has_any, read_hits
from etl.documents import Json, pick
from etl.fields import DATE_TYPES, NUMBER_TYPES, Fields
from etl.profile import Profile
from etl.profile.collect import Collect
from etl.profile.expression import Call, Expression, Field, Number, Op, field_names
from etl.profile.lifetime import NANOSECONDS_IN
from etl.records.time_fields import TimeField

T = TypeVar("T")

_DATE_FORMAT = {"format": "strict_date_optional_time_nanos"}
_DAY = 86400
_YEAR = 365 * _DAY
_LAST_SECOND = 2**33
# Only a document that lasts x can reach a window from x away, so that is asked at a few distances.
_DISTANCES = (0, *(900 * 6**step for step in range(6)), _LAST_SECOND)
_NOT_LOCAL = re.compile(r"^[\d.]+$|:\d\d([.,]\d+)? ?([+-]\d\d|Z|(?![AP]M)[A-Z]{3})", re.A)


class UnsearchableError(Exception):
    """No search can select the documents of a window. The text says why."""


class DocumentIndex:
    def __init__(self, index: Index, profile: Profile, collect: Collect) -> None:
        self.index = index
        self._profile = profile
        self._collect = collect

    @cached_property
    def fields(self) -> Fields:
        return read_fields(self.index)

    def takes_in(self, other: Index) -> bool:
        """Say whether the source's pattern matches another index, which need not exist yet."""
        is_matched = False
        for pattern in self.index.name.split(","):
            if fnmatchcase(other.name, pattern.removeprefix("-")):
                is_matched = not pattern.startswith("-")
        return is_matched and self.index.is_beside(other)

    def read(
        self, names: Collection[str], selection: Query | None, take: Callable[[Iterator[tuple[str, Json]]], T]
    ) -> T:
        """Give `take` the id and the named fields of each document. After a fault it starts again."""
        query, dates = selection or EVERYTHING, set(filter(self._is_date, names))
        mapped = dates | self._not_sent(set(names) - dates, query)
        requests = [{"field": name} | (_DATE_FORMAT if name in dates else {}) for name in sorted(mapped)]
        # Doc values take the cluster half the time of `fields`, which parses each document again.
        kind = "docvalue_fields" if all(map(self.fields.has_doc_values, mapped)) else "fields"
        return read_hits(
            self.index,
            query,
            lambda hits: take((hit["_id"], self._document(hit, dates)) for hit in hits),
            _source=list(names),
            **{kind: requests},
        )

    def selection(self, after: float, before: float, ids: Collection[str]) -> Query:
        """Match the documents of a window, the open ones and those with the ids, and perhaps a few more."""
        collect = self._collect
        if collect.time:
            return self._between(collect.time, after, before)
        if not collect.start:
            assert collect.end
            return self._between(collect.end, after, math.inf)
        ending = collect.end or collect.duration
        assert ending
        wanted = [self._between(collect.start, after, before), one_of("_id", ids)]
        if collect.end:
            wanted.append(self._between(collect.end, after, math.inf))
        else:
            time, *waits = self._time_and_lengths(collect.start)
            wanted.append(self._reaching(time, [*waits, *_terms(ending)], after))
        # A range with no end has been matched already.
        marks = [name for name in field_names(ending) if not self.fields.parent_of_type(name, ["date_range"])]
        if marks and (running := self._profile.lifetime.running):
            is_open = none_of(*map(has, marks))
            wanted.append(all_of(is_open, self._between(collect.start, after - running, before)))
        return all_of(any_of(*wanted), self._between(collect.start, -math.inf, before))

    def _not_sent(self, names: set[str], query: Query) -> set[str]:
        """Find the fields that only the mapping has, such as an alias or a constant."""
        found = set()
        for name in filter(self.fields.types, names):
            hits = first_hits(self.index, all_of(query, has(name)), 1, _source=[name], terminate_after=1)
            if hits and pick(hits[0].get("_source", {}), name) is None:
                found.add(name)
        return found

    def _document(self, hit: Json, dates: set[str]) -> Json:
        """Only the mapping knows a date's format. What the profile says of zone and unit goes before it."""
        document: Json = hit.get("_source", {})
        zone, unit = self._collect.zone, self._collect.time_unit
        for name, parsed in hit.get("fields", {}).items():
            if name in dates and (zone is not UTC or unit):
                sent = pick(document, name)
                if unit and str(sent).replace(".", "").isdecimal():
                    continue
                if zone is not UTC and sent and not _NOT_LOCAL.search(str(sent)):
                    parsed = [text.removesuffix("Z") for text in parsed]
            document[name] = parsed[0] if len(parsed) == 1 else parsed
        return document

    def _is_date(self, name: str) -> bool:
        return bool(types := self.fields.types(name)) and types <= DATE_TYPES

    def _is_number(self, name: str) -> bool:
        return bool(types := self.fields.types(name)) and types <= NUMBER_TYPES

    def _between(self, time: Expression, low: float, high: float) -> Query:
        match time:
            case Field(name):
                return self._field_between(name, low, high)
            case Call(Op.FIRST | Op.MIN | Op.MAX, choices) | Call(Op.IF, (_, *choices)):
                return any_of(*(self._between(choice, low, high) for choice in choices))
            case Call(Op.ADD):
                first, *lengths = self._time_and_lengths(time)
                return all_of(self._reaching(first, lengths, low), self._between(first, -math.inf, high))
            case Number(0):
                return NOTHING
        raise UnsearchableError(f"{time.place.setting} is more than a choice or a sum of fields")

    def _field_between(self, name: str, low: float, high: float) -> Query:
        unit, parent = self._collect.time_unit, self.fields.parent_of_type(name, ["date_range"])
        low, high = max(low, 0), min(max(high, 0), _LAST_SECOND)
        if not (parent or self.fields.types(name)) and self._profile.is_optional(name):
            return NOTHING
        if not (parent or self._is_date(name) or (self._is_number(name) and unit)):
            raise UnsearchableError(f'"{name}" is mapped as {self.fields.describe(name)}, and not as a date')
        if not self.fields.is_searchable(parent or name):
            raise UnsearchableError(f'"{name}" is not indexed')
        if unit and self._is_number(name):
            field = TimeField(name, "start", frozenset(self.fields.types(name)), NANOSECONDS_IN[unit])
            return field.between(math.floor(low), math.ceil(high))
        # The index has taken a local time for UTC, and any number for milliseconds.
        edges = (low, low + _DAY, high, high + _DAY)
        offsets = [0.0, *map(self._offset_at, edges)]
        within = time_range(parent or name, gte=low + min(offsets), lte=high + max(offsets))
        if parent or unit in (None, "ms"):
            return within
        return any_of(within, time_range(name, gt=0, lt=_YEAR), time_range(name, gt=_LAST_SECOND))

    def _time_and_lengths(self, total: Expression) -> list[Expression]:
        """Return the terms of a sum, with the time first. Among numbers, the values show which that is."""

        def is_time(name: str) -> bool:
            if not self._is_number(name):
                return self._is_date(name)
            return has_any(self.index, self._field_between(name, 20 * _YEAR, math.inf))

        terms = _terms(total)
        if len(terms) == 1 or not self._collect.time_unit:
            return terms
        return sorted(terms, key=lambda term: not any(map(is_time, field_names(term))))

    def _offset_at(self, instant: float) -> float:
        offset = datetime.fromtimestamp(instant, self._collect.zone).utcoffset()
        return offset.total_seconds() if offset else 0

    def _reaching(self, time: Expression, lengths: list[Expression], instant: float) -> Query:
        """Match where a time and some lengths may add up to the instant: then one length is its share."""
        if instant <= 0:
            return self._between(time, instant, math.inf)
        nearby = (
            all_of(
                self._between(time, instant - far, instant - near),
                any_of(*(self._at_least(length, near / len(lengths)) for length in lengths)),
            )
            for near, far in pairwise(_DISTANCES)
        )
        return any_of(self._between(time, instant, math.inf), *nearby)

    def _at_least(self, length: Expression, seconds: float) -> Query:
        unit = NANOSECONDS_IN[self._collect.duration_unit]
        match length:
            case Number(value):
                # Whichever unit a constant counts in, it is no more than so many seconds.
                return all_of() if value >= seconds else NOTHING
            case Field(name) if self._is_number(name) and self.fields.is_searchable(name):
                field = TimeField(name, "duration", frozenset(self.fields.types(name)), unit)
                return field.between(int(seconds), None) if int(seconds) else has(name)
            case Field(name):
                raise UnsearchableError(
                    f'"{name}" is mapped as {self.fields.describe(name)}, and not as a number'
                )
            case Call(Op.FIRST | Op.MIN | Op.MAX, choices) | Call(Op.IF, (_, *choices)):
                return any_of(*(self._at_least(choice, seconds) for choice in choices))
        raise UnsearchableError(f"{length.place.setting} is more than a choice or a sum of fields")


def _terms(expression: Expression) -> list[Expression]:
    if isinstance(expression, Call) and expression.op == Op.ADD:
        return [term for argument in expression.arguments for term in _terms(argument)]
    return [expression]
