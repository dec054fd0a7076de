"""A step is one command of a site's run. Laying the steps out checks every option, and sends no request."""

import time
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

from etl.errors import UsageError
from etl.options import build
from etl.rollup.job import RecordJob, define_job
from etl.rollup.options import Manner, Places, Subject, SummarizeOptions
from etl.site.site import Collector, Site, Summaries, where_stored
from etl.site.tables import Table
from etl.tiers.coarsen import stated_zone
from etl.tiers.options import CoarsenOptions, PruneOptions
from etl.timetext import format_duration, parse_time
from etl.window import parse_interval, resolve_window
from etl.zones import parse_zone


class State(StrEnum):
    DONE = "done"
    NEEDS_ATTENTION = "needs attention"
    FAILED = "failed"
    SKIPPED = "skipped"
    NOT_DUE = "not due"


@dataclass
class Step:
    """A step is what one command of a site's run did or, in a plan, would do."""

    name: str
    command: str
    output: str
    """The step writes this index, or prunes it."""
    state: State = State.SKIPPED
    figures: dict[str, int] = field(default_factory=dict)
    changes: list[dict[str, Any]] = field(default_factory=list)
    """These are its lines of a plan."""
    problems: list[str] = field(default_factory=list)
    seconds: float = 0
    newest_record: float | None = None

    @property
    def has_failed(self) -> bool:
        return self.state in (State.FAILED, State.SKIPPED)


@dataclass(frozen=True)
class Collect:
    step: Step
    collector: Collector


@dataclass(frozen=True)
class Tier:
    coarsen: Step
    options: CoarsenOptions
    prune: tuple[Step, PruneOptions] | None
    home: tzinfo
    """This is the site's time zone."""


@dataclass(frozen=True)
class Summarize:
    step: Step
    options: SummarizeOptions
    feeders: list[Step]
    """These collectors write its input."""
    tiers: list[Tier]


def lay_out(site: Site, is_plan: bool) -> tuple[list[Collect], list[Summarize]]:
    collects = [_collect(site, collector) for collector in site.collectors]
    written = {(one.step.output, ""): one.step.name for one in collects}
    summarizes = []
    for summaries in site.summaries:
        with summaries.table.blamed(site.top, typed=site.flags):
            options = site.summarizing(summaries)
            options = replace(options, manner=replace(options.manner, plan=is_plan))
            job = define_job(options)
        tiers = _tiers(site, summaries, options, job)
        outputs = [(summaries.table, job.store.name, job.origin)]
        outputs += [(table, table.values["output_index"], "") for table in summaries.tiers]
        _require_one_writer(outputs, f"[summaries.{summaries.name}]", written)
        patterns = job.source.index.name.split(",")
        feeders = [one.step for one in collects if any(fnmatchcase(one.step.output, own) for own in patterns)]
        step = Step(f"summarize {summaries.name}", "summarize", job.store.name)
        summarizes.append(Summarize(step, options, feeders, tiers))
    return collects, summarizes


def _collect(site: Site, collector: Collector) -> Collect:
    with collector.table.blamed(site.top, typed=site.flags):
        output = site.collecting(collector).output.name
    alike = [other.table.place for other in site.collectors if other.kind == collector.kind]
    number = f" {alike.index(collector.table.place) + 1}" if len(alike) > 1 else ""
    return Collect(Step(f"collect {collector.kind}{number}", "collect", output), collector)


def _tiers(site: Site, summaries: Summaries, options: SummarizeOptions, job: RecordJob) -> list[Tier]:
    index, connection, _ = where_stored(options)
    location, slash, fine = index.rstrip("/").rpartition("/")
    places, is_plan = Places(connection), options.manner.plan
    interval, tiers = job.window.interval, []
    home = parse_zone(site.top.values.get("timezone", "UTC"))
    for table in summaries.tiers:
        with table.blamed():
            own = build(CoarsenOptions, {**table.values, "input_index": location + slash + fine})
            own = replace(own, manner=Manner(plan=is_plan), places=places)
            coarse = connection.open(own.output_index, "-o", for_writing=True).name
            interval = _coarser_interval(own, interval)
            prune = None
            if before := table.values.get("prune_before"):
                _require_is_old(before)
                pruning = PruneOptions(own.fine, before, coarse, is_plan, places=places)
                prune = Step(f"prune {fine}", "prune", fine), pruning
        tiers.append(Tier(Step(f"coarsen {coarse}", "coarsen", coarse), own, prune, home))
        fine = coarse
    return tiers


def _require_is_old(prune_before: str) -> None:
    now, least = time.time(), Subject().after
    if parse_time(prune_before, "--prune-before", now) > parse_time(least, "--after", now):
        raise UsageError(
            f"--prune-before takes in the last {least}, which records can still change.",
            "Give an earlier time, such as 90d (m means minutes).",
        )


def _coarser_interval(options: CoarsenOptions, finer: int) -> int:
    interval = parse_interval(options.interval)
    if interval % finer:
        raise UsageError(f"--interval must be a multiple of the finer bins, of {format_duration(finer)}.")
    _ = options.fine.stated_interval, stated_zone(options)
    if options.after:
        resolve_window(options.after, options.before, options.interval, time.time())
    parse_time(options.before, "--before", time.time())
    return interval


def _require_one_writer(
    outputs: list[tuple[Table, str, str]], name: str, written: dict[tuple[str, str], str]
) -> None:
    """Only summaries of different origins may share an index. A tier or a collector has no origin."""
    for table, index, origin in outputs:
        for (other_index, other_origin), writer in written.items():
            if index == other_index and (origin == other_origin or not origin or not other_origin):
                raise table.file.error(
                    (*table.place, "output_index") if "output_index" in table.values else table.place,
                    f"{index} is already written by {writer}.",
                    "Give each an output_index of its own.",
                )
        written[index, origin] = name
