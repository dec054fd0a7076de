"""A site's run collects, summarizes, coarsens and prunes. A failure stops only what depends on it."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log, scrub
from etl.records.families import is_there
from etl.rollup.concerns import concerns
from etl.rollup.job import AnyJob, define_job
from etl.rollup.outcome import Progress
from etl.rollup.run import Run
from etl.rollup.suggesting import suggestion
from etl.site.due import DailyMark
from etl.site.site import Site
from etl.site.steps import Collect, State, Step, Summarize, Tier, lay_out
from etl.summaries.cluster_store import ClusterStore
from etl.tiers import outcome as pruned
from etl.tiers.coarsen import coarsening
from etl.tiers.options import PruneOptions
from etl.tiers.prune import Pruning
from etl.tiers.tier import Tier as OpenTier
from etl.tiers.tier import open_pair
from etl.timetext import format_instant, parse_time

Showing = Callable[[], AbstractContextManager[Callable[[Progress], None]]]
"""This shows the progress of one step."""


def _unshown() -> AbstractContextManager[Callable[[Progress], None]]:
    return nullcontext(lambda progress: None)


class SiteRun:
    """`steps` is current at every moment, so it also tells how far a run got that was stopped."""

    def __init__(self, site: Site, is_plan: bool = False, progress: Showing = _unshown) -> None:
        self._site, self._is_plan, self._progress = site, is_plan, progress
        self._collects, self._summarizes = lay_out(site, is_plan)
        tiers = [tier for summarize in self._summarizes for tier in summarize.tiers]
        self.steps = [
            *(one.step for one in self._collects),
            *(one.step for one in self._summarizes),
            *(tier.coarsen for tier in tiers),
            *(tier.prune[0] for tier in tiers if tier.prune),
        ]
        self._changed_from: dict[str, float] = {}
        """By its name, this has the first bin that a step changed, or for a collector the earliest end."""
        self._at_work: Run | Pruning | None = None
        self._is_stopped = False

    @property
    def exit_code(self) -> ExitCode:
        if any(step.has_failed for step in self.steps):
            return ExitCode.FAILED
        return ExitCode.NEEDS_ATTENTION if any(step.problems for step in self.steps) else ExitCode.DONE

    def figures(self) -> Counter[str]:
        """Add up the figures of the steps that summarize."""
        total: Counter[str] = Counter()
        for summarize in self._summarizes:
            total.update(summarize.step.figures)
        return total

    def execute(self) -> None:
        if not self.steps:
            log.warning("%s has nothing to collect or summarize.", self._site.top.file.path)
        tiered = [(one, DailyMark.of(one, time.time())) for one in self._summarizes if one.tiers]
        due = {one.step.name for one, mark in tiered if not mark.is_there()}
        for _, mark in () if self._is_plan else tiered:
            mark.remove()
        for collect in self._collects:
            self._take(collect.step, [], partial(self._collect, collect))
        for summarize in self._summarizes:
            self._take(summarize.step, summarize.feeders, partial(self._summarize, summarize))
        for summarize, _ in tiered:
            finer, is_whole = summarize.step, summarize.step.name in due
            for tier in summarize.tiers:
                self._take(tier.coarsen, [finer], partial(self._coarsen, tier, finer, is_whole))
                finer = tier.coarsen
        for summarize, mark in tiered:
            self._prune_tiers(summarize, mark, summarize.step.name in due)

    def stop(self) -> None:
        """Stop from another thread than `execute`'s. No further step begins."""
        self._is_stopped = True
        if self._at_work:
            self._at_work.stop()

    def _take(self, step: Step, sources: list[Step], work: Callable[[], bool]) -> None:
        """Do the work, which says whether it was due, unless all of the step's sources have failed."""
        if self._is_stopped:
            return
        if sources and all(source.has_failed for source in sources):
            needed = " or ".join(source.name for source in sources)
            log.warning("%s is skipped, because it needs %s.", step.name, needed)
            return
        started, step.state = time.monotonic(), State.FAILED
        try:
            was_due = work()
        except (OccupancyError, OSError) as error:
            step.problems.append(scrub(str(error)))
            if not self._is_stopped:
                log.error("%s: %s", step.name, error)
            return
        finally:
            step.seconds, self._at_work = time.monotonic() - started, None
        if self._is_stopped:
            return
        step.state = State.NEEDS_ATTENTION if step.problems else State.DONE if was_due else State.NOT_DUE
        if step.figures and step.command != "collect":
            closing_line(step.name, {**step.figures, "seconds": round(step.seconds, 2)})

    def _collect(self, collect: Collect) -> bool:
        step = collect.step
        if self._is_plan:
            step.changes = [{"action": "collect"}]
            return True
        log.info("%s:", step.name)
        collected = self._site.collecting(collect.collector).execute()
        step.figures, step.problems = collected.figures, list(map(scrub, collected.concerns))
        self._changed_from[step.name] = collected.earliest_end
        return True

    def _summarize(self, summarize: Summarize) -> bool:
        job = define_job(summarize.options)
        if self._is_plan and summarize.feeders and not is_there(job.source.index):
            return self._follows(summarize.step, summarize.feeders[0])
        late = min(
            (self._changed_from.get(one.name, math.inf) for one in summarize.feeders), default=math.inf
        )
        # No later run would look at a job that came after the window had passed it.
        if late < job.window.after and job.store.exists and (summarized := job.store.coverage.summarized):
            after = format_instant(min(max(late - 1, summarized[0].start), job.window.after))
            job = define_job(
                replace(summarize.options, subject=replace(summarize.options.subject, after=after))
            )
        return self._roll_up(summarize.step, job, summarize.options)

    def _coarsen(self, tier: Tier, finer: Step, is_whole: bool) -> bool:
        options, changed_from = tier.options, self._changed_from.get(finer.name)
        connection = options.places.connection
        fine = ClusterStore.as_output(connection.open(options.fine.input_index))
        if not (fine.exists and fine.extent()):
            return changed_from is not None and self._follows(tier.coarsen, finer)
        if not is_whole and fine.neighbour(options.output_index).exists:
            if changed_from is None or changed_from >= parse_time(options.before, "--before", time.time()):
                return False
            options = replace(options, after=options.after or format_instant(changed_from))
        pair = open_pair(options.fine, options.output_index, options.places)
        job = coarsening(options, *pair, time.time(), tier.home)
        return self._roll_up(tier.coarsen, job, options)

    def _roll_up(self, step: Step, job: AnyJob, options: object) -> bool:
        with self._progress() as on_progress:
            self._at_work = run = Run(job, on_progress=on_progress)
            outcome = run.outcome
            try:
                run.execute()
            finally:
                step.figures, step.newest_record = outcome.figures(), outcome.newest_record
                step.changes = [change.document() for change in outcome.changes]
        if changed := [change.window.after for change in outcome.changes if change.written or change.deleted]:
            self._changed_from[step.name] = min(changed)
        _note(step, concerns(job, outcome, partial(suggestion, step.command, options)))
        return True

    def _prune_tiers(self, summarize: Summarize, mark: DailyMark, is_due: bool) -> None:
        steps = [tier.coarsen for tier in summarize.tiers]
        for tier in summarize.tiers:
            if tier.prune:
                steps.append(tier.prune[0])
                self._take(
                    tier.prune[0], [tier.coarsen], partial(self._prune, *tier.prune, tier.coarsen, is_due)
                )
        if not (self._is_plan or any(step.has_failed or step.problems for step in steps)):
            mark.leave()

    def _prune(self, step: Step, options: PruneOptions, coarsen: Step, is_due: bool) -> bool:
        if not is_due or coarsen.state is State.NOT_DUE:
            return False
        now = time.time()
        cutoff = parse_time(options.before, "--prune-before", now)
        if self._is_plan and self._changed_from.get(coarsen.name, math.inf) < cutoff:
            return self._follows(step, coarsen)
        fine, coarse = open_pair(options.fine, options.kept_in, options.places)
        if not coarse.exists:
            return False
        self._at_work = pruning = Pruning(fine, OpenTier.open(ClusterStore(coarse.index)), now, options)
        try:
            with self._progress() as pruning.on_progress:
                pruning.execute()
        finally:
            step.figures, step.changes = pruning.result.figures(), list(pruned.plan_lines(pruning.result))
        _note(step, pruned.concerns(pruning.result))
        return True

    def _follows(self, step: Step, earlier: Step) -> bool:
        """A plan cannot tell what a step would do with what an earlier one has yet to write."""
        step.changes = [{"action": "follow", "follows": earlier.name}]
        self._changed_from[step.name] = 0
        return True


def _note(step: Step, found: list[str]) -> None:
    for concern in found:
        log.warning("%s: %s", step.name, concern)
    step.problems += map(scrub, found)
