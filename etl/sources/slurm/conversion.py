"""A conversion makes spans of runs, live or saved, and counts what became of each job."""

import math
from dataclasses import dataclass

from etl.sources.findings import Doubt, Findings
from etl.sources.slurm.claims import SenselessError, claim
from etl.sources.slurm.run import Run
from etl.sources.slurm.waits import waits
from etl.spans.span import Span

UNKNOWN_POOL = "unknown"


@dataclass(frozen=True)
class Conversion:
    findings: Findings
    cluster: str | None = None
    """This is the pool, in place of the one that the records name."""
    site: str | None = None
    with_waits: bool = False
    after: float = -math.inf
    before: float = math.inf

    def spans(self, run: Run, place: str, if_senseless: Doubt, now: float = math.inf) -> list[Span]:
        """Return the run's spans that touch the window. `place` starts the examples in messages."""
        job, jobs = run.job, self.findings.jobs
        pool = self.cluster or job.cluster or UNKNOWN_POOL
        noted: list[tuple[Doubt, str]] = []

        def note(kind: Doubt, detail: str) -> None:
            noted.append((kind, detail))

        try:
            claimed = claim(run, pool, self.site, note, now)
        except SenselessError as error:
            self.findings.doubt(if_senseless, f"{place}{error}.")
            jobs["could not be used"] += 1
            return []
        found = []
        if not claimed:
            jobs["still waiting" if run.is_waiting else "never started"] += job.id.size
        elif self._is_wanted(claimed):
            jobs["ran"] += 1
            found.append(claimed)
        else:
            jobs["ran outside the window"] += 1
            noted.clear()
        if self.with_waits:
            found += filter(self._is_wanted, waits(run, pool, self.site, note, now))
        for kind, detail in noted:
            self.findings.doubt(kind, f"{place}job {job.id}{detail}")
        return found

    def _is_wanted(self, span: Span) -> bool:
        return span.end >= self.after and span.start < self.before
