"""Jobs wait. Each stay in the queue as an idle job, before a run or after one, is one span."""

from dataclasses import dataclass

from etl.documents import Json
from etl.sources.findings import Doubt
from etl.sources.htcondor import amounts, doubts, jobs, outcome
from etl.sources.htcondor.ads import SOURCE, Ad, instant, text
from etl.sources.htcondor.runs import Run
from etl.spans import span
from etl.spans.schema import PENDING, STARTED, WAIT, WITHDRAWN


@dataclass(slots=True)
class Wait:
    job: str
    previous_run: int
    """This is the start of the run before, or 0. With the job, it names the wait from pending to started."""
    start: int | None
    """It is None where the ad does not tell, and only an earlier poll can."""
    end: int
    state: str
    levels: amounts.Levels
    account: str | None
    user: str | None
    schedd: str | None
    was_held: bool = False
    doubts: tuple[Doubt, ...] = ()

    @property
    def key(self) -> tuple[str, int]:
        return self.job, self.previous_run

    @property
    def standing(self) -> tuple[bool, int, bool]:
        """Of two accounts of one wait, the one that stands higher is kept."""
        return _standing(self.state, self.end)

    def start_from(self, seen: "Wait | None", previous: Run | None) -> int | None:
        """Return when it began, by what is stored of it, or else by the end of the run before it."""
        # A withdrawn wait that has gone on was released from a hold, at a time that no poll saw.
        if seen and (seen.state != WITHDRAWN or seen.standing == self.standing or not self.was_held):
            return seen.start
        return previous.end if previous and not self.was_held else None

    def span(self, pool: str, start: int) -> span.Span:
        labels = {
            WAIT: self.state,
            "job": self.job,
            "after_run": str(self.previous_run),
            "user": self.user,
            "schedd": self.schedd,
        }
        return span.Span(
            SOURCE,
            pool,
            f"wait {self.job} {self.previous_run}",
            min(start, self.end),
            self.end,
            span.waiting(self.levels),
            span.slot_type(self.levels["GPUs"]),
            account=self.account,
            labels={name: value for name, value in labels.items() if value},
        )


def read_waits(ad: Ad, job: str, run: Run | None, schedd: str | None) -> list[Wait]:
    """Return the waits before the job's first run and its latest `run`, and one that no run has ended."""
    was_held, submitted = jobs.was_held(ad), jobs.first_idle(ad)
    asked = amounts.requested(ad)
    levels = amounts.of_whole_job(ad, asked)
    flaws = tuple(doubts.NO_REQUEST[resource] for resource in amounts.unknown(ad, asked))
    owners = jobs.account(ad), text(ad, "owner"), schedd or jobs.schedd_of(job)

    def wait(previous_run: int, start: int | None, end: int, state: str) -> Wait:
        return Wait(job, previous_run, start, end, state, levels, *owners, was_held, flaws)

    found = []
    if run and (first_start := instant(ad, "jobstartdate") or (run.start if run.shadow <= 1 else None)):
        found.append(wait(0, submitted, first_start, STARTED))
    if run and (previous := instant(ad, "joblaststartdate")) and previous < run.start:
        found.append(wait(previous, jobs.idle_again(ad, run.start), run.start, STARTED))
    if changed := instant(ad, "enteredcurrentstatus"):
        latest = run.start if run else 0
        seen = max(changed, instant(ad, "servertime") or 0)
        if outcome.is_idle(ad):
            found.append(wait(latest, changed, seen, PENDING))
        elif outcome.awaits_its_shadow(ad, latest):
            found.append(wait(latest, None if run else submitted, seen, PENDING))
        elif outcome.was_stopped_while_idle(ad):
            found.append(wait(latest, None if run else submitted, changed, WITHDRAWN))
    return found


def better_account(stored: Json, fresh: Json) -> Json | None:
    """A job that is held and released waits again, so a pending wait can follow a withdrawn one."""
    old, new = (_standing(document[WAIT], span.time_of(document, "end")) for document in (stored, fresh))
    return fresh if new >= old else None


def _standing(state: str, end: float) -> tuple[bool, int, bool]:
    return state == STARTED, int(end), state != PENDING
