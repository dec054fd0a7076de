"""A store and a source in memory, for runs in process. tests/summaries/test_store.py holds the store true."""

import json
import math
from collections import defaultdict
from datetime import UTC, datetime
from functools import cached_property

from etl.cluster.bulk import Applied
from etl.errors import OccupancyError
from etl.fields import Fields
from etl.records.survey import Extent, Signature
from etl.rollup.source import Source
from etl.summaries.chunk import Chunk
from etl.summaries.coverage import NOTE_IDS
from etl.summaries.grouping import Bucket, How, Segments, Steps
from etl.summaries.row import Lives, Tallies, Tally
from etl.summaries.selection import Above, Among, Either, Every, Has, Not, Starting
from etl.summaries.store import Hit, Note, Store
from tests.support import oracle

_TYPES = {str: "keyword", bool: "boolean", int: "long", float: "double"}
_FOLDS = {How.SUM: math.fsum, How.KNOWN_SUM: math.fsum, How.LOWEST: min, How.HIGHEST: max}


class MemoryStore(Store):
    """`indices` holds each index's documents by id, and outlives the store as a cluster would."""

    def __init__(self, indices, name="summaries"):
        self.indices = indices
        self.name = name

    def __str__(self):
        return self.name

    @cached_property
    def fields(self):
        capabilities = {"timestamp": {"date": {"aggregatable": True}}}
        for document in self._documents.values():
            for name, value in document.items():
                kind = _TYPES[type(_listed(value)[0])]
                capabilities.setdefault(name, {kind: {"aggregatable": True}})
        return Fields((self.name,), capabilities) if self.name in self.indices else Fields((), {})

    def buckets(self, rows, by, figures=(), page=5000):
        found = defaultdict(list)
        for row in self._rows(rows):
            combinations = [()]
            for dimension in by:
                combinations = [(*some, value) for some in combinations for value in _values(row, dimension)]
            for values in combinations:
                found[values].append(row)
        for values in sorted(found, key=lambda values: [(value is not None, value) for value in values]):
            yield Bucket(values, len(found[values]), [_figure(found[values], *one) for one in figures])

    def read(self, rows, fold, *, ids_only=False):
        documents = self._documents
        hits = [Hit(row["timestamp"], row["_id"], documents[row["_id"]]) for row in self._rows(rows)]
        return fold(hit._replace(document={} if ids_only else dict(hit.document)) for hit in hits)

    def any_row(self, rows):
        return self.read(rows, lambda hits: next(hits, None))

    def notes(self):
        return [Note(self.name, id, self._documents[id], (0, 0)) for id in NOTE_IDS if id in self._documents]

    def rewrite_note(self, id, rewritten):
        self.indices.setdefault(self.name, {})
        self.apply([(id, rewritten(self.notes()))])

    def create(self, shape):
        self.indices.setdefault(self.name, {})

    def put(self, documents):
        return self.apply([(id, json.loads(text)) for id, text in documents])

    def amend(self, changes):
        return self.apply(
            [(id, self._documents.get(id) and self._documents[id] | new) for id, new in changes]
        )

    def delete(self, ids):
        return self.apply([(id, None) for id in ids])

    def apply(self, steps):
        """Each step is an id with its new document, or with None. Tests cut runs off here."""
        for id, document in steps:
            if document is None:
                self._documents.pop(id, None)
            else:
                self._documents[id] = document
        return Applied(len(steps))

    def refresh(self):
        pass

    def require_none_rejected(self, rejected):
        if rejected:
            raise OccupancyError(f"{self} rejected {len(rejected)} documents.")

    def neighbour(self, name):
        return MemoryStore(self.indices, name)

    def is_beside(self, other):
        return self.indices is other.indices

    def close(self):
        pass

    @property
    def _documents(self):
        return self.indices.get(self.name, {})

    def _rows(self, selection):
        rows = (
            document | {"_id": id, "_index": self.name, "timestamp": _seconds(document["timestamp"])}
            for id, document in self._documents.items()
            if "timestamp" in document
        )
        return [row for row in rows if _matches(row, selection)]


def _seconds(stamp):
    return datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()


def _listed(value):
    return value if isinstance(value, list) else [value]


def _matches(row, selection):
    match selection:
        case Starting(after, before):
            return after <= row["timestamp"] < (math.inf if before is None else before)
        case Among(name, values):
            return name in row and any(value in values for value in _listed(row[name]))
        case Has(name):
            return name in row
        case Above(name, bound):
            return name in row and row[name] > bound
        case Every(parts):
            return all(_matches(row, part) for part in parts)
        case Either(parts):
            return any(_matches(row, part) for part in parts)
        case Not(part):
            return not _matches(row, part)


def _values(row, dimension):
    match dimension:
        case Steps(name, width, offset):
            return [int((row[name] - offset) // width * width + offset)] if name in row else []
        case Segments(ranges):
            return [
                place for place, (after, before) in enumerate(ranges) if after <= row["timestamp"] < before
            ]
    return _listed(row.get(dimension))


def _figure(rows, name, how, only):
    values = [row[name] for row in rows if name in row and (only is None or _matches(row, only))]
    return _FOLDS[how](values) if values or how is How.SUM else None


class MemorySource(Source):
    """A record has `start`, `end`, `is_running`, `seq_no` and `amounts()`, and each key as an attribute."""

    def __init__(self, name, shape, records):
        self._name, self._shape, self.records = name, shape, list(records)
        self.computed = []

    def __str__(self):
        return self._name

    @property
    def shape(self):
        return self._shape

    @property
    def extent(self):
        starts, ends = ([getattr(record, time) for record in self.records] for time in ("start", "end"))
        return Extent(min(starts), min(ends), max(ends)) if self.records else None

    def chunks(self, parts, whole):
        for part in (part for part in parts if part.bins):
            self.computed += part.starts
            groups = {start: self.groups_in(part.since(start).head(1)) for start in part.starts}
            yield Chunk(part, {start: Tallies.of(found) for start, found in groups.items() if found})

    def groups_in(self, bin):
        """Each group's tally, with its records."""
        groups = defaultdict(list)
        for record in self._touching(bin):
            groups[tuple(getattr(record, key) for key in self.shape.keys)].append(record)
        return {self._tally(key, records, bin): records for key, records in sorted(groups.items())}

    def count_in(self, window):
        return len(self._touching(window))

    def newcomers(self, bin, horizons):
        beyond = [
            record
            for tally, records in self.groups_in(bin).items()
            if (horizon := horizons.get(tally.key))
            for record in records
            if record.start * 1000 > horizon.last_start or record.end * 1000 > horizon.last_end
        ]
        return {tally.key: tally for tally in type(self)("", self.shape, beyond).groups_in(bin)}

    def reach(self, window):
        return min((r.start for r in self._touching(window) if r.start < window.after), default=None)

    def conditions(self):
        return self.shape.fingerprint()

    def sketch(self, window):
        slices, seconds = defaultdict(list), window.interval // 2
        for record in self._touching(window):
            slices[int(record.end // seconds * seconds)].append(record)
        return {
            str(first): Signature(
                f"{len(some)} {sum(r.seq_no for r in some)}", int(min(r.start for r in some)), first + seconds
            )
            for first, some in slices.items()
        }

    def _touching(self, window):
        return [
            record for record in self.records if record.start < window.before and record.end >= window.after
        ]

    def _tally(self, key, records, bin):
        lives = [oracle.Life(record.start, record.end, key, record.amounts()) for record in records]
        (row,) = oracle.expected_bins(lives, self.shape.kinds, bin.after, bin.before, bin.interval).values()
        hashes = sum(oracle.member_hash(record.start) for record in records)
        values = tuple(float(row[name]) for name in self.shape.metrics)
        may_all_live = self.shape.mutability.may_all_live
        known = Lives(
            int(min(record.start for record in records) * 1000),
            int(max(r.start if r.is_running or may_all_live else r.end for r in records) * 1000),
            sum(record.start >= bin.after for record in records),
            sum(record.end < bin.before for record in records),
        )
        return Tally(key, len(records), sum(record.is_running for record in records), hashes, values, known)
