"""Asks the cluster, with no script and no right but reading, whether records have changed.

Every write gives a document a higher `_seq_no`. So the count of a slice's records and the sum of their
numbers stay as they are only while the slice does, as long as the indices are the same ones.
"""

import hashlib

import orjson

from etl.cluster.errors import ClusterError, TransientError
from etl.rollup import lifetimes
from etl.rollup.cache.memory import Signature, Sketch
from etl.rollup.source import Source
from etl.window import Window

_FINEST_SLICE = 1200
_MOST_SLICES = 3000
_WRITES = "writes"


class UnknowableError(Exception):
    """This cluster cannot tell what has changed."""


def slice_length(window: Window) -> int:
    """Doubling keeps it the same from run to run, although windows differ by a bin."""
    seconds = min(window.interval, _FINEST_SLICE)
    while window.before - window.after > seconds * _MOST_SLICES:
        seconds *= 2
    return seconds


def take_sketch(source: Source, window: Window, now: float) -> Sketch:
    numbers = {_WRITES: {"stats": {"field": "_seq_no"}}}
    try:
        slices = lifetimes.slices(source, window, now, slice_length(window), numbers)
    except TransientError:
        raise
    except ClusterError as error:
        raise UnknowableError(error.cause) from None
    if any(found.bucket[_WRITES]["count"] != found.bucket["doc_count"] for found in slices):
        raise UnknowableError("some records have no _seq_no.")
    return {found.name: _signature(found, window, now) for found in slices}


def _signature(found: lifetimes.Slice, window: Window, now: float) -> Signature:
    # A broken record that starts after the window is counted in another bin once the window gets there.
    latest = min(found.latest, window.before)
    # The bucket also sums the starts, which tells apart records of two shards that have the same number.
    facts = orjson.dumps([found.bucket, now if found.depends_on_now else None], option=orjson.OPT_SORT_KEYS)
    return Signature(hashlib.blake2b(facts, digest_size=8).hexdigest(), found.earliest, latest)


def index_uuids(source: Source) -> list[str]:
    """An index that is deleted and loaded again repeats its sequence numbers, but never its UUID.

    A role that may only read sees the UUID in one place: the error for a query that cannot be parsed.
    """
    unparsable = {"size": 0, "query": {"query_string": {"query": "(occupancy asks for the index UUID"}}}
    uuids: set[str] = set()
    try:
        # Otherwise the first shard's failure cancels the others.
        source.index.search(unparsable, params={"allow_partial_search_results": "true"})
    except TransientError:
        raise
    except ClusterError as error:
        uuids = {str(cause.get("index_uuid", "_na_")) for cause in error.causes} - {"_na_"}
    if len(uuids) < max(1, len(source.fields.indices)):
        raise UnknowableError("the cluster does not say which indices these are.")
    return sorted(uuids)
