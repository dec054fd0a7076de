"""The built-in profiles read each document that Slurm's jobcomp plugins write."""

import pytest

from tests.support.cron import DAY, HOUR, Cron, jobcomp

WAITED = jobcomp(1, HOUR, 2 * HOUR, **{"@submit": 0, "@eligible": 0})
START_EVENT = jobcomp(1, HOUR, None, **{"@submit": 0, "@eligible": 0}) | {"state": None}
NEVER_STARTED = {
    "rejected": jobcomp(2, 600, 600, state="FAILED", tres_alloc=None),
    "past its deadline": jobcomp(
        2, 10 * HOUR, 10 * HOUR, state="DEADLINE", tres_alloc=None, **{"@submit": 0, "@eligible": 0}
    ),
    "cancelled before its expected start": jobcomp(
        2, None, 600, state="CANCELLED", tres_alloc=None, **{"@submit": 0, "@eligible": 0}
    ),
}


def summarized(server, profile, documents):
    cron = Cron(server, profile)
    cron.add(documents)
    assert "skipped=0" in cron.tick(DAY).err
    cron.run("verify")
    return cron


def test_a_start_event_is_left_out(server):
    queue = summarized(server, "jobcomp-queue", [START_EVENT, WAITED])
    assert (queue.total("started.jobs"), queue.hours("waiting.jobs")) == (1, 1)


@pytest.mark.parametrize("fate", NEVER_STARTED)
def test_a_job_that_never_started_is_no_start_and_no_run(server, fate):
    queue = summarized(server, "jobcomp-queue", [WAITED, NEVER_STARTED[fate]])
    totals = [queue.total(name) for name in ("started.jobs", "started.wait_seconds", "withdrawn.jobs")]
    assert totals == [1, HOUR, 1]
    queue.profile, queue.output = "jobcomp", server.name("runs")
    assert "skipped=0" in queue.tick(DAY).err
    assert queue.total("ended.runs") == 1
