"""These functions find the figures that --columns and --sort name."""

import re
from collections.abc import Iterator, Sequence

from etl.errors import UsageError
from etl.report.asking.names import is_pattern, match_name, match_pattern, offer_choices
from etl.report.deriving.figure import (
    Figure,
)
from etl.report.periods import Period
from etl.report.report import Report

_COMPARISONS = ("previous", "change", "growth")


def find_figures(typed: str, figures: Sequence[Figure], option: str, report: Report) -> list[Figure]:
    """Find figures by column name, by a table's heading for every resource at once, or by a pattern."""
    by_name = {figure.name: figure for figure in figures}
    if name := match_name(typed, by_name):
        return [by_name[name]]
    names = match_pattern(typed, by_name) if is_pattern(typed) else []
    wanted = typed.casefold().replace("utilization", "utilisation")
    if found := [figure for figure in figures if figure.name in names or figure.label.casefold() == wanted]:
        return found
    fix = _what_it_takes(wanted, report) or offer_choices(typed, by_name, "columns")
    raise UsageError(f'{option}: the report has no column "{typed[:100]}".', fix)


def chosen_figures(report: Report, figures: Sequence[Figure], others: Sequence[str]) -> list[Figure]:
    """Return the figures that --columns names, in its order. It may name `others`, which are no figures.

    With --compare, each is followed by its changes, unless the list chooses among those itself.
    """
    typed = [name for name in report.layout.columns if not match_name(name, others)]
    found = [figure for name in typed for figure in find_figures(name, figures, "--columns", report)]
    if not any(figure.looks_back for figure in found):
        changes = {figure.name: figure for figure in figures if figure.looks_back}
        found = [own for figure in found for own in (figure, *_among(changes, figure))]
    if report.layout.columns:
        report.note(*_left_out(report, figures, found))
    return list({figure.name: figure for figure in found}.values())


def _left_out(report: Report, figures: Sequence[Figure], chosen: list[Figure]) -> Iterator[str]:
    """Yield a note for each option whose figures --columns drops, unless --sort goes by them."""
    is_implied = report.period is Period.HOUR_OF_WEEK and len(report.statistics) == 1
    asked = {
        f"--stat {own.name}": f"{own.name}."
        for own in report.statistics
        if own.name != "mean" or not is_implied
    }
    asked |= {f"--distinct {key}": f"distinct.{key}" for key in report.distinct}
    for option, start in asked.items():
        own = [figure for figure in figures if figure.name.startswith(start)]
        is_sorted_by = option.split()[1].casefold() in (report.layout.sort or "").casefold()
        if own and not is_sorted_by and not any(start in figure.name for figure in chosen):
            is_of_resources = any(figure.topic.is_resource for figure in chosen)
            own.sort(key=lambda figure: (not figure.in_tables, figure.topic.is_resource != is_of_resources))
            name = " or ".join(figure.name for figure in own[:2])
            yield f"--columns leaves out what {option} adds. To see it, name a column such as {name} too."


def _among(changes: dict[str, Figure], figure: Figure) -> list[Figure]:
    """Return what --compare adds to a figure, if it was given."""
    return [changes[name] for word in _COMPARISONS if (name := f"{word}.{figure.name}") in changes]


def _what_it_takes(name: str, report: Report) -> str | None:
    kind = name.partition(".")[0]
    if kind in ("efficiency", "waste") and not any(resource.measured for resource in report.resources):
        return (
            "It takes the metrics used.R and measured.R, which tell a run that used nothing from one that "
            "was not measured. The profiles spans-by-user and adstash store them."
        )
    resource = name.rpartition(".")[2]
    stored, shown = (
        {own.rpartition(".")[2].casefold(): own.rpartition(".")[2] for own in metrics}
        for metrics in (report.schema.metrics, report.metrics)
    )
    if resource in stored.keys() - shown.keys():
        return f"--only leaves it out. Add --only {stored[resource]}."
    if kind == "distinct" and not match_name(key := name.partition(".")[2] or "KEY", report.distinct):
        return f"Add --distinct {key}."
    if kind == "cost" and not report.rates:
        return "Add --rates."
    if kind in _COMPARISONS and not report.compared:
        return "Add --compare."
    is_asked_for = any(statistic.name.startswith(kind) for statistic in report.statistics)
    return (
        f"Add --stat {kind}."
        if re.fullmatch(r"mean|min|median|max|end|p\d+", kind) and not is_asked_for
        else None
    )
