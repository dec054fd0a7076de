"""Distributions, from the scripts to the stored rows, their history, `verify` and a tier."""

import random
from collections import Counter

import pytest

from etl.errors import UsageError
from etl.profile import build_profile
from etl.window import Window
from tests.support import binning, oracle
from tests.support.cron import DAY, HOUR, MIDNIGHT, Cron, jobcomp

SETTINGS = {
    "start": "start",
    "end": "end",
    "time_unit": "s",
    "group_by": ["user"],
    "metrics": {"cpus": "size"},
    "at_end": {"ended": 1},
    "distributions": {"wait": "wait", "area": ["size", "wait", 0.5]},
    "peaks": {"busiest": "size"},
}
MAPPING = {"user": {"type": "keyword"}, "wait": {"type": "double"}}


def buckets(rows, name="wait_seconds"):
    found, prefix = Counter(), f"_buckets.{name}."
    for row in rows:
        own = {int(field.removeprefix(prefix)): n for field, n in row.items() if field.startswith(prefix)}
        assert all(own.values())
        assert sum(own.values()) == row.get(name, 0)
        found.update(own)
    return found


def of(*amounts):
    return Counter(map(oracle.bucket, amounts))


def job(number, wait, start=HOUR, seconds=600, **fields):
    return {str(number): jobcomp(number, start, start + seconds, **{"@queue_wait": wait}, **fields)}


@pytest.mark.compatibility
@pytest.mark.parametrize("tuning", [{}, {"chunk_bins": 3, "page_size": 2}])
def test_the_scripts_count_each_record_where_it_starts(server, tuning):
    chance, documents, lives = random.Random(25), [], []
    for _ in range(400):
        start = MIDNIGHT + chance.choice([chance.randrange(-HOUR, 9 * HOUR), chance.randrange(9) * HOUR])
        wait = chance.choice([None, 0, -5, 1e-9, 1e40, chance.randrange(1, 9), 2 ** chance.uniform(-11, 51)])
        end, size, user = start + chance.randrange(3 * HOUR), chance.randrange(4), chance.choice("abcde")
        known = {} if wait is None else {"wait": wait}
        documents.append({"start": start, "end": end, "size": size, "user": user, **known})
        amounts = {"cpus": size, "busiest": size, "ended": 1, **known}
        area = {"area": size * wait / 2} if known and wait >= 0 else {}
        lives.append(oracle.Life(start, end, (user,), amounts | area))
    source = binning.source_of(server.url, server.load(server.create(MAPPING, 3), documents), SETTINGS)
    window = Window(MIDNIGHT, MIDNIGHT + 8 * HOUR, HOUR)
    binning.assert_matches_oracle(binning.chunks_of(source, window, **tuning), lives, SETTINGS, window)


def test_too_many_buckets_make_the_chunks_shorter(server, monkeypatch):
    monkeypatch.setattr("etl.records.binning.pace._CHUNK_VALUES", 19 * 20)
    times = [(MIDNIGHT + hour * HOUR, 2**power) for hour in range(8) for power in range(15)]
    documents = [{"start": at, "end": at, "size": 2, "user": "a", "wait": wait} for at, wait in times]
    amounts = {"cpus": 2, "busiest": 2, "ended": 1}
    lives = [oracle.Life(at, at, ("a",), amounts | {"wait": wait, "area": wait}) for at, wait in times]
    source = binning.source_of(server.url, server.load(server.create(MAPPING), documents), SETTINGS)
    window = Window(MIDNIGHT, MIDNIGHT + 8 * HOUR, HOUR)
    chunks = binning.chunks_of(source, window)
    assert max(chunk.window.bins for chunk in chunks) == 2
    binning.assert_matches_oracle(chunks, lives, SETTINGS, window)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distributions": {f"d{n}": "wait" for n in range(9)}}, "at most 8 distributions"),
        ({"metrics": {}, "at_end": {}, "peaks": {}}, "another metric too"),
    ],
)
def test_a_profile_is_told_the_limits(changes, message):
    with pytest.raises(UsageError, match=message):
        build_profile(SETTINGS | changes)


def test_a_row_keeps_the_buckets_of_lost_records_and_takes_in_new_ones(server):
    cron = Cron(server, "jobcomp-accounting")
    cron.add(job(1, 10) | job(2, 300, HOUR + 60) | job(3, 0, HOUR + 90, 2 * HOUR))
    cron.tick(DAY)
    assert buckets(cron.rows()) == of(10, 300, 0)
    assert len(server.documents(cron.output, notes=True)) == len(cron.rows()) + 1
    assert buckets(cron.rows(), "run_seconds") == of(600, 600, 2 * HOUR)
    cron.remove("2")
    cron.follow(cron.tick(DAY + HOUR, code=3).err, "--keep")
    cron.add(job(4, 5000, HOUR + 120, 3 * HOUR))
    cron.tick(DAY + 2 * HOUR)
    assert buckets(cron.rows()) == of(10, 300, 0, 5000)
    assert "written=0" in cron.run("summarize", "--no-cache").err
    cron.run("verify")
    cron.run("summarize", "--force", "--rewrite")
    assert buckets(cron.rows()) == of(10, 0, 5000)


def test_a_change_of_bucket_alone_reaches_verify_the_rows_and_the_tier(server):
    cron, daily = Cron(server, "jobcomp-accounting"), server.name("daily")
    cron.add(job(1, 10) | job(2, 90, HOUR + 60) | job(3, 10, 5 * HOUR))
    cron.tick(5 * DAY)
    cron.coarsen(daily)
    assert buckets(cron.rows(daily)) == of(10, 90, 10)
    # The count and the sum stay as they are.
    cron.add(job(1, 36) | job(2, 64, HOUR + 60))
    (finding,) = cron.run("verify", code=3).rows
    assert finding["values"]["wait_seconds near 64"] == {"stored": 0, "source": 1}
    cron.tick(5 * DAY + HOUR)
    places = ["-i", cron.output, "--kept-in", daily, "--before=2d", "--force"]
    assert "wait_seconds of" in cron.command("prune", *places, code=3).err
    cron.coarsen(daily)
    cron.prune(daily, 2 * DAY)
    assert not buckets(cron.rows())
    assert buckets(cron.rows(daily)) == of(36, 64, 10)


def test_an_index_gains_a_distribution(server):
    cron = Cron(server, "jobcomp")
    cron.add(job(1, 10))
    cron.tick(DAY)
    cron.profile = "jobcomp-accounting"
    cron.run("summarize", "--redefine", "--interval=1h", "--force")
    assert buckets(cron.rows()) == of(10)
    cron.run("verify")
