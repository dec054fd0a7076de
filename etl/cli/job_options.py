"""The window and index options of summarize, verify and doctor."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

from etl.cli.connection import ConnectionOptions, OutputOptions
from etl.cli.options import setting
from etl.log import log
from etl.timetext import format_duration

if TYPE_CHECKING:
    from etl.rollup.job import Job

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
    interval: Annotated[
        str | None, setting("interval", "DURATION", "The length of a bin.  [default: the profile's, or 20m]")
    ] = None
    input_index: Annotated[
        str | None, setting("input-index", "[URL/]INDEX", "The records.  [default: the profile's]", "-i")
    ] = None
    output_index: Annotated[
        str | None, setting("output-index", "[URL/]INDEX", "The summaries.  [default: the profile's]", "-o")
    ] = None
    profile: Annotated[str, setting("profile", "NAME|FILE", "A built-in profile, or a TOML file.")] = (
        "glidein"
    )
    origin: Annotated[
        str | None, setting("origin", "NAME", "Names the source in each row.  [default: the input index]")
    ] = None
    filter: Annotated[
        str | None, setting("filter", "QUERY", "Only the records that match this, and the profile's filter.")
    ] = None

    def job(
        self, connection: ConnectionOptions, output_connection: OutputOptions, *, uses_output: bool = True
    ) -> "Job":
        """Reads the clock, once, and logs both targets. Sends nothing yet."""
        from etl.rollup.job import define_job

        job = define_job(**asdict(self), needs_output=uses_output, **output_connection.keywords(connection))
        announce(job)
        return job


def announce(job: "Job") -> None:
    output = str(job.output) if job.has_output else "standard output"
    log.info(
        "%s -> %s, %s UTC, every %s",
        *(job.input, output, job.window, format_duration(job.window.interval)),
        extra={"fields": {"input": str(job.input), "output": output}},
    )
