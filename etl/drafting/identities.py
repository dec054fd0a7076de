"""An identity is what the documents of one thing share. Here it shows the records that are reported again."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from etl.drafting.amounts import kind_of
from etl.drafting.keys import may_change
from etl.drafting.lifetimes import Candidate, Span
from etl.drafting.plan import Documents, Plan, relatives
from etl.drafting.roles import fit
from etl.drafting.words import says
from etl.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES
from etl.metric import Kind
from etl.records.sample import Sample

MOST_TRIED = 6
_ID = r"\w*id$|key$|number$|num$|no$|ref\w*$"
_THINGS = (
    "session|flow|conn|call|tunnel|ticket|issue|incident|job|build|run|task|ride|trip|booking|reservation"
    "|lease"
)
_OWNERS = (
    "user|account|customer|tenant|host|agent|device|dev|station|vendor|location|group|project|org|owner|client"
    "|room|area|node|parent|trace|pipeline|workflow|interface|policy|rule|type|state|by id|community"
)
_PER_REPORT = (
    r"seq|offset|count|event id|log ?id|message|msg|original|delay|flags|reason|cause|result|conclusion"
)
_LEAST_SHARE = 0.9
# A start that is computed from an end and a duration differs by this much from report to report.
_JITTER = 2


def naming_rank(name: str) -> int:
    """Say how surely a field names the record itself: 2 for a session's id, 1 for any other id, or else 0."""
    if says(name, r"(session|flow|conn\w*|call|tunnel) ?(id|uid|uuid)?$|unique ?(session )?id$"):
        return 2
    if says(name, _OWNERS) or not says(name, _ID):
        return 0
    return 2 if says(name, _THINGS) or name.lower() in ("id", "uid", "uuid", "key", "number") else 1


def labels(sample: Sample, taken: Collection[str]) -> list[str]:
    """Return the fields that could be part of an identity, the likeliest first."""
    measures = set(sample.of_types(NUMBER_TYPES | DATE_TYPES))
    measures -= {
        name for name in sample.of_types(INTEGER_TYPES) if naming_rank(name) or says(name, f"{_ID}|port")
    }
    names = (name for name in sample.columns if name not in measures and name not in taken)
    single = [name for name in names if not sample.has_several(name)]
    return sorted(single, key=lambda name: (-naming_rank(name), -len(set(sample.firsts(name)))))


def places_by(sample: Sample, names: Sequence[str], places: Iterable[int]) -> list[list[int]]:
    """Group the places of those documents that have all the fields, by their values."""
    columns, groups = [sample.firsts(name) for name in names], defaultdict(list)
    for place in places:
        if None not in (values := tuple(column[place] for column in columns)):
            groups[values].append(place)
    return list(groups.values())


class Reports(NamedTuple):
    """These are some documents, divided into the reports of each record."""

    sample: Sample
    spans: list[Span | None]
    records: list[list[int]]

    @property
    def repeated(self) -> list[list[int]]:
        return [places for places in self.records if len(places) > 1]

    @property
    def grow(self) -> bool:
        return any(len({self.spans[place] for place in places}) > 1 for places in self.repeated)

    def differ_in(self, name: str) -> bool:
        column = self.sample.columns.get(name) or [()] * self.sample.size
        return any(len({column[place] for place in places} - {()}) > 1 for places in self.repeated)

    def last_spans(self) -> list[Span | None]:
        """Return the spans with None in place of each report that a later one replaces."""
        ends = [(span and span.end) or 0 for span in self.spans]
        earlier = {place for places in self.repeated for place in sorted(places, key=ends.__getitem__)[:-1]}
        return [None if place in earlier else span for place, span in enumerate(self.spans)]


def plan_identity(
    plan: Plan, documents: Documents, lifetime: Candidate, given: list[str] | None
) -> Reports | None:
    """Name the records if they are repeated or collected. Return their reports if they are repeated."""
    plan.identity = given or None
    if given is not None:
        reports = _reports(documents, lifetime, given)[0] if given else None
        plan.is_collected |= bool(reports and reports.grow)
        return reports
    sample = documents.sample
    unique: list[str] = []
    ids = [name for name in labels(sample, plan.taken) if naming_rank(name) and name not in sample.only_sent]
    for name in ids[:MOST_TRIED]:
        reports, things = _reports(documents, lifetime, [name])
        is_reused = things < _LEAST_SHARE * len(reports.records)
        differing = [
            other
            for other in sample.columns
            if other not in plan.taken and not _may_grow(other) and reports.differ_in(other)
        ]
        # The jobs of one run have names and ids of their own, and the reports of one flow at most an id.
        are_others = set(differing) > set(unique) > set() or (
            is_reused and (differing or naming_rank(name) < 2)
        )
        if reports.repeated and not are_others:
            return _plan_repeats(plan, reports, name, differing)
        if not (reports.repeated or is_reused) and naming_rank(name) == 2 and all(sample.columns[name]):
            unique.append(name)
    if unique and plan.is_collected:
        _plan_unique(plan, documents, unique[0], lifetime)
    elif not unique:
        _ask_of_nameless_repeats(plan, documents, lifetime)
    return None


def _plan_unique(plan: Plan, documents: Documents, name: str, lifetime: Candidate) -> None:
    """An id that is seldom shared, as by the tasks of an array job, would merge those into one record."""
    time = lifetime.times[0]
    repeats = documents.repeat([name, time.name, *([time.day.name] if time.day else ())])
    if repeats:
        flags = f"--identity {shlex.quote(name)}, or --identity ''"
        plan.ask(f'A few documents have the same "{name}" and start.', "each document is a record", flags)
    elif repeats is not None:
        plan.identity = [name]
        plan.notes.append(
            f'A document that comes again with the same "{name}" and start replaces its record.'
        )


def _reports(documents: Documents, lifetime: Candidate, names: Sequence[str]) -> tuple[Reports, int]:
    """Return the reports by identity and start, and the number of identities."""
    sample = relatives(documents, names, lifetime.times[0].name)
    spans = lifetime.spans_in(sample)
    starts = {place: span.start for place, span in enumerate(spans) if span}
    things, slack = (
        places_by(sample, names, sorted(starts, key=starts.__getitem__)),
        0 if lifetime.start else _JITTER,
    )
    records: list[list[int]] = []
    for first, *others in things:
        records.append([first])
        for place in others:
            if starts[place] - starts[records[-1][0]] > slack:
                records.append([])
            records[-1].append(place)
    return Reports(sample, spans, records), len(things)


def _plan_repeats(plan: Plan, reports: Reports, name: str, differing: list[str]) -> Reports | None:
    starts = (
        {span.start for place in places if (span := reports.spans[place])} for places in reports.repeated
    )
    doubt = f'Some documents have the same "{name}" and start'
    flags = f"--identity {shlex.quote(name)}, or --identity ''"
    if any(len(found) > 1 for found in starts):
        plan.ask(
            f"{doubt}, to within a second or two.", "each document is a record", "--start, or --identity ''"
        )
        return None
    if differing:
        plan.ask(f'{doubt}, but differ in "{differing[0]}".', "each document is a record", flags)
        return None
    if naming_rank(name) < 2:
        plan.ask(f"{doubt}.", f'documents with one "{name}" and start are reports of one record', flags)
    plan.identity = [name]
    plan.taken |= {other for other in labels(reports.sample, ()) if reports.differ_in(other)}
    plan.is_collected |= reports.grow
    plan.notes.append(f'Documents with the same "{name}" and start tell of one record. The last one counts.')
    return reports


def _may_grow(name: str) -> bool:
    """Say whether the reports of one record may differ in a field."""
    return may_change(name) or kind_of(name) is Kind.TOTAL or says(name, f"{_PER_REPORT}|type|action")


def _ask_of_nameless_repeats(plan: Plan, documents: Documents, lifetime: Candidate) -> None:
    """Look for reports that have no id, but share their start and their labels, such as a flow's ports."""
    drawn = documents.sample
    names = [name for name in labels(drawn, plan.taken) if not _may_grow(name) and all(drawn.columns[name])]
    # One label is too little to go by, unless the end is only the time of the report.
    if len(names) < (1 if lifetime.end and fit(lifetime.end.name, "end") <= 0 else 2):
        return
    names.sort(key=lambda name: -len(set(drawn.firsts(name))))
    reports, _ = _reports(documents, lifetime, names)
    growing = [places for places in reports.repeated if len({reports.spans[place] for place in places}) > 1]
    if sum(map(len, growing)) > reports.sample.size / 5:
        plan.ask(
            "Many documents have the start and the labels of another, but a different end.",
            "each document is a record",
            "--identity for each field that the reports of one record share, or --identity ''",
        )
