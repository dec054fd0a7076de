"""Slurm's commands, replayed from captured or made-up rows."""

import io
import json
import os
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from etl.sources.findings import Findings
from etl.sources.slurm import doubts
from etl.sources.slurm.conversion import Conversion
from etl.sources.slurm.form import parse_form
from etl.sources.slurm.saved import read_saved, spans_of

CASES = Path(__file__).parent / "cases"
CAPTURES = Path(__file__).parent / "captures"
VERSIONS = ["22.05", "24.11"]
T0 = 1_700_000_000 // 86400 * 86400
"""A midnight."""
HOUR, DAY = 3600, 86400
LABELS = [
    *("Job ID", "Name", "User", "Partition", "Nodes", "Number of Nodes", "Cores", "Number of Tasks", "State"),
    *(
        "Submit",
        "Start",
        "End",
        "Reserved walltime",
        "Used walltime",
        "Used CPU time",
        "% User (Computation)",
    ),
    *("% System (I/O)", "Mem reserved", "Max Mem (Node/step)", "Full Max Mem usage", "Total Disk Read"),
    "Total Disk Write",
]


class Replay:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for program in ("sacct", "sstat", "squeue", "sinfo", "sacctmgr"):
            self.replace(program, (Path(__file__).parent / "replay.py").read_text())
        self.tables = {}
        self.set(sacct=[], sstat=[], squeue=[], sinfo=[], events=[], failures=[])
        self.settings = folder / "jobinfo.toml"
        self.settings.touch()
        self.env = {"PATH": str(folder), "TZ": "UTC", "OCCUPANCY_JOBINFO_CONFIG": str(self.settings)}

    def set(self, **tables):
        for name, rows in tables.items():
            self.tables[name] = [{key.lower(): str(value) for key, value in row.items()} for row in rows]
        (self.folder / "tables.json").write_text(json.dumps(self.tables))

    def replace(self, program, source):
        (self.folder / program).write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{source}")
        (self.folder / program).chmod(0o755)

    def calls(self, program):
        path = self.folder / "calls.jsonl"
        lines = path.read_text().splitlines() if path.exists() else []
        return [call for call in map(json.loads, lines) if call[0] == program]

    def load_capture(self, version):
        _, *lines = (CAPTURES / version / "squeue.psv").read_text().splitlines()
        sacct = captured(version, "sacct-D-epoch-noconvert.psv")
        jobs = {row["JobID"]: row for row in sacct}
        queue = []
        for line in lines:
            id, raw, state, user, account, cpus, _, limit, _, dependency, reason, name = line.split("|")
            queue.append(
                {
                    "JobID": id,
                    "JobIDRaw": raw,
                    "State": state,
                    "UserName": user,
                    "Account": account,
                    "Name": name,
                }
                | {
                    "NumCPUs": cpus,
                    "TimeLimit": limit,
                    "Dependency": dependency,
                    "Reason": reason.strip("()"),
                }
                | {"SubmitTime": jobs[id]["Submit"], "tres-alloc": jobs[id]["ReqTRES"]}
            )
        self.set(sacct=sacct, squeue=queue, sstat=captured(version, "sstat-4.psv"))


@dataclass
class Converted:
    spans: list
    findings: Findings

    @property
    def unreadable(self):
        return self.findings.doubts[doubts.UNREADABLE]

    @property
    def doubts(self):
        """But for the columns that a small sample does without."""
        usual = (doubts.NO_MEMORY, doubts.NO_GPUS)
        return {kind: count for kind, count in self.findings.doubts.items() if kind not in usual}

    def hours(self, amount="claimed.total.Cpus"):
        return totals(self.spans)[amount] / HOUR


def convert(text, waits=False, **form):
    """A saved file's spans, in process. `form` holds options as they are typed."""
    findings = Findings()
    saved = read_saved(io.StringIO(text), "saved", parse_form(**form), findings)
    spans = spans_of(saved, Conversion(findings, "lab", with_waits=waits))
    return Converted([span.document() for span in spans], findings)


def captured(version, name):
    """Rows by column. The few values that would break a plain split are known."""
    text = (CAPTURES / version / name).read_text(encoding="utf-8")
    for odd in ("a|b", "x|y", "power | test", "two\nlines"):
        text = text.replace(odd, odd.replace("|", "\1").replace("\n", "\2"))
    header, *lines = [line.split("|") for line in text.splitlines() if "|" in line]
    return [
        {"Cluster": "lab"}
        | {key: cell.replace("\1", "|").replace("\2", "\n") for key, cell in zip(header, line, strict=True)}
        for line in lines
    ]


def job(id, start=T0, seconds=600, state="COMPLETED", cpus=1, mem="1G", **more):
    """A job's line. One that is RUNNING or SUSPENDED has no end."""
    return {
        "JobID": id,
        "JobIDRaw": str(id).split("_")[0],
        "JobName": "work",
        "Cluster": "lab",
        "User": "alice",
        "Account": "physics",
        "Partition": "main",
        "NodeList": "node1",
        "NNodes": 1,
        "NCPUS": cpus,
        "State": state,
        "Submit": start,
        "Start": start,
        "ElapsedRaw": seconds,
        "End": "Unknown" if state in ("RUNNING", "SUSPENDED") else start + seconds,
        "AllocTRES": f"cpu={cpus},mem={mem},node={more.get('NNodes', 1)}",
        **more,
    }


def step(id, start=T0, seconds=600, cpu=0, mem="100M", **more):
    clock = f"{cpu // 3600:02}:{cpu // 60 % 60:02}:{cpu % 60:02}"
    usage = {"TotalCPU": clock, "TRESUsageInTot": f"cpu={clock},mem={mem}", "MaxRSS": mem, "NTasks": 1}
    return job(id, start, seconds) | {"JobIDRaw": id, "MaxRSSNode": "node1"} | usage | more


def event(start, end="Unknown", node="", tres="cpu=16,mem=64000M,gres/gpu=2", state=None):
    state = (513 if node else 0) if state is None else state
    return {"Cluster": "lab", "NodeName": node, "Start": start, "End": end, "StateRaw": state, "TRES": tres}


def totals(documents, after=0, before=2**32):
    """Level times seconds, by amount, within a range."""
    found = Counter()
    for document in documents:
        start, end = (datetime.fromisoformat(document[edge]).timestamp() for edge in ("start", "end"))
        for name, level in document.items():
            if name.startswith(("offered.", "claimed.", "used.", "waiting.")):
                found[name] += level * max(0, min(end, before) - max(start, after))
    return found


def labelled(report):
    """A text report's first value for each label."""
    pairs = [(line[:20].rstrip(), line[22:]) for line in report.splitlines() if line[20:21] == ":"]
    return {label: next(value for name, value in pairs if name == label) for label, _ in pairs}
