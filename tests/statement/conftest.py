import copy

import pytest

from tests.statement.centre import OWNERS, RATES, Centre
from tests.support.server import Server


@pytest.fixture(scope="session")
def _shared_centre(engine_url, tmp_path_factory):
    server = Server(engine_url)
    yield Centre(server, tmp_path_factory.mktemp("centre"))
    server.clean_up()


@pytest.fixture
def centre(_shared_centre, tmp_path):
    """Its sheets and folders are the test's own, but no test changes its indices."""
    own = copy.copy(_shared_centre)
    own.folder, own.sheets = tmp_path, {}
    own.save("lookup", OWNERS)
    own.save("rates", RATES)
    return own


@pytest.fixture
def own_centre(server, tmp_path):
    return Centre(server, tmp_path)
