"""Pieces of searches that the rollup, the reports and the collectors share."""

from etl.cluster.client import Index, Json
from etl.metric import UNKNOWN


def time_range(field: str, **bounds: float) -> Json:
    """`bounds` are gte, lt and so on, in epoch seconds."""
    milliseconds = {operator: int(seconds * 1000) for operator, seconds in bounds.items()}
    return {"range": {field: {**milliseconds, "format": "epoch_millis"}}}


def key_text(value: object) -> str:
    """One part of a composite bucket's key."""
    if value is None:
        return UNKNOWN
    return str(value).lower() if isinstance(value, bool) else str(value)


def time_extent(index: Index, field: str, *filters: Json) -> tuple[int, int] | None:
    """The earliest and the latest time among the matching documents, in epoch seconds."""
    ends = {end: {end: {"field": field}} for end in ("min", "max")}
    body = {"size": 0, "track_total_hits": False, "query": {"bool": {"filter": filters}}, "aggs": ends}
    found = index.search(body)["aggregations"]
    if found["min"]["value"] is None:
        return None
    return int(found["min"]["value"] // 1000), int(found["max"]["value"] // 1000)
