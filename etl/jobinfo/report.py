"""A report has one submission's figures, with advice and GPU use."""

import time
from dataclasses import asdict, dataclass
from typing import Any

from etl.jobinfo import advice
from etl.jobinfo.figures import Figures, Suggestion, Summary, measure, summarize
from etl.jobinfo.lookup import Job, Submission
from etl.jobinfo.settings import Settings
from etl.log import log
from etl.sources.slurm import names
from etl.sources.slurm.commands import Slurm, SlurmError
from etl.timetext import format_instant

_INSTANTS = ("submit", "start", "expected_start", "end")


@dataclass
class JobReport:
    kind: str
    """It is "job", "array" or "heterogeneous"."""
    job_id: str
    members: list[Figures]
    summary: Summary
    suggestion: Suggestion | None = None
    """Only an array has this. Other jobs have their own."""

    def document(self) -> dict[str, Any]:
        members = [asdict(member, dict_factory=_with_instants) for member in self.members]
        if self.kind == "job":
            return {"kind": self.kind, **members[0]}
        document = {"kind": self.kind, "job_id": self.job_id, "summary": asdict(self.summary)}
        if self.kind == "array":
            return document | {"suggestion": self.suggestion and asdict(self.suggestion), "tasks": members}
        return document | {"components": members}


@dataclass
class Reporter:
    slurm: Slurm
    settings: Settings
    _node_cpus: dict[str, int] | None = None
    _gpu_error: str | None = None
    """Once Prometheus has failed, the other jobs do not wait for it again."""

    def report(self, submission: Submission, asked: names.JobId) -> JobReport:
        pairs = [(job, measure(job)) for job in submission.jobs]
        members = [figures for _, figures in pairs]
        own = submission.jobs[0].last.job.id
        is_whole_array = own.tasks and own.number == asked.number and not asked.tasks
        if is_whole_array or (own.tasks and (own.size > 1 or len(pairs) > 1)):
            kind = "array"
        else:
            kind = "heterogeneous" if len(pairs) > 1 else "job"
        for job, figures in pairs:
            if not asked.step:
                figures.hints = advice.hints(figures, self.settings.hints, self._has_whole_nodes)
                figures.suggestion = advice.suggest([(job, figures)], self.settings)
            if kind != "array" and figures.gpus and self.settings.gpu.url:
                self._add_gpu_use(job, figures)
        job_id = members[0].job_id if kind == "job" else asked.job if asked.tasks else str(own.number)
        suggestion = advice.suggest(pairs, self.settings) if kind == "array" and not asked.step else None
        return JobReport(kind, job_id, members, summarize(members), suggestion)

    def _has_whole_nodes(self, job: Figures) -> bool:
        """A job that has every core of its nodes keeps their memory from nobody."""
        try:
            if self._node_cpus is None:
                self._node_cpus = {}
                self._node_cpus = self.slurm.node_cpus()
            cpus = [self._node_cpus.get(host, 0) for host in names.hosts(job.nodes)]
        except (SlurmError, ValueError) as error:
            log.debug("%s", error)
            return False
        return all(cpus) and (job.cores or 0) >= sum(cpus)

    def _add_gpu_use(self, job: Job, figures: Figures) -> None:
        from etl.jobinfo import gpu

        if figures.start is None:
            return
        raw_id = (job.last.job.raw_id or job.last.job.id).number
        if not self._gpu_error:
            try:
                nodes, end = names.hosts(figures.nodes), figures.end or time.time()
                figures.gpu_percent = gpu.mean_use(self.settings.gpu, nodes, str(raw_id), figures.start, end)
            except (gpu.GpuError, ValueError) as error:
                self._gpu_error = str(error)
        figures.gpu_error = self._gpu_error


def _with_instants(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Unknown is null, for text too."""
    return {
        name: f"{format_instant(value)}Z" if value and name in _INSTANTS else None if value == "" else value
        for name, value in pairs
    }
