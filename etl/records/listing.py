"""A lister reads some groups' records for people, who know a record by its job's id and its state."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from etl.cluster.queries import Query, all_of, one_of
from etl.cluster.searching import count, read_hits
from etl.documents import Json, flatten
from etl.errors import UsageError
from etl.metric import UNKNOWN, key_text
from etl.profile.expression import Field
from etl.records.copies import without_copies
from etl.records.lifetimes import records_in
from etl.records.reading import Record, RecordReader
from etl.window import Window

MOST_READ = 500_000
_LABELS = ("job", "user", "state")


class Listed(NamedTuple):
    record: Record
    job: str
    user: str
    state: str
    """This and `user` are empty unless the document has a field of that name."""


class Lister(RecordReader):
    def listed(
        self, window: Window, values: Mapping[str, Collection[str]], keep: Callable[[Record], Record | None]
    ) -> list[Listed]:
        """Return what `keep` makes of the records that touch the window, each once.

        `values` lets the cluster pass over most records whose keys have others. `keep` has the last word.
        """
        query = all_of(records_in(self._source, window, self._now), *self._narrowing(values))
        if count(self._source.index, query, MOST_READ + 1) > MOST_READ:
            raise UsageError(
                f"there are more than {MOST_READ:,} records to read.",
                "Narrow it with --where, or take a shorter period.",
            )
        wanted = self._wanted()
        wanted["_source"] = [*wanted["_source"], *_LABELS]

        def kept(hits: Iterator[Json]) -> list[Listed]:
            records = ((hit, record) for hit in hits if (record := self._record(hit)))
            return [_labelled(hit, own) for hit, record in records if (own := keep(record))]

        found = read_hits(self._source.index, query, kept, **wanted)
        copies = {copy.home for copy in without_copies(own.record for own in found)[1]}
        return [own for own in found if own.record.home not in copies]

    def _narrowing(self, values: Mapping[str, Collection[str]]) -> Iterator[Query]:
        for key, wanted in values.items():
            expression = self._source.profile.key_expressions.get(key)
            if isinstance(expression, Field) and UNKNOWN not in wanted:
                field = self._source.doc_field(expression.name)
                if self._source.fields.types(field) == {"keyword"}:
                    yield one_of(field, sorted(wanted))


def _labelled(hit: Json, record: Record) -> Listed:
    sent = flatten(hit.get("_source", {}))
    job, user, state = (key_text(sent[name][0]) if sent.get(name) else "" for name in _LABELS)
    return Listed(record, job or (record.identity or record.home)[-1], user, state)
