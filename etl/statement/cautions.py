"""These functions tell whether a period's work may not all have been counted."""

from collections.abc import Iterator
from dataclasses import replace

from etl.ranges import Range, difference, intersect, union
from etl.report.report import Report
from etl.statement.adjustments import known_time
from etl.summaries.selection import Above, Either
from etl.timetext import format_duration


def about_left_out(asked: Report, report: Report) -> Iterator[str]:
    for source in set(asked.sources) - set(report.sources):
        if source in asked.outer_of and asked.outer_of[source] not in report.sources:
            yield f"{source} is not billed: it runs inside {asked.outer_of[source]}, which has no rows then."


def is_unfinished(report: Report, runs: list[Range]) -> bool:
    doubtful = [own.short for own in report.rows.store.coverages.values()]
    doubtful += [[*grid.open, *grid.half_done] for grid in report.rows.grids]
    return bool(difference(runs, known_time(report)) or intersect(union(*doubtful), runs))


def about_late_work(report: Report, longest_job: float) -> Iterator[str]:
    """Warn of jobs that may still run, unless the source has since told of running jobs or of capacity."""
    since = report.rows.now - report.span.end
    if since <= 0:
        yield "The period is not over, so these statements have only its part up to now."
    if not 0 < since < longest_job:
        return
    lately = report.without_conditions().over(Range(report.span.end - 1, report.rows.now))
    live = [name for name in report.schema.metrics if name.startswith(("offered.", "claimed.running."))]
    for source in report.sources:
        rows = replace(lately.of_source(source).rows, wanted=Either([Above(name, 0) for name in live]))
        if not (rows.grids and rows.store.has_any(rows.selection)):
            yield (
                f"The period may lack jobs that are still running: {source or 'this source'} has told of "
                f"none since it ended, {format_duration(since // 60 * 60)} ago. Wait for the longest job, "
                "or let --against carry them onto the next statements."
            )
