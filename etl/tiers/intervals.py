"""Which bin lengths an index of summaries holds."""

import math
from typing import NamedTuple

from etl.cluster.client import Index, Json
from etl.cluster.paging import composite_buckets
from etl.summaries.names import INTERVAL, TIMESTAMP
from etl.summaries.store import Store
from etl.timetext import format_duration, format_instant

PREDECESSOR_INTERVAL = 1200
"""The predecessor's default. Its rows do not record theirs."""
EVERY_ROW = {"exists": {"field": TIMESTAMP}}

# Fewer timestamps may well all lie on a longer interval's edges by chance.
_ENOUGH_TO_TELL = 20


def stored_intervals(index: Index, rows: Json = EVERY_ROW) -> set[int | None]:
    """In seconds. None stands for rows that record no interval."""
    values = {"composite": {"sources": [{INTERVAL: {"terms": {"field": INTERVAL, "missing_bucket": True}}}]}}
    buckets = composite_buckets(index, {"size": 0, "query": rows, "aggs": {"values": values}})
    return {None if (found := bucket["key"][INTERVAL]) is None else int(found) for bucket in buckets}


class Misfit(NamedTuple):
    """Rows that record no interval seem not to have the assumed one, which would scale every level."""

    text: str
    is_certain: bool
    """Some lie between its edges. Otherwise they only leave regular gaps, as a sparse pool's might."""


def find_misfit(store: Store, assumed: int, rows: Json = EVERY_ROW) -> Misfit | None:
    def described(times: list[int]) -> str:
        return (
            f"the rows of {store.index} from {format_instant(times[0])} record no interval, and their "
            f"{TIMESTAMP}s look like those of {format_duration(math.gcd(*times))} bins, "
            f"not {format_duration(assumed)}."
        )

    times = _times_without_interval(store, rows)
    if any(time % assumed for time in times):
        return Misfit(described(times), is_certain=True)
    if len(times) < _ENOUGH_TO_TELL:
        times = _times_without_interval(store, EVERY_ROW)
    # Piece by piece, since the interval may have been changed at some time.
    pieces = (times[place : place + _ENOUGH_TO_TELL] for place in range(len(times) - _ENOUGH_TO_TELL + 1))
    sparse = next((piece for piece in pieces if math.gcd(*piece) > assumed), None)
    return Misfit(described(sparse), is_certain=False) if sparse else None


def _times_without_interval(store: Store, rows: Json) -> list[int]:
    lacking = {"bool": {"filter": [rows], "must_not": [{"exists": {"field": INTERVAL}}]}}
    return [int(time) for time in store.timestamps(lacking)]
