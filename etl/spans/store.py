"""Every collector and the node agent read and write the index of spans through `SpanStore`."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from elasticsearch.dsl.aggs import Max, Terms

from etl.cluster import bulk, indices, queries, searching
from etl.cluster.client import Index
from etl.cluster.errors import ClusterError, TransientError
from etl.documents import Json
from etl.errors import OccupancyError
from etl.spans.schema import AMOUNTS, DETAILS, KEYS, SEEN, WAIT, WAITING_AMOUNTS
from etl.spans.span import Span, is_open, time_of

MAPPING = {
    "_meta": {"occupancy": {"kind": "spans", "format": 1}},
    "date_detection": False,
    "dynamic_templates": [
        {"labels": {"match_mapping_type": "string", "mapping": {"type": "keyword", "ignore_above": 1024}}}
    ],
    "properties": {
        **{name: {"type": "date"} for name in ("start", "end", SEEN)},
        **dict.fromkeys(KEYS, indices.KEY_MAPPING),
        WAIT: {"type": "keyword"},
        **{name: {"type": "double"} for name in (*AMOUNTS, *WAITING_AMOUNTS, *DETAILS)},
    },
}

Choice = Callable[[Json, Json], Json | None]
"""Of a span's stored and fresh documents, it returns the one to store, or None if the fresh is older."""

_BATCH = 2000


def newer_account(stored: Json, fresh: Json) -> Json | None:
    """An ended span beats an open one, and of two open ones the later sighting wins.

    Of two ended ones the fresh one wins, so that loading a corrected file corrects the index.
    """
    if is_open(fresh) and (not is_open(stored) or _sighting(fresh) < _sighting(stored)):
        return None
    return fresh


@dataclass
class Saved:
    """This says what became of the spans of one collection."""

    spans: int = 0
    """The index now holds so many, whether or not they had to be written."""
    unchanged: int = 0
    """It held so many of `spans` already."""
    outdated: int = 0
    """So many were left out, because it holds a newer account."""
    deleted: int = 0
    earliest_end: float = field(default=math.inf, compare=False)
    """No span that had to be written ended before this."""
    rejected: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Wanted:
    """This selects stored spans of one source."""

    source: str
    labels: Mapping[str, Collection[str]] = field(default_factory=dict)
    other_than: Mapping[str, Collection[str]] = field(default_factory=dict)
    having: Collection[str] = ()
    """A span must have one of these fields, if any are named."""
    starting_from: float | None = None
    starting_before: float | None = None
    ended_before: float | None = None


class SpanStore:
    def __init__(self, index: Index) -> None:
        self.index = index
        self._retired: set[str] = set()

    def prepare(self) -> None:
        """Create the index, or check that an existing one holds spans."""
        fields = indices.inspect_output(self.index, ["start", "end", "timestamp"])
        if fields is None:
            indices.create(self.index, MAPPING)
        elif fields.types("start") != {"date"} or fields.types("end") != {"date"}:
            raise ClusterError(
                f'{self.index} is not an index of spans: it has no date fields "start" and "end".',
                "Name a new index with -o; it is created with the right mapping.",
            )

    def save(self, spans: Iterable[Span], choose: Choice = newer_account) -> Saved:
        """Store one whole collection, a batch at a time, then delete what it retired.

        The index is prepared before `spans` is first advanced, so a generator may `find` and `retire`.
        """
        self.prepare()
        saved = Saved()
        try:
            for batch in _batches(spans):
                self._save_batch(batch, choose, saved)
        except OccupancyError as error:
            if not isinstance(error, ClusterError):
                self.refresh()
            raise
        if saved.rejected:
            raise bulk.rejection_error(self.index, saved.rejected)
        saved.deleted = bulk.send_all(self.index, map(bulk.delete, sorted(self._retired)))
        self._retired.clear()
        self.refresh()
        return saved

    def retire(self, ids: Iterable[str]) -> None:
        """Have `save` delete these spans, once all that replaces them is stored."""
        self._retired.update(ids)

    def append(self, spans: Iterable[Span]) -> tuple[int, str | None]:
        """Store spans that are never restated, without reading. Return how many were rejected, and why."""
        rejected = bulk.send(self.index, (bulk.put(span.id, span.document()) for span in spans)).rejected
        return len(rejected), bulk.rejection_error(self.index, rejected).cause if rejected else None

    def refresh(self) -> None:
        indices.refresh(self.index)

    def find(self, wanted: Wanted) -> dict[str, Json]:
        """Return the documents by id."""
        return {hit["_id"]: hit["_source"] for hit in searching.read_hits(self.index, _query(wanted), list)}

    def latest_ends(self, wanted: Wanted) -> dict[str, float]:
        """Say for each pool when the last of the spans ends."""
        pools = Terms(field="pool", size=1000, aggs={"end": Max(field="end")})
        buckets = searching.aggregate(self.index, _query(wanted), {"pools": pools})["pools"]["buckets"]
        return {pool["key"]: pool["end"]["value"] / 1000 for pool in buckets}

    def _save_batch(self, batch: list[Span], choose: Choice, saved: Saved) -> None:
        """Each write is on condition that the stored span is the one that was compared with.

        That fails where another collection, or an earlier batch that is not yet searchable, came between.
        Those spans are compared again.
        """
        accounts: dict[str, list[Json]] = {}
        for span in batch:
            accounts.setdefault(span.id, []).append(span.document())

        def attempt() -> None:
            for id in self._write(accounts, choose, saved):
                del accounts[id]
            if accounts:
                self.refresh()
                raise TransientError(f"{len(accounts):,} spans in {self.index} changed while being stored.")

        self.index.cluster.retrying(attempt)

    def _write(self, accounts: dict[str, list[Json]], choose: Choice, saved: Saved) -> list[str]:
        """Write the spans that have changed, and return the ids that are dealt with."""
        found = searching.first_hits(
            self.index, queries.with_ids(accounts), len(accounts), seq_no_primary_term=True
        )
        hits = {hit["_id"]: hit for hit in found}
        actions, outdated = [], {}
        for id, fresh in accounts.items():
            stored = hits[id]["_source"] if id in hits else None
            best, outdated[id] = _best(stored, fresh, choose)
            if best != stored:
                actions.append(bulk.put_if(id, best, bulk.version_of(hits[id]) if stored else None))
                saved.earliest_end = min(saved.earliest_end, time_of(best, "end"))
        rejected = bulk.send(self.index, actions).rejected
        done = [id for id in accounts if bulk.CONFLICT not in rejected.get(id, "")]
        written = {action.id for action in actions}
        for id in done:
            kept = len(accounts[id]) - outdated[id]
            saved.spans += kept
            saved.unchanged += kept - 1 if id in written else kept
            saved.outdated += outdated[id]
            if id in rejected:
                saved.rejected[id] = rejected[id]
        return done


def _best(stored: Json | None, accounts: list[Json], choose: Choice) -> tuple[Json, int]:
    """Return the document to keep, and how many of the fresh accounts were older than one before them."""
    best, *others = [stored, *accounts] if stored else accounts
    outdated = 0
    for fresh in others:
        chosen = choose(best, fresh)
        best = chosen or best
        outdated += chosen is None
    return best, outdated


def _sighting(document: Json) -> float:
    return time_of(document, SEEN if SEEN in document else "end")


def _query(wanted: Wanted) -> queries.Query:
    times = (
        ("start", "gte", wanted.starting_from),
        ("start", "lt", wanted.starting_before),
        ("end", "lt", wanted.ended_before),
    )
    return queries.all_of(
        queries.equal("source", wanted.source),
        *(queries.one_of(*label) for label in wanted.labels.items()),
        *(queries.none_of(queries.one_of(*label)) for label in wanted.other_than.items()),
        *([queries.any_of(*map(queries.has, wanted.having))] if wanted.having else []),
        *(queries.time_range(name, **{bound: time}) for name, bound, time in times if time is not None),
    )


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """When the scheduler or a file fails midway, the spans up to there still come, before the error."""
    batch: list[Span] = []
    failure = None
    try:
        for span in spans:
            batch.append(span)
            if len(batch) == _BATCH:
                yield batch
                batch = []
    except ClusterError:
        raise
    except OccupancyError as error:
        failure = error
    if batch:
        yield batch
    if failure:
        raise failure
