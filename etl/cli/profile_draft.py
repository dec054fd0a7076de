"""`occupancy profile draft`"""

import time
from typing import Annotated

import typer

from etl.cli.collect import MoreFiles
from etl.cli.options import EXTRA_ARGUMENT, LogOptions
from etl.cluster.connection import Connection
from etl.drafting.answers import Answers, listed
from etl.errors import UsageError
from etl.options import setting, with_option_groups
from etl.records.binning.tuning import StoredScripts


@with_option_groups
def command(
    *,
    input_index: Annotated[
        str | None, setting("input-index", "URL/INDEX", "The records: an index, an alias or a pattern.", "-i")
    ] = None,
    file: Annotated[
        list[str] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="CSV or JSON lines, in place of -i. Repeatable; - is standard input.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Group by this field, and guess no keys. Repeatable; '' for none."),
    ] = None,
    more: MoreFiles = None,
    answers: Answers,
    stored_scripts: StoredScripts = False,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Print a commented profile for an index or for files, from a sample. Writes nothing to the cluster.

    Where the documents leave something open, it warns, and names the option that answers.

    \b
    occupancy profile draft -i http://localhost:9200/calls > calls.toml
    occupancy profile draft --file trips.csv --timezone America/Chicago > trips.toml
    """
    from etl.drafting.draft import Request, draft_for_files, draft_for_index
    from etl.records.sample import Unprofiled

    logging.apply()
    if more and not file:
        raise UsageError(EXTRA_ARGUMENT, "A file goes after --file, and an index after -i.")
    request = Request(answers, listed(by or None), time.time(), stored_scripts)
    # -i may come from a variable that is set for other commands, so --file goes before it.
    if file:
        print(draft_for_files([*file, *(more or ())], request), end="")
        return
    if not input_index:
        raise UsageError("there is nothing to draft a profile from.", "Give -i INDEX, or --file FILE.")
    index = connection.open(input_index, "-i")
    # An index's text form has its address, but never the login that a URL may hold.
    input_setting = str(index) if "/" in input_index.rstrip("/") else index.name
    print(draft_for_index(Unprofiled(index), input_setting, request), end="")
