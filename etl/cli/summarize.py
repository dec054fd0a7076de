"""`occupancy summarize`"""

from typing import TYPE_CHECKING

from etl.cli.options import LogOptions
from etl.cli.running import run_job
from etl.options import with_option_groups
from etl.rollup.options import SummarizeOptions
from etl.supervision import Supervision

if TYPE_CHECKING:
    from etl.rollup.job import AnyJob


@with_option_groups
def command(options: SummarizeOptions, supervision: Supervision, logging: LogOptions) -> None:
    """Roll records with a lifetime up into exact time bins, and make the output index agree with them.

    Window, index and connection options can be set as OCCUPANCY_<NAME>, such as OCCUPANCY_API_KEY.
    For an output on another cluster, each connection option has a twin, such as --output-address.
    """

    def define() -> "AnyJob":
        from etl.rollup.job import define_job

        return define_job(options)

    logging.apply()
    run_job(
        "summarize", options, define, supervision, logging, (options.subject.after, options.subject.before)
    )
