"""What jobs claimed. Each run of a job is one span."""

import re
from dataclasses import dataclass

from etl.sources.htcondor import outcome
from etl.sources.htcondor.ads import SOURCE, Ad, UnusableAdError, instant, number, text
from etl.sources.htcondor.machines import startd_name
from etl.spans import span

_ATTRIBUTES = (
    *("GlobalJobId", "ClusterId", "ProcId", "QDate", "JobUniverse", "MaxHosts", "EpochAdType"),
    *("JobCurrentStartDate", "JobCurrentStartExecutingDate", "JobStartDate", "NumShadowStarts"),
    *("CpusProvisioned", "MemoryProvisioned", "DiskProvisioned", "GPUsProvisioned", "AssignedGPUs"),
    *("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs", "RemoteUserCpu", "RemoteSysCpu"),
    *("RemoteHost", "LastRemoteHost", "PublicClaimId", "LastPublicClaimId"),
    *("Owner", "AcctGroup", "AccountingGroup"),
    *outcome.ATTRIBUTES,
)
LOST = "lost"
"""The `record` of a run that left the queue and is in no history."""

# JobUniverse. Scheduler, grid and local jobs take no slot of the pool.
SLOTLESS_UNIVERSES = (7, 9, 12)
_PARALLEL_UNIVERSE = 11
_STARTD_BIRTH = re.compile(r">#(\d{1,11})#")
_TRUST = {"epoch": 4, "history": 3, "queue": 3, LOST: 0}
_UNEXPLAINED_EPOCH_TRUST = 2


@dataclass(slots=True)
class Run:
    job: str
    start: int
    end: int
    status: str
    record: str
    """What told of it: epoch, history, queue or lost."""
    shadow: int
    """NumShadowStarts. It is no part of the identity, because it also grows when a schedd reconnects."""
    levels: dict[str, float | None]
    used_cpus: float | None
    slot_type: str
    site: str | None
    account: str | None
    user: str | None
    schedd: str | None
    host: str | None
    vacate_code: str | None = None
    startd_birth: int | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.job, self.start

    @property
    def standing(self) -> tuple[int, int, int, bool]:
        """Of two accounts of one run, the one that stands higher is kept."""
        if self.status == "running":
            trust = _TRUST[LOST]
        elif self.record == "epoch" and self.status == "evicted" and self.vacate_code is None:
            # Without the code, only the job's status tells an eviction from a hold or a removal.
            trust = _UNEXPLAINED_EPOCH_TRUST
        else:
            trust = _TRUST.get(self.record, 0)
        return self.shadow, trust, self.end, self.record != "queue"

    def span(self, pool: str) -> span.Span:
        labels = {
            "record": self.record,
            "job": self.job,
            "run": str(self.shadow),
            "user": self.user,
            "schedd": self.schedd,
            "host": self.host,
            "vacate_code": self.vacate_code,
        }
        return span.Span(
            SOURCE,
            pool,
            f"run {self.job} {self.start}",
            self.start,
            self.end,
            span.claimed(self.status, self.levels) | span.used({"Cpus": self.used_cpus}),
            self.slot_type,
            self.site,
            account=self.account,
            labels={name: value for name, value in labels.items() if value},
        )


def attributes(site_attribute: str) -> list[str]:
    return [*_ATTRIBUTES, *site_copies(site_attribute)]


def site_copies(attribute: str) -> tuple[str, ...]:
    """Where a job's ad may hold its machine's `attribute`: by SYSTEM_JOB_MACHINE_ATTRS, or by a $$()."""
    return tuple(
        name.lower()
        for name in (f"MachineAttr{attribute}0", f"MATCH_EXP_JOB_{attribute}", f"MATCH_{attribute}")
    )


def read_run(ad: Ad, site_names: tuple[str, ...], schedd: str | None = None) -> Run | None:
    """The latest run that `ad` tells of, or None if the job never held a slot."""
    is_other_record = (text(ad, "epochadtype") or "epoch").lower() != "epoch"
    if is_other_record or number(ad, "jobuniverse") in SLOTLESS_UNIVERSES:
        return None
    shadow = int(number(ad, "numshadowstarts") or 0)
    start = instant(ad, "jobcurrentstartdate", "shadowbday", "jobcurrentstartexecutingdate")
    if not (start := start or (instant(ad, "jobstartdate") if shadow <= 1 else None)):
        if shadow:
            raise UnusableAdError("JobCurrentStartDate")
        return None
    job, record = _job_id(ad), outcome.record_kind(ad)
    status = outcome.status(ad, record, start)
    end = outcome.end(ad, start, is_running=status == "running")
    levels = _levels(ad)
    slot = text(ad, "remotehost", "lastremotehost")
    code = number(ad, "vacatereasoncode") if status in ("evicted", "removed") else None
    birth = _STARTD_BIRTH.search(str(ad.get("publicclaimid") or ad.get("lastpublicclaimid")))
    user = text(ad, "owner")
    return Run(
        job,
        start,
        end,
        status,
        record,
        shadow,
        levels,
        used_cpus=_used_cpus(ad, end - start),
        slot_type=span.slot_type(levels["GPUs"]),
        site=text(ad, *site_names),
        account=_group(ad) or user,
        user=user,
        schedd=schedd or job.partition("#")[0] or None,
        host=slot and startd_name(slot),
        vacate_code=None if code is None else f"{code:.0f}",
        startd_birth=int(birth[1]) if birth else None,
    )


def _job_id(ad: Ad) -> str:
    if job := text(ad, "globaljobid"):
        return job
    if cluster := text(ad, "clusterid"):
        return f"#{cluster}.{text(ad, 'procid') or 0}#{text(ad, 'qdate') or ''}"
    raise UnusableAdError("GlobalJobId")


def _levels(ad: Ad) -> dict[str, float | None]:
    """What the slot held, which is often more than the job asked for."""
    gpus = number(ad, "gpusprovisioned")
    # Only the second choice, because AssignedGPUs outlives the run that it was set for.
    if gpus is None and text(ad, "assignedgpus"):
        gpus = len(str(ad["assignedgpus"]).replace(",", " ").split())
    levels = {
        "GPUs": number(ad, "requestgpus") if gpus is None else gpus,
        "Cpus": number(ad, "cpusprovisioned", "requestcpus") or 1,
        "Memory": number(ad, "memoryprovisioned", "requestmemory"),
        "Disk": number(ad, "diskprovisioned", "requestdisk"),
    }
    if number(ad, "jobuniverse") == _PARALLEL_UNIVERSE and (slots := number(ad, "maxhosts")):
        return {resource: level and level * slots for resource, level in levels.items()}
    return levels


def _used_cpus(ad: Ad, seconds: int) -> float | None:
    user, system = number(ad, "remoteusercpu"), number(ad, "remotesyscpu")
    if not seconds or (user is None and system is None):
        return None
    return ((user or 0) + (system or 0)) / seconds


def _group(ad: Ad) -> str | None:
    if group := text(ad, "acctgroup"):
        return group
    group_and_user = text(ad, "accountinggroup")
    return group_and_user and (group_and_user.rpartition(".")[0] or group_and_user)
