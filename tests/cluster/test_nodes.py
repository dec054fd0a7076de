"""Several nodes, and compression, through proxies in front of the real engine."""

import pytest

from etl.sandbox.engine import free_port
from tests.support.glideins import Job, random_pool
from tests.support.proxy import RESET, STALL, Proxy, Reply, always, assert_fired


@pytest.mark.parametrize("fault", [RESET, STALL, Reply(503, b"down", "application/octet-stream")])
def test_a_run_goes_round_a_node_that_fails(server, proxy, fault):
    job = Job.over(server, random_pool(1))
    with Proxy(server.url) as broken:
        broken.rule = always(lambda request: True, fault)
        job.run("--timeout=1s", url=f"{broken.url},{proxy.url}")
    assert_fired(broken.rule)
    job.assert_matches_oracle()


def test_a_run_begins_with_most_nodes_down(server):
    job = Job.over(server, random_pool(1))
    job.run(
        "--retry-for=0s", url=",".join([*(f"http://127.0.0.1:{free_port()}" for _ in range(2)), server.url])
    )
    job.assert_matches_oracle()


def test_compress_compresses_both_ways(server, proxy):
    job = Job.over(server, random_pool(1))
    job.run("--compress", url=proxy.url)
    assert {request.headers["content-encoding"] for request in proxy.requests if request.body} == {"gzip"}
    assert {request.headers["accept-encoding"] for request in proxy.requests} == {"gzip"}
    job.assert_matches_oracle()
