"""Documents with one identity and one start are copies of a record. The one that ends last counts."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence

from etl.cluster.queries import EVERYTHING, Query, all_of, any_of, equal, none_of, with_ids
from etl.errors import OccupancyError
from etl.records.mapped import MappedIndex
from etl.records.reading import Record, RecordReader
from etl.text import printable

MOST_COPIES = 10_000
_SECONDS_PER_SEARCH = 100


def without_copies(records: Iterable[Record]) -> tuple[list[Record], list[Record]]:
    """Return the records that count, and the others.

    One that has ended wins over one that is open. Of two that end together, the later index has it.
    """
    counted: dict[object, Record] = {}
    copies = []
    for record in sorted(
        records, key=lambda record: (not record.is_open, record.end, record.home), reverse=True
    ):
        if counted.setdefault((record.identity or record.home, record.start), record) is not record:
            copies.append(record)
    return list(counted.values()), copies


class Copies:
    """These are the copies that one run has found so far. `left_out` matches every other record."""

    def __init__(self, source: MappedIndex, now: float) -> None:
        self.left_out: Query = EVERYTHING
        self._source = source
        self._now = now
        self._examined: set[int] = set()
        self._ids_by_index: dict[str, set[str]] = defaultdict(set)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return sum(map(len, self._ids_by_index.values()))

    def find_more(self, seconds: Sequence[int]) -> bool:
        """Read the records that start in those seconds, and say whether any is a copy that was not known."""
        with self._lock:
            known, new = len(self), sorted(set(seconds) - self._examined)
            self._examined.update(new)
            self._require_few(len(new))
            for first in range(0, len(new), _SECONDS_PER_SEARCH):
                records = RecordReader(self._source, self._now).starting_in(
                    new[first : first + _SECONDS_PER_SEARCH]
                )
                for index, id in (copy.home for copy in without_copies(records)[1]):
                    self._ids_by_index[index].add(id)
                self._require_few(len(self))
            if len(self) == known:
                return False
            homes = (
                all_of(equal("_index", index), with_ids(ids)) for index, ids in self._ids_by_index.items()
            )
            self.left_out = none_of(any_of(*homes))
            return True

    @property
    def description(self) -> str | None:
        if not self._ids_by_index:
            return None
        index = min(self._ids_by_index)
        example = f"{printable(min(self._ids_by_index[index]))} in {index}"
        return f"{len(self):,} documents repeat a record, such as {example}. Each record counts once."

    def _require_few(self, copies: int) -> None:
        if copies > MOST_COPIES:
            raise OccupancyError(
                f"{self._source.index.name} repeats over {MOST_COPIES:,} records in this window.",
                "If a shrink or a reindex is under way, wait for it, or narrow -i. If the feeder repeats "
                "itself, let `occupancy collect records` keep one copy of each in an index of its own.",
            )
