import contextlib
import socket

import psutil
import pytest
import urllib3

from etl.node.outputs.server import MOST_CONNECTIONS
from tests.node.certificates import Pair
from tests.node.support import scrape
from tests.support.command import occupancy
from tests.support.waiting import eventually


def test_serves_fresh_samples_on_loopback_and_prints_nothing(agent):
    running = agent("-p", 0)
    assert running.url.startswith("http://127.0.0.1:")
    listening = [found.laddr.ip for found in psutil.Process(running.process.pid).net_connections()]
    assert listening == ["127.0.0.1"]
    first = scrape(running.url)
    assert first.value("occupancy_node_cpus") == psutil.cpu_count()
    assert first.value("process_resident_memory_bytes") > 0
    taken_at = "occupancy_node_sample_timestamp_seconds"
    eventually(lambda: scrape(running.url).value(taken_at) > first.value(taken_at))

    zipped = urllib3.request("GET", running.url.removesuffix("metrics"), headers={"Accept-Encoding": "gzip"})
    assert zipped.headers["Content-Encoding"] == "gzip"
    assert b"occupancy_node_cpus" in zipped.data
    assert urllib3.request("GET", running.url + "/other").status == 404
    running.stop()
    assert running.out == ""


def test_a_half_rotated_pair_keeps_the_old_one_in_use(agent, tmp_path):
    old, new = Pair(tmp_path, "old").install(), Pair(tmp_path, "new")
    running = agent("-p", 0, *old.arguments)

    def has_fault(pair):
        return scrape(running.url, ca_certs=pair.ca_file).value("occupancy_node_fault", part="certificate")

    assert not has_fault(old)
    new.install_cert()
    eventually(lambda: has_fault(old))
    assert "they do not belong together. The previous pair stays in use" in running.log
    new.key_file.unlink()
    assert has_fault(old)
    new.key_file.write_bytes(new.key[:50])
    assert has_fault(old)
    new.install_key()
    eventually(lambda: not has_fault(new))
    with pytest.raises(urllib3.exceptions.SSLError):
        has_fault(old)
    running.stop()


def test_idle_clients_block_no_handshake_and_do_not_pile_up(agent, tmp_path):
    pair = Pair(tmp_path, "only").install()
    running = agent("-p", 0, *pair.arguments)
    process = psutil.Process(running.process.pid)
    scrape(running.url, ca_certs=pair.ca_file)
    descriptors = process.num_fds()
    with contextlib.ExitStack() as stack:

        def connect():
            return stack.enter_context(socket.create_connection(("127.0.0.1", running.port), timeout=60))

        idle = connect()
        assert scrape(running.url, ca_certs=pair.ca_file).value("occupancy_node_cpus")
        # Still open: the scrape did not have to wait for it to time out.
        idle.setblocking(False)
        with pytest.raises(BlockingIOError):
            idle.recv(1)

        for _ in range(MOST_CONNECTIONS + 20):
            connect()
        assert scrape(running.url, ca_certs=pair.ca_file).value("occupancy_node_cpus")
        eventually(lambda: process.num_threads() <= MOST_CONNECTIONS + 6, seconds=8)
    eventually(lambda: process.num_fds() <= descriptors)
    with pytest.raises(urllib3.exceptions.HTTPError):
        scrape(running.url.replace("https", "http"))
    with socket.create_connection(("127.0.0.1", running.port)):
        running.stop()
    assert "warning" not in running.log


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1 port {port}" in occupancy("node", "-p", port, code=1).err


def test_a_pair_that_is_unusable_at_the_start_is_refused(tmp_path):
    pair = Pair(tmp_path, "one")
    assert "cannot read --cert-file" in occupancy("node", "-p", 0, *pair.arguments, code=2).err
    pair.install_cert()
    Pair(tmp_path, "other").install_key()
    assert "do not belong together" in occupancy("node", "-p", 0, *pair.arguments, code=2).err
