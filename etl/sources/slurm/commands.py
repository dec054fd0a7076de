"""This module asks Slurm's client commands. No argument passes through a shell."""

import os
import pwd
import secrets
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from etl.errors import OccupancyError
from etl.log import log
from etl.sources.slurm import values
from etl.sources.slurm.record import Layout, Record
from etl.sources.slurm.run import Run, group_runs
from etl.timetext import format_duration, format_instant

SPAN_COLUMNS = (
    "JobID,Cluster,User,Account,Partition,QOS,NodeList,NNodes,NCPUS,NTasks,State,Submit,Eligible,Start,End,"
    "Timelimit,ElapsedRaw,Suspended,TotalCPU,ReqMem,ReqTRES,AllocTRES,MaxRSS,TRESUsageInTot"
)
REPORT_COLUMNS = (
    f"{SPAN_COLUMNS},JobIDRaw,JobName,Comment,ExitCode,UserCPU,SystemCPU,MaxRSSNode,TRESUsageOutTot"
)
_LIVE_COLUMNS = "JobID,NTasks,MaxRSS,MaxRSSNode,TRESUsageInTot,TRESUsageOutTot"
_QUEUE_COLUMNS = (
    "JobArrayID,JobID,Name,Comment,UserName,Account,Partition,NodeList,NumCPUs,NumTasks,State,Reason,"
    "Dependency,SubmitTime,StartTime,EndTime,TimeLimit,TimeUsed,tres-alloc"
)
_EVENT_COLUMNS = "Cluster,NodeName,Start,End,StateRaw,TRES"
# No zone and no shortened task list, whatever the user's own settings are.
_ENVIRONMENT = {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC", "SLURM_BITSTR_LEN": "0"}
_LONGEST_COMPLAINT = 600


class SlurmError(OccupancyError):
    pass


class DeniedError(SlurmError):
    """PrivateData keeps this user from what was asked for."""


class Event(NamedTuple):
    """An event is a `node`'s downtime or, with none, the cluster's capacity. An open event has no end."""

    cluster: str
    node: str
    start: float
    end: float | None
    resources: values.Tres


@dataclass(frozen=True)
class Slurm:
    timeout: float
    cluster: str | None = None
    timeout_fix: str = "For a slow database, raise --timeout."

    def runs_between(self, after: float, before: float) -> Iterator[Run]:
        """sacct leaves out the steps that lie outside this range, and their share of the job's figures."""
        return self._sacct(SPAN_COLUMNS, "-S", format_instant(after), "-E", format_instant(before))

    def runs_of(self, ids: Iterable[str], columns: str = SPAN_COLUMNS) -> Iterator[Run]:
        return self._sacct(columns, "-j", ",".join(ids))

    def live_steps(self, ids: Iterable[str]) -> list[Record]:
        """Return the running steps. Only root and Slurm's own user get those of other people's jobs."""
        command = ["sstat", "-a", "-n", "-p", "--noconvert", "-j", ",".join(ids), "-o", _LIVE_COLUMNS]
        return list(self._records(command, _LIVE_COLUMNS, "|"))

    def queued(self, number: int) -> list[Record]:
        separator = _new_separator()
        columns = ",".join(f"{name}:{separator}" for name in _QUEUE_COLUMNS.split(","))
        command = ["squeue", *self._selection(), "-a", "-h", "--noconvert", "-t", "all", "-j", str(number)]
        titles = _QUEUE_COLUMNS.replace("JobID", "JobIDRaw")
        try:
            return list(self._records([*command, "-O", columns], titles, separator))
        except SlurmError as error:
            if "Invalid job id" in error.cause:
                return []
            raise

    def node_cpus(self) -> dict[str, int]:
        command = ["sinfo", *self._selection(), "-a", "-h", "-N", "-o", "%N|%c|"]
        return {host: int(cpus) for host, cpus in self._rows(command, 2, "|") if cpus.isdecimal()}

    def clusters(self) -> list[str]:
        return [
            name for (name,) in self._rows(["sacctmgr", "-np", "show", "cluster", "format=Cluster"], 1, "|")
        ]

    def hides_jobs(self) -> bool:
        """Say whether PrivateData keeps other people's jobs from this user, as sacct does without a word."""
        settings = [line.partition("=") for line in self._lines(["sacctmgr", "show", "config"])]
        # slurm.conf comes first, and slurmdbd.conf, which decides, overrides it.
        config = {name.strip(): value.strip() for name, _, value in settings}
        uid = os.geteuid()
        is_slurms_own = uid == 0 or config.get("SlurmUser", "").endswith(f"({uid})")
        if is_slurms_own or "jobs" not in config.get("PrivateData", ""):
            return False
        try:
            user = pwd.getpwuid(uid).pw_name
        except KeyError:
            return True
        levels = self._rows(["sacctmgr", "-np", "show", "user", f"name={user}", "format=AdminLevel"], 1, "|")
        return all(level == "None" for (level,) in levels)

    def events(self, after: float, before: float) -> Iterator[Event]:
        command = ["sacctmgr", "-np", "show", "event", f"format={_EVENT_COLUMNS}"]
        command += [f"start={format_instant(after)}", f"end={format_instant(before)}"]
        command += [f"clusters={self.cluster}"] if self.cluster else []
        for cluster, node, start, end, state, resources in self._rows(command, 6, "|"):
            # A cluster event with a state marks a controller outage, through which the nodes work on.
            if node or state == "0":
                try:
                    ended = float(end) if end.isdecimal() else None
                    yield Event(cluster, node, float(start), ended, values.tres(resources) or values.Tres())
                except ValueError as error:
                    raise SlurmError(f"cannot read an event that sacctmgr printed: {error}.") from None

    def _selection(self) -> list[str]:
        return [f"--clusters={self.cluster}"] if self.cluster else []

    def _sacct(self, columns: str, *selection: str) -> Iterator[Run]:
        separator = _new_separator()
        command = ["sacct", *self._selection(), "-a", "-D", "-n", "-p", "--noconvert", *selection]
        return group_runs(
            self._records([*command, f"--delimiter={separator}", "-o", columns], columns, separator)
        )

    def _records(self, command: Sequence[str], columns: str, separator: str) -> Iterator[Record]:
        layout = Layout(columns.split(","))
        for cells in self._rows(command, len(layout.titles), separator):
            try:
                yield layout.read(cells)
            except ValueError as error:
                raise SlurmError(
                    f"cannot read what {command[0]} printed for job {cells[0]}: {error}."
                ) from None

    def _rows(self, command: Sequence[str], width: int, separator: str) -> Iterator[list[str]]:
        """Every cell ends in `separator`, so a line that has too few was broken within a name."""
        pending = ""
        for line in self._lines(command):
            # With --clusters, squeue and sinfo print a heading in spite of -h.
            if not pending and separator not in line:
                continue
            cells = (pending + line).split(separator)
            if len(cells) > width:
                pending = ""
                yield cells[:width]
            else:
                pending += line
        if pending:
            raise SlurmError(f"the output of {command[0]} ends within a record.", "Run it again.")

    def _lines(self, command: Sequence[str]) -> Iterator[str]:
        """The output goes to a file, so that memory stays flat and nothing from a failed command is used."""
        program = command[0]
        log.debug("running %s", " ".join(command))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SACCT_", "SQUEUE_", "SINFO_"))}
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace", newline="\n") as output,
            tempfile.TemporaryFile() as complaints,
        ):
            try:
                code = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=complaints,
                    env=inherited | _ENVIRONMENT,
                    timeout=self.timeout,
                ).returncode
            except subprocess.TimeoutExpired:
                raise SlurmError(
                    f"{program} did not answer within {format_duration(self.timeout)}.",
                    f"Check that Slurm's daemons are up. {self.timeout_fix}",
                ) from None
            except OSError as error:
                raise SlurmError(
                    f"cannot run {program}: {error.strerror}.",
                    "Run this on a host that has Slurm's commands, with their folder in PATH.",
                ) from None
            complaints.seek(0)
            complaint = complaints.read(_LONGEST_COMPLAINT).decode(errors="replace").strip()
            # Some versions exit 0 after they lose the database.
            if code or (program.startswith("sacct") and _is_about_database(complaint)):
                raise _failure(program, code, complaint)
            if complaint:
                log.debug("%s", complaint)
            output.seek(0)
            yield from output


def _new_separator() -> str:
    """Return a separator that no job's name or comment holds, even on purpose."""
    return f"|{secrets.token_hex(6)}|"


def _is_about_database(complaint: str) -> bool:
    return any(words in complaint for words in ("talking to the database", "open persistent connection"))


def _failure(program: str, code: int, complaint: str) -> SlurmError:
    if _is_about_database(complaint):
        return SlurmError(
            f"{program} cannot reach Slurm's accounting database:\n{complaint}",
            "Check that slurmdbd is running.",
        )
    if "permission denied" in complaint and program == "sacctmgr":
        return DeniedError(f"sacctmgr refuses this user: {complaint}", "Run this as a Slurm operator.")
    fix = ""
    if "accounting storage is disabled" in complaint or "supported accounting_storage" in complaint:
        fix = "This needs Slurm's accounting: set AccountingStorageType=accounting_storage/slurmdbd."
    elif "Too wide of a date range" in complaint:
        fix = (
            "Shorten --slice to the MaxQueryTimeRange in `sacctmgr show config`, or run this as an operator."
        )
    elif "contact slurm controller" in complaint:
        fix = "Check that slurmctld is running."
    return SlurmError(f"{program} failed (exit {code}): {complaint or 'it gave no reason.'}", fix)
