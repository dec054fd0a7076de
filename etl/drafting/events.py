"""Events open and close lifetimes. Words in a field tell the two apart, and an identity must pair them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from etl.drafting.answers import Answers
from etl.drafting.identities import MOST_TRIED, labels, naming_rank, places_by
from etl.drafting.openness import RUNNING_FLAGS, given_running, longest_plausible
from etl.drafting.plan import Documents, Plan, relatives
from etl.drafting.times import DAY, Time
from etl.drafting.words import as_literal, as_operand, says, words_of
from etl.profile.evaluation import Facts, evaluator
from etl.profile.expression import field_names
from etl.profile.parser import parse
from etl.records.sample import Sample
from etl.timetext import format_duration

_OPENING = (
    r"start|beg[iau]n|open|connect(ed)?$|log(ged)? ?[io]n|sign(ed)? ?in|built|establish|creat|join|acquire"
    r"|alloc|attach|enter|entry|launch|firing|trigger|tunnel up"
)
_CLOSING = (
    r"stop|end(ed)?\b|finish|clos|disconnect|log(ged)? ?(out|off)|sign(ed)? ?out|tear ?down|terminat|delet"
    r"|destroy|leave|left|releas|detach|exit|complet|resolv|time ?out|expir|die$|hang ?up|tunnel down"
)
# A licence is checked out first, and a guest last.
_PERHAPS_OPENING, _PERHAPS_CLOSING = r"(in|on|up|checkin)$", r"(out|off|down|checkout)$"
_FAILING = r"fail|den[iy]|invalid|error|attempt|reject|refus"
_MOST_VALUES, _MOST_WORDS, _MOST_ALTERNATIVES = 50, 6, 8
_LEAST_SHARE = 0.85


class Kinds(NamedTuple):
    """Two expressions tell the events that open from those that close."""

    opens: str
    closes: str
    is_clear: bool = True
    has_several: bool = False
    """More than one word was taken to open, or to close."""
    unnamed: str | None = None
    """This value was taken to close, though its words do not say so."""

    @property
    def fields(self) -> list[str]:
        return field_names(parse(self.opens, "--opens"), parse(self.closes, "--closes"))

    def of(self, sample: Sample) -> dict[int, bool]:
        """Say by its place whether each event opens. Any other document is left out."""
        opens, closes = (evaluator(parse(text, "the events")) for text in (self.opens, self.closes))
        columns, found = {name: sample.firsts(name) for name in self.fields}, {}
        for place in range(sample.size):
            present = ((name, column[place]) for name, column in columns.items())
            values = {
                name: [value] if isinstance(value, str) else [float(value)]
                for name, value in present
                if value is not None
            }
            if (is_open := bool(opens(facts := Facts(values, 0)))) or closes(facts):
                found[place] = is_open
        return found


class Pairing(NamedTuple):
    identity: list[str]
    lengths: list[float]
    unclosed: list[float]
    """Lifetimes that began at these times have no end yet."""
    share: float
    """This share of the events is in a pair, apart from those that are `unclosed`."""
    restarts: int = 0
    """So many events open what is open already."""


def guess_kinds(sample: Sample, taken: set[str]) -> Kinds | None:
    ranked = []
    for name in labels(sample, taken):
        counts = Counter(value for value in sample.firsts(name) if isinstance(value, str))
        for is_clear, opening, closing in (
            (True, _OPENING, _CLOSING),
            (False, _PERHAPS_OPENING, _PERHAPS_CLOSING),
        ):
            values = [value for value in sorted(counts) if len(words_of(value)) <= _MOST_WORDS][:_MOST_VALUES]
            closers = [value for value in values if says(value, closing)]
            openers = [v for v in values if says(v, opening) and v not in closers and not says(v, _FAILING)]
            fewer, more = sorted(sum(map(counts.__getitem__, some)) for some in (openers, closers))
            if fewer > more / 10 and len(counts) <= _MOST_VALUES:
                opens, closes = (_is_one_of(name, some) for some in (openers, closers))
                rank = (not is_clear, not says(name, "action|event|type|stat|kind"), len(openers + closers))
                ranked.append((rank, Kinds(opens, closes, is_clear, len(openers + closers) > 2)))
    return _without_failures(min(ranked)[1], sample) if ranked else None


def _is_one_of(name: str, values: Sequence[str]) -> str:
    return " or ".join(f"{as_operand(name)} == {as_literal(value)}" for value in values[:_MOST_ALTERNATIVES])


def _without_failures(kinds: Kinds, sample: Sample) -> Kinds:
    """A login that failed opens nothing."""
    opening = [place for place, is_open in kinds.of(sample).items() if is_open]
    for name in sample.columns:
        if says(name, "(outcome|result|status)$") and name not in kinds.fields:
            column = sample.firsts(name)
            if failures := sorted(
                {str(column[place]) for place in opening if says(str(column[place]), _FAILING)}
            ):
                return kinds._replace(opens=f"({kinds.opens}) and not ({_is_one_of(name, failures)})")
    return kinds


def best_pairing(
    documents: Documents, kinds: Kinds, time: Time, taken: set[str], given: list[str] | None
) -> Pairing:
    if given is not None:
        return _paired(relatives(documents, given, time.name), kinds, time, given)
    best = Pairing([], [], [], 0)
    for pairing in _pairings(documents, kinds, time, taken):
        # An identity that comes later sounds less like one, and must pair clearly better.
        best = pairing if pairing.share > best.share + 0.01 else best
        if best.share > 0.99:
            break
    return best


def _pairings(documents: Documents, kinds: Kinds, time: Time, taken: set[str]) -> Iterator[Pairing]:
    sample = documents.sample
    telling = kind_fields(sample, kinds)
    names = [name for name in labels(sample, taken) if not (name in telling and naming_rank(name) == 0)]
    events = kinds.of(sample)
    # An id of each event, such as that of a line in a log, pairs nothing. It is found out like any other.
    common = [
        name
        for name in names
        if sum(map(len, places_by(sample, [name], events))) >= _LEAST_SHARE * len(events)
    ]
    related = {}
    for name in common[:MOST_TRIED]:
        related[name] = relatives(documents, [name], time.name)
        yield _paired(related[name], kinds, time, [name])
    for name, some in related.items():
        yield from (
            _paired(some, kinds, time, [name, other]) for other in common[: 2 * MOST_TRIED] if other != name
        )


def with_other_endings(
    documents: Documents, kinds: Kinds, time: Time, pairing: Pairing
) -> tuple[Kinds, Pairing]:
    """Add the events that close only what nothing else closes, as "failed" does beside "finished"."""
    sample, name = relatives(documents, pairing.identity, time.name), kinds.fields[0]
    events = kinds.of(sample)
    others = Counter(value for place, value in enumerate(sample.firsts(name)) if place not in events)
    for value in [value for value, _ in others.most_common(_MOST_ALTERNATIVES) if isinstance(value, str)]:
        wider = kinds._replace(closes=f"{kinds.closes} or {_is_one_of(name, [value])}", unnamed=value)
        trial = _paired(sample, wider, time, pairing.identity)
        if len(trial.lengths) > len(pairing.lengths) and trial.share >= pairing.share:
            kinds, pairing = wider, trial
    return kinds, pairing


def kind_fields(sample: Sample, kinds: Kinds) -> set[str]:
    """Return the labels whose few values differ between opening and closing events, as a message does."""
    events, found = kinds.of(sample), set(kinds.fields)
    for name in labels(sample, ()):
        column = sample.firsts(name)
        opening, closing = (
            {column[place] for place in events if events[place] is side} for side in (True, False)
        )
        if opening.isdisjoint(closing) and None not in opening and len(opening | closing) <= _MOST_VALUES:
            found.add(name)
    return found


def _paired(sample: Sample, kinds: Kinds, time: Time, identity: list[str]) -> Pairing:
    events, seconds = kinds.of(sample), [found or 0 for found in time.seconds(sample)]
    in_order = sorted(
        (place for place in events if seconds[place]), key=lambda place: (seconds[place], not events[place])
    )
    lengths: list[float] = []
    unclosed: list[float] = []
    count = restarts = 0
    for places in places_by(sample, identity, in_order):
        since = None
        # A repeated event is the same event.
        for instant, is_open in dict.fromkeys((seconds[place], events[place]) for place in places):
            if since is not None and not is_open:
                lengths.append(instant - since)
            restarts += since is not None and is_open
            since, count = instant if is_open else None, count + 1
        unclosed += filter(None, [since])
    share = 2 * len(lengths) / (count - len(unclosed)) if lengths else 0
    return Pairing(identity, lengths, unclosed, share, restarts)


def is_convincing(pairing: Pairing) -> bool:
    return pairing.share >= _LEAST_SHARE


def plan_events(
    plan: Plan, sample: Sample, kinds: Kinds, pairing: Pairing, answers: Answers, now: float
) -> None:
    plan.reading |= {"opens": kinds.opens, "closes": kinds.closes}
    plan.is_collected, plan.identity, plan.lengths = True, pairing.identity, pairing.lengths
    plan.taken |= kind_fields(sample, kinds) - set(pairing.identity)
    plan.notes.append(
        "Each document is an event. A record lasts from one that opens to the next that closes."
    )
    if not kinds.is_clear:
        doubt = "The names of the events do not say which of them comes first."
        plan.ask(doubt, f"a record begins where {kinds.opens}", "--opens and --closes")
    elif kinds.unnamed or (kinds.has_several and pairing.share < 0.98):
        plan.ask(
            f'Nothing else closes the records that end with "{kinds.unnamed}".'
            if kinds.unnamed
            else "Several kinds of event seem to open or close one record.",
            f"a record lasts from {kinds.opens} to {kinds.closes}",
            "--opens and --closes",
        )
    sounds_right = all(
        naming_rank(name) or says(name, r"user|mac\b|ip\b|\w*name$|badge|\w*id$") for name in pairing.identity
    )
    # A user may have two sessions at once, and then the user is no identity.
    overlaps = pairing.restarts > len(pairing.lengths) / 200 and 2 not in map(naming_rank, pairing.identity)
    if answers.identity is None and (overlaps or not (is_convincing(pairing) and sounds_right)):
        names = " and ".join(f'"{name}"' for name in pairing.identity)
        plan.ask(
            f"Paired by {names}, {math.floor(pairing.share * 100)}% of the events have a partner."
            if names
            else "No field pairs the events.",
            f"the events of one record share {names}" if names else "all events tell of one thing",
            "--identity for each field that they share",
        )
    limit = max(longest_plausible(pairing.lengths), DAY)
    plan.running = given_running(answers) if answers.running else format_duration(limit)
    if (lost := sum(since <= now - limit for since in pairing.unclosed)) and not answers.running:
        plan.ask(
            f"{lost:,} of the sampled records began long ago, and no event closes them.",
            f"a record that no event closes lasts {plan.running}",
            RUNNING_FLAGS,
        )
