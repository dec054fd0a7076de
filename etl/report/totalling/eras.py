"""An era is a stretch of time in which no lookup moves rows from one group to another."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from etl.ranges import Range
from etl.report.totalling.sums import Group, Measure, Sums
from etl.report.totalling.totals import Grouping, Selected, Total
from etl.summaries.selection import Starting


@dataclass(frozen=True)
class Eras:
    changes: Collection[int]
    grouping_at: Callable[[int], Grouping]

    @property
    def stored_keys(self) -> list[str]:
        """These are the same in every era."""
        return self.grouping_at(0).keys

    def within(self, span: Range) -> list[tuple[Range, Grouping]]:
        return [(era, self.grouping_at(era.start)) for era in span.cut(self.changes)]

    def by_start(self, span: Range) -> list[tuple[Starting, Grouping]]:
        """Divide the rows that touch a span. One that lies across a change goes by the time of its start."""
        eras = self.within(span)
        edges = [era.start for era, _ in eras[1:]]
        return list(zip(map(Starting, [0, *edges], [*edges, None]), (own for _, own in eras), strict=True))

    def totals(
        self, rows: Selected, periods: Iterable[Range], measures: Sequence[Measure]
    ) -> Iterator[Total]:
        """Total by the stored keys between the changes, and give each sum to the group that it had then."""
        if not self.changes:
            yield from rows.totals(periods, self.grouping_at(0), measures)
            return
        period_of = {piece: period for period in periods for piece in period.cut(self.changes)}
        found = rows.totals(period_of, Grouping(self.stored_keys, lambda stored: stored), measures)
        for period, in_period in itertools.groupby(found, lambda total: period_of[total.period]):
            lines: dict[Group, Sums] = {}
            for piece, in_piece in itertools.groupby(in_period, lambda total: total.period):
                group_of = self.grouping_at(piece.start).group_of
                for _, stored, sums in in_piece:
                    if (group := group_of(stored)) is not None:
                        lines.setdefault(group, Sums(period.seconds, {})).take_in(sums)
            yield from (Total(period, group, lines[group]) for group in sorted(lines))
