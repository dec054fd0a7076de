"""Reads what the output index holds."""

from collections import defaultdict
from dataclasses import dataclass

from elasticsearch.dsl import Q
from elasticsearch.dsl.query import Query

from etl.cluster import indices
from etl.cluster.client import Index, Json
from etl.cluster.errors import ClusterError
from etl.cluster.fields import DATE_TYPES, Fields
from etl.cluster.paging import composite_buckets, scroll
from etl.cluster.queries import time_extent
from etl.rollup.plan import StoredBin, StoredRow
from etl.rollup.scripted.query import aggregate, time_range
from etl.window import Window, join_bins, snap

# A stored timestamp may be in any format that its mapping takes; this is the engine's reading of it.
TIMESTAMP_FIELD = {"docvalue_fields": [{"field": "timestamp", "format": "epoch_second"}]}


def rows_in(window: Window) -> Query:
    return time_range("timestamp", gte=window.after, lt=window.before)


def hit_time(hit: Json) -> float:
    return float(hit["fields"]["timestamp"][0])


@dataclass(frozen=True)
class Output:
    index: Index
    fields: Fields | None
    """None if the index does not exist."""

    @classmethod
    def read(cls, index: Index) -> "Output":
        fields = indices.inspect_output(index)
        if fields and not fields.types("timestamp") <= DATE_TYPES:
            raise ClusterError(
                f'{index} has no date field "timestamp" (found: {fields.describe("timestamp")}).',
                "Name a new index with -o; it is created with the right mapping.",
            )
        return cls(index, fields)

    @property
    def has_rows(self) -> bool:
        return bool(self.fields and self.fields.types("timestamp"))

    def bins(self, window: Window) -> dict[int, StoredBin]:
        """By start, for the bins that have rows. A row off the grid belongs to the bin that holds it."""
        if not self.has_rows:
            return {}
        grid = {"date_histogram": {"field": "timestamp", "fixed_interval": f"{window.interval}s"}}
        sums = {
            "count": {"sum": {"field": "count"}},
            "digest": {"sum": {"field": "digest"}},
            "settling": {"max": {"field": "settling_count"}},
        }
        body = aggregate(
            rows_in(window), {"bins": {"composite": {"sources": [{"start": grid}]}, "aggs": sums}}
        )
        return {
            bucket["key"]["start"] // 1000: StoredBin(
                bucket["doc_count"],
                round(bucket["count"]["value"]),
                bucket["digest"]["value"],
                None if (settling := bucket["settling"]["value"]) is None else round(settling),
            )
            for bucket in composite_buckets(self.index, body)
        }

    def rows(self, starts: list[int], interval: int) -> dict[int, dict[str, StoredRow]]:
        """By bin, then by id."""
        if not starts:
            return {}
        ranges = [rows_in(run) for run in join_bins(starts, interval)]
        body = {
            "query": Q("bool", filter=[Q("bool", should=ranges, minimum_should_match=1)]).to_dict(),
            "_source": ["count", "digest", "origin"],
            **TIMESTAMP_FIELD,
        }

        def read() -> dict[int, dict[str, StoredRow]]:
            found: dict[int, dict[str, StoredRow]] = defaultdict(dict)
            for hit in scroll(self.index, body):
                source = hit.get("_source", {})
                row = StoredRow(source.get("count", 0), source.get("digest"), "origin" in source)
                found[snap(hit_time(hit), interval)][hit["_id"]] = row
            return found

        return self.index.cluster.retrying(read)

    def has_any(self, query: Query) -> bool:
        return bool(
            self.index.search({"query": query.to_dict(), "size": 1, "_source": False})["hits"]["hits"]
        )

    def first_and_newest(self) -> tuple[int, int] | None:
        """The earliest and the latest timestamp of the whole index."""
        return time_extent(self.index, "timestamp") if self.has_rows else None
