"""These are the fields that a summary row has besides its keys and metrics.

A profile may use any other name that does not begin with an underscore, so every new field begins with one.
"""

from collections.abc import Iterable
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
BUCKETS: Final = "_buckets"
"""A distribution has a field below this for each bucket that is not empty: _buckets.wait_seconds.137."""
SETTLING: Final = "_settling"
COARSENED_FROM: Final = "_coarsened_from"
TIMEZONE: Final = "_timezone"
"""The row's bin is so many days of this zone. However long they were, `interval` counts 24 hours for each."""
FINE_COUNT: Final = "_count"
"""A coarse row has the sum of its fine rows' counts, which is no number of records, in place of `count`."""

INDEX_NAME: Final = "_index"
"""The engine gives every row this field, which names the concrete index that holds it."""

RESERVED: Final = (TIMESTAMP, COUNT, INTERVAL, COMPLETE, ORIGIN, DIGEST, SETTLING_COUNT)


def bucket_stem(distribution: str) -> str:
    return f"{BUCKETS}.{distribution}."


def bucket_field(distribution: str, bucket: int) -> str:
    return f"{bucket_stem(distribution)}{bucket}"


def bucket_fields(fields: Iterable[str], distribution: str) -> dict[int, str]:
    """Pick a distribution's fields from those of a row or an index, by bucket."""
    prefix = bucket_stem(distribution)
    numbers = (field.removeprefix(prefix) for field in fields if field.startswith(prefix))
    return {int(number): prefix + number for number in numbers if number.isdecimal()}


def is_bookkeeping(name: str) -> bool:
    """Say whether a name is one that cannot be a key or a metric."""
    return name.startswith("_") or name.partition(".")[0] in RESERVED
