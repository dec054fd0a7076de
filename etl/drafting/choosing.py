"""The likeliest candidate becomes the plan's lifetime. Where another is as likely, the plan asks."""

import shlex
import statistics
from dataclasses import replace

from etl.drafting.answers import Answers
from etl.drafting.identities import plan_identity
from etl.drafting.lengths import SECONDS_IN
from etl.drafting.lifetimes import Candidate
from etl.drafting.openness import given_running, plan_open_records
from etl.drafting.plan import Documents, Plan
from etl.drafting.roles import HINTED, NAMED, fit, is_only_planned
from etl.drafting.times import DAY, Clock, Time
from etl.drafting.words import as_operand
from etl.errors import UsageError
from etl.options import flag_of
from etl.profile.lifetime import NANOSECONDS_IN


def plan_lifetimes(
    plan: Plan, documents: Documents, clock: Clock, candidates: list[Candidate], answers: Answers, now: float
) -> None:
    best, *others = candidates
    if best.duration and not (best.schema or best.wait or answers.lifetime):
        best = _confirmed(best, others)
    fallback = next((other for other in others if _gives_more_starts(other, best)), None)
    if len(answers.lifetime) == 2:
        _require_order(best)
    else:
        _ask_of_fields(plan, best, [other for other in others if other is not fallback], now)
        _ask_of_whole_days(plan, best, clock)
    _ask_of_unit(plan, best)
    plan.is_collected |= bool(best.wait or (best.duration and not best.duration.is_native))
    plan.taken |= {*best.roles.values(), *([best.wait.name] if best.wait else ())}
    if schema := best.schema:
        plan.notes.append(f"The documents are {schema.title}.")
        plan.are_samples = schema.are_samples
    times = [*best.times, *(fallback.times if fallback else ())]
    plan.is_collected |= not all(time.is_native for time in times)
    reports = None if plan.are_samples else plan_identity(plan, documents, best, answers.identity)
    plan.reading = _settings_of(best, fallback, plan.is_collected)
    clock.note(plan, times)

    spans, ending = (fallback or best).spans, list(best.roles.values())[1]
    if fallback:
        plan.notes.append("Some records lack the first of these starts, and use the second.")
    if lacking := spans.count(None):
        plan.notes.append(f"{lacking:,} of the sampled records have no such lifetime, and are left out.")
        _pass_over_what_never_ran(plan, fallback or best)
    plan.lengths, plan.running = [length for length in best.lengths if length >= 0], given_running(answers)
    if schema and not (schema.may_be_open or answers.running):
        plan.required = ending
    elif best.start:
        sample, spans = (reports.sample, reports.last_spans()) if reports else (best.sample, spans)
        plan_open_records(plan, sample, spans, ending, answers, now)


def _confirmed(best: Candidate, others: list[Candidate]) -> Candidate:
    """Two times that agree with a duration confirm it. If they are named, they serve open records better."""
    pairs = (other for other in others if not other.duration and other.coverage >= best.coverage)
    if pair := next(filter(best.agrees_with, pairs), None):
        return pair if pair.is_named else replace(best, is_named=True)
    return best


def _is_rival(other: Candidate, best: Candidate) -> bool:
    if other.coverage < best.coverage / 2 or best.agrees_with(other):
        return False
    if best.schema:
        return best.schema.yields and other.is_named
    if _outlasts(other, best):
        return True
    # A duration that differs from two named times is some part of their span.
    if other.fit == best.fit and (best.duration or not other.duration):
        return True
    # A ticket may carry the dates of its sprint, and either pair could be meant.
    is_real = other.is_named and not other.duration and not any(map(is_only_planned, other.roles.values()))
    return is_real and not best.shares_an_edge_with(other)


def _outlasts(other: Candidate, pair: Candidate) -> bool:
    """A duration that is often longer than two times allow shows that those are rounded, or are not all."""
    length = other.duration
    if pair.duration or not (length and length.is_unit_known and fit(length.name, "duration") >= NAMED):
        return False
    slack = 60 + SECONDS_IN[length.unit]
    spans = zip(pair.spans, other.spans, strict=True)
    longer = [two.end > one.end + slack for one, two in spans if one and two and one.end and two.end]
    return other.start is pair.start and not other.wait and sum(longer) > len(longer) / 10


def _ask_of_whole_days(plan: Plan, best: Candidate, clock: Clock) -> None:
    if not all(map(clock.has_only_days, best.times)):
        return
    if best.duration and any(length % DAY for length in best.lengths):
        name = best.times[0].name
        doubt = f'"{name}" has no time of day, though the records last parts of a day.'
        plan.ask(
            doubt, f'"{name}" stands for midnight', f"{_flags_for(best)}, or with DATE + TIME for that field"
        )
    # A guest leaves on the last day of a booking, but a leave of absence includes its last day.
    elif best.start and best.end and 0 in best.lengths:
        day = DAY * 10**9 // NANOSECONDS_IN[best.end.unit or "s"]
        included = shlex.quote(f"{best.end.expression} + {day}")
        plan.ask(
            "The times are whole days, and some records start and end on the same one.",
            f'a record ends as the day of "{best.end.name}" begins',
            f"{_flags_for(best)}, or with --end {included} to include that day",
        )


def _pass_over_what_never_ran(plan: Plan, lifetime: Candidate) -> None:
    """A collection raises the alarm for a document with no start, since its hours may be missing."""
    names = list(lifetime.roles.values())
    is_blank = (
        not any(cells) for cells in zip(*(lifetime.sample.columns[name] for name in names), strict=True)
    )
    if plan.is_collected and not lifetime.schema and any(is_blank):
        plan.reading["where"] = " or ".join(map(as_operand, names))


def _ask_of_fields(plan: Plan, best: Candidate, others: list[Candidate], now: float) -> None:
    rivals = [other for other in others if _is_rival(other, best)]
    guess, flags = _described(best), ", or ".join(map(_flags_for, [best, *(rivals or others)[:2]]))
    starts = [span.start for span in best.spans if span]
    if best.duration and best.duration.less:
        doubt = f'"{best.duration.name}" does not count from 1970. It may be the uptime of a device.'
        unit = best.duration.unit
        plan.ask(doubt, f'{guess}, in "{unit}"', f"{_flags_for(best)} --duration-unit {unit}")
    elif rivals or not best.is_named:
        plan.ask("The names of the fields do not settle the lifetime.", guess, flags)
    elif best.coverage < 0.5 and not best.schema:
        plan.ask(f"Only {best.coverage:.0%} of the sampled documents have a lifetime.", guess, flags)
    elif any(time.unit for time in best.times) and statistics.median(starts) > now + 730 * DAY:
        plan.ask("Read as numbers since 1970, most records begin years from now.", guess, flags)


def _ask_of_unit(plan: Plan, best: Candidate) -> None:
    if (length := best.duration) and not (length.is_unit_known or length.less):
        usual = statistics.median(best.lengths or [0])
        doubt = f'Nothing shows the unit of "{length.name}", which is typically {usual:,.6g}.'
        plan.ask(doubt, f'"{length.name}" is in seconds', "--duration-unit s, ms, us, ns, min, h or d")


def _require_order(given: Candidate) -> None:
    if (backwards := sum(length < 0 for length in given.lengths)) > len(given.lengths) / 2:
        raise UsageError(
            f"with {_flags_for(given)}, {backwards:,} of the sampled records end before they start.",
            "Are the two the wrong way round?",
        )


def _gives_more_starts(other: Candidate, best: Candidate) -> bool:
    """Say whether another start serves the records that lack the best, as for unanswered calls."""
    if not (best.start and best.duration and other.start) or best.wait or other.wait or best.schema:
        return False
    is_alike = other.duration == best.duration and other.start.unit == best.start.unit
    return is_alike and len(other.lengths) > len(best.lengths) and fit(other.start.name, "start") > HINTED


def _settings_of(
    best: Candidate, fallback: Candidate | None, is_collected: bool
) -> dict[str, str | list[str]]:
    def written(time: Time) -> str:
        return time.expression if is_collected else time.name

    times = {"start": best.start, "end": best.end}
    settings: dict[str, str | list[str]] = {role: written(time) for role, time in times.items() if time}
    if best.start and fallback and fallback.start:
        settings["start"] = [written(best.start), written(fallback.start)]
    if best.duration:
        unit = best.duration.stated_unit
        settings["duration"] = best.duration.expression(unit) if is_collected else best.duration.name
        settings["duration_unit"] = unit
        if best.wait:
            settings["start"] = f"{settings['start']} + {best.wait.expression(unit)}"
    return settings


def _flags_for(candidate: Candidate) -> str:
    roles = candidate.roles
    if candidate.duration and candidate.duration.less:
        roles["duration"] = candidate.duration.expression(candidate.duration.unit)
    if candidate.start and candidate.wait:
        roles["start"] = f"{candidate.start.expression} + {as_operand(candidate.wait.name)}"
    return " ".join(f"{flag_of(role)} {shlex.quote(name)}" for role, name in roles.items())


def _described(candidate: Candidate) -> str:
    verbs = {"start": "starts at", "end": "ends at", "duration": "lasts"}
    parts = {role: f'{verbs[role]} "{name}"' for role, name in candidate.roles.items()}
    if candidate.wait:
        parts["start"] += f' plus "{candidate.wait.name}"'
    if candidate.duration and candidate.duration.less:
        parts["duration"] += f' less "{candidate.duration.less}"'
    return f"a record {' and '.join(parts.values())}"
