"""An aggregator puts selections, dimensions and figures into the engine's terms, and reads its buckets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from elasticsearch.dsl import aggs

from etl.cluster import queries, searching
from etl.cluster.client import Index
from etl.cluster.queries import Query
from etl.documents import Json
from etl.summaries import names
from etl.summaries.grouping import Bucket, Dimension, How, Segments, Steps, Summed
from etl.summaries.selection import Above, Among, Either, Every, Has, Not, Selection, Starting

_AGGREGATIONS = {How.SUM: aggs.Sum, How.KNOWN_SUM: aggs.Stats, How.LOWEST: aggs.Min, How.HIGHEST: aggs.Max}


@dataclass(frozen=True)
class Aggregator:
    index: Index
    field_of: Callable[[str], str]
    """It gives the field that a name can be grouped by, such as `site.keyword` under dynamic mapping."""

    def buckets(
        self, rows: Selection, by: Sequence[Dimension], figures: Sequence[Summed], page: int
    ) -> Iterator[Bucket]:
        inner: dict[str, Any] = {str(place): self._aggregation(one) for place, one in enumerate(figures)}
        if not (by and isinstance(segments := by[-1], Segments)):
            for values, found in self._grouped(rows, by, inner, page):
                yield Bucket(values, found["doc_count"], _figures(found, figures))
            return
        ranges = [
            {"key": str(place), "from": str(after * 1000), "to": str(before * 1000)}
            for place, (after, before) in enumerate(segments.ranges)
        ]
        by_time = aggs.A(
            {"date_range": {"field": names.TIMESTAMP, "format": "epoch_millis", "ranges": ranges}}
        )
        by_time.aggs = inner
        for values, found in self._grouped(rows, by[:-1], {"segments": by_time}, page):
            for part in found["segments"]["buckets"]:
                if part["doc_count"]:
                    yield Bucket((*values, int(part["key"])), part["doc_count"], _figures(part, figures))

    def _grouped(
        self, rows: Selection, by: Sequence[Dimension], inner: queries.Aggs, page: int
    ) -> Iterator[tuple[tuple[Any, ...], Json]]:
        if not by:
            answer = self.index.search(queries.search_for(self.query(rows), inner, track_total_hits=True))
            if count := answer["hits"]["total"]["value"]:
                yield (), answer.get("aggregations", {}) | {"doc_count": count}
            return
        sources = {f"by {place}": self._source(dimension) for place, dimension in enumerate(by)}
        for found in searching.composite_pages(
            self.index, self.query(rows), sources, inner, searching.Paging(page)
        ):
            for bucket in found.buckets:
                yield tuple(map(_value, by, map(bucket["key"].get, sources))), bucket

    def _source(self, dimension: Dimension) -> aggs.Agg[Any]:
        match dimension:
            case Steps(names.TIMESTAMP, width, offset):
                shift: Json = {"offset": f"+{offset}s"} if offset else {}
                return aggs.DateHistogram(field=names.TIMESTAMP, fixed_interval=f"{width}s", **shift)
            case Steps(name, width):
                return aggs.Histogram(field=name, interval=width)
            case names.TIMESTAMP:
                return aggs.Terms(field=names.TIMESTAMP)
            case str(name):
                return searching.values_of(self.field_of(name))
        raise TypeError(dimension)

    def _aggregation(self, figure: Summed) -> aggs.Agg[Any]:
        plain: aggs.Agg[Any] = _AGGREGATIONS[figure.how](field=figure.name)
        return aggs.Filter(self.query(figure.only), aggs={"only": plain}) if figure.only else plain

    def query(self, rows: Selection) -> Query:
        match rows:
            case Starting(after, before):
                bounds = {"gte": max(after, 0)} | ({} if before is None else {"lt": max(before, 0)})
                return queries.time_range(names.TIMESTAMP, **bounds)
            case Among(name, values):
                return queries.one_of(self.field_of(name), values)
            case Has(name):
                return queries.has(self.field_of(name))
            case Above(name, bound):
                return queries.in_range(name, gt=bound)
            case Every(parts):
                return queries.all_of(*map(self.query, parts))
            case Either(parts):
                return queries.any_of(*map(self.query, parts))
            case Not(part):
                return queries.none_of(self.query(part))
        raise TypeError(rows)


def _value(dimension: Dimension, found: Any) -> Any:
    match dimension:
        case Steps(name):
            return int(found) // 1000 if name == names.TIMESTAMP else int(found)
    return found / 1000 if dimension == names.TIMESTAMP else found


def _figures(bucket: Json, figures: Sequence[Summed]) -> list[float | None]:
    found = []
    for place, (name, how, only) in enumerate(figures):
        result = bucket[str(place)]["only"] if only else bucket[str(place)]
        value = (result["sum"] if result["count"] else None) if how is How.KNOWN_SUM else result["value"]
        found.append(value / 1000 if name == names.TIMESTAMP and value else value)
    return found
