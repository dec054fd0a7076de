"""However sightings are shuffled, repeated, split over runs or cut off, the records end the same."""

import random
import signal
import time
from fractions import Fraction
from itertools import pairwise

import pytest

from tests.support import oracle
from tests.support.command import start_warm
from tests.support.proxy import engine_error

MIDNIGHT = (int(time.time()) // 86400 - 2) * 86400
"""It is recent, so that `summarize` takes a mended record for no loss."""
STEP = 600
FIRST, LAST = MIDNIGHT - 12 * STEP, MIDNIGHT + 12 * STEP
RUNNING, LASTS = 6 * STEP, 2 * STEP
COMMON = f'identity = ["id"]\ngroup_by = ["site"]\nrunning = "{RUNNING}s"\ninterval = "1h"\n'
METRICS = '\ntime_unit = "s"\n[metrics]\nheld = "size"\n[peaks]\nmost = "size"\n'


def some_times(chance):
    """There are so few times that ties and near misses are common."""
    return sorted(chance.sample(range(FIRST, LAST, STEP), chance.randint(1, 9)))


def events(chance, id):
    """Return the documents of one identity, and its lifetimes as (start, end, size)."""
    opens, closes = {at: chance.randint(1, 9) for at in some_times(chance)}, some_times(chance)
    documents = [{"id": id, "at": at, "what": "in", "size": size} for at, size in opens.items()]
    documents += [{"id": id, "at": at, "what": "out"} for at in closes]
    lives = []
    for start, following in pairwise([*opens, None]):
        if own := [at for at in closes if start <= at <= (following or LAST)]:
            closes.remove(own[0])
        lives.append((start, own[0] if own else following and min(following, start + RUNNING), opens[start]))
    return documents, lives


def samples(chance, id):
    sizes = {at: chance.choice([1, 1, 2]) for at in some_times(chance)}
    lives = []
    for at, following in pairwise([*sizes, LAST + LASTS]):
        start = (
            lives.pop()[0]
            if lives and lives[-1][1:] == (at, sizes[at]) and is_same_day(lives[-1][0], at)
            else at
        )
        lives.append((start, min(following, at + LASTS), sizes[at]))
    return [{"id": id, "at": at, "size": size} for at, size in sizes.items()], lives


def is_same_day(one, other):
    return (one < MIDNIGHT) == (other < MIDNIGHT)


def reports(chance, id):
    documents, lives = [], []
    for start in some_times(chance)[:3]:
        ends = [None, *(start + STEP * steps for steps in range(chance.randint(0, 3)))]
        documents += [{"id": id, "at": start, "to": end, "size": size} for size, end in enumerate(ends, 1)]
        lives.append((start, ends[-1], len(ends)))
    return documents, lives


FORMS = {
    events: 'time = "at"\nopens = "what == \'in\'"\ncloses = "what == \'out\'"',
    samples: f'time = "at"\nlasts = "{LASTS}s"',
    reports: 'start = "at"\nend = "to"',
}


def world(collector, form, chance):
    collector.write_profile(f"{COMMON}[collect]\n{FORMS[form]}{METRICS}")
    documents, expected = [], []
    for number in range(150):
        own, lives = form(chance, f"id{number}")
        documents += [document | {"site": f"s{number % 3}"} for document in own]
        expected += [(*life, f"id{number}", f"s{number % 3}") for life in lives]
    documents += chance.sample(documents, len(documents) // 4)
    chance.shuffle(documents)
    return documents, sorted(expected, key=lambda life: (life[0], repr(life)))


def stored(collector):
    lives = [
        (int(start), end and int(end), *rest)
        for start, end, *rest in collector.lifetimes("size", "id", "site")
    ]
    return sorted(lives, key=lambda life: (life[0], repr(life)))


def summarize(collector):
    window = ["--after", oracle.stamp(FIRST), "--before", oracle.stamp(LAST + RUNNING)]
    collector.run("summarize", *window)


def assert_summaries(collector, expected):
    lives = [
        oracle.Life(Fraction(start), Fraction(end or start + RUNNING), (site,), {"held": size, "most": size})
        for start, end, size, _, site in expected
    ]
    want = oracle.expected_bins(lives, {"held": "level", "most": "peak"}, FIRST, LAST + RUNNING, 3600)
    rows = {
        (row["timestamp"], row["site"]): row
        for row in collector.server.documents(collector.summaries).values()
    }
    assert rows.keys() == {(oracle.stamp(edge), site) for edge, (site,) in want}
    for (edge, (site,)), figures in want.items():
        row = rows[oracle.stamp(edge), site]
        assert {name: row[name] for name in figures} == pytest.approx(
            {n: float(v) for n, v in figures.items()}, 1e-12
        )


@pytest.mark.parametrize("form", FORMS)
def test_any_split_over_runs(collector, form):
    chance = random.Random(form.__name__)
    documents, expected = world(collector, form, chance)
    # Some runs bring any time, and some only late ones, which read fewer of the stored records.
    late = [document for document in documents if document["at"] >= MIDNIGHT]
    for part in (documents[0::4], late[0::2], documents[1::4], documents[2::4], late[1::2], documents[3::4]):
        collector.load(part)
        summarize(collector)
    assert stored(collector) == expected
    assert_summaries(collector, expected)

    versions = collector.server.versions(collector.records)
    assert f"{len(expected):,} unchanged" in collector.load(documents).err
    assert collector.server.versions(collector.records) == versions


@pytest.mark.parametrize("form", FORMS)
def test_a_run_that_is_cut_off_is_finished_by_the_next(collector, proxy, form):
    chance = random.Random(f"cut {form.__name__}")
    documents, expected = world(collector, form, chance)
    collector.load(documents[0::3])
    for part in (documents[1::3], documents[2::3]):
        file, whole_batches = collector.save(part), 0

        def cut_off(request):
            """Let any half of one request through, as a kill may, and nothing after it."""
            nonlocal left
            if request.is_bulk and (left := left - 1) < 0:
                actions = request.bulk_actions()
                if len(actions) > 1:
                    request.forward(b"".join(chance.sample(actions, len(actions) // 2)))
                return engine_error(403, "security_exception")
            return None

        proxy.rule = cut_off
        while (left := whole_batches) < 9 and collector.collect(
            "--file", file, code=None, url=proxy.url
        ).code:
            whole_batches += 1
        assert 0 < whole_batches < 9
    assert stored(collector) == expected


def test_a_killed_run_is_finished_by_the_next(collector, proxy):
    documents, expected = world(collector, events, random.Random(1))
    collector.load(documents[0::2])
    file = collector.save(documents[1::2])

    def kill(request):
        if request.is_bulk:
            reply = request.forward()
            run.kill()
            return reply
        return None

    proxy.rule = kill
    run = start_warm("collect", "records", "--profile", collector.profile, "--file", file, "-a", proxy.url)
    run.communicate(None, 60)
    assert run.returncode == -signal.SIGKILL
    assert stored(collector) != expected
    collector.collect("--file", file)
    assert stored(collector) == expected


def test_two_collections_at_once_lose_nothing(collector, proxy):
    documents, expected = world(collector, reports, random.Random(2))
    collector.load(documents[0::3])
    other = [collector.save(documents[1::3], "other")]

    def come_between(request):
        if request.is_bulk and other:
            collector.collect("--file", other.pop())

    proxy.rule = come_between
    collector.collect("--file", collector.save(documents[2::3]), url=proxy.url)
    assert stored(collector) == expected
