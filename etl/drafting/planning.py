"""A planner decides whether documents are lifetimes, events or samples, and asks what they leave open."""

import shlex
import statistics
from dataclasses import replace

from etl.drafting import events
from etl.drafting.amounts import kind_of
from etl.drafting.answers import Answers
from etl.drafting.identities import plan_identity
from etl.drafting.lifetimes import Candidate, rank_candidates
from etl.drafting.openness import given_running, plan_open_records
from etl.drafting.plan import Documents, Plan
from etl.drafting.roles import HINTED, fit, is_bookkeeping, sounds_like_a_time
from etl.drafting.schemas import known, schema_of
from etl.drafting.series import find_series
from etl.drafting.times import DAY, Clock, Time
from etl.drafting.words import as_operand
from etl.errors import OccupancyError, UsageError
from etl.fields import NUMBER_TYPES
from etl.metric import Kind
from etl.options import flag_of
from etl.profile.expression import ProfileError, field_names
from etl.profile.lifetime import NANOSECONDS_IN, constant_seconds
from etl.profile.parser import parse
from etl.text import did_you_mean
from etl.timetext import format_duration, parse_duration

_MOST_LISTED = 12
# Two times of one event that are further apart than this many seconds would give other figures.
_MOST_SKEW = 5


class Planner:
    """`is_collected` says that the documents must be collected whatever they hold, as those of files must."""

    def __init__(self, documents: Documents, answers: Answers, now: float, is_collected: bool) -> None:
        self._documents = documents
        self._sample = documents.sample
        self._answers = answers
        self._now = now
        self._clock = Clock(self._sample, answers)
        self._plan = Plan(
            is_collected=is_collected, taken={*self._clock.times, *self._clock.counters, *known().units}
        )

    def plan(self) -> Plan:
        answers = self._answers
        self._require_fields("identity", answers.identity or [])
        if answers.opens and answers.closes:
            for name, text in (("opens", answers.opens), ("closes", answers.closes)):
                self._fields_in(name, text)
            self._events(events.Kinds(answers.opens, answers.closes), is_last_resort=True)
        elif answers.lasts:
            self._samples()
        elif any(text not in self._sample.columns for text in answers.lifetime.values()):
            self._dictated()
        else:
            self._guess(rank_candidates(self._sample, self._clock, answers) if not answers.time else [])
        return self._plan

    def _guess(self, candidates: list[Candidate]) -> None:
        best = candidates[0] if candidates else None
        is_clear = best and best.is_named and not (best.schema and best.schema.yields)
        kinds = (
            None if is_clear or self._answers.lifetime else events.guess_kinds(self._sample, self._plan.taken)
        )
        is_weak = not best or best.fit <= 0
        if kinds and self._clock.times and self._events(kinds, is_last_resort=is_weak):
            return
        if is_weak and not self._answers.lifetime and self._clock.times and self._samples():
            return
        if not best:
            raise self._no_lifetime()
        # Among events, a time with a duration is more often the end.
        self._lifetimes(replace(best, is_named=False) if kinds and kinds.is_clear else best, candidates[1:])

    def _lifetimes(self, best: Candidate, others: list[Candidate]) -> None:
        plan, answers = self._plan, self._answers
        if best.duration and not (best.schema or best.wait or answers.lifetime):
            # Two times that agree with a duration confirm each other, and leave no unit to get wrong.
            pairs = (other for other in others if not other.duration and other.coverage >= best.coverage)
            if pair := next(filter(best.agrees_with, pairs), None):
                best = replace(pair, fit=best.fit, is_named=True)
        fallback = next((other for other in others if _gives_more_starts(other, best)), None)
        self._ask_of_lifetime(best, [other for other in others if other is not fallback])
        self._clock.note(plan, [*best.times, *(fallback.times if fallback else ())])
        plan.is_collected |= bool(best.wait or (best.duration and not best.duration.is_native))
        plan.taken |= {*best.roles.values(), *([best.wait.name] if best.wait else ())}
        schema, ending = best.schema, list(best.roles.values())[1]
        if schema:
            plan.notes.insert(0, f"The documents are {schema.title}.")
            plan.are_samples = schema.are_samples
        reports = None if plan.are_samples else plan_identity(plan, self._documents, best, answers.identity)
        if plan.is_collected and answers.timezone:
            plan.reading["timezone"] = answers.timezone
        plan.reading = _settings_of(best, fallback, plan.is_collected) | plan.reading
        spans = (fallback or best).spans
        if fallback:
            plan.notes.append("Some records lack the first of these starts, and use the second.")
        if lacking := spans.count(None):
            plan.notes.append(f"{lacking:,} of the sampled records have no such lifetime, and are left out.")
        if schema and not (schema.may_be_open or answers.running):
            plan.required, plan.lengths = ending, [length for length in best.lengths if length >= 0]
        elif not best.start:
            plan.lengths, plan.running = (
                [length for length in best.lengths if length >= 0],
                given_running(answers),
            )
        elif reports:
            plan_open_records(plan, reports.sample, reports.last_spans(), ending, answers, self._now)
        else:
            plan_open_records(plan, self._sample, spans, ending, answers, self._now)

    def _ask_of_lifetime(self, best: Candidate, others: list[Candidate]) -> None:
        plan, guess = self._plan, _described(best)
        # A duration that differs from two named times is some part of their span.
        peers = (other for other in others if other.fit == best.fit and (best.duration or not other.duration))
        rivals = [
            other for other in peers if other.coverage >= best.coverage / 2 and not best.agrees_with(other)
        ]
        flags = ", or ".join(map(_flags_for, [best, *(rivals or others)[:2]]))
        starts = [span.start for span in best.spans if span]
        if len(self._answers.lifetime) == 2:
            self._require_order(best)
        elif best.duration and best.duration.less:
            doubt = f'"{best.duration.name}" does not count from 1970. It may be the uptime of a device.'
            plan.ask(
                doubt,
                f'{guess}, in "{best.duration.unit}"',
                f"{_flags_for(best)} --duration-unit {best.duration.unit}",
            )
            return
        elif rivals or not best.is_named:
            plan.ask("The names of the fields do not settle the lifetime.", guess, flags)
        elif best.coverage < 0.5 and not best.schema:
            plan.ask(f"Only {best.coverage:.0%} of the sampled documents have a lifetime.", guess, flags)
        elif any(time.unit for time in best.times) and statistics.median(starts) > self._now + 730 * DAY:
            plan.ask("Read as numbers since 1970, most records begin years from now.", guess, flags)
        if (length := best.duration) and not length.is_unit_known:
            usual = statistics.median(best.lengths or [0])
            doubt = f'Nothing shows the unit of "{length.name}", which is typically {usual:,.6g}.'
            plan.ask(doubt, f'"{length.name}" is in seconds', "--duration-unit s, ms, us, ns, min, h or d")

    def _require_order(self, given: Candidate) -> None:
        if (backwards := sum(length < 0 for length in given.lengths)) > len(given.lengths) / 2:
            raise UsageError(
                f"with {_flags_for(given)}, {backwards:,} of the sampled records end before they start.",
                "Are the two the wrong way round?",
            )

    def _dictated(self) -> None:
        """Take a lifetime that has an expression or a constant as it was given."""
        plan, answers, given = self._plan, self._answers, self._answers.lifetime
        constant = constant_seconds(given.get("duration", ""))
        operands = {
            role: as_operand(text) if text in self._sample.columns else text for role, text in given.items()
        }
        is_constant = {role: role == "duration" and constant is not None for role in given}
        names = [
            name
            for role, text in operands.items()
            if not is_constant[role]
            for name in self._fields_in(role, text)
        ]
        if len(given) < 2:
            raise UsageError(
                "an expression or a constant needs the other half of the lifetime.",
                "Give two of --start, --end and --duration.",
            )
        plan.is_collected |= any(
            text not in self._sample.columns and not is_constant[role] for role, text in given.items()
        )
        # What only looks like a time is an uptime, if a duration is made of it.
        anchors = [
            name
            for role, text in operands.items()
            if role != "duration"
            for name in self._fields_in(role, text)
        ]
        times = {
            name: time
            for name in names
            if (time := self._clock.times.get(name)) and (name in anchors or not time.is_in_doubt)
        }
        self._clock.note(plan, times.values())
        plan.taken.update(names)
        unit = answers.duration_unit or "s"
        if unit not in NANOSECONDS_IN:
            raise UsageError(
                f"--duration-unit {unit} is for a duration that is one field.",
                "Multiply in the expression, as in 'minutes * 60'.",
            )
        if lengths := [name for name in names if name not in times]:
            plan.reading["duration_unit"] = unit
            if not answers.duration_unit and self._sample.is_of(lengths[0], NUMBER_TYPES):
                plan.ask(
                    f'Nothing shows the unit of "{lengths[0]}".',
                    f'"{lengths[0]}" is in seconds',
                    "--duration-unit",
                )
        plan.reading = {**(operands if plan.is_collected else given), **plan.reading}
        plan.identity, plan.running = answers.identity or None, given_running(answers)
        plan.lengths = [] if constant is None else [constant]

    def _events(self, kinds: events.Kinds, *, is_last_resort: bool) -> bool:
        time = self._time()
        pairing = events.best_pairing(self._documents, kinds, time, self._plan.taken, self._answers.identity)
        if not kinds.is_clear:
            turned = kinds._replace(opens=kinds.closes, closes=kinds.opens)
            other = events.best_pairing(
                self._documents, turned, time, self._plan.taken, self._answers.identity
            )
            kinds, pairing = (turned, other) if other.share > pairing.share else (kinds, pairing)
        if not (is_last_resort or events.is_convincing(pairing)):
            return False
        self._use_time(time)
        events.plan_events(self._plan, self._sample, kinds, pairing, self._answers, self._now)
        return True

    def _samples(self) -> bool:
        plan, answers, time = self._plan, self._answers, self._time()
        has_level = any(
            kind_of(name) is not Kind.TOTAL and name not in plan.taken
            for name in self._sample.of_types(NUMBER_TYPES)
        )
        series = (
            find_series(self._documents, time, plan.taken, answers.identity)
            if has_level or answers.lasts
            else None
        )
        if not (series or answers.lasts):
            return False
        plan.identity = series.identity if series else answers.identity or []
        lasts = answers.lasts or format_duration(series.period if series else 0)
        self._use_time(time)
        plan.reading["lasts"], plan.are_samples, plan.lengths = (
            lasts,
            True,
            [parse_duration(lasts, "--lasts")],
        )
        plan.notes.append("Each document is a sample, which holds until the next of the same thing.")
        subject = (
            "each " + " and ".join(f'"{name}"' for name in plan.identity) if plan.identity else "one thing"
        )
        if not answers.lasts:
            doubt = "The documents have no lifetime, but come at regular times."
            plan.ask(
                doubt,
                f"they are samples of {subject}, which hold for {lasts}",
                f"--lasts {lasts}, and --identity",
            )
        elif not series and answers.identity is None:
            plan.ask(
                "No field divides the samples into regular series.",
                "they are samples of one thing",
                "--identity",
            )
        return True

    def _time(self) -> Time:
        times, name = self._clock.times, self._answers.time
        if name:
            self._require_fields("time", [name])
        if name and name not in times:
            raise UsageError(f'--time: "{name}" holds no times.', f"The times are: {self._listed_times()}.")
        if not times:
            raise self._no_lifetime()
        return times[name] if name else self._clock.of_events()[0]

    def _use_time(self, time: Time) -> None:
        plan, seconds = self._plan, time.seconds(self._sample)
        plan.is_collected, plan.reading["time"] = True, as_operand(time.name)
        self._clock.note(plan, [time])
        for other in self._clock.of_events() if not (self._answers.time or schema_of(self._sample)) else ():
            skews = [
                abs(one - two)
                for one, two in zip(seconds, other.seconds(self._sample), strict=True)
                if one and two
            ]
            if skews and statistics.median(skews) > _MOST_SKEW and not is_bookkeeping(other.name):
                doubt = f'The documents have the times "{time.name}" and "{other.name}", which differ.'
                plan.ask(doubt, f'each happened at "{time.name}"', "--time")
                return

    def _fields_in(self, option: str, text: str) -> list[str]:
        try:
            names = field_names(parse(text, flag_of(option)))
        except ProfileError as error:
            hint = did_you_mean(text, self._sample.columns)
            raise UsageError(
                str(error), f"Give a field of {self._documents.name}, or an expression.{hint}"
            ) from None
        self._require_fields(option, names)
        return names

    def _require_fields(self, option: str, names: list[str]) -> None:
        for name in names:
            if name not in self._sample.columns:
                raise UsageError(
                    f'{flag_of(option)}: no sampled document of {self._documents.name} has "{name}".'
                    + did_you_mean(name, self._sample.columns),
                    f"The times are: {self._listed_times()}.",
                )

    def _listed_times(self) -> str:
        return ", ".join(list(self._clock.times)[:_MOST_LISTED]) or "none"

    def _no_lifetime(self) -> OccupancyError:
        if given := self._answers.lifetime:
            flags = " ".join(f"{flag_of(role)} {shlex.quote(name)}" for role, name in given.items())
            return UsageError(
                f"the documents have no lifetime with {flags}.", f"The times are: {self._listed_times()}."
            )
        cause = "no two fields look like a start and an end, or like one of those and a duration."
        cause += f" The times are: {self._listed_times()}."
        if others := [
            name
            for name in self._sample.columns
            if sounds_like_a_time(name) and name not in self._clock.times
        ]:
            cause += f" These hold no date, and no number since 1970: {', '.join(others[:_MOST_LISTED])}."
        return OccupancyError(
            cause,
            "Give two of --start, --end and --duration, which may be a constant such as 20m. "
            "For events give --opens and --closes, and for samples --lasts.",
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
    written = as_operand if is_collected else str
    settings: dict[str, str | list[str]] = {role: written(name) for role, name in best.roles.items()}
    if fallback:
        settings["start"] = [written(candidate.roles["start"]) for candidate in (best, fallback)]
    if best.duration:
        settings["duration_unit"] = unit = best.duration.stated_unit
        if is_collected:
            settings["duration"] = best.duration.expression(unit)
        if best.wait:
            settings["start"] = f"{settings['start']} + {best.wait.expression(unit)}"
    return settings


def _flags_for(candidate: Candidate) -> str:
    roles = candidate.roles
    if candidate.duration and candidate.duration.less:
        roles["duration"] = candidate.duration.expression(candidate.duration.unit)
    if candidate.wait:
        roles["start"] = f"{as_operand(roles['start'])} + {as_operand(candidate.wait.name)}"
    return " ".join(f"{flag_of(role)} {shlex.quote(name)}" for role, name in roles.items())


def _described(candidate: Candidate) -> str:
    verbs = {"start": "starts at", "end": "ends at", "duration": "lasts"}
    parts = {role: f'{verbs[role]} "{name}"' for role, name in candidate.roles.items()}
    if candidate.wait:
        parts["start"] += f' plus "{candidate.wait.name}"'
    if candidate.duration and candidate.duration.less:
        parts["duration"] += f' less "{candidate.duration.less}"'
    return f"a record {' and '.join(parts.values())}"
