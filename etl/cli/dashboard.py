"""`occupancy dashboard`"""

import json
from enum import StrEnum
from typing import Annotated

import typer

from etl.cli.configured import draws_summaries
from etl.cli.options import LogOptions
from etl.cluster.connection import Connection
from etl.options import setting, with_option_groups
from etl.window import parse_interval
from etl.zones import parse_zone


class DataSource(StrEnum):
    ELASTICSEARCH = "elasticsearch"
    OPENSEARCH = "opensearch"


@draws_summaries
@with_option_groups
def command(
    *,
    index: Annotated[
        str, setting("index", "INDEX", "The summaries: URL/index, or a name at --address.", "-i")
    ] = "glidein_resources",
    datasource: Annotated[
        DataSource, typer.Option(case_sensitive=False, help="The type of Grafana's data source.")
    ] = DataSource.ELASTICSEARCH,
    interval: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="The bin length, if the rows record none (the predecessor's: 20m) or have several.",
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        setting("timezone", "ZONE", "The zone of Grafana's times.  [default: a tier's own, else UTC]"),
    ] = None,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Print a Grafana dashboard, as JSON, for the keys and metrics that an index of summaries has.

    \b
    occupancy dashboard -i glidein_resources > dashboard.json
    occupancy dashboard -i occupancy_summaries --datasource opensearch > dashboard.json
    """
    from etl.dashboard.board import PLUGINS, dashboard
    from etl.dashboard.subject import read_subject
    from etl.summaries.cluster_store import ClusterStore

    logging.apply()
    seconds = None if interval is None else parse_interval(interval)
    zone = parse_zone(timezone) if timezone else None
    subject = read_subject(ClusterStore(connection.open(index)), seconds)
    print(json.dumps(dashboard(subject, PLUGINS[datasource], zone), indent=2))
