"""How and when a job's latest run ended.

A job's ad keeps much from its earlier runs: an evicted run can carry the ExitCode of the run before it.
So an attribute counts only where a time shows that it belongs to this run.
"""

from etl.sources.htcondor.ads import Ad, flag, instant, lowered, number

ATTRIBUTES = (
    *(
        "JobStatus",
        "LastJobStatus",
        "EnteredCurrentStatus",
        "ServerTime",
        "ShadowBday",
        "LastJobLeaseRenewal",
    ),
    *("EpochWriteDate", "CompletionDate", "LastVacateTime", "LastRemoteWallClockTime"),
    *("ExitCode", "ExitBySignal", "JobSuccessExitCode", "VacateReasonCode", "ToE"),
)

# JobStatus
_IDLE, _REMOVED, _COMPLETED, _HELD = 1, 3, 4, 5
HOLDS_A_SLOT = (2, 6, 7)
"""Running, transferring output, and suspended."""

# VacateReasonCode. Below the first are the reasons for a hold, and 0, which 23.9 gives a hold or a removal.
_FIRST_EVICTION_CODE = 1000
_JOB_REMOVED_CODE = 1023
# HowCode in ToE, the "ticket of execution"
_OF_ITS_OWN_ACCORD = 0


def record_kind(ad: Ad) -> str:
    if instant(ad, "epochwritedate"):
        return "epoch"
    is_gone = number(ad, "jobstatus") in (_REMOVED, _COMPLETED) and "servertime" not in ad
    return "history" if is_gone else "queue"


def status(ad: Ad, record: str, start: int) -> str:
    # An epoch's JobStatus is always "running".
    job_status = None if record == "epoch" else number(ad, "jobstatus")
    if job_status in HOLDS_A_SLOT:
        return "running"
    is_vacated = (instant(ad, "lastvacatetime") or 0) > start
    code = number(ad, "vacatereasoncode")
    if job_status == _COMPLETED or (not is_vacated and _has_exited(ad, start, code)):
        return "finished" if _has_succeeded(ad) else "failed"
    if code is not None:
        return "removed" if code < _FIRST_EVICTION_CODE or code == _JOB_REMOVED_CODE else "evicted"
    was_stopped = job_status in (_REMOVED, _HELD) and number(ad, "lastjobstatus") != _IDLE
    return "removed" if was_stopped else "evicted"


def end(ad: Ad, start: int, *, is_running: bool) -> int:
    changed = instant(ad, "enteredcurrentstatus")
    if is_running:
        return max(start, instant(ad, "servertime", "lastjobleaserenewal") or changed or start)
    if written := instant(ad, "epochwritedate"):
        return max(start, written)
    for name in ("completiondate", "lastvacatetime"):
        if (moment := instant(ad, name) or 0) > start:
            return moment
    # The status may have changed again long after the run, as when a held job is removed.
    # Until the shadow is gone, though, the wall clock time is that of the run before.
    seconds = None if instant(ad, "shadowbday") else number(ad, "lastremotewallclocktime")
    ends = [moment for moment in (changed, None if seconds is None else start + int(seconds)) if moment]
    return max(start, min(ends, default=start))


def _has_exited(ad: Ad, start: int, vacate_code: float | None) -> bool:
    if isinstance(ticket := ad.get("toe"), dict):
        ticket = lowered(ticket)
        is_this_run = number(ad, "numshadowstarts") == 1 or (instant(ticket, "when") or 0) > start
        return is_this_run and number(ticket, "howcode") == _OF_ITS_OWN_ACCORD
    return vacate_code is None and (ad.get("exitcode") is not None or flag(ad, "exitbysignal"))


def _has_succeeded(ad: Ad) -> bool:
    code = ad.get("exitcode")
    # Windows has negative exit codes.
    code = code if type(code) is int else number(ad, "exitcode")
    return not flag(ad, "exitbysignal") and code in (None, number(ad, "jobsuccessexitcode") or 0)
