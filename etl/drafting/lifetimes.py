"""A candidate is one way to read documents as lifetimes. Names rank the candidates, and values veto them."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

from etl.drafting.answers import Answers
from etl.drafting.lengths import Length, length_in, with_evident_unit
from etl.drafting.roles import HINTED, NAMED, PLAIN, are_twins, fit, is_bookkeeping, is_only_planned
from etl.drafting.schemas import Schema, schema_of
from etl.drafting.times import Clock, Time
from etl.drafting.words import says
from etl.records.sample import Sample

_MOST_CANDIDATES = 8
_LEAST_SHARE = 0.9
# Two plain names add up to 6, and these rank around that.
_KNOWN, _TWINS, _KNOWN_BUT_YIELDING, _FIRST_AND_LAST, _PLANNED_TWINS, _COUNTED = 12, 9, 7.5, 5, 4, 3.5


class Span(NamedTuple):
    start: float
    end: float | None


@dataclass(frozen=True)
class Candidate:
    sample: Sample
    start: Time | None = None
    end: Time | None = None
    duration: Length | None = None
    wait: Length | None = None
    """The lifetime begins this long after `start`."""
    fit: float = 0
    is_named: bool = False
    """The names leave no doubt that this is a lifetime."""
    schema: Schema | None = None

    @property
    def roles(self) -> dict[str, str]:
        parts = {"start": self.start, "end": self.end, "duration": self.duration}
        return {role: part.name for role, part in parts.items() if part}

    @property
    def times(self) -> list[Time]:
        return [time for time in (self.start, self.end) if time]

    def spans_in(self, sample: Sample) -> list[Span | None]:
        """Return each document's span, or None where it has no start."""
        absent: list[float | None] = [None] * sample.size
        parts = (
            part.seconds(sample) if part else absent
            for part in (self.start, self.end, self.duration, self.wait)
        )
        spans: list[Span | None] = []
        for start, end, length, wait in zip(*parts, strict=True):
            if start is not None:
                start += wait or 0
                spans.append(Span(start, end if length is None else start + length))
            else:
                spans.append(None if end is None or length is None else Span(end - length, end))
        return spans

    @cached_property
    def spans(self) -> list[Span | None]:
        return self.spans_in(self.sample)

    @cached_property
    def lengths(self) -> list[float]:
        return [span.end - span.start for span in self.spans if span and span.end is not None]

    @property
    def is_possible(self) -> bool:
        in_order = [length for length in self.lengths if length >= 0]
        has_one_unit = len({time.unit for time in self.times if time.unit}) < 2
        return has_one_unit and any(in_order) and len(in_order) >= _LEAST_SHARE * len(self.lengths)

    @property
    def coverage(self) -> float:
        """This share of the documents has a start."""
        return sum(map(bool, self.spans)) / self.sample.size

    @property
    def likelihood(self) -> float:
        # A stored end has no unit to get wrong.
        return (
            self.fit + self.coverage + 0.4 * len(self.lengths) / self.sample.size + 0.25 * (not self.duration)
        )

    def agrees_with(self, other: "Candidate") -> bool:
        return all(self._shared_edges(other))

    def shares_an_edge_with(self, other: "Candidate") -> bool:
        return any(self._shared_edges(other))

    def _shared_edges(self, other: "Candidate") -> list[bool]:
        """Say whether nearly all records have about the same start in both, and whether the same end."""
        starts, ends = [], []
        for one, two in zip(self.spans, other.spans, strict=True):
            if one and two and one.end and two.end:
                length = one.end - one.start
                slack = length / 100 + (1 if length >= 10 else 0.001)
                starts.append(abs(one.start - two.start) <= slack)
                ends.append(abs(one.end - two.end) <= slack)
        return [bool(alike) and statistics.fmean(alike) >= _LEAST_SHARE for alike in (starts, ends)]


def rank_candidates(sample: Sample, clock: Clock, answers: Answers) -> list[Candidate]:
    """Return the candidates that have the roles which were given, the likeliest first."""
    given, schema = answers.lifetime, schema_of(sample)
    lengths = _lengths(sample, clock, answers, schema)
    starts, ends = (_likeliest(list(clock.times.values()), role, given, schema) for role in ("start", "end"))
    found = [
        *(Candidate(sample, start, end) for start, end in product(starts, ends) if start is not end),
        *(Candidate(sample, start, duration=length) for start, length in product(starts, lengths)),
        *(Candidate(sample, end=end, duration=length) for end, length in product(ends, lengths)),
    ]
    fitted = [_fitted(candidate, given, schema) for candidate in found]
    fitted += _by_counters(sample, clock, answers)
    wanted = (candidate for candidate in fitted if given.items() <= candidate.roles.items())
    possible = [candidate for candidate in wanted if candidate.is_possible or len(given) == 2]
    return sorted(possible, key=lambda candidate: -candidate.likelihood)


def _likeliest(times: list[Time], role: str, given: dict[str, str], schema: Schema | None) -> list[Time]:
    known = (given.get(role), schema and getattr(schema, role))
    return sorted(times, key=lambda time: (time.name not in known, -fit(time.name, role)))[:_MOST_CANDIDATES]


def _lengths(sample: Sample, clock: Clock, answers: Answers, schema: Schema | None) -> list[Length]:
    known = (answers.lifetime.get("duration"), schema and schema.duration)
    names = [
        name
        for name in sample.columns
        if name in known or (fit(name, "duration") and name not in clock.times)
    ]
    names.sort(key=lambda name: (name not in known, -fit(name, "duration")))
    units = {schema.duration: schema.duration_unit} if schema else {}
    found = [
        length_in(sample, name, answers.duration_unit or units.get(name)) for name in names[:_MOST_CANDIDATES]
    ]
    lengths = list(filter(None, found))
    return [with_evident_unit(length, sample, clock.times.values(), lengths) for length in lengths]


def _fitted(candidate: Candidate, given: dict[str, str], schema: Schema | None) -> Candidate:
    roles = candidate.roles
    if schema and all(getattr(schema, role) == name for role, name in roles.items()):
        return replace(
            candidate, fit=_KNOWN_BUT_YIELDING if schema.yields else _KNOWN, is_named=True, schema=schema
        )
    fits = {role: PLAIN if role in given else fit(name, role) for role, name in roles.items()}
    total = sum(fits.values())
    if candidate.duration is None:
        start, end = roles.values()
        if are_twins(start, end) and not is_bookkeeping(start):
            rank = (
                _PLANNED_TWINS if is_only_planned(start) else _FIRST_AND_LAST if says(end, "last") else _TWINS
            )
            return replace(candidate, fit=rank, is_named=True)
        is_ended = fits["end"] >= NAMED or (fits["end"] == HINTED and says(end, "seen|heard"))
        return replace(candidate, fit=total, is_named=fits["start"] >= HINTED and is_ended)
    anchor, duration = roles.values()
    if "start" in roles and "start" not in given and (wait := _wait_before(candidate)):
        return replace(candidate, wait=wait, fit=total + 1, is_named=fits["duration"] == PLAIN)
    is_talk = "start" in roles and says(anchor, "answer|connect") and says(duration, "bill|talk")
    # The start of a process and the duration of an event in it do not belong together.
    are_strangers = "." in anchor and "." in duration and anchor.split(".")[0] != duration.split(".")[0]
    is_named = min(fits.values()) >= NAMED and (len(given) == 2 or not are_strangers)
    return replace(candidate, fit=total + 2 * is_talk, is_named=is_named)


def _wait_before(candidate: Candidate) -> Length | None:
    """Find the wait that lies between a submission and the run."""
    sample, start, duration = candidate.sample, candidate.start, candidate.duration
    if not (start and duration and says(start.name, "submit|creat|queue|enqueue|arriv")):
        return None
    names = (
        name
        for name in sample.columns
        if says(name, r"(wait|queue)\w*( \w*(time|dur|sec|min|ms)|$)|waittime")
    )
    waits = (length_in(sample, name) for name in names if name not in (start.name, duration.name))
    wait = next(filter(None, waits), None)
    return wait if wait is None or wait.is_unit_known else replace(wait, unit=duration.unit)


def _by_counters(sample: Sample, clock: Clock, answers: Answers) -> Iterator[Candidate]:
    """Read a pair such as NetFlow's, which counts from the device's start, as a length up to the export."""
    for (first, last), time in product(permutations(clock.counters[:32], 2), clock.of_events()[:1]):
        if are_twins(first, last) and says(last, r"uptime|switched|\w*time|millis|ms\b|(last|end|stop)$"):
            length = Length(last, answers.duration_unit or "ms", bool(answers.duration_unit), less=first)
            yield Candidate(sample, end=time, duration=length, fit=_COUNTED)
