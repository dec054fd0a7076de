"""`occupancy engine stop`"""

from etl.cli.options import LogOptions
from etl.log import log
from etl.options import with_option_groups


@with_option_groups
def command(*, logging: LogOptions) -> None:
    """Stop the local OpenSearch, and keep its data."""
    from etl.sandbox.kept import KeptEngine

    logging.apply()
    engine = KeptEngine()
    if engine.stop():
        log.info("The engine has stopped. Its data stays in %s.", engine.home)
    else:
        log.info("The engine was not running.")
