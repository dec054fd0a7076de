import gc
import os

import pytest

from tests.support import shared_engine
from tests.support.proxy import Proxy
from tests.support.server import Server

pytest.register_assert_rewrite("tests.support.oracle", "tests.support.glideins")

_KEEPER = pytest.StashKey[shared_engine.EngineKeeper]()


def pytest_configure(config):
    # Collecting tests and working out oracles make many objects, and little garbage.
    gc.set_threshold(50_000)
    if not hasattr(config, "workerinput"):
        config.stash[_KEEPER] = shared_engine.EngineKeeper()
        config.add_cleanup(config.stash[_KEEPER].close)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["engine_keeper"] = node.config.stash[_KEEPER].address


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "engine_version" in item.fixturenames:
            item.add_marker(pytest.mark.engine)


@pytest.fixture(scope="session")
def engine_version():
    return shared_engine.engine_version()


@pytest.fixture(scope="session")
def engine_url(engine_version, pytestconfig):
    """OCCUPANCY_TEST_URL, or else an OpenSearch that lives as long as this run."""
    if url := os.environ.get("OCCUPANCY_TEST_URL"):
        return url.rstrip("/")
    if hasattr(pytestconfig, "workerinput"):
        return shared_engine.ask_for_url(pytestconfig.workerinput["engine_keeper"])
    return shared_engine.ask_for_url(pytestconfig.stash[_KEEPER].address)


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
