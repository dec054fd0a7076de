"""`occupancy engine start`"""

import re
from typing import Annotated

import typer

from etl.cli.options import LogOptions
from etl.errors import UsageError
from etl.log import log
from etl.options import with_option_groups


@with_option_groups
def command(
    *,
    heap: Annotated[
        str, typer.Option(metavar="SIZE", help="The engine's memory, such as 512m or 4g.")
    ] = "1g",
    logging: LogOptions,
) -> None:
    """Start a local OpenSearch that keeps its data, and print the line that sets its address.

    Run it as: eval "$(occupancy engine start)". OpenSearch is installed from conda-forge on first use.
    """
    from etl.sandbox.kept import KeptEngine

    logging.apply()
    if not (size := re.fullmatch(r"([1-9]\d{0,5}) ?([mg])(i?b)?", heap.strip().lower())):
        raise UsageError(f'--heap "{heap[:20]}" is not a size such as 512m or 4g.')
    engine = KeptEngine()
    was_started = engine.start(size[1] + size[2])
    log.info(
        "OpenSearch %s at %s, with its data in %s.\n"
        "It has no login: no other machine can reach it, but every user of this one can read and change it.",
        *("is running" if was_started else "was already running", engine.url, engine.home),
    )
    print(f"export OCCUPANCY_ADDRESS={engine.url}")
