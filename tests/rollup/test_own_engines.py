"""What needs an engine of its own: restrictive settings, a restart, and three nodes."""

import contextlib

import pytest

from etl.sandbox.engine import Engine, running
from tests.support.command import occupancy
from tests.support.glideins import MAPPING, Job, random_pool, relabelled
from tests.support.proxy import RESET, Proxy
from tests.support.server import Server

pytestmark = pytest.mark.own_engine


@pytest.fixture(scope="module")
def strict(engine_version):
    settings = {"search.max_buckets": 10, "script.allowed_types": "stored"}
    with running(engine_version, settings=settings, is_light=True) as engine:
        yield engine


def install_scripts(engine):
    assert len(occupancy("scripts", "install", "-a", engine.url).out.split()) == 4


def test_a_ban_on_inline_scripts_is_explained_and_stored_ones_pass_it(strict):
    job = Job.over(Server(strict.url), random_pool(1, sites=2))
    assert "occupancy scripts install" in job.run(code=1).err
    assert "occupancy scripts install" in job.run(command="doctor", code=3).out
    occupancy("scripts", "install", "-i", f"{strict.url}/{job.source}")
    job.run("--stored-scripts")
    job.assert_matches_oracle()


def test_ten_buckets_at_most(strict):
    install_scripts(strict)
    job = Job.over(Server(strict.url), random_pool(2, size=200, sites=30))
    job.run("--stored-scripts", "--page-size=20")
    job.assert_matches_oracle()
    job.replace_source(relabelled(job.records, "S1", "New"))
    job.run("--stored-scripts")
    job.assert_matches_oracle()
    job.run(command="verify")


def run_with_upset(job, url, upset, *flags):
    """`upset` happens just before the third chunk's search is passed on."""
    searches = []

    def rule(request):
        if request.is_rollup and (searches.append(request) or len(searches) == 3):
            upset()
        try:
            return request.forward()
        except Exception:
            return RESET

    with Proxy(url) as proxy:
        proxy.rule = rule
        job.run("--chunk-bins=2", *flags, url=proxy.url, timeout=600)
    assert len(searches) >= 6


def test_the_engine_restarts_in_mid_backfill(strict):
    install_scripts(strict)
    job = Job.over(Server(strict.url), random_pool(3, sites=2), shards=2)

    def restart():
        strict.stop()
        strict.start()

    run_with_upset(job, strict.url, restart, "--stored-scripts")
    job.assert_matches_oracle()


@pytest.fixture
def three_nodes(engine_version):
    with contextlib.ExitStack() as stack:
        nodes = [Engine(engine_version, heap="512m", is_light=True) for _ in range(3)]
        for number, node in enumerate(nodes):
            stack.callback(node.remove)
            node.settings |= {
                "cluster.name": nodes[0].folder.name,
                "node.name": f"node{number}",
                "discovery.type": "zen",
                "discovery.seed_hosts": [f"127.0.0.1:{peer.transport_port}" for peer in nodes],
                "cluster.initial_cluster_manager_nodes": ["node0", "node1", "node2"],
            }
            node.start()
        for node in nodes:
            node.wait(nodes=3)
        yield nodes


def wait_until_settled(cluster):
    """Green is not enough: a green cluster may still be moving shards to balance them."""
    settled = "wait_for_status=green&wait_for_no_relocating_shards=true&wait_for_events=languid"
    cluster.call("GET", f"/_cluster/health?{settled}&timeout=100s")


def test_three_nodes_give_the_rows_of_one_even_when_a_node_dies(server, three_nodes):
    records = random_pool(4, size=500)
    alone = Job.over(server, records)
    alone.run("--origin=pool")

    cluster = Server(three_nodes[0].url)
    source = cluster.create(MAPPING, shards=6, number_of_replicas=1)
    wait_until_settled(cluster)
    cluster.load(source, records)
    holders = cluster.call("GET", f"/{source}/_search_shards")["nodes"].values()
    assert {node["name"] for node in holders} == {"node0", "node1", "node2"}

    job = Job(cluster, records, source, cluster.name())
    job.run("--origin=pool")
    assert job.stored() == alone.stored()

    job.output = cluster.name()

    def kill_a_node():
        wait_until_settled(cluster)
        three_nodes[2].stop(gracefully=False)

    run_with_upset(job, cluster.url, kill_a_node, "--origin=pool")
    assert job.stored() == alone.stored()
    job.assert_matches_oracle()
