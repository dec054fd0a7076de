"""What the reduce script returns, as plain values. Its bytes go no further than this."""

import binascii
import sys
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple
from urllib.parse import unquote

from etl.cluster.client import Json
from etl.summaries.row import Key, Tallies, Tally


class Overflow(StrEnum):
    """What a search had too many of."""

    GROUPS = "groups"
    ROWS = "rows"
    INSTANTS = "instants"


class HugeAmount(NamedTuple):
    """A record whose amount is too large to add up."""

    column: int
    key: Key
    start: int


class Census(NamedTuple):
    """Tells one set of records from another."""

    records: int
    members: int


@dataclass(frozen=True)
class Answer:
    """The rows of one page."""

    bins: dict[int, Tallies]
    """By their place in the chunk, for those that have rows. Each is in key order."""
    begun: list[int]
    """As `skipped`, for each bin of the whole chunk: every page counts the same."""
    skipped: list[int]
    matched: int
    """The documents that the scripts were given."""
    in_chunk: Census
    on_page: Census
    groups: int
    fullness: float
    """How near the search came to its limits on rows, words and instants, from 0 to 1."""
    multi_valued: list[str]
    """Fields of which some record has several values."""

    def with_peaks_of(self, stretches: Sequence[Sequence["Answer"]], peak_columns: int) -> "Answer":
        """For a page of one bin: each peak becomes the highest in any stretch. A stretch comes in pages."""
        found = [
            {tally.key: tally.values[-peak_columns:] for page in pages for tally in page.bins.get(0, ())}
            for pages in stretches
        ]
        idle = (0.0,) * peak_columns

        def completed(tally: Tally) -> Tally:
            highest = map(max, zip(*(peaks.get(tally.key, idle) for peaks in found), strict=True))
            return tally._replace(values=(*tally.values[:-peak_columns], *highest))

        return replace(
            self, bins={bin: Tallies.of(map(completed, found)) for bin, found in self.bins.items()}
        )


def decode(value: Json) -> Answer | Overflow | HugeAmount:
    if "overflow" in value:
        return Overflow(value["overflow"])
    if "too_large" in value:
        return HugeAmount(value["too_large"], _key(value["key"]), value["start"])
    matched, *counts = value["census"]
    return Answer(
        bins=_tallies_by_bin(value),
        begun=value["begun"],
        skipped=value["skipped"],
        matched=matched,
        in_chunk=Census(*counts[:2]),
        on_page=Census(*counts[2:]),
        groups=len(value["keys"]),
        fullness=value["fullness"],
        multi_valued=value["several"],
    )


@lru_cache(maxsize=100_000)
def _key(text: str) -> Key:
    """As the map script writes it. The cache also lets every chunk share one copy of a key."""
    return tuple([sys.intern(unquote(part)) for part in text.split(" ")[:-1]])


def _doubles(base64: str) -> Sequence[float]:
    """An array takes a quarter of the memory that floats would."""
    doubles = array("d", binascii.a2b_base64(base64))
    if sys.byteorder == "big":
        doubles.byteswap()
    return doubles


def _tallies_by_bin(value: Json) -> dict[int, Tallies]:
    """Every list has the rows bin after bin, and `stops` says where each bin's rows end."""
    keys = list(map(_key, value["keys"]))
    columns = list(map(_doubles, value["columns"]))
    bins = {
        bin: Tallies(
            [keys[group] for group in value["groups"][start:stop]],
            value["records"][start:stop],
            value["provisional"][start:stop],
            value["members"][start:stop],
            [column[start:stop] for column in columns],
        )
        for bin, (start, stop) in enumerate(pairwise([0, *value["stops"]]))
        if start < stop
    }
    # The script sorts keys as it writes them, in UTF-16, which puts a few rare characters elsewhere.
    return bins if keys == sorted(keys) else {bin: _in_key_order([found]) for bin, found in bins.items()}


def _in_key_order(parts: Iterable[Tallies]) -> Tallies:
    return Tallies.of(sorted(chain(*parts)))


def joined_bins(pages: Sequence[Answer]) -> dict[int, Tallies]:
    """Of the pages of one chunk."""
    if len(pages) == 1:
        return pages[0].bins
    return {
        bin: _in_key_order(page.bins[bin] for page in pages if bin in page.bins)
        for bin in sorted({bin for page in pages for bin in page.bins})
    }


def add_up(pages: Sequence[Answer]) -> bool:
    """Whether pages of one chunk hold each record once, as far as can be told.

    Each page is a search of its own, so a record that changes its group between two is in both or neither.
    Records that merely arrive or expire meanwhile are no fault: the next run has them.
    """
    counted = Census(*map(sum, zip(*(page.on_page for page in pages), strict=True)))
    views = {page.in_chunk for page in pages}
    if len(views) == 1:
        return counted in views
    return min(views).records <= counted.records <= max(views).records
