"""The changes that make one stretch of stored rows right, in an order that is safe to cut off anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from etl.summaries.row import Row, Tally


class Mark(NamedTuple):
    """Says on a stored row that its records are on their way to others, and what the bin will add up to."""

    id: str
    whole_bin: Tally


class Deletion(NamedTuple):
    id: str


Step = Mark | Row | Deletion


@dataclass
class Changes:
    """Each phase begins only when the one before it is done, so no figure leaves a row before it is in
    its new one. The marks tell the next run that the loss which it then sees has been judged already.
    """

    marks: list[Mark] = field(default_factory=list)
    gains: list[Row] = field(default_factory=list)
    """New rows, and rows that lose nothing."""
    reductions: list[Row] = field(default_factory=list)
    """Rows that overwrite more records than they have, or another group's row."""
    deletions: list[Deletion] = field(default_factory=list)

    @property
    def phases(self) -> tuple[list[Mark], list[Row], list[Row], list[Deletion]]:
        return self.marks, self.gains, self.reductions, self.deletions

    @property
    def writes(self) -> int:
        return len(self.gains) + len(self.reductions)

    def __iter__(self) -> Iterator[Step]:
        for phase in self.phases:
            yield from phase

    def __bool__(self) -> bool:
        return any(self.phases)
