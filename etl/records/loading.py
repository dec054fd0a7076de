"""Loading fills a new index with records, for the demo."""

import itertools
from collections.abc import Iterable

from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.documents import Json


def load(
    index: Index,
    records: Iterable[tuple[str, Json]],
    shards: int = 2,
    replicas: int = 0,
    mapping: Json | None = None,
) -> int:
    """Index the records, and return their number. The default is dynamic mapping, as with most feeders."""
    indices.create(index, mapping or {}, {"number_of_shards": shards, "number_of_replicas": replicas})
    loaded = bulk.send_all(index, itertools.starmap(bulk.put, records))
    indices.refresh(index)
    return loaded
