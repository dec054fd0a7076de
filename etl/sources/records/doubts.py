"""These are the kinds of flaw that a collection of records reports, and the fates of what it reads."""

from etl.sources.findings import Doubt
from etl.text import printable

USED = "used"
REPEATED = "repeated"
SUPERSEDED = "older than another account"
UNPAIRED = "with nothing to close"
NEITHER = "neither opening nor closing"
PASSED_OVER = "passed over by `where`"
OUTSIDE = "outside the window"
UNUSABLE = "unusable"

_LEFT_OUT = "They were left out, and their hours are missing."
_MEND = "Correct them or the profile, and collect again. `where` passes over documents of other kinds."

BAD_LINE = Doubt("lines that are no document", f"{_LEFT_OUT} Correct them, and collect again.", True)
NO_TIME = Doubt("documents with no time", f"{_LEFT_OUT} {_MEND}", True)
BAD_TIME = Doubt("documents whose time or duration cannot be read", f"{_LEFT_OUT} {_MEND}", True)
BACKWARDS = Doubt("documents that end before they start", f"{_LEFT_OUT} {_MEND}", True)
NO_IDENTITY = Doubt("documents that lack a part of the identity", f"{_LEFT_OUT} {_MEND}", True)
BOTH = Doubt("events for which both `opens` and `closes` are true", f"{_LEFT_OUT} {_MEND}", True)
BAD_VALUE = Doubt("documents with a value that cannot be read", f"{_LEFT_OUT} {_MEND}", True)
BAD_EVENT_VALUE = Doubt(
    "events with a value that cannot be read",
    "They were used without it. Correct them or the profile, and collect again.",
    True,
)
LOOKS_STORED = Doubt(
    "lines that differ from a stored record of the same times",
    "Both count now, which is wrong if they are one record that was corrected or exported anew. If so, "
    "delete the index and collect again, with an `identity` if the file has one.",
    True,
)
NOT_UTF8 = Doubt(
    "documents with text that is not UTF-8",
    'Each such letter became \ufffd. Save the file as "CSV UTF-8" to keep them.',
)
NO_AMOUNT = Doubt(
    "lines that lack an amount",
    "It counts as 0. If that is right, list the field under `optional` in the profile.",
)
NEARLY = Doubt(
    "events that would open or close a lifetime but for letter case or punctuation",
    "They were left out. To use them, add that spelling to `opens` or `closes` with `or`.",
)
REPEATED_HOUR = Doubt(
    "documents with a local time that occurs twice, as the clocks go back",
    "The first was taken, unless the record would then end before it starts.",
)
ORPHAN = Doubt(
    "closing events with nothing to close",
    "That is usual where a log begins. Each is kept, and makes a record if its opening event is collected.",
)
REOPENED = Doubt(
    "lifetimes that were opened again before they were closed",
    "Each ends where the next begins, or when `running` is up. If they do overlap, add to the identity.",
)
DISAGREEING = Doubt(
    "documents that differ from another of the same identity and time",
    "They count once, with the greater of each value. If they tell of different things, add to the identity.",
)
OUTLASTED = Doubt(
    "documents that end before their stored record does, or that have no end though it has",
    "The stored record stays, which is right if they are old. If they correct it, delete the index and "
    "collect everything again.",
)
RIVALS = Doubt(
    "documents that differ from another of the same identity, start and end",
    "Only one of them counts. If they tell of different things, add to the identity.",
)


class UnusedError(Exception):
    """A document makes no sighting. `why` is its fate, or else the doubt that makes it unusable."""

    def __init__(self, why: str | Doubt, detail: str = "") -> None:
        self.why = why
        self.detail = detail


def shown(name: str, value: object) -> str:
    return printable(f'{name} "{str(value)[:50]}"')
