"""Stands in for sacct, sstat, squeue, sinfo and sacctmgr, and answers from rows in a JSON file.

It selects rows as the real commands do, which tests/schedulers/test_slurm.py check on a real cluster.
"""

import json
import sys
from datetime import datetime
from pathlib import Path

program, arguments = Path(sys.argv[0]).name, sys.argv[1:]
folder = Path(sys.argv[0]).parent
tables = json.loads((folder / "tables.json").read_text())
with (folder / "calls.jsonl").open("a") as calls:
    print(json.dumps([program, *arguments]), file=calls)


def option(name):
    if name.endswith("="):
        return next((word.removeprefix(name) for word in arguments if word.startswith(name)), None)
    return arguments[arguments.index(name) + 1] if name in arguments else None


def overlaps(start, end, after, before):
    after, before = (datetime.fromisoformat(text + "Z").timestamp() for text in (after, before))
    return start.isdecimal() and int(start) < before and (not end.isdecimal() or int(end) >= after)


def is_asked_for(row):
    job, raw = (row.get(name, "").split(".")[0] for name in ("jobid", "jobidraw"))
    return bool({job, raw, job.replace("+", "_").split("_")[0]} & set(option("-j").split(",")))


def accounted():
    if option("-j"):
        return list(filter(is_asked_for, tables["sacct"]))
    rows = []
    for row in tables["sacct"]:
        is_step = "." in row["jobid"]
        if overlaps(row["start" if is_step else "submit"], row["end"], option("-S"), option("-E")):
            rows.append(row)
        elif is_step and rows and rows[-1]["jobid"].split(".")[0] == row["jobid"].split(".")[0]:
            # The job's line only sums the steps that are shown.
            next(job for job in reversed(rows) if "." not in job["jobid"])["totalcpu"] = "00:00:00"
    return rows


def show(rows, columns, separator="|"):
    for row in rows:
        line = "".join(row.get(column.lower(), "") + separator for column in columns)
        sys.stdout.buffer.write(line.encode() + b"\n")


for failure in tables["failures"]:
    if failure["program"] == program and failure["argument"] in arguments:
        sys.exit(failure["says"])
if program == "sacct":
    show(accounted(), option("-o").split(","), option("--delimiter="))
elif program == "sstat":
    show(filter(is_asked_for, tables["sstat"]), option("-o").split(","))
elif program == "squeue":
    columns = [column.split(":") for column in option("-O").split(",")]
    found = [
        {**row, "jobarrayid": row["jobid"], "jobid": row["jobidraw"]}
        for row in tables["squeue"]
        if is_asked_for(row)
    ]
    if not found:
        sys.exit("slurm_load_jobs error: Invalid job id specified")
    show(found, [name for name, _ in columns], columns[0][1])
elif program == "sinfo":
    show(tables["sinfo"], ["node", "cpus"])
elif "event" in arguments:
    events = [
        row
        for row in tables["events"]
        if overlaps(row["start"], row["end"], option("start="), option("end="))
    ]
    show(events, option("format=").split(","))
else:
    show([{"cluster": "lab"}], ["cluster"])
