"""Which bin lengths an index of summaries holds."""

from etl.cluster.client import Index, Json
from etl.cluster.paging import composite_buckets
from etl.summaries.names import INTERVAL, TIMESTAMP

PREDECESSOR_INTERVAL = 1200
"""The predecessor's default. Its rows do not record theirs."""


def stored_intervals(index: Index, *filters: Json) -> set[int | None]:
    """In seconds, among the rows that match. None stands for rows that record no interval."""
    rows = {"bool": {"filter": [{"exists": {"field": TIMESTAMP}}, *filters]}}
    values = {"composite": {"sources": [{INTERVAL: {"terms": {"field": INTERVAL, "missing_bucket": True}}}]}}
    buckets = composite_buckets(index, {"size": 0, "query": rows, "aggs": {"values": values}})
    return {None if (found := bucket["key"][INTERVAL]) is None else int(found) for bucket in buckets}
