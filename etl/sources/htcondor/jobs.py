"""Who a job is: what its runs and its waits have in common."""

from etl.sources.htcondor.ads import Ad, UnusableAdError, number, text
from etl.sources.htcondor.doubts import lacking

ATTRIBUTES = (
    *("GlobalJobId", "ClusterId", "ProcId", "QDate", "JobUniverse", "EpochAdType"),
    *("Owner", "AcctGroup", "AccountingGroup"),
)
SLOTLESS_UNIVERSES = (7, 9, 12)
"""JobUniverse of scheduler, grid and local jobs, which take no slot of the pool."""


def is_side_record(ad: Ad) -> bool:
    """Whether it is one of the records of file transfers and the like that an epoch history also holds."""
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
    """The accounting group, or else the owner."""
    if group := text(ad, "acctgroup"):
        return group
    if group_and_user := text(ad, "accountinggroup"):
        return group_and_user.rpartition(".")[0] or group_and_user
    return text(ad, "owner")
