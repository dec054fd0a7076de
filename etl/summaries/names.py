"""These are the fields that a summary row has besides its keys and metrics.

A profile may use any other name that does not begin with an underscore, so every new field begins with one.
"""

from typing import Final

TIMESTAMP: Final = "timestamp"
COUNT: Final = "count"
INTERVAL: Final = "interval"
COMPLETE: Final = "complete"
ORIGIN: Final = "origin"
DIGEST: Final = "digest"
SETTLING_COUNT: Final = "settling_count"
"""On any row, it says that a run left the row's bin half done."""

SOURCE: Final = "source"
"""This is an ordinary key of the spans profiles. Rows that differ in it may describe the same machines."""

MEMBERS: Final = "_members"
PROVISIONAL: Final = "_provisional"
LIVES: Final = "_lives"
KEPT: Final = "_kept"
DEFINITIONS: Final = "_definitions"
KINDS: Final = "_kinds"
"""This is a list such as ["total:traffic"]. A metric that is not listed is a level."""
SETTLING: Final = "_settling"
COARSENED_FROM: Final = "_coarsened_from"
FINE_COUNT: Final = "_count"
"""A coarse row has the sum of its fine rows' counts, which is no number of records, in place of `count`."""

INDEX_NAME: Final = "_index"
"""The engine gives every row this field, which names the concrete index that holds it."""

RESERVED: Final = (TIMESTAMP, COUNT, INTERVAL, COMPLETE, ORIGIN, DIGEST, SETTLING_COUNT)


def is_bookkeeping(name: str) -> bool:
    """Say whether a name is one that cannot be a key or a metric."""
    return name.startswith("_") or name.partition(".")[0] in RESERVED
