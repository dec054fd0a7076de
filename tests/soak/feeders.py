"""Each feeder writes a job as its real counterpart does, for one family of profiles."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.cron import CPUS, MIDNIGHT, jobcomp
from tests.support.oracle import stamp


@dataclass
class Job:
    """Times are seconds from MIDNIGHT. A job that is requeued is two of these, with one `number`."""

    id: int
    number: int
    owner: str
    cpus: int
    submitted: int
    start: int
    end: int
    is_requeued: bool = False


@dataclass(frozen=True)
class Feeder:
    document: Callable
    """It takes a job, the time up to which it is known to have run, and a random number from 0 to 1."""
    key: str
    """The job's owner stands under this in the summaries."""
    metric: str
    is_in_place: bool = False
    """A job's document is there from its start, and is updated. Otherwise it comes when the job ends."""
    is_queue: bool = False
    mapping: dict | None = None

    @property
    def repeats_itself(self):
        return not self.is_in_place


def _time(seconds):
    return stamp(MIDNIGHT + seconds)


def _glidein(job, until, chance):
    times = {"DaemonStartTime": _time(job.start), "LastHeardFrom": _time(until)}
    place = {"site": job.owner, "resource": f"{job.owner}-CE", "country": "DE", "institution": "Lab"}
    return times | place | {"TotalCpus": float(job.cpus), "occupancy.total.Cpus": chance}


def _jobcomp(job, until, chance):
    waited = {"@submit": job.submitted, "@eligible": job.submitted, "qos": "normal"}
    state = "REQUEUED" if job.is_requeued else "COMPLETED"
    return jobcomp(job.number, job.start, job.end, job.owner, job.cpus, state=state, **waited)


def _adstash(job, until, chance):
    times = {"QDate": job.submitted, "JobStartDate": job.start, "JobCurrentStartDate": job.start}
    times |= dict.fromkeys(["CompletionDate", "EnteredCurrentStatus", "RecordTime"], job.end)
    facts = {"GlobalJobId": f"ap#{job.id}.0", "Owner": job.owner, "JobStatus": 4, "JobUniverse": 5}
    amounts = {"RequestCpus": job.cpus, "CpusProvisioned": job.cpus, "RemoteUserCpu": job.end - job.start}
    return {name: MIDNIGHT + time for name, time in times.items()} | facts | amounts


def _span(job, until, chance):
    status = "finished" if until == job.end else "running"
    amounts = {
        CPUS: float(job.cpus),
        f"claimed.{status}.Cpus": float(job.cpus),
        "used.Cpus": job.cpus * chance,
    }
    keys = {"source": "slurm", "pool": "lab", "account": job.owner, "user": job.owner, "slot_type": "CPU"}
    return {"start": _time(job.start), "end": _time(until)} | keys | amounts


def _waiting_span(job, until, chance):
    keys = {"source": "slurm", "pool": "lab", "account": job.owner, "user": job.owner, "slot_type": "CPU"}
    wait = {"wait": "started" if until == job.end else "pending", "waiting.Cpus": float(job.cpus)}
    return {"start": _time(job.start), "end": _time(until)} | keys | wait


def _session(job, until, chance):
    return {
        "start": _time(job.start),
        "end": _time(until),
        "user": job.owner,
        "cpus": job.cpus,
        "bytes": 4096,
    }


_GLIDEIN = {"occupancy.total.Cpus": {"type": "double"}}
FEEDERS = {
    "glidein": Feeder(_glidein, "site", "offered.Cpus", is_in_place=True, mapping=_GLIDEIN),
    "jobcomp": Feeder(_jobcomp, "user", CPUS),
    "jobcomp-queue": Feeder(_jobcomp, "user", "waiting.Cpus", is_queue=True),
    "jobcomp-accounting": Feeder(_jobcomp, "user", CPUS),
    "adstash": Feeder(_adstash, "user", CPUS),
    "adstash-queue": Feeder(_adstash, "user", "waiting.Cpus", is_queue=True),
    "adstash-accounting": Feeder(_adstash, "user", CPUS),
    "spans": Feeder(_span, "account", CPUS, is_in_place=True),
    "spans-by-user": Feeder(_span, "user", CPUS, is_in_place=True),
    "spans-queue": Feeder(_waiting_span, "user", "waiting.Cpus", is_in_place=True),
    "spans-accounting": Feeder(_span, "user", CPUS, is_in_place=True),
    "drafted": Feeder(_session, "user", "claimed.Cpus", is_in_place=True),
}
