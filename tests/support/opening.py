"""Opens indices from keywords, as the Python API does."""

from etl.cluster.connection import Connection
from etl.cluster.queries import EVERYTHING, search_for
from etl.options import with_option_groups
from etl.rollup.options import Places

ANY_SEARCH = search_for(EVERYTHING, size=10)


def open_index(index, **given):
    return Connection(**given).open(index)


def open_cluster(**given):
    return Connection(**given).cluster()


def open_input_and_output(input_index, output_index, **given):
    @with_option_groups
    def both(places: Places):
        source = places.connection.open(input_index, "-i")
        return source, places.connection.open_output(output_index, source, places.output)

    return both(**given)
