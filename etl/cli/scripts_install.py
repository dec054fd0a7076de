"""`occupancy scripts install`"""

from etl.cli.connection import ConnectionOptions
from etl.cli.options import LogOptions, with_option_groups
from etl.log import log


@with_option_groups
def command(connection: ConnectionOptions, logging: LogOptions) -> None:
    """Store the Painless scripts in the cluster at --address, and print their ids.

    For clusters that ban inline scripts. Run it again after each upgrade: the ids follow the scripts' text.
    """
    from etl.rollup import scripts

    logging.apply()
    cluster = connection.cluster(connection.home())
    print(*scripts.install(cluster), sep="\n")
    log.info("Stored in %s. Pass --stored-scripts to use them.", cluster.address)
