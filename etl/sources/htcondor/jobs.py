"""These functions say who a job is, which its runs and its waits have in common."""

from etl.sources.htcondor.ads import Ad, UnusableAdError, instant, number, text
from etl.sources.htcondor.doubts import lacking

ATTRIBUTES = (
    *("GlobalJobId", "ClusterId", "ProcId", "QDate", "JobUniverse", "EpochAdType"),
    *("Owner", "AcctGroup", "AccountingGroup"),
    *("JobLastStartDate", "JobMaterializeDate", "ReleaseReason", "LastHoldReasonCode"),
)
SLOTLESS_UNIVERSES = (7, 9, 12)
"""Scheduler, grid and local jobs have these values of JobUniverse, and take no slot of the pool."""

# LastHoldReasonCode of the moment for which a job is held while its input is copied to the schedd.
_SPOOLING_INPUT = 16


def is_side_record(ad: Ad) -> bool:
    """Say whether it is a record of a file transfer or the like, which an epoch history also holds."""
    return (text(ad, "epochadtype") or "epoch").lower() != "epoch"


def takes_a_slot(ad: Ad) -> bool:
    return number(ad, "jobuniverse") not in SLOTLESS_UNIVERSES


def job_id(ad: Ad) -> str:
    if job := text(ad, "globaljobid"):
        return job
    if cluster := text(ad, "clusterid"):
        return f"#{cluster}.{text(ad, 'procid') or 0}#{text(ad, 'qdate') or ''}"
    raise UnusableAdError(lacking("GlobalJobId"))


def schedd_of(job: str) -> str | None:
    return job.partition("#")[0] or None


def account(ad: Ad) -> str | None:
    """Return the accounting group, or else the owner."""
    if group := text(ad, "acctgroup"):
        return group
    if group_and_user := text(ad, "accountinggroup"):
        return group_and_user.rpartition(".")[0] or group_and_user
    return text(ad, "owner")


def was_held(ad: Ad) -> bool:
    """Say whether the job was ever held and released, which leaves no time behind in its ad."""
    return bool(text(ad, "releasereason")) and number(ad, "lastholdreasoncode") != _SPOOLING_INPUT


def first_idle(ad: Ad) -> int | None:
    """Return when the job began to wait for its first run, if the ad tells."""
    return None if was_held(ad) else instant(ad, "jobmaterializedate", "qdate")


def idle_again(ad: Ad, start: int) -> int | None:
    """Return when the job began to wait for a later run, which began at `start`, if the ad tells."""
    previous, vacated = instant(ad, "joblaststartdate"), instant(ad, "lastvacatetime") or 0
    return vacated if previous and previous < vacated <= start and not was_held(ad) else None
