"""These functions order the groups for --sort, and choose those that get their own line under --top."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from etl.report.asking.names import match_name
from etl.report.deriving.choosing import find_figures
from etl.report.deriving.facts import add_facts, add_joint_facts
from etl.report.deriving.figure import Block, Figure, Topic
from etl.report.deriving.lines import Batch, Lines
from etl.report.report import Report
from etl.report.totalling.sums import Group, add_up

REST = "(others)"


@dataclass(frozen=True)
class Order:
    by: Figure | int
    """It is a figure, or the position of a key."""
    is_descending: bool

    @property
    def figures(self) -> list[Figure]:
        return [self.by] if isinstance(self.by, Figure) else []

    def sorted(self, lines: Lines) -> list[Group]:
        """Put the groups in order. Blanks go last in both directions, and equals keep their order."""
        by = self.by
        if isinstance(by, int):
            return sorted(lines, key=lambda group: group[by].casefold(), reverse=self.is_descending)
        values = {group: value for group, sums in lines.items() if (value := by.value(sums)) is not None}
        known = sorted(values, key=values.__getitem__, reverse=self.is_descending)
        return known + [group for group in lines if group not in values]


def asked_order(report: Report, figures: Sequence[Figure], topic: Topic | None = None) -> Order | None:
    """Read --sort. A heading of several topics, such as "waste", means that of `topic`, or else the first."""
    if report.layout.sort is None:
        return None
    name, _, direction = report.layout.sort.strip().rpartition(":")
    if (direction := direction.strip().lower()) not in ("asc", "desc"):
        name, direction = report.layout.sort, ""
    if key := match_name(name.strip(), report.keys):
        return Order(report.keys.index(key), direction == "desc")
    found = find_figures(name.strip(), figures, "--sort", report)
    return Order(next((figure for figure in found if figure.topic == topic), found[0]), direction != "asc")


def note_if_blank(report: Report, order: Order | None, lines: Lines) -> None:
    """Warn if --sort could rank no group, since the first would pass for the worst offenders."""
    for figure in order.figures if order and report.layout.sort else []:
        if lines and all(figure.value(sums) is None for sums in lines.values()):
            reason = " No job's use was measured." if figure.block is Block.EFFICIENCY else ""
            report.note(f"{figure.name} is blank for every group, so --sort could not rank them.{reason}")


def largest_first(figures: Sequence[Figure]) -> Order:
    """Order by cost if there is one, and otherwise by the first main figure."""
    return Order(min(figures, key=lambda figure: (not figure.is_main, figure.name != "cost")), True)


def top_groups(report: Report, whole: Lines, order: Order, largest: Order) -> set[Group]:
    """Return the first --top of each source. Sorting by a key arranges groups, but does not choose them."""
    ranked = (order if order.figures else largest).sorted(whole)
    return {
        group
        for source in report.sources
        for group in [own for own in ranked if report.source_of(own) == source][: report.layout.top]
    }


def rest_of(report: Report, source: str | None) -> Group:
    return tuple(source or "" if key == report.schema.source_key else REST for key in report.keys)


def finish(report: Report, batch: Batch, figures: Sequence[Figure], kept: Collection[Group] | None) -> Batch:
    """Add the facts and, if only some groups are `kept`, a last line for the rest of each source."""
    if kept is None:
        add_facts(report, batch, figures)
        return batch
    finished = {slot: {g: sums for g, sums in lines.items() if g in kept} for slot, lines in batch.items()}
    add_facts(report, finished, figures)
    for source in report.sources:
        others = {
            slot: [
                sums
                for group, sums in lines.items()
                if group not in kept and report.source_of(group) == source
            ]
            for slot, lines in batch.items()
        }
        rests = {slot: add_up(parts) for slot, parts in others.items() if parts}
        add_joint_facts(report.of_source(source), rests, figures, kept)
        for slot, rest in rests.items():
            finished[slot][rest_of(report, source)] = rest
    return finished
