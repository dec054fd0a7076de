"""These functions say how and when a job's latest run ended.

A job's ad keeps much from its earlier runs: an evicted run can carry the ExitCode of the run before it.
So an attribute counts only where a time shows that it belongs to this run.
"""

from etl.sources.htcondor.ads import Ad, flag, instant, lowered, number, whole_number

ATTRIBUTES = (
    *("JobStatus", "LastJobStatus", "EnteredCurrentStatus", "ServerTime"),
    *("ShadowBday", "LastJobLeaseRenewal"),
    *("EpochWriteDate", "CompletionDate", "LastVacateTime", "LastRemoteWallClockTime"),
    *("ExitCode", "ExitBySignal", "JobSuccessExitCode", "VacateReasonCode", "VacateReasonSubCode", "ToE"),
)

# JobStatus
IDLE, _RUNNING, _REMOVED, _COMPLETED, _HELD = 1, 2, 3, 4, 5
HOLDS_A_SLOT = (2, 6, 7)
"""These statuses are running, transferring output, and suspended."""

# VacateReasonCode. Below the first are the reasons for a hold, and 0, which 23.9 gives a hold or a removal.
_FIRST_EVICTION_CODE = 1000
_JOB_REMOVED_CODE = 1023
AMBIGUOUS_CODE = 1009
"""The schedd ended the claim. From 24.3 to 25.3, that is also all that a removal or a hold leaves behind."""
# The shadow failed, or lost its machine.
_CUT_OFF_CODES = (1002, 1008)
# VacateReasonSubCode. From 25.2, a reason for a hold with this one or a lower one requeues the job instead.
_REQUEUE_SUBCODE = -1000
# HowCode in ToE, the "ticket of execution", which ads had until 24.8
_OF_ITS_OWN_ACCORD = 0


def record_kind(ad: Ad) -> str:
    if instant(ad, "epochwritedate"):
        return "epoch"
    is_gone = number(ad, "jobstatus") in (_REMOVED, _COMPLETED) and "servertime" not in ad
    return "history" if is_gone else "queue"


def status(ad: Ad, record: str, start: int) -> str:
    # An epoch's JobStatus is always "running".
    job_status = None if record == "epoch" else number(ad, "jobstatus")
    if job_status in HOLDS_A_SLOT and not awaits_its_shadow(ad, start):
        return "running"
    is_vacated = (instant(ad, "lastvacatetime") or 0) > start
    code = number(ad, "vacatereasoncode")
    if job_status == _COMPLETED or (not is_vacated and _has_exited(ad, start, code)):
        return "finished" if _has_succeeded(ad) else "failed"
    if code is not None and code != AMBIGUOUS_CODE:
        is_requeue = (whole_number(ad, "vacatereasonsubcode") or 0) <= _REQUEUE_SUBCODE
        is_hold = code < _FIRST_EVICTION_CODE and not is_requeue
        return "removed" if is_hold or code == _JOB_REMOVED_CODE else "evicted"
    if job_status == IDLE:
        return "removed" if number(ad, "lastjobstatus") == _HELD else "evicted"
    return "removed" if job_status in (_REMOVED, _HELD) and not was_stopped_while_idle(ad) else "evicted"


def implies_a_run(ad: Ad) -> bool:
    """Say whether the job must have run, whatever else its ad lacks."""
    job_status, seconds = number(ad, "jobstatus"), number(ad, "remotewallclocktime")
    if job_status == _COMPLETED and seconds is None:
        # Only a no-op job completes without running, and its ad has a wall clock time of 0.
        return True
    is_active = job_status in HOLDS_A_SLOT and not awaits_its_shadow(ad, 0)
    return is_active or bool(seconds) or record_kind(ad) == "epoch"


def awaits_its_shadow(ad: Ad, start: int) -> bool:
    """Say whether the job is marked as running, but the run after the one at `start` has yet to begin.

    A busy schedd spaces out its starts. Until then, the ad has the start of the run before, or none.
    """
    return (
        (instant(ad, "enteredcurrentstatus") or 0) > start
        and (number(ad, "jobstatus"), number(ad, "lastjobstatus")) == (_RUNNING, IDLE)
        and not instant(ad, "shadowbday", "epochwritedate")
    )


def is_guessed(ad: Ad, status: str) -> bool:
    """Say whether `status` is only a default, because the ad was saved without the attributes that tell."""
    if status == "finished":
        return ad.get("exitcode") is None and ad.get("exitbysignal") is None
    return status == "evicted" and number(ad, "jobstatus", "epochwritedate", "vacatereasoncode") is None


def is_idle(ad: Ad) -> bool:
    return number(ad, "jobstatus") == IDLE and record_kind(ad) != "epoch"


def was_stopped_while_idle(ad: Ad) -> bool:
    """Say whether the job was removed or held while it waited."""
    return number(ad, "jobstatus") in (_REMOVED, _HELD) and number(ad, "lastjobstatus") == IDLE


def has_final_usage(status: str, vacate_code: float | None) -> bool:
    """Say whether the run's machine told what it used. Until it does, an ad has a 0 from its submission."""
    if status == "evicted":
        return vacate_code is not None and vacate_code not in _CUT_OFF_CODES
    return status != "running"


def end(ad: Ad, start: int, *, is_running: bool) -> int | None:
    """Return when the run ended or was last seen running, or None if the ad has no time from `start` on."""
    if is_running:
        seen = instant(ad, "servertime", "lastjobleaserenewal")
        return seen and max(start, seen)
    if written := instant(ad, "epochwritedate"):
        return written if written >= start else None
    stated = [instant(ad, name) or 0 for name in ("completiondate", "lastvacatetime")]
    for moment in stated:
        if moment > start:
            return moment
    # The status may have changed again long after the run, as when a held job is removed.
    # Until the shadow is gone, though, the wall clock time is that of the run before.
    changed = instant(ad, "enteredcurrentstatus")
    seconds = None if instant(ad, "shadowbday") else number(ad, "lastremotewallclocktime")
    ends = [moment for moment in (changed, None if seconds is None else start + int(seconds)) if moment]
    earliest = min(ends, default=max(stated))
    return earliest if earliest >= start else None


def _has_exited(ad: Ad, start: int, vacate_code: float | None) -> bool:
    if isinstance(ticket := ad.get("toe"), dict):
        ticket = lowered(ticket)
        is_this_run = number(ad, "numshadowstarts") == 1 or (instant(ticket, "when") or 0) > start
        return is_this_run and number(ticket, "howcode") == _OF_ITS_OWN_ACCORD
    return vacate_code is None and (ad.get("exitcode") is not None or flag(ad, "exitbysignal"))


def _has_succeeded(ad: Ad) -> bool:
    # Windows has negative exit codes.
    code = whole_number(ad, "exitcode")
    return not flag(ad, "exitbysignal") and code in (None, number(ad, "jobsuccessexitcode") or 0)
