"""The options of a run are declared here, for the commands and for the Python API alike."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from etl.cluster.connection import Connection, OutputRoute
from etl.errors import UsageError
from etl.options import flag_of, setting, switch
from etl.records.binning.tuning import Tuning
from etl.text import closest
from etl.timetext import parse_duration

DEFAULT_INTERVAL = "20m"

Text = str | None


@dataclass(frozen=True)
class Subject:
    """The subject is what is rolled up, over which window, and into which index."""

    after: Annotated[str, setting("after", "TIME", "The window's start: a duration ago, or an instant.")] = (
        "2d"
    )
    before: Annotated[str, setting("before", "TIME", "Its end. Instants are UTC without an offset.")] = "0d"
    interval: Annotated[
        Text, setting("interval", "DURATION", "The length of a bin.  [default: the profile's, or 20m]")
    ] = None
    input_index: Annotated[
        Text, setting("input-index", "[URL/]INDEX", "The records.  [default: the profile's]", "-i")
    ] = None
    output_index: Annotated[
        Text, setting("output-index", "[URL/]INDEX", "The summaries.  [default: the profile's]", "-o")
    ] = None
    profile: Annotated[str, setting("profile", "NAME|FILE", "A built-in profile, or a TOML file.")] = (
        "glidein"
    )
    origin: Annotated[
        Text, setting("origin", "NAME", "Names the source in each row.  [default: the input index]")
    ] = None
    filter: Annotated[
        Text, setting("filter", "QUERY", "Only the records that match this, and the profile's filter.")
    ] = None


@dataclass(frozen=True)
class Overrides:
    """Each override lifts one protection of the stored rows, or ends its alarm."""

    force: Annotated[
        bool, switch("force", "Let bins lose records, and replace rows of another interval.")
    ] = False
    allow_empty: Annotated[bool, switch("allow-empty", "With --force: let a bin lose all its rows.")] = False
    allow_loss: Annotated[
        bool, switch("allow-loss", "With --force: let a change of interval lose resource-hours.")
    ] = False
    allow_missing_fields: Annotated[
        bool, switch("allow-missing-fields", "Let an amount become 0, or a key unknown.")
    ] = False
    allow_truncated: Annotated[
        bool, switch("allow-truncated", "Let fractions that are mapped as integers lower rows.")
    ] = False
    redefine: Annotated[
        bool, switch("redefine", "Replace rows whose keys or metrics the profile drops or changes.")
    ] = False
    keep: Annotated[
        bool, switch("keep", "Accept that records are gone: keep their rows, and end the alarm.")
    ] = False
    only_for: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Limit --keep and the overrides to such groups. Repeatable."),
    ] = None

    @property
    def flags(self) -> list[str]:
        return [flag_of(name) for name, value in vars(self).items() if value is True]

    @property
    def scope(self) -> list[str]:
        """These words repeat --only-for."""
        return [word for choice in self.only_for or () for word in ("--only-for", shlex.quote(choice))]

    def chosen_groups(self, keys: Sequence[str]) -> Callable[[Sequence[str]], bool]:
        """Return a test of a group's key. It must have one of the given values for each key that is named."""
        allowed: dict[int, set[str]] = {}
        for choice in [self.only_for] if isinstance(self.only_for, str) else self.only_for or ():
            name, equals, value = choice.partition("=")
            if not equals or not (key := closest(name.strip(), keys, likeness=1)):
                raise UsageError(
                    f'--only-for "{choice[:100]}" is not KEY=VALUE.', f"The keys: {', '.join(keys)}."
                )
            allowed.setdefault(keys.index(key), set()).add(value)
        return lambda group: all(group[place] in values for place, values in allowed.items())


@dataclass(frozen=True)
class Manner:
    """The manner is how a run treats the stored rows, whatever its source."""

    dry_run: Annotated[bool, switch("dry-run", "Print the rows as JSON lines; write nothing.", "-y")] = False
    plan: Annotated[bool, switch("plan", "Say what would be written, deleted and held; write nothing.")] = (
        False
    )
    catch_up: Annotated[
        bool, switch("catch-up", "Also cover an outage, and the whole life of the window's records.")
    ] = False
    rewrite: Annotated[bool, switch("rewrite", "Write unchanged rows too, to undo edits made by hand.")] = (
        False
    )
    overrides: Overrides = Overrides()

    @property
    def is_writing(self) -> bool:
        return not (self.dry_run or self.plan)

    def check(self) -> None:
        if self.dry_run and self.plan:
            raise UsageError(
                "give --dry-run (print the rows) or --plan (compare with the stored ones), not both."
            )
        if self.overrides.keep and self.overrides.force:
            raise UsageError("give --keep (the rows are right) or --force (the source is), not both.")
        for flag in ("--allow-empty", "--allow-loss"):
            if flag in self.overrides.flags and not self.overrides.force:
                raise UsageError(f"{flag} deletes history, and so needs --force too.")


@dataclass(frozen=True)
class Places:
    """Places say how the input and the output are reached."""

    connection: Connection = Connection()
    output: OutputRoute = OutputRoute()


@dataclass(frozen=True)
class SummarizeOptions:
    subject: Subject = Subject()
    manner: Manner = Manner()
    max_silence: Annotated[
        Text, setting("max-silence", "DURATION", "Exit 3 if the newest record is older than this.")
    ] = None
    silence_by: Annotated[
        Text,
        setting("silence-by", "KEY[=A,B]", "Apply --max-silence to each value of a key, or to those named."),
    ] = None
    no_cache: Annotated[bool, switch("no-cache", "Compute every bin, also where nothing changed.")] = False
    tuning: Tuning = Tuning()
    places: Places = Places()

    @property
    def silence_limit(self) -> float | None:
        seconds = None if self.max_silence is None else parse_duration(self.max_silence, "--max-silence")
        if seconds == 0:
            raise UsageError("--max-silence must be more than 0s.")
        if self.silence_by and seconds is None:
            raise UsageError("--silence-by needs --max-silence.")
        return seconds
