"""Changes make some stored rows right, in an order that is safe to cut off anywhere."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from etl.cluster.bulk import Applied
from etl.summaries.encoding import Encoder
from etl.summaries.row import Rows, Tally
from etl.summaries.store import Store


class Mark(NamedTuple):
    """A mark says that a stored row's records are on their way to others, and what the bin will add up to."""

    id: str
    whole_bin: Tally


@dataclass
class Changes:
    """Each step begins only when the one before it is done, so no figure leaves a row before it is in its
    new one. The marks tell the next run that the loss which it then sees has been judged already.
    """

    marks: list[Mark] = field(default_factory=list)
    gains: list[Rows] = field(default_factory=list)
    """These rows are new, or lose nothing."""
    reductions: list[Rows] = field(default_factory=list)
    """These rows overwrite more records than they have, or another group's row."""
    deletions: list[str] = field(default_factory=list)

    @property
    def writes(self) -> int:
        return sum(map(len, (*self.gains, *self.reductions)))

    def ids(self) -> Iterator[str]:
        written = (rows.ids for rows in (*self.gains, *self.reductions))
        return chain((mark.id for mark in self.marks), *written, self.deletions)

    def __bool__(self) -> bool:
        return bool(self.writes or self.deletions)


@dataclass
class Written:
    rows: int = 0
    deleted: int = 0
    rejected: dict[str, str] = field(default_factory=dict)


def carry_out(store: Store, encoder: Encoder, changes: Sequence[Changes]) -> Written:
    """Take each step for all the changes.

    One that has a row rejected goes no further, and keeps its old rows.
    """
    written = Written()

    def going_on() -> Sequence[Changes]:
        if not written.rejected:
            return changes
        return [own for own in changes if written.rejected.keys().isdisjoint(own.ids())]

    def done(applied: Applied) -> int:
        written.rejected |= applied.rejected
        return applied.done

    def put(bins: Iterable[Rows]) -> int:
        encoded = (zip(rows.ids, encoder.documents(rows), strict=True) for rows in bins if rows)
        return done(store.put(chain.from_iterable(encoded)))

    store.expect_counts(
        encoder.bucket_fields([rows for own in changes for rows in (*own.gains, *own.reductions)])
    )
    done(store.amend((id, encoder.settling_mark(total)) for own in changes for id, total in own.marks))
    written.rows += put(rows for own in going_on() for rows in own.gains)
    written.rows += put(rows for own in going_on() for rows in own.reductions)
    written.deleted += done(store.delete(id for own in going_on() for id in own.deletions))
    return written
