import random
import socket
from dataclasses import replace
from itertools import pairwise

import pytest

from etl.cluster.connection import Connection
from etl.node.outputs.minutes import MinuteAverager
from etl.node.outputs.spans import SpanWriter
from etl.node.sample import Cpu, Gpu
from etl.spans.store import SpanStore
from tests.node.support import HOST, TEN_O_CLOCK, sample
from tests.support.command import occupancy
from tests.support.waiting import eventually


def loaded(at, seconds, percent, **changes):
    return sample(at, seconds=seconds, host=replace(HOST, cpu=Cpu(2, percent, ())), **changes)


def spans_of(*samples, **keys):
    averager = MinuteAverager(**keys)
    return [span for taken in samples for span in averager.add(taken)] + list(averager.flush())


def stretches(spans):
    return [
        (span.start - TEN_O_CLOCK, span.end - TEN_O_CLOCK, span.amounts.get("used.Cpus")) for span in spans
    ]


def test_a_span_has_the_machine_in_the_units_of_the_profile():
    gpus = (Gpu(0, percent=50), Gpu(1, percent=25), Gpu(2))
    (span,) = spans_of(sample(60, seconds=60, gpus=gpus), site="DESY", partition="gpu")
    assert span.document() == {
        "source": "node",
        "pool": "lab",
        "site": "DESY",
        "partition": "gpu",
        "slot_type": "GPU",
        "host": "n1",
        "start": "2026-03-01T10:00:00Z",
        "end": "2026-03-01T10:01:00Z",
        "offered.GPUs": 3,
        "offered.Cpus": 2,
        "offered.Memory": 8192,
        "offered.Disk": 50 * 2**20,
        "used.GPUs": 0.75,
        "used.Cpus": 0.25,
        "used.Memory": 2048,
        "used.Disk": 10 * 2**20,
    }


def test_samples_are_weighted_by_time_and_cut_at_each_minute():
    spans = spans_of(loaded(45, 15, 100), loaded(75, 30, 50), loaded(130, 55, 0))
    assert stretches(spans) == [(30, 60, 1.5), (60, 120, 0.25), (120, 130, 0)]


def test_spans_tile_the_time_and_keep_every_cpu_second():
    rng, at, samples = random.Random(8), 0, []
    for _ in range(500):
        seconds = rng.choice([0.1, 5, 5, 5, 200]) + rng.randrange(100) / 1000
        at += seconds
        samples.append(loaded(at, seconds, rng.uniform(0, 100)))
    spans = spans_of(*samples)
    assert all(before.end == after.start for before, after in pairwise(spans))
    assert len({span.id for span in spans}) == len(spans)
    assert sum((end - start) * used for start, end, used in stretches(spans)) == pytest.approx(
        sum(taken.seconds * taken.host.cpu.percent / 50 for taken in samples)
    )


def test_what_is_unknown_does_not_count_as_idle():
    assert stretches(spans_of(loaded(5, 5, 50), loaded(10, 5, None))) == [(0, 10, 1)]
    assert stretches(spans_of(loaded(5, 5, None))) == [(0, 5, None)]


def test_a_silent_driver_or_mount_changes_no_capacity():
    sick = sample(65, host=replace(HOST, disks=HOST.disks[:1]), faults={"user disk": "hung"})
    span = spans_of(sample(60, gpus=(Gpu(0, percent=100),)), sick)[1]
    assert (span.slot_type, span.amounts["offered.GPUs"]) == ("GPU", 1)
    assert not {"used.GPUs", "offered.Disk"} & set(span.amounts)


def test_time_that_the_clock_skips_is_not_offered():
    assert stretches(spans_of(loaded(5, 5, 50), loaded(3610, 5, 50))) == [(0, 5, 1), (3605, 3610, 1)]


def test_a_restart_within_a_minute_and_another_node_overwrite_nothing():
    runs = [sample(5), sample(15), sample(5, node="n2")]
    assert len({spans_of(taken)[0].id for taken in runs}) == 3
    assert spans_of(runs[0])[0].id == spans_of(runs[0])[0].id


def test_sigterm_stores_the_unfinished_minute(server, agent):
    index = server.name("spans")
    running = agent("-o", server.target(index), "--pool", "lab", "--format", "json")
    running.wait_for_samples(3)
    running.stop()
    documents = server.documents(index).values()
    assert {(document["source"], document["pool"]) for document in documents} == {("node", "lab")}
    assert max(document["end"] for document in documents)[:19] >= running.samples[-2]["time"][:19]
    mapping = server.call("GET", f"/{index}/_mapping")[index]["mappings"]["properties"]
    assert mapping["used"]["properties"]["Cpus"] == {"type": "double"}


def test_spans_wait_for_an_index_that_cannot_take_them_yet(server, faults):
    index = server.create({"start": {"type": "keyword"}})
    opened = Connection(retry_for="0").open(server.target(index), "-o")
    writer = SpanWriter(SpanStore(opened), MinuteAverager(), faults)
    writer.emit(sample(180, seconds=180))
    assert "not an index of spans" in eventually(lambda: faults.standing().get("spans"))
    server.call("DELETE", f"/{index}")
    eventually(lambda: writer.delivery.backlog().sent == 3)
    assert (len(server.documents(index)), faults.standing()) == (3, {})


def test_a_cluster_that_is_down_fails_once_after_printing():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = f"http://127.0.0.1:{closed.getsockname()[1]}/spans"
        result = occupancy("node", "--once", "--period", "0.1s", "-o", target, code=1)
    assert "Memory" in result.out
    assert "cannot reach" in result.err
    assert "items were not delivered" in result.err
