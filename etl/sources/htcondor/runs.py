"""Jobs claim capacity. Each run of a job is one span."""

import re
from dataclasses import dataclass

from etl.sources.findings import Doubt
from etl.sources.htcondor import amounts, doubts, jobs, outcome
from etl.sources.htcondor.ads import SOURCE, Ad, UnusableAdError, instant, number, text
from etl.sources.htcondor.machines import startd_name
from etl.spans import span
from etl.spans.schema import BILLING, WAITED

_ATTRIBUTES = (
    *("JobCurrentStartDate", "JobCurrentStartExecutingDate", "JobStartDate", "NumShadowStarts"),
    *("RemoteHost", "LastRemoteHost", "PublicClaimId", "LastPublicClaimId", "RemoteWallClockTime"),
    *jobs.ATTRIBUTES,
    *amounts.ATTRIBUTES,
    *outcome.ATTRIBUTES,
)
LOST = "lost"
"""This is the `record` of a run that left the queue and is in no history."""

_GPU_TYPES = ("machineattrgpus_devicename0", "machineattrcudadevicename0")
_STARTD_BIRTH = re.compile(r">#(\d{1,11})#")
_TRUST = {"epoch": 4, "history": 3, "queue": 3, LOST: 0}
_UNEXPLAINED_EPOCH_TRUST = 2
_UNEXPLAINING_CODES = (None, str(outcome.AMBIGUOUS_CODE))
# A schedd that crashes forgets up to an hour of a job's wall clock time, and clocks get set.
_CLOCK_SLACK_SECONDS = 3600
# HTCondor lets a job use idle cores, so only far more than was claimed, and not in a blink, is doubted.
_CREDIBLE_OVERUSE = 4
_CPU_SLACK_SECONDS = 600


@dataclass(slots=True)
class Run:
    job: str
    start: int
    end: int
    status: str
    record: str
    """This says what told of it: epoch, history, queue or lost."""
    shadow: int
    """This is NumShadowStarts. It also grows when a schedd reconnects, so is no part of the identity."""
    levels: amounts.Levels
    used_cpus: float | None
    slot_type: str
    site: str | None
    account: str | None
    user: str | None
    schedd: str | None
    host: str | None
    vacate_code: str | None = None
    startd_birth: int | None = None
    doubts: tuple[Doubt, ...] = ()
    billing: float | None = None
    gpu_type: str | None = None
    waited: float | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.job, self.start

    @property
    def is_unexplained(self) -> bool:
        """Say whether it was stopped, and only the job's status tells an eviction from a hold or removal."""
        return self.status in ("evicted", "removed") and self.vacate_code in _UNEXPLAINING_CODES

    @property
    def standing(self) -> tuple[int, int, int, bool]:
        """This ranks the accounts of one run: by its shadow, by how much each can tell, and by its end."""
        if self.status == "running":
            trust = _TRUST[LOST]
        elif self.record == "epoch" and self.is_unexplained:
            trust = _UNEXPLAINED_EPOCH_TRUST
        else:
            trust = _TRUST.get(self.record, 0)
        return self.shadow, trust, self.end, self.record != "queue"

    def replaces(self, known: "Run") -> bool:
        """Say whether this account of a run is at least as good as one that is `known`."""
        if known._was_seen_sooner_than(self):
            return False
        return self.standing >= known.standing or self._was_seen_sooner_than(known)

    def _was_seen_sooner_than(self, later: "Run") -> bool:
        """Say whether the queue explained this stop, before the job's status moved on and misled `later`."""
        is_same_stop = self.is_unexplained and later.is_unexplained and self.shadow == later.shadow
        return is_same_stop and self.record == "queue" and self.status != later.status

    def span(self, pool: str) -> span.Span:
        labels = {
            "record": self.record,
            "job": self.job,
            "run": str(self.shadow),
            "user": self.user,
            "schedd": self.schedd,
            "host": self.host,
            "vacate_code": self.vacate_code,
            "gpu_type": self.gpu_type,
        }
        claimed = span.claimed(self.status, self.levels | {BILLING: self.billing})
        return span.Span(
            SOURCE,
            pool,
            f"run {self.job} {self.start}",
            self.start,
            self.end,
            claimed | span.used({"Cpus": self.used_cpus}) | span.details({WAITED: self.waited}),
            self.slot_type,
            self.site,
            account=self.account,
            labels={name: value for name, value in labels.items() if value},
        )


def attributes(site_attribute: str) -> list[str]:
    return [*_ATTRIBUTES, *site_copies(site_attribute), *_GPU_TYPES]


def site_copies(attribute: str) -> tuple[str, ...]:
    """Name where a job's ad may hold its machine's `attribute`: by SYSTEM_JOB_MACHINE_ATTRS, or a $$()."""
    return tuple(
        name.lower()
        for name in (f"MachineAttr{attribute}0", f"MATCH_EXP_JOB_{attribute}", f"MATCH_{attribute}")
    )


def read_run(ad: Ad, job: str, site_names: tuple[str, ...], schedd: str | None = None) -> Run | None:
    """Return the latest run that `ad` tells of, or None if the job never started."""
    shadow = int(number(ad, "numshadowstarts") or 0)
    if not (start := _start(ad, shadow)):
        return None
    record = outcome.record_kind(ad)
    status = outcome.status(ad, record, start)
    end = outcome.end(ad, start, is_running=status == "running")
    seconds = end - start if end else 0
    code = number(ad, "vacatereasoncode") if status in ("evicted", "removed") else None
    held = amounts.held(ad)
    levels = amounts.of_whole_job(ad, held)
    cpu_seconds = amounts.cpu_seconds(ad)
    if not seconds or not (cpu_seconds or outcome.has_final_usage(status, code)):
        cpu_seconds = None

    found = [doubts.NO_AMOUNT[resource] for resource in amounts.unknown(ad, held)]
    if outcome.is_guessed(ad, status):
        found.append(doubts.NO_OUTCOME)
    if end is None:
        found.append(doubts.NO_END)
    elif record == "history" and _wall_clock_disagrees(ad, seconds, shadow):
        found.append(doubts.WALL_CLOCK_DISAGREES)
    if (cpu_seconds or 0) > _CREDIBLE_OVERUSE * (levels["Cpus"] or 0) * seconds + _CPU_SLACK_SECONDS:
        found.append(doubts.IMPOSSIBLE_CPU_TIME)

    is_first = start == instant(ad, "jobstartdate") or shadow <= 1
    idle_since = jobs.first_idle(ad) if is_first else jobs.idle_again(ad, start)
    slot = text(ad, "remotehost", "lastremotehost")
    birth = _STARTD_BIRTH.search(str(ad.get("publicclaimid") or ad.get("lastpublicclaimid")))
    return Run(
        job,
        start,
        start + seconds,
        status,
        record,
        shadow,
        levels,
        used_cpus=None if cpu_seconds is None else cpu_seconds / seconds,
        slot_type=span.slot_type(levels["GPUs"]),
        site=text(ad, *site_names),
        account=jobs.account(ad),
        user=text(ad, "owner"),
        schedd=schedd or jobs.schedd_of(job),
        host=slot and startd_name(slot),
        vacate_code=None if code is None else f"{code:.0f}",
        startd_birth=int(birth[1]) if birth else None,
        doubts=tuple(found),
        billing=amounts.billing(ad),
        gpu_type=text(ad, *_GPU_TYPES) if levels["GPUs"] else None,
        waited=idle_since and max(0, start - idle_since),
    )


def _start(ad: Ad, shadow: int) -> int | None:
    start = instant(ad, "jobcurrentstartdate", "shadowbday", "jobcurrentstartexecutingdate")
    if not (start := start or (instant(ad, "jobstartdate") if shadow <= 1 else None)):
        if shadow or outcome.implies_a_run(ad):
            raise UnusableAdError(doubts.lacking("JobCurrentStartDate"))
        return None
    if start < (instant(ad, "qdate") or 0) - _CLOCK_SLACK_SECONDS:
        raise UnusableAdError(doubts.STARTS_BEFORE_SUBMISSION)
    return start


def _wall_clock_disagrees(ad: Ad, seconds: int, shadow: int) -> bool:
    """RemoteWallClockTime adds up all of a job's runs, so it can be too long only for a job that ran once."""
    if not (total := number(ad, "remotewallclocktime")):
        return False
    return (abs(seconds - total) if shadow == 1 else seconds - total) > _CLOCK_SLACK_SECONDS
