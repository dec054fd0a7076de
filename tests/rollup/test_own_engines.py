"""What needs an engine of its own: restrictive settings, a restart, and three nodes."""

import contextlib

import pytest

from etl.sandbox.engine import Engine, running
from tests.support.command import occupancy
from tests.support.cron import DAY, HOUR, Cron, jobcomp
from tests.support.glideins import MAPPING, Job, random_pool, relabelled
from tests.support.proxy import RESET, Proxy, assert_fired, first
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


def test_a_ban_on_inline_scripts_only_slows_the_tier_of_a_distribution(strict):
    install_scripts(strict)
    cron = Cron(Server(strict.url), "jobcomp-accounting", after="2d")
    cron.add({str(number): jobcomp(number, HOUR, HOUR + 2**number) for number in (6, 7, 8)})
    cron.tick(DAY, "--stored-scripts")
    cron.coarsen(tier := cron.server.name("tier"))
    (line,), _ = cron.report("--stat=median", index=tier)
    assert (line["count.run_seconds"], line["median.run_seconds"]) == (3, 128)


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


def test_an_input_on_a_remote_cluster_is_rolled_up_without_the_cache(strict):
    install_scripts(strict)
    server = Server(strict.url)
    remote = {"seeds": [f"127.0.0.1:{strict.transport_port}"], "skip_unavailable": True}
    server.call("PUT", "/_cluster/settings", {"persistent": {"cluster.remote.far": remote}})
    job = Job.over(server, random_pool(5, sites=2))
    job.source = f"far:{job.source}"
    for _ in range(2):
        assert "a remote cluster does not tell" in job.run("--stored-scripts", "-v").err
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

    for lost in three_nodes:
        job.server = Server(next(node.url for node in three_nodes if node is not lost))
        job.output = cluster.name()
        run_while_losing(lost, three_nodes, job)
        assert job.stored() == alone.stored()
        lost.start()
        lost.wait(nodes=3)
    job.assert_matches_oracle()


def run_while_losing(lost, nodes, job):
    """The run is given all three nodes, and one is killed once rows are being written."""
    wait_until_settled(job.server)
    with Proxy(job.server.url) as watching:

        def kill(request):
            wait_until_settled(job.server)
            lost.stop(gracefully=False)

        # The proxy stands for one surviving node, and the other two are reached directly.
        urls = [watching.url if node.url == job.server.url else node.url for node in nodes]
        watching.rule = first(1, lambda request: job.server.exists(job.output), kill)
        job.run("--origin=pool", "--chunk-bins=1", url=",".join(urls))
    assert_fired(watching.rule)
