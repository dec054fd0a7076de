"""`occupancy profile draft`"""

import time
from typing import Annotated

import typer

from etl.cli.options import LogOptions
from etl.cluster.connection import Connection
from etl.options import setting, with_option_groups
from etl.records.binning.tuning import StoredScripts


@with_option_groups
def command(
    *,
    input_index: Annotated[
        str, setting("input-index", "URL/INDEX", "The records: an index, an alias or a pattern.", "-i")
    ],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Group by this field, and guess no keys. Repeatable; '' for none."),
    ] = None,
    stored_scripts: StoredScripts = False,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Print a commented profile for an index, from its mapping and a sample. Writes nothing to the cluster.

    \b
    occupancy profile draft -i http://localhost:9200/calls > calls.toml
    occupancy summarize --profile calls.toml --after 30d
    """
    from etl.drafting.draft import draft_profile
    from etl.records.sample import Unprofiled

    logging.apply()
    index = connection.open(input_index, "-i")
    # An index's text form has its address, but never the login that a URL may hold.
    input_setting = str(index) if "/" in input_index.rstrip("/") else index.name
    keys = [name.strip() for names in by for name in names.split(",") if name.strip()] if by else None
    print(draft_profile(Unprofiled(index), input_setting, keys, time.time(), stored_scripts), end="")
