import logging
import threading

import pytest

from etl.log import log
from etl.node.agent import Agent, Probes
from etl.node.delivery import Delivery, Limits, Receipt
from etl.node.faults import Faults
from etl.node.outputs import Output
from etl.node.sample import Backlog
from tests.node.support import HOST
from tests.support.waiting import eventually


def test_a_full_queue_drops_the_oldest_and_counts_them(faults):
    is_busy, may_go_on, arrived = threading.Event(), threading.Event(), []

    def send(batch):
        is_busy.set()
        may_go_on.wait()
        arrived.extend(batch)
        return Receipt()

    delivery = Delivery("x", send, Limits(queue=10, batch=4), faults)
    delivery.put([0])
    is_busy.wait()
    for item in range(1, 1000):
        delivery.put([item])
    assert delivery.backlog() == Backlog(queued=11, sent=0, dropped=989)
    assert "the oldest are dropped" in faults.standing()["x queue"]
    may_go_on.set()
    delivery.close()
    delivery.wait()
    assert arrived == [0, *range(990, 1000)]
    assert delivery.backlog() == Backlog(queued=0, sent=11, dropped=989)


def test_a_batch_that_fails_is_sent_again_in_order(faults):
    attempts = []

    def send(batch):
        attempts.append((batch, faults.standing()))
        if len(attempts) == 1:
            raise OSError(5, "Input/output error")
        return Receipt()

    delivery = Delivery("x", send, Limits(queue=10, batch=2), faults)
    delivery.put([1, 2, 3])
    eventually(lambda: delivery.backlog().sent == 3)
    assert attempts == [([1, 2], {}), ([1, 2], {"x": "Input/output error."}), ([3], {})]


@pytest.mark.parametrize(
    "send",
    [lambda batch: threading.Event().wait(), lambda batch: Receipt(batch, retry_after=3600)],
    ids=["hangs", "asks for an hour"],
)
def test_the_flush_ends_whatever_the_receiver_does(faults, send):
    delivery = Delivery("x", send, Limits(queue=10, batch=2, flush_seconds=0.2), faults)
    delivery.put([1, 2, 3])
    delivery.close()
    delivery.wait()
    assert delivery.backlog() == Backlog(queued=3, sent=0, dropped=0)


def test_a_failing_probe_or_output_stops_no_other(faults):
    class Broken(Output):
        name = "broken"

        def emit(self, sample):
            raise KeyError("bug")

    class Keeper(Output):
        name = "keeper"
        samples = ()

        def emit(self, sample):
            self.samples += (sample,)

    keeper = Keeper()
    agent = Agent("lab", "n1", Probes(lambda: HOST, gpus=lambda: 1 / 0), [Broken(), keeper], faults)
    agent.step()
    agent.step()
    assert [taken.host for taken in keeper.samples] == [HOST, HOST]
    assert set(keeper.samples[1].faults) == {"nvidia", "broken output"}


def test_a_standing_or_flapping_fault_does_not_flood_the_log(clock, monkeypatch):
    logged = []
    monkeypatch.setattr(log, "handle", lambda record: logged.append(record.levelno))
    monkeypatch.setattr(log, "isEnabledFor", lambda level: True)
    faults = Faults(clock)
    for _ in range(2 * 720):
        clock.now += 5
        faults.note("standing", "down")
    faults.note("standing", None)
    assert logged == [logging.WARNING, logging.WARNING, logging.INFO]
    logged.clear()
    for step in range(24):
        clock.now += 5
        faults.note("flapping", None if step % 2 else f"down {step}")
    assert logged == [logging.WARNING, logging.INFO] * 2
