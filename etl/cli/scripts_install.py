"""`occupancy scripts install`"""

from typing import Annotated

from etl.cli.options import LogOptions
from etl.cluster.connection import Connection
from etl.log import log
from etl.options import setting, with_option_groups


@with_option_groups
def command(
    *,
    input_index: Annotated[
        str | None, setting("input-index", "URL/INDEX", "Names the cluster, as for summarize.", "-i")
    ] = None,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Store the Painless scripts in the input's cluster, and print their ids.

    For clusters that ban inline scripts. Run it again after each upgrade: the ids follow the scripts' text.
    """
    from etl.records.binning import scripts

    logging.apply()
    cluster = connection.open(input_index, "-i").cluster if input_index else connection.cluster()
    print(*scripts.install(cluster), sep="\n")
    log.info("Stored in %s. Pass --stored-scripts to use them.", cluster.address)
