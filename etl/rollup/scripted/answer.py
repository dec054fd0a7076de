"""What the reduce script returns, as plain values. Its bytes go no further than this."""

import binascii
import operator
import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache, partial
from itertools import chain, repeat
from typing import NamedTuple
from urllib.parse import unquote

from etl.cluster.client import Json
from etl.summaries.row import Key, Tally

# Three times as quick as calling the class, which shows in a million rows.
_new_tally = partial(tuple.__new__, Tally)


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
    """The rows of one page. Lists have an entry for each bin."""

    bins: list[list[Tally]]
    """Each in key order."""
    begun: list[int]
    """As `skipped`, of the whole chunk: every page counts the same."""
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
            {tally.key: tally.values[-peak_columns:] for page in pages for tally in page.bins[0]}
            for pages in stretches
        ]
        idle = (0.0,) * peak_columns

        def completed(tally: Tally) -> Tally:
            highest = map(max, zip(*(peaks.get(tally.key, idle) for peaks in found), strict=True))
            return tally._replace(values=(*tally.values[:-peak_columns], *highest))

        return replace(self, bins=[list(map(completed, self.bins[0]))])


def decode(value: Json, columns: int) -> Answer | Overflow | HugeAmount:
    if "overflow" in value:
        return Overflow(value["overflow"])
    if "too_large" in value:
        return HugeAmount(value["too_large"], _key(value["key"]), value["start"])
    matched, *counts = value["census"]
    return Answer(
        bins=_tallies_by_bin(value, columns),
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
    return tuple([sys.intern(unquote(part)) for part in text.split("|")[:-1]])


def _tallies_by_bin(value: Json, columns: int) -> list[list[Tally]]:
    """The rows come group after group, in no order of groups; `stops` says where each one's rows end."""
    keys = list(map(_key, value["keys"]))
    stops: list[int] = value["stops"]
    starts = [0, *stops]
    key_of_each_row = chain.from_iterable(map(repeat, keys, map(operator.sub, stops, starts)))
    values = struct.iter_unpack(f"<{columns}d", binascii.a2b_base64(value["values"]))
    fields = zip(
        key_of_each_row, value["records"], value["provisional"], value["members"], values, strict=True
    )
    tallies: list[Tally] = list(map(_new_tally, fields))
    bin_of_row = value["bins"]
    by_bin: list[list[Tally]] = [[] for _ in value["begun"]]
    for group in sorted(range(len(keys)), key=keys.__getitem__):
        for row in range(starts[group], stops[group]):
            by_bin[bin_of_row[row]].append(tallies[row])
    return by_bin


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
