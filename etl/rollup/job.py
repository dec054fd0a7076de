"""What a run of the rollup is asked to do."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Unpack

from etl.cluster.client import Index
from etl.cluster.opening import InputOutputKeywords, open_input_and_output
from etl.errors import UsageError
from etl.profile import Profile, is_built_in, load_profile
from etl.rollup.chunk import Binner
from etl.rollup.risks import Overrides
from etl.rollup.scripted.binner import Tuning
from etl.rollup.source import Source
from etl.summaries.layout import Layout
from etl.timetext import parse_duration
from etl.window import Window, resolve_window

DEFAULT_INTERVAL = "20m"
# A dynamically mapped index cannot search for a longer one.
_LONGEST_ORIGIN = 256


class Mode(Enum):
    WRITE = auto()
    PLAN = auto()
    DRY_RUN = auto()


@dataclass(frozen=True)
class Job:
    input: Index
    output: Index
    profile: Profile
    is_built_in: bool
    window: Window
    now: float
    origin: str
    has_output: bool = True
    """False where nothing names one, which only a dry run allows."""
    mode: Mode = Mode.WRITE
    overrides: Overrides = field(default_factory=Overrides)
    rewrite: bool = False
    catch_up: bool = False
    max_silence: float | None = None
    """Seconds without a record after which the feeder counts as dead."""
    uses_cache: bool = False
    tuning: Tuning = field(default_factory=Tuning)
    binner: Callable[[Source, Window], Binner] | None = None
    """Given the whole window, in place of the plain scripted one."""
    coarsened_from: tuple[str, ...] = ()
    """Set where the input is itself an index of summaries."""
    incomplete_bins: frozenset[int] = frozenset()
    """The starts of the bins in which some of those summaries are not complete."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.profile,
            self.window.interval,
            self.origin,
            self.now,
            self.coarsened_from,
            self.incomplete_bins,
        )

    @property
    def reaches_now(self) -> bool:
        return self.window.before > self.now


def define_job(
    *,
    after: str,
    before: str,
    interval: str | None,
    input_index: str | None,
    output_index: str | None,
    profile: str,
    origin: str | None,
    filter: str | None,
    needs_output: bool,
    **connection: Unpack[InputOutputKeywords],
) -> Job:
    """The job that these options describe, as a user gives them. Reads the clock, and sends nothing."""
    now = time.time()
    loaded = load_profile(profile).with_filter(filter or "")
    length = (loaded.interval or DEFAULT_INTERVAL) if interval is None else interval
    window = resolve_window(after, before, length, now)
    has_output = output_index is not None or loaded.names_its_output
    if needs_output and not has_output:
        raise UsageError(
            f"the profile {profile} names no output, and {loaded.output} is for glideins.",
            "Name an index of its own with -o, or as `output` in the profile.",
        )
    source, output = open_input_and_output(
        loaded.input if input_index is None else input_index,
        loaded.output if output_index is None else output_index,
        **connection,
    )
    origin = checked_origin(origin or source.name)
    return Job(source, output, loaded, is_built_in(profile), window, now, origin, has_output)


def checked_origin(origin: str) -> str:
    if len(origin) > _LONGEST_ORIGIN or not origin.isprintable():
        raise UsageError(
            f"the origin must be at most {_LONGEST_ORIGIN} printable characters.",
            "Give the source a short name with --origin.",
        )
    return origin


@dataclass(frozen=True)
class Manner:
    """The options that say how a job is carried out, as a user gives them."""

    dry_run: bool = False
    plan: bool = False
    catch_up: bool = False
    max_silence: str | None = None
    rewrite: bool = False
    no_cache: bool = False
    stored_scripts: bool = False
    chunk_bins: int | None = None
    page_size: int | None = None
    overrides: Overrides = field(default_factory=Overrides)

    def __post_init__(self) -> None:
        if self.dry_run and self.plan:
            raise UsageError(
                "give --dry-run (print the rows) or --plan (compare with the stored ones), not both."
            )
        for flag in ("--allow-empty", "--allow-loss"):
            if flag in self.overrides.flags and not self.overrides.force:
                raise UsageError(f"{flag} deletes history, and so needs --force too.")
        if any(size is not None and size < 1 for size in (self.chunk_bins, self.page_size)):
            raise UsageError("--chunk-bins and --page-size must be at least 1.")
        if self._silence_limit == 0:
            raise UsageError("--max-silence must be more than 0s.")

    def applied_to(self, job: Job) -> Job:
        most = Tuning()
        return replace(
            job,
            mode=Mode.DRY_RUN if self.dry_run else Mode.PLAN if self.plan else Mode.WRITE,
            overrides=self.overrides,
            rewrite=self.rewrite,
            catch_up=self.catch_up,
            max_silence=self._silence_limit,
            uses_cache=not (self.no_cache or self.rewrite),
            tuning=Tuning(
                min(self.chunk_bins or most.chunk_bins, most.chunk_bins),
                min(self.page_size or most.page_groups, most.page_groups),
                self.stored_scripts,
            ),
        )

    @property
    def _silence_limit(self) -> float | None:
        return None if self.max_silence is None else parse_duration(self.max_silence, "--max-silence")
