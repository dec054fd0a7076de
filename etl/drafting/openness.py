"""A record with no end may be alive, or its end may be lost. Its age, its state and the names tell which."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from etl.drafting.answers import NO_RUNNING, Answers
from etl.drafting.lifetimes import Span
from etl.drafting.plan import Plan
from etl.drafting.times import DAY
from etl.drafting.words import says
from etl.profile.lifetime import FOREVER
from etl.records.sample import Sample
from etl.timetext import format_duration, format_instant
from etl.window import LONGEST_INTERVAL

_FAR_AHEAD = 8 * 365 * DAY
_NEGLIGIBLE_SHARE = 0.01
_ALIVE = r"open|reopen|new|pending|running|active|progress|waiting|hold|assigned|to ?do|backlog"
_DONE = r"clos|resolv|solved|done|complet|finish|cancel|fail|reject|abort|merged|expired|skipped|error|succe"
RUNNING_FLAGS = f"--running {FOREVER}, a limit such as --running 12h, or --running {NO_RUNNING}"


def longest_plausible(lengths: Sequence[float]) -> int:
    """Return twice the longest, in whole hours."""
    return min(max(1, math.ceil(2 * max(lengths, default=0) / 3600)) * 3600, LONGEST_INTERVAL)


def given_running(answers: Answers) -> str | None:
    return None if (answers.running or "").strip().lower() in ("", NO_RUNNING) else answers.running


def plan_open_records(
    plan: Plan, sample: Sample, spans: list[Span | None], end: str, answers: Answers, now: float
) -> None:
    """Set the plan's lengths and what it does with open records. `end` names their missing field."""
    no_ends = _ends_that_stand_for_none(spans, now)
    if no_ends and "end" in plan.reading and answers.running != NO_RUNNING:
        # A day earlier, in case it is a local time.
        plan.still_open = format_instant(min(no_ends) - DAY)[:10]
    is_open = [bool(span and (span.end is None or span.end in no_ends)) for span in spans]
    closed = (span for span, alive in zip(spans, is_open, strict=True) if span and not alive)
    plan.lengths = [
        span.end - span.start for span in closed if span.end is not None and span.end >= span.start
    ]
    limit = longest_plausible(plan.lengths)
    old = [place for place, span in enumerate(spans) if span and is_open[place] and span.start <= now - limit]
    alive, done = (_share_in_state(sample, old, words) for words in (_ALIVE, _DONE))
    is_long = bool(plan.lengths) and statistics.median(plan.lengths) >= 3600
    are_cases = says(end, "clos|resol[uv]|solved") and (is_long or alive > 0.5 or len(old) > len(spans) / 10)
    count = f'{len(old):,} of the sampled records began long ago and have no "{end}"'
    if answers.running:
        plan.running = given_running(answers)
    elif plan.still_open or are_cases or (alive > 0.9 and limit >= 2 * DAY):
        plan.running = FOREVER
        if done > _NEGLIGIBLE_SHARE or (old and not (plan.still_open or is_long or alive > 0.5)):
            state = ", though the state of some says that they are over" if done else ""
            plan.ask(f"{count}{state}.", "records with no end are still alive", RUNNING_FLAGS)
    elif any(is_open) and not old:
        plan.running = format_duration(limit)
    elif len(old) > _NEGLIGIBLE_SHARE * len(spans) and done < 0.9:
        plan.running = FOREVER if is_long else None
        guess = "are still alive" if is_long else "have lost it, and are skipped"
        plan.ask(f"{count}.", f"records with no end {guess}", RUNNING_FLAGS)
    if not plan.running:
        plan.offered_running = format_duration(limit)


def _ends_that_stand_for_none(spans: list[Span | None], now: float) -> set[float]:
    """Such an end is far ahead, and is shared or is the turn of a year. Any other may be a typing error."""
    far = Counter(span.end for span in spans if span and span.end and span.end > now + _FAR_AHEAD)
    turn = ("12-30", "12-31", "01-01", "01-02")
    return {
        end for end, count in far.items() if count > 1 or end > 2**37 or format_instant(end)[5:10] in turn
    }


def _share_in_state(sample: Sample, places: list[int], words: str) -> float:
    states = [sample.firsts(name) for name in sample.columns if says(name, r"state\b|status|phase")]
    having = [any(says(str(column[place] or ""), words) for column in states) for place in places]
    return statistics.fmean(having) if having else 0
