import pytest

from etl.background import in_background
from etl.cluster.client import Cluster
from etl.cluster.errors import ClusterError
from etl.cluster.target import Address, Node
from tests.support.proxy import engine_error


def test_closing_ends_the_retries_of_another_thread(proxy):
    cluster = Cluster(Address.of(Node("http", "127.0.0.1", proxy.port)))

    def close_then_refuse(request):
        cluster.close()
        return engine_error(503, "unavailable")

    proxy.rule = close_then_refuse
    with pytest.raises(ClusterError, match="given up"):
        in_background(lambda: cluster.request("GET", "/", doing="asking")).result(60)
    assert len(proxy.requests) == 1
