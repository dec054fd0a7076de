"""`occupancy init`"""

import re
from typing import Annotated

import typer

from etl.cli.options import LogOptions
from etl.cluster.connection import SECRETS, Connection
from etl.errors import UsageError
from etl.log import log
from etl.options import with_option_groups


@with_option_groups
def command(
    *,
    prefix: Annotated[
        str,
        typer.Option(
            metavar="TEXT",
            help="In a shared cluster: look only at indices that begin so, and name new ones so.",
        ),
    ] = "",
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Look at a cluster and at this host's schedulers, and print a site's file. Nothing is written.

    \b
    occupancy init --address https://search.example.org:9200 --api-key-file write.key > site.toml
    """
    from etl.site.proposal import propose
    from etl.site.survey import survey

    logging.apply()
    if prefix and not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,99}", prefix):
        raise UsageError("--prefix must begin an index's name: lower-case letters, digits, and . _ -")
    found = survey(connection, prefix)
    print(propose(found, connection, prefix), end="")
    for kind, trouble in found.troubles.items():
        log.warning("%s is left out: %s", kind, trouble)
    if connection.cluster().address.login or any(getattr(connection, secret) for secret in SECRETS):
        log.warning("the file holds no secret, so it needs one from a variable or from another file.")
    if not (found.schedulers or any(found.indices.values())):
        log.warning(
            "no scheduler answers on this host, and the cluster has no records of a known kind.\n"
            "For other records, see `occupancy profile draft`, and name that profile in the file."
        )
