"""A planner decides whether documents are lifetimes, events or samples, and asks what they leave open."""

import shlex
import statistics
from dataclasses import replace

from etl.drafting import events
from etl.drafting.amounts import kind_of
from etl.drafting.answers import Answers
from etl.drafting.choosing import plan_lifetimes
from etl.drafting.lifetimes import Candidate, rank_candidates
from etl.drafting.openness import given_running
from etl.drafting.plan import Documents, Plan
from etl.drafting.roles import NAMED, fit, is_bookkeeping, sounds_like_a_time
from etl.drafting.schemas import known, schema_of
from etl.drafting.series import find_series
from etl.drafting.times import Clock, Time
from etl.drafting.words import as_operand
from etl.errors import OccupancyError, UsageError
from etl.fields import NUMBER_TYPES
from etl.metric import Kind
from etl.options import flag_of
from etl.profile.expression import ProfileError, field_names
from etl.profile.lifetime import NANOSECONDS_IN, constant_seconds
from etl.profile.parser import parse
from etl.sources.records.spelling import is_unclear_duration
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
            is_collected=is_collected,
            taken={*self._clock.times, *self._clock.days, *self._clock.counters, *known().units},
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
        candidates[0] = replace(best, is_named=False) if kinds and kinds.is_clear else best
        plan_lifetimes(self._plan, self._documents, self._clock, candidates, self._answers, self._now)

    def _dictated(self) -> None:
        """Take a lifetime that has an expression or a constant as it was given."""
        plan, answers, given = self._plan, self._answers, self._answers.lifetime
        constant = constant_seconds(given.get("duration", ""))
        operands = {role: self._operand(text) for role, text in given.items()}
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
        if lengths := [name for name in names if name not in times and name not in self._clock.days]:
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

    def _operand(self, text: str) -> str:
        if time := self._clock.times.get(text):
            return time.expression
        return as_operand(text) if text in self._sample.columns else text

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
        if not self._answers.opens:
            kinds, pairing = events.with_other_endings(self._documents, kinds, time, pairing)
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
        plan.is_collected, plan.reading["time"] = True, time.expression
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
        for name in self._sample.columns:
            is_meant = fit(name, "duration") >= NAMED or name == self._answers.duration
            if is_meant and (value := next(filter(is_unclear_duration, self._sample.firsts(name)), None)):
                return OccupancyError(
                    f'the duration "{name}" has values such as {value}, which may be hours or minutes.',
                    "Write them as HH:MM:SS.",
                )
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
