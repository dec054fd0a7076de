"""Captured ads, totals of spans, and a reading of the event log that shares no code with the product."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

CAPTURES = Path(__file__).parent / "captures"
EVERY_FATE = CAPTURES / "every-fate"
STATUSES = ("finished", "failed", "removed", "evicted", "running")


def captured(name):
    return json.loads((CAPTURES / f"{name}.json").read_text())


def seconds(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def length(span):
    return seconds(span["end"]) - seconds(span["start"])


def status(span):
    (found,) = (name for name in STATUSES if f"claimed.{name}.Cpus" in span)
    return found


def claims(spans):
    return _by_job(span for span in spans if "claimed.total.Cpus" in span)


def waits(spans):
    return _by_job(span for span in spans if "wait" in span)


def _by_job(spans):
    return sorted(spans, key=lambda span: (span["job"], span["start"]))


def fates(spans):
    found = {}
    for span in claims(spans):
        found.setdefault(span["job"].rpartition("#")[0], []).append((status(span), length(span)))
    return found


def offers(spans):
    return sorted((span for span in spans if "job" not in span), key=lambda span: span["start"])


def cpu_seconds(spans):
    totals = Counter()
    for span in claims(spans):
        totals[status(span)] += span["claimed.total.Cpus"] * length(span)
    return dict(totals)


@dataclass
class LoggedRun:
    job: str
    idle_since: int
    start: int
    end: int = 0
    cpus: int = 0
    status: str = "running"
    used_seconds: int = 0


def logged_runs(path):
    """A run holds its slot from the start of its input's transfer to its eviction or its termination."""
    jobs, submitted = defaultdict(list), {}
    events = re.findall(r"^(\d{3}) \((.+?)\) (\S+ \S+) (.*?)^\.\.\.$", path.read_text(), re.M | re.S)
    for kind, job, when, text in events:
        runs = jobs[job]
        if kind == "000":
            submitted[job] = seconds(when)
        elif text.startswith("Started transferring input"):
            runs.append(LoggedRun(job, runs[-1].end if runs else submitted[job], seconds(when)))
        elif kind in ("004", "005"):
            run = runs[-1]
            run.end = seconds(when)
            run.used_seconds = sum(
                map(int, re.search(r"Usr 0 00:00:(\d+), Sys 0 00:00:(\d+)", text).groups())
            )
            if code := re.search(r"return value (\d+)", text):
                run.status = "finished" if code[1] in ("0", "7") else "failed"
            else:
                run.status = "failed" if "Abnormal termination" in text else "evicted"
        elif kind == "001":
            runs[-1].cpus = int(re.search(r"Cpus = (\d+)", text)[1])
        elif kind in ("009", "012") and runs and runs[-1].status == "evicted":
            runs[-1].status = "removed"
    return [run for runs in jobs.values() for run in runs]


def assert_agrees_with_log(totals, path):
    """Each outcome's CPU-seconds, to a second of each of its runs."""
    runs = logged_runs(path)
    assert {name for name, total in totals.items() if total} == {run.status for run in runs}
    for name in {run.status for run in runs}:
        own = [run for run in runs if run.status == name]
        logged = sum(run.cpus * (run.end - run.start) for run in own)
        print(f"{name}: {totals[name]:.0f} CPU-seconds collected, {logged} logged, in {len(own)} runs")
        assert abs(totals[name] - logged) <= len(own) + 1e-3, name


def assert_waits_agree_with_log(spans, path):
    """One wait before each run, from the job's submission or the run before, to two seconds at each end."""
    started = sorted(
        (int(span["job"].split("#")[1].split(".")[0]), seconds(span["start"]), seconds(span["end"]))
        for span in waits(spans)
        if span["wait"] == "started"
    )
    logged = sorted((int(run.job.split(".")[0]), run.idle_since, run.start) for run in logged_runs(path))
    assert [job for job, *_ in started] == [job for job, *_ in logged]
    for ours, theirs in zip(started, logged, strict=True):
        assert all(abs(one - other) <= 2 for one, other in zip(ours, theirs, strict=True)), (ours, theirs)


def changed(ad, **attributes):
    """A copy of `ad`; an attribute that is set to `...` is left out."""
    replaced = {name.lower() for name in attributes}
    kept = {name: value for name, value in ad.items() if name.lower() not in replaced}
    return kept | {name: value for name, value in attributes.items() if value is not ...}
