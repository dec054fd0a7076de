"""A job is what a run is asked to do. Defining one sends no request."""

import time
from dataclasses import dataclass
from functools import cached_property
from os import fspath
from typing import Generic, TypeVar

from etl.errors import UsageError
from etl.profile import is_built_in, load_profile
from etl.records.source import RecordSource
from etl.rollup.options import DEFAULT_INTERVAL, Manner, SummarizeOptions
from etl.rollup.source import Source
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.decoding import Decoder
from etl.summaries.encoding import Encoder
from etl.summaries.store import Store
from etl.window import Window, resolve_window

# A dynamically mapped index cannot search for a longer one.
_LONGEST_ORIGIN = 256

SourceT = TypeVar("SourceT", bound=Source, covariant=True)
StoreT = TypeVar("StoreT", bound=Store, covariant=True)


@dataclass(frozen=True)
class Job(Generic[SourceT, StoreT]):
    source: SourceT
    store: StoreT
    window: Window
    now: float
    origin: str
    manner: Manner = Manner()
    max_silence: float | None = None
    """After so many seconds without a record, the feeder counts as dead."""
    silence_by: str | None = None
    uses_cache: bool = False
    has_output: bool = True
    """Only a dry run may do without one."""

    def __post_init__(self) -> None:
        if len(self.origin) > _LONGEST_ORIGIN or not self.origin.isprintable():
            raise UsageError(
                f"the origin must be at most {_LONGEST_ORIGIN} printable characters.",
                "Give the source a short name with --origin.",
            )

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.source.shape, self.window.interval, self.origin, self.window.zone)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.source.shape, self.window.interval, self.now)

    @property
    def reaches_now(self) -> bool:
        return self.window.before > self.now

    def is_complete(self, start: int) -> bool:
        return self.window.ruler.end_of(start) <= self.now and self.source.is_complete(start)


AnyJob = Job[Source, Store]
RecordJob = Job[RecordSource, ClusterStore]


def define_job(options: SummarizeOptions) -> RecordJob:
    """Define the job that a user's options describe, at the time of this call."""
    subject, manner, now = options.subject, options.manner, time.time()
    manner.check()
    name = fspath(subject.profile)
    profile = load_profile(name).with_filter(subject.filter or "")
    interval = (profile.interval or DEFAULT_INTERVAL) if subject.interval is None else subject.interval
    window = resolve_window(str(subject.after), str(subject.before), interval, now)
    has_output = subject.output_index is not None or profile.names_its_output
    if not (has_output or manner.dry_run):
        raise UsageError(
            f"the profile {name} names no output, and {profile.output} is for glideins.",
            "Name an index of its own with -o, or as `output` in the profile.",
        )
    connection = options.places.connection
    records = connection.open(profile.input if subject.input_index is None else subject.input_index, "-i")
    output = profile.output if subject.output_index is None else subject.output_index
    return Job(
        RecordSource(records, profile, now, is_built_in(name), options.tuning),
        ClusterStore.as_output(connection.open_output(output, records, options.places.output)),
        window,
        now,
        subject.origin or records.name,
        manner,
        options.silence_limit,
        options.silence_by,
        uses_cache=not (options.no_cache or manner.rewrite or manner.overrides.flags),
        has_output=has_output,
    )
