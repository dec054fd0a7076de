"""An answer is what the reduce script returns for one bucket, as plain values."""

import binascii
import sys
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from etl.distribution import Distribution
from etl.documents import Json
from etl.summaries.row import Key, Tallies, Tally


class Overflow(StrEnum):
    """An overflow says what a bucket had too many of."""

    GROUPS = "groups"
    ROWS = "rows"
    INSTANTS = "instants"
    IDENTITIES = "identities"


class HugeAmount(NamedTuple):
    """A record has an amount that is too large to add up."""

    column: int
    key: Key
    start: int


@dataclass(frozen=True)
class Answer:
    bins: dict[int, Tallies]
    """Each bin that has rows stands under its place in the chunk, with its tallies in key order."""
    begun: list[int]
    skipped: list[int]
    matched: int = 0
    """The scripts were given this many documents."""
    groups: int = 0
    fullness: float = 0.0
    """This says how near the bucket came to a search's limits on rows, words and instants, from 0 to 1."""
    multi_valued: Sequence[str] = ()
    """Some record has several values of each of these fields."""
    unreadable: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    """Under what could not be read as a number stand the number of such records, and one of the texts."""
    repeated: Sequence[int] = ()
    """Records that may be copies of one another start in these seconds."""

    @property
    def rows(self) -> int:
        return sum(map(len, self.bins.values()))

    def only(self, place: int, value: str) -> "Answer":
        """Keep the groups that have one value of a key."""
        kept = {
            bin: tallies.only([row for row, key in enumerate(tallies.keys) if key[place] == value])
            for bin, tallies in self.bins.items()
        }
        return replace(self, bins={bin: tallies for bin, tallies in kept.items() if tallies})

    def with_peaks_of(self, stretches: Sequence[Sequence["Answer"]], peaks: int) -> "Answer":
        """Make each peak of this answer's one bin the highest that it has in any stretch."""
        by_stretch = [
            {tally.key: tally.values[-peaks:] for answer in answers for tally in answer.bins.get(0, ())}
            for answers in stretches
        ]
        idle = (0.0,) * peaks

        def completed(tally: Tally) -> Tally:
            highest = map(max, zip(*(found.get(tally.key, idle) for found in by_stretch), strict=True))
            return tally._replace(values=(*tally.values[:-peaks], *highest))

        return replace(self, bins={bin: Tallies.of(map(completed, own)) for bin, own in self.bins.items()})


def decode(value: Json, buckets: int) -> Answer | Overflow | HugeAmount:
    """Decode the value of a bucket that shared its search's limits among so many `buckets`."""
    if "overflow" in value:
        return Overflow(value["overflow"])
    if "too_large" in value:
        return HugeAmount(value["too_large"], _key(value["key"]), value["start"])
    return Answer(
        bins=_tallies_by_bin(value),
        begun=value["begun"],
        skipped=value["skipped"],
        matched=value["matched"],
        groups=len(value["keys"]),
        fullness=value["fullness"] / buckets,
        multi_valued=value["several"],
        unreadable={label: (records, text) for label, (records, text) in value["unreadable"].items()},
        repeated=value["repeated"],
    )


@lru_cache(maxsize=100_000)
def _key(text: str) -> Key:
    """Read a key as the map script writes it. The cache also lets every chunk share one copy of a key."""
    return tuple([sys.intern(unquote(part)) for part in text.split(" ")[:-1]])


def encoded_key(key: Key) -> str:
    """Write a key as the map script does."""
    return "".join(part.replace("%", "%25").replace(" ", "%20") + " " for part in key)


def _numbers(type_code: str, base64: str) -> Sequence[Any]:
    """Decode into an array, which takes a quarter of the memory that floats would."""
    numbers = array(type_code, binascii.a2b_base64(base64))
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def _tallies_by_bin(value: Json) -> dict[int, Tallies]:
    """Cut the lists, which have the rows bin after bin, where `stops` says that each bin's rows end."""
    keys = list(map(_key, value["keys"]))
    columns = [_numbers("d", column) for column in value["columns"]]
    for place, texts in enumerate(value["buckets"]):
        if texts:
            columns[place] = [
                Distribution.from_text(text, records) if text else 0.0
                for text, records in zip(texts, columns[place], strict=True)
            ]
    lives = _numbers("q", value["lives"])
    bins = {
        bin: Tallies(
            [keys[group] for group in value["groups"][start:stop]],
            value["records"][start:stop],
            value["provisional"][start:stop],
            value["members"][start:stop],
            [column[start:stop] for column in columns],
            [lives[4 * start + place : 4 * stop : 4] for place in range(4)],
        )
        for bin, (start, stop) in enumerate(pairwise([0, *value["stops"]]))
        if start < stop
    }
    # The script sorts keys as it writes them, in UTF-16, which puts a few rare characters elsewhere.
    return bins if keys == sorted(keys) else {bin: _in_key_order([found]) for bin, found in bins.items()}


def _in_key_order(parts: Iterable[Tallies]) -> Tallies:
    return Tallies.of(sorted(chain(*parts)))


def joined_bins(answers: Sequence[Answer]) -> dict[int, Tallies]:
    """Join the answers that one chunk's groups were divided among."""
    if len(answers) == 1:
        return answers[0].bins
    return {
        bin: _in_key_order(answer.bins[bin] for answer in answers if bin in answer.bins)
        for bin in sorted({bin for answer in answers for bin in answer.bins})
    }


def hold_each_record_once(answers: Sequence[Answer], before: Answer, after: Answer) -> bool:
    """Compare the answers with a census of their chunk from before them, and one from after.

    Each page is a search of its own, so a record that changes its group between two is in both or neither.
    Records that merely arrive or expire meanwhile are no fault: the next run has them.
    """
    counted, first, last = (_records_and_members(some) for some in (answers, [before], [after]))
    return counted == first if first == last else min(first, last)[0] <= counted[0] <= max(first, last)[0]


def _records_and_members(answers: Sequence[Answer]) -> tuple[int, int]:
    bins = [tallies for answer in answers for tallies in answer.bins.values()]
    return sum(sum(tallies.records) for tallies in bins), sum(sum(tallies.members) for tallies in bins)
