import os

import pytest

from etl.sandbox import engine
from etl.sandbox.install import DEFAULT_VERSION
from tests.support.proxy import Proxy
from tests.support.server import Server

pytest.register_assert_rewrite("tests.support.oracle", "tests.support.glideins")


@pytest.fixture(scope="session")
def engine_version():
    return os.environ.get("OCCUPANCY_TEST_OPENSEARCH", DEFAULT_VERSION)


@pytest.fixture(scope="session")
def engine_url(engine_version):
    """OCCUPANCY_TEST_URL, or else an OpenSearch that lives as long as this run."""
    if url := os.environ.get("OCCUPANCY_TEST_URL"):
        yield url.rstrip("/")
    else:
        with engine.running(engine_version) as local:
            yield local.url


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """What commands remember between runs stays out of the developer's home."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("state")
        patch.setenv("OCCUPANCY_STATE_DIR", str(folder))
        yield folder


@pytest.fixture
def server(engine_url):
    client = Server(engine_url)
    yield client
    client.clean_up()


@pytest.fixture
def proxy(engine_url):
    with Proxy(engine_url) as running:
        yield running


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "engine_version" in item.fixturenames:
            item.add_marker(pytest.mark.engine)
