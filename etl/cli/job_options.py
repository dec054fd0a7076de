"""The window and index options of summarize, verify and doctor."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.options import setting
from etl.errors import UsageError
from etl.log import log
from etl.timetext import format_duration
from etl.window import resolve_window

if TYPE_CHECKING:
    from etl.rollup.job import Job

# A dynamically mapped index cannot search for a longer one.
_LONGEST_ORIGIN = 256

ENVIRONMENT_HELP = """
Window, index and connection options can be set as OCCUPANCY_<NAME>, such as OCCUPANCY_API_KEY.
For an output on another cluster, each connection option has a twin: --output-address, --output-api-key, ...
"""


@dataclass(frozen=True)
class JobOptions:
    after: Annotated[str, setting("after", "TIME", "The window's start: a duration ago, or an instant.")] = (
        "2d"
    )
    before: Annotated[str, setting("before", "TIME", "Its end. Instants are UTC without an offset.")] = "0d"
    interval: Annotated[str, setting("interval", "DURATION", "The length of a bin.")] = "20m"
    input_index: Annotated[
        str | None, setting("input-index", "[URL/]INDEX", "The records.  [default: condor_status]", "-i")
    ] = None
    output_index: Annotated[
        str | None,
        setting("output-index", "[URL/]INDEX", "The summaries.  [default: glidein_resources]", "-o"),
    ] = None
    profile: Annotated[str, setting("profile", "NAME|FILE", "glidein, spans, or a TOML file.")] = "glidein"
    origin: Annotated[
        str | None, setting("origin", "NAME", "Names the source in each row.  [default: the input index]")
    ] = None

    def job(
        self, connection: ConnectionOptions, output_connection: OutputOptions, *, uses_output: bool = True
    ) -> "Job":
        """Reads the clock, once, and logs both targets. Sends nothing yet."""
        now = time.time()
        window = resolve_window(self.after, self.before, self.interval, now)

        from etl.profile import is_built_in, load_profile
        from etl.rollup.job import Job

        profile = load_profile(self.profile)
        if uses_output and self.output_index is None and not profile.names_its_output:
            raise UsageError(
                f"the profile {self.profile} names no output, and {profile.output} is for glideins.",
                "Name an index of its own with -o, or as `output` in the profile.",
            )
        source = connection.open(profile.input if self.input_index is None else self.input_index, "-i")
        output_name = profile.output if self.output_index is None else self.output_index
        output = output_connection.open(output_name, source, connection)
        origin = self.origin or source.name
        if len(origin) > _LONGEST_ORIGIN or not origin.isprintable():
            raise UsageError(
                f"the origin must be at most {_LONGEST_ORIGIN} printable characters.",
                "Give the source a short name with --origin.",
            )
        log.info(
            "%s -> %s, %s UTC, every %s",
            *(source, output, window, format_duration(window.interval)),
            extra={"fields": {"input": str(source), "output": str(output)}},
        )
        return Job(source, output, profile, is_built_in(self.profile), window, now, origin)
