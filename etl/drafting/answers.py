"""These options answer what a draft asks. Each takes the place of a guess."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from etl.errors import UsageError
from etl.options import flag_of
from etl.profile.lifetime import FOREVER
from etl.timetext import parse_duration

NO_RUNNING = "none"
_CHOICES = {
    "time_unit": ("s", "ms", "us", "ns"),
    "duration_unit": ("s", "ms", "us", "ns", "min", "h", "d"),
    "date_order": ("dmy", "mdy"),
}
_UNIT_NAMES = {
    "second": "s",
    "sec": "s",
    "millisecond": "ms",
    "microsecond": "us",
    "nanosecond": "ns",
    "minute": "min",
    "m": "min",
    "hour": "h",
    "day": "d",
}

Text = str | None


def _answer(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@dataclass(frozen=True)
class Answers:
    start: Annotated[Text, _answer("FIELD", "When a record began: a field, or an expression.")] = None
    end: Annotated[Text, _answer("FIELD", "When it ended.")] = None
    duration: Annotated[Text, _answer("FIELD", "How long it lasted. It may be a constant, such as 20m.")] = (
        None
    )
    duration_unit: Annotated[Text, _answer("s|ms|us|ns|min|h|d", "The unit of a duration.")] = None
    time_unit: Annotated[Text, _answer("s|ms|us|ns", "The unit of times that are numbers since 1970.")] = None
    running: Annotated[
        Text, _answer("DURATION|forever|none", "How long a record with no end is taken to be alive.")
    ] = None
    time: Annotated[Text, _answer("FIELD", "The time of an event or a sample.")] = None
    opens: Annotated[Text, _answer("EXPRESSION", "What is true of the events that begin a lifetime.")] = None
    closes: Annotated[Text, _answer("EXPRESSION", "What is true of those that end one.")] = None
    lasts: Annotated[
        Text, _answer("DURATION", "The documents are samples, which hold for at most this long.")
    ] = None
    identity: Annotated[
        list[str] | None, _answer("FIELD", "What the documents of one thing share. Repeatable; '' for none.")
    ] = None
    timezone: Annotated[Text, _answer("ZONE", "The zone of times that have no offset.")] = None
    date_order: Annotated[Text, _answer("dmy|mdy", "What 03/04/2026 means.")] = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (typed := getattr(self, name)) is not None:
                object.__setattr__(self, name, _chosen(typed, choices, flag_of(name)))
        object.__setattr__(self, "identity", listed(self.identity))
        if self.running and self.running.strip().lower() not in (FOREVER, NO_RUNNING):
            parse_duration(self.running, "--running")
        if len(self.lifetime) > 2:
            raise UsageError("a lifetime has only two of --start, --end and --duration.", "Leave one out.")
        if bool(self.opens) != bool(self.closes):
            raise UsageError("--opens and --closes go together.", "Give both.")
        if sum(map(bool, (self.lifetime, self.opens, self.lasts))) > 1 or (self.lifetime and self.time):
            raise UsageError(
                "the documents are lifetimes (--start, --end, --duration), "
                "events (--time, --opens, --closes) or samples (--time, --lasts).",
                "Give the options of one kind.",
            )

    @property
    def lifetime(self) -> dict[str, str]:
        roles = {"start": self.start, "end": self.end, "duration": self.duration}
        return {role: text.strip() for role, text in roles.items() if text}


def listed(values: list[str] | None) -> list[str] | None:
    """Return the names that a repeatable option was given, also with commas, or else None."""
    if values is None:
        return None
    return [name.strip() for names in values for name in names.split(",") if name.strip()]


def _chosen(typed: str, choices: tuple[str, ...], flag: str) -> str:
    word = typed.strip().lower()
    word = word if word in choices else _UNIT_NAMES.get(word.removesuffix("s"), word.removesuffix("s"))
    if word not in choices:
        raise UsageError(f'{flag} "{typed}" is unknown.', f"Give one of {', '.join(choices)}.")
    return word
