"""`occupancy prune`"""

import json
import time
from typing import TYPE_CHECKING

from etl.cli.options import LogOptions
from etl.cli.running import Supervised, wants_bar
from etl.errors import ExitCode, OccupancyError
from etl.log import closing_line, log
from etl.options import with_option_groups
from etl.supervision import Supervision
from etl.tiers.options import PruneOptions
from etl.timetext import parse_time

if TYPE_CHECKING:
    from etl.cli.stopping import Stopped
    from etl.tiers.prune import Pruned, Pruning


@with_option_groups
def command(options: PruneOptions, supervision: Supervision, logging: LogOptions) -> None:
    """Delete old fine rows, after checking that a coarser tier holds the same totals.

    \b
    occupancy prune -i glidein_resources --before 90d --kept-in glidein_daily --plan
    """
    from etl.cli.progress import progress
    from etl.summaries.cluster_store import ClusterStore
    from etl.tiers.prune import Pruning
    from etl.tiers.tier import Tier, open_pair

    logging.apply()
    with Supervised(supervision, command="prune", after="", is_writing=not options.plan) as supervised:
        now = time.time()
        parse_time(options.before, "--before", now)
        tier, coarse = open_pair(options.fine, options.kept_in, options.places)
        supervised.lock(coarse)
        pruning = Pruning(tier, Tier.open(ClusterStore(coarse.index)), now, options)
        _announce(pruning)
        with progress(wants_bar(logging)) as pruning.on_progress:
            failure = supervised.execute(pruning)
        code = _report(pruning.result, failure, options.plan, supervised.seconds())
        supervised.finish(code, tier.store.name, pruning.result.figures())


def _announce(pruning: "Pruning") -> None:
    fine, coarse, window = pruning.fine.store, pruning.coarse.store, pruning.result.window
    if window.after == window.before:
        log.info("%s has no rows in a bin of %s that ends by --before.", fine, coarse)
    else:
        log.info("%s, %s UTC, kept in %s", fine, window, coarse)
    if pruning.forgotten:
        log.info("%s does not keep: %s.", coarse, ", ".join(pruning.forgotten))


def _report(
    result: "Pruned", failure: "OccupancyError | Stopped | None", is_plan: bool, seconds: float
) -> int:
    """Returns the exit code."""
    from etl.tiers.outcome import concerns, plan_lines

    for line in plan_lines(result) if is_plan else ():
        print(json.dumps(line))
    for concern in concerns(result):
        log.warning("%s", concern)
    if failure:
        log.error(
            "%s%s", failure, "" if is_plan else "\nNothing is lost. Run the same command again to go on."
        )
    label = "stopped" if failure else "plan" if is_plan else "done"
    closing_line(label, {**result.figures(), "seconds": round(seconds, 2)})
    if failure:
        return failure.exit_code
    return ExitCode.NEEDS_ATTENTION if result.hold else ExitCode.DONE
