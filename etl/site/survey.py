"""A survey finds what a new site has: schedulers on this host, records in the cluster, and a zone."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from etl.cluster.connection import Connection
from etl.errors import MissingExtraError, OccupancyError, UsageError
from etl.records.families import find_families
from etl.sources.slurm.commands import Slurm
from etl.zones import parse_zone

SPANS = "spans-accounting"
_MARKS = {
    SPANS: ("start", "end", "source", "pool", "claimed.total.Cpus"),
    "jobcomp-accounting": ("@start", "@end", "jobid", "total_cpus"),
    "adstash-accounting": ("GlobalJobId", "JobStatus", "QDate", "RecordTime"),
    "glidein": ("DaemonStartTime", "LastHeardFrom", "TotalCpus"),
}
_TEXTFILE_FOLDERS = (
    "/var/lib/prometheus/node-exporter",
    "/var/lib/node_exporter/textfile_collector",
    "/var/lib/node_exporter",
)
_SECONDS_FOR_SLURM = 20


@dataclass
class Survey:
    indices: dict[str, list[str]]
    """These are by the profile that reads them."""
    zone: str | None = None
    metrics_folder: Path | None = None
    schedulers: dict[str, str] = field(default_factory=dict)
    """Each kind that answered has a sentence about it here."""
    troubles: dict[str, str] = field(default_factory=dict)
    """Each kind that is installed, and did not answer, has the reason here."""


def survey(connection: Connection, prefix: str) -> Survey:
    folders = (Path(folder) for folder in _TEXTFILE_FOLDERS if os.access(folder, os.W_OK))
    indices = find_families(connection.open(f"{prefix}*", "--prefix"), _MARKS)
    found = Survey(indices, _zone(), next(folders, None))
    for kind, look in (("slurm", _slurm), ("htcondor", _htcondor)):
        try:
            if sentence := look():
                found.schedulers[kind] = sentence
        except OccupancyError as error:
            found.troubles[kind] = str(error)
    return found


def _slurm() -> str | None:
    if not shutil.which("sacct"):
        return None
    clusters = Slurm(_SECONDS_FOR_SLURM, timeout_fix="").clusters()
    sentence = (
        f"Slurm's accounting answers on this host, and knows: {', '.join(clusters) or 'no cluster yet'}."
    )
    if len(clusters) > 1:
        return f"{sentence}\nThis reads the local one. For each other, add a [[collect]] with its `cluster`."
    return sentence


def _htcondor() -> str | None:
    # Without a configuration, merely importing the bindings prints a complaint.
    is_installed = shutil.which("condor_status")
    if not (is_installed or os.environ.get("CONDOR_CONFIG") or Path("/etc/condor/condor_config").exists()):
        return None
    try:
        from etl.sources.htcondor.pool import Collector

        collector = Collector(None, "GLIDEIN_Site")
    except (MissingExtraError, UsageError):
        if is_installed:
            raise
        return None
    return f"HTCondor's collector answers on this host. Access points: {len(collector.schedds([]))}."


def _zone() -> str | None:
    name = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
    try:
        return str(parse_zone(name.removeprefix(":").rpartition("zoneinfo/")[2].removeprefix("Etc/")))
    except UsageError:
        return None
