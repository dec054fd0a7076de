"""`occupancy coarsen`"""

import time
from typing import TYPE_CHECKING

from etl.cli.options import LogOptions
from etl.cli.running import run_job
from etl.options import with_option_groups
from etl.supervision import Supervision
from etl.tiers.options import CoarsenOptions

if TYPE_CHECKING:
    from etl.rollup.job import AnyJob


@with_option_groups
def command(options: CoarsenOptions, supervision: Supervision, logging: LogOptions) -> None:
    """Roll summaries up into longer bins, and make the output index agree with them.

    \b
    occupancy coarsen -i glidein_resources -o glidein_daily --interval 1d
    occupancy coarsen -i occupancy_summaries_by_user -o daily_by_account --drop user
    """

    def define() -> "AnyJob":
        from etl.tiers.coarsen import coarsening
        from etl.tiers.tier import open_pair

        options.manner.check()
        return coarsening(
            options, *open_pair(options.fine, options.output_index, options.places), time.time()
        )

    logging.apply()
    # With no window in it, the lock is the same for every coarsen and prune of this tier.
    run_job("coarsen", options, define, supervision, logging, ("", ""))
