"""These are the checks that `doctor` makes of the summaries and their index."""

import re
from dataclasses import replace

from etl.audit.advice import CommandLine
from etl.audit.diagnosis import Findings, Verdict
from etl.fields import INTEGER_TYPES
from etl.rollup.job import RecordJob
from etl.rollup.preparing.refusals import check_output, other_intervals
from etl.rollup.preparing.scope import find_scope
from etl.window import join_bins, snap

# A policy rolls an alias over only if its index has such a name. The policy itself needs more rights to read.
_NUMBERED = re.compile(r".*-\d+")
_RANGES_SHOWN = 5


def output(job: RecordJob) -> Findings:
    store = job.store
    store.check_rights()
    if not store.exists:
        yield Verdict.OK, f"{store} does not exist yet, and may be created."
        return
    yield Verdict.OK, f"{store} may be read and written."
    for name in store.fields.indices:
        if name != store.name and _NUMBERED.fullmatch(name):
            yield (
                Verdict.WARNING,
                f"it is an alias for {name}, which is named like an index that rolls over. "
                "Once the alias has two indices, every run is refused.\n"
                f"Take the index out of any rollover policy, or pass -o {name}",
            )
    if cut := [name for name in job.source.shape.metrics if store.fields.types(name) & INTEGER_TYPES]:
        yield (
            Verdict.FAULT,
            f"it maps metrics as integers, so dashboards see them truncated: {', '.join(cut)}.\n"
            "Reindex it with them mapped as double; its documents keep the true values.",
        )
    check_output(job, job.window, other_intervals(job, job.window))


def history(job: RecordJob, command_line: CommandLine) -> Findings:
    store, interval = job.store, job.window.interval
    # Outside the window too, since no scheduled run would ever finish those.
    always = replace(job.window, after=0, before=snap(job.now, interval) + interval)
    half_done = join_bins(store.half_done(always), interval)
    found = [
        (
            Verdict.FAULT,
            f"a run was cut off in {window} ({window.bins} bins), so records may be counted twice there.\n"
            f"Unless a run is at work just now, finish them:\n  {command_line('summarize', window)}",
        )
        for window in half_done[:_RANGES_SHOWN]
    ]
    if rest := half_done[_RANGES_SHOWN:]:
        window = replace(rest[0], before=rest[-1].before)
        found.append(
            (Verdict.FAULT, f"so were {len(rest)} later ranges:\n  {command_line('summarize', window)}")
        )
    if hole := find_scope(job, store.coverage).hole:
        found.append(
            (
                Verdict.WARNING,
                f"no run has finished {hole}, which lies before this window.\n"
                f"A run with --catch-up fills that hole, and so does:\n  {command_line('summarize', hole)}",
            )
        )
    yield from found or [(Verdict.OK, "no bin is half done, and the stored rows leave no hole before now.")]
