"""The coverage is what an index of summaries knows of itself. It is one document, with no timestamp."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import orjson

from etl.documents import Json
from etl.ranges import Range, union
from etl.summaries.row import Horizon
from etl.summaries.shape import Label

ID = "occupancy-note-coverage"
PRUNED_ID, RESUME_ID = "occupancy-note-pruned", "occupancy-note-resume"
"""Format 2 kept two of these facts in notes of their own."""
NOTE_IDS = (ID, PRUNED_ID, RESUME_ID)

FIELD = "_coverage"
DAY = 86400
QUIET_START = 3 * DAY
"""Time before the first record counts as summarized only for so long, as over a weekend."""
# An index of an earlier format maps the text as a keyword, which holds 32 KB.
_LONGEST_PIECE = 8000
_MOST_RUNS = 2000
_MOST_DAYS = 400
_RUNS = ("summarized", "kept", "short", "lowered")


@dataclass(frozen=True)
class Derivation:
    """A derivation says which records the rows come from, and how they were read."""

    input: str
    filters: tuple[str, ...]
    meanings: Mapping[str, str]


class Day(NamedTuple):
    """This is what a UTC day's rows added up to when they were pruned: their counts, and one amount."""

    start: int
    records: int
    amount: float


@dataclass(frozen=True)
class Pruned:
    before: int
    """The rows before this were deleted on purpose, and a coarser tier has them."""
    into: str = ""
    days: tuple[Day, ...] = ()
    """These, and the fields below, tell a record that arrives later from those that were counted."""
    days_from: int | None = None
    """From here on, a day that is not listed had no rows."""
    metric: str = ""
    horizon: Horizon | None = None
    checked: tuple[int, ...] = ()
    """The source had so many records between two times, when it was last compared with the days."""

    def with_days(self, days: Mapping[int, Day]) -> "Pruned":
        newest = tuple(sorted(days.values())[-_MOST_DAYS:])
        is_cut = len(days) > _MOST_DAYS and self.days_from is not None
        return replace(self, days=newest, days_from=newest[0].start if is_cut else self.days_from)


@dataclass(frozen=True)
class Coverage:
    summarized: list[Range] = field(default_factory=list)
    kept: list[Range] = field(default_factory=list)
    """Rows here count records that the source no longer has."""
    short: list[Range] = field(default_factory=list)
    """The source has, or had, hours here that no row holds."""
    lowered: list[Range] = field(default_factory=list)
    """A run has taken records out of rows here on purpose, which a coarser tier may follow."""
    unfinished: Range | None = None
    """A catch-up over this range was begun, and was cut off."""
    pruned: Pruned | None = None
    derivation: Derivation | None = None
    labels: Mapping[str, Label] = field(default_factory=dict)
    """The last run's profile gave these to its metrics."""

    @property
    def pruned_until(self) -> int:
        return self.pruned.before if self.pruned else 0

    def document(self) -> Json:
        newest = {name: getattr(self, name)[-_MOST_RUNS:] for name in _RUNS}
        text = orjson.dumps(asdict(self) | newest, default=list).decode()
        return {
            FIELD: [text[first : first + _LONGEST_PIECE] for first in range(0, len(text), _LONGEST_PIECE)]
        }


def coverage_from(documents: Mapping[str, Json]) -> Coverage:
    """Read one index's coverage from its notes, which are given by id."""
    notes = {
        id: Range(note["_note_after"], note["_note_before"]) for id, note in documents.items() if id != ID
    }
    coverage = _decoded(documents[ID]) if ID in documents else Coverage(unfinished=notes.get(RESUME_ID))
    if PRUNED_ID in notes and notes[PRUNED_ID].end > coverage.pruned_until:
        return replace(coverage, pruned=Pruned(notes[PRUNED_ID].end))
    return coverage


def _decoded(document: Json) -> Coverage:
    facts = orjson.loads("".join(document[FIELD]))
    unfinished, pruned, derivation = facts["unfinished"], facts["pruned"], facts["derivation"]
    if pruned:
        horizon = pruned["horizon"] and Horizon(*pruned["horizon"])
        days = tuple(Day(*day) for day in pruned["days"])
        pruned = Pruned(**pruned | {"days": days, "horizon": horizon, "checked": tuple(pruned["checked"])})
    return Coverage(
        **{name: union(Range(*run) for run in facts[name]) for name in _RUNS},
        unfinished=unfinished and Range(*unfinished),
        pruned=pruned,
        derivation=derivation and Derivation(**derivation | {"filters": tuple(derivation["filters"])}),
        labels={name: Label(*label) for name, label in facts.get("labels", {}).items()},
    )
