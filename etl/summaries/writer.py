"""Creates a summaries index, and carries changes out in it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from etl.cluster import bulk, indices
from etl.cluster.client import Index, Json
from etl.cluster.indices import KEY_MAPPING
from etl.summaries import names
from etl.summaries.changes import Changes
from etl.summaries.layout import Layout
from etl.summaries.row import Row, Rows

FORMAT = 2


def mapping(layout: Layout) -> Json:
    whole_numbers = [names.COUNT, names.INTERVAL, names.DIGEST, names.SETTLING_COUNT]
    return {
        "_meta": {"occupancy": {"kind": "summaries", "format": FORMAT}},
        # For the keys and metrics that a profile gains later.
        "date_detection": False,
        "dynamic_templates": [
            {"keys": {"match_mapping_type": "string", "mapping": KEY_MAPPING}},
            {"metrics": {"match_mapping_type": "double", "mapping": {"type": "double"}}},
        ],
        "properties": {
            names.TIMESTAMP: {"type": "date"},
            **dict.fromkeys([*layout.keys, names.ORIGIN], KEY_MAPPING),
            **{name: {"type": "double"} for name in layout.columns},
            **{name: {"type": "long"} for name in whole_numbers},
            names.COMPLETE: {"type": "boolean"},
            names.DEFINITIONS: {"type": "keyword"},
            # Only ever read from the document.
            names.MEMBERS: {"type": "long", "index": False, "doc_values": False},
        },
    }


@dataclass
class Written:
    rows: int = 0
    deleted: int = 0
    rejected: dict[str, str] = field(default_factory=dict)
    """The engine's reason, by id."""


@dataclass
class Writer:
    index: Index
    layout: Layout
    exists: bool

    def create(self) -> None:
        if not self.exists:
            indices.create(self.index, mapping(self.layout))
            self.exists = True

    def apply(self, stretches: Sequence[Changes], is_doubtful: Callable[[int], bool]) -> Written:
        """A stretch that has a row rejected goes no further, and so keeps its old rows.

        The rows of a bin that `is_doubtful` are stored as incomplete. They keep their digest, so they stay
        so until their records change.
        """
        self.create()
        written = Written()

        def puts(rows: Iterable[Row]) -> Iterator[bulk.Action]:
            for start, of_bin in groupby(rows, attrgetter("start")):
                columns = Rows.of(of_bin)
                documents = self.layout.documents(columns, is_doubtful=is_doubtful(start))
                yield from map(bulk.put_encoded, columns.ids, documents)

        def send(actions: Iterable[bulk.Action]) -> int:
            outcome = bulk.send_overlapping(self.index, actions)
            written.rejected |= outcome.rejected
            return outcome.done

        def without_rejections() -> Sequence[Changes]:
            if not written.rejected:
                return stretches
            return [steps for steps in stretches if not any(step.id in written.rejected for step in steps)]

        marks = (mark for changes in stretches for mark in changes.marks)
        send(bulk.amend(mark.id, self.layout.settling_mark(mark.whole_bin)) for mark in marks)
        written.rows += send(puts(row for changes in without_rejections() for row in changes.gains))
        written.rows += send(puts(row for changes in without_rejections() for row in changes.reductions))
        deletions = (deletion for changes in without_rejections() for deletion in changes.deletions)
        written.deleted += send(bulk.delete(deletion.id) for deletion in deletions)
        return written
