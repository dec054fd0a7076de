"""This module tells the bin lengths of stored rows, also of those that record none, as the predecessor's."""

import math
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import NamedTuple

from etl.summaries.names import INTERVAL, TIMESTAMP, TIMEZONE
from etl.summaries.selection import ANY_ROW, Has, Selection
from etl.summaries.store import Store
from etl.timetext import format_duration, format_instant
from etl.zones import parse_zone

PREDECESSOR_INTERVAL = 1200
UNSTATED = ANY_ROW & ~Has(INTERVAL)
"""These rows record no interval."""

# Fewer timestamps may well all lie on a longer interval's edges by chance.
_ENOUGH_TO_TELL = 20
_DAY = 86400


def stored_intervals(store: Store, rows: Selection = ANY_ROW) -> set[int | None]:
    """Return the intervals in seconds, with None for rows that record none."""
    return {None if found is None else int(found) for (found,), _, _ in store.buckets(rows, [INTERVAL])}


def stored_zone(store: Store, rows: Selection = ANY_ROW) -> tzinfo | None:
    """Return the zone of a tier of local days. All the rows of one index have the same."""
    row = store.any_row(rows & Has(TIMEZONE)) if store.maps(TIMEZONE) else None
    return parse_zone(row.document[TIMEZONE]) if row else None


class Misfit(NamedTuple):
    """Rows that record no interval seem not to have the assumed one, which would scale every level."""

    assumed: int
    likely: int
    first: int
    """The first row that shows it starts here."""
    is_certain: bool
    """Some rows lie between the assumed edges.

    Otherwise they only leave regular gaps, as a sparse pool's may.
    """

    def text(self, store: Store) -> str:
        return (
            f"the rows of {store} from {format_instant(self.first)} record no interval, and their "
            f"{TIMESTAMP}s look like those of {format_duration(self.likely)} bins, "
            f"not {format_duration(self.assumed)}."
        )


def misfit_of(times: Sequence[int], assumed: int, enough: int = _ENOUGH_TO_TELL) -> Misfit | None:
    """Judge the distinct timestamps of such rows, oldest first. `enough` of them make gaps regular."""
    if stray := [time for time in times if time % assumed]:
        step = math.gcd(*times)
        return Misfit(assumed, step if step <= _DAY else math.gcd(step, assumed), stray[0], is_certain=True)
    # Piece by piece, since the interval may have been changed at some time.
    pieces = (times[place : place + enough] for place in range(len(times) - enough + 1))
    sparse = next((piece for piece in pieces if math.gcd(*piece) > assumed), None)
    return Misfit(assumed, math.gcd(*sparse), sparse[0], is_certain=False) if sparse else None


def find_misfit(store: Store, assumed: int, rows: Selection = ANY_ROW) -> Misfit | None:
    times = _whole(store.timestamps(rows & UNSTATED))
    misfit = misfit_of(times, assumed)
    if misfit or len(times) >= _ENOUGH_TO_TELL:
        return misfit
    # The rest of the index may have enough rows to tell, but says nothing certain of these.
    return misfit_of([time for time in _whole(store.timestamps(UNSTATED)) if not time % assumed], assumed)


def _whole(times: Iterable[float]) -> list[int]:
    return list(map(int, times))
