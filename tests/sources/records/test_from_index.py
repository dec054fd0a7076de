"""`collect records` from an index, as cron runs it."""

import time

import pytest

from tests.support.oracle import stamp
from tests.support.proxy import RESET, Reply, engine_error, first

HOUR = 3600
NOW = int(time.time())
DATE = {"type": "date"}
SESSIONS = """identity = ["user.name"]\ngroup_by = []\nrunning = "forever"\ninterval = "1h"
[collect]\ntime = "@timestamp"\nopens = "action.keyword == 'login'"\ncloses = "action == 'logout'"
[metrics]\nsessions = 1\n"""


def ago(hours):
    return NOW - int(hours * HOUR)


def event(user, action, hours):
    return {"@timestamp": stamp(ago(hours)), "user": {"name": user}, "action": action}


def lifetimes(settings):
    return f'group_by = []\nrunning = "30d"\n[collect]\n{settings}\n[metrics]\nn = 1\n'


@pytest.mark.compatibility
def test_cron_reads_its_window_and_mends_what_is_stored(collector, server):
    source = server.load(
        server.create({"@timestamp": DATE}), [event("a", "login", 50), event("b", "login", 40)]
    )
    collector.write_profile(SESSIONS).collect("-i", source)
    collector.run("summarize", "--after", "3d")
    server.remove(source, [0])
    server.load(source, {2: event("a", "logout", 3), 3: event("c", "logout", 1)})
    result = collector.collect("-i", source, "--after", "4h")
    assert "read 2 events" in result.err
    assert "nothing to close: 1" in result.err
    collector.run("summarize", "--after", "3d")
    assert not collector.collect("-i", source, "--after", "4h", "-q").err

    server.load(source, {4: event("c", "login", 2)})
    collector.collect("-i", source, "--after", "4h")
    assert collector.lifetimes("user.name") == [
        (ago(50), ago(3), "a"),
        (ago(40), None, "b"),
        (ago(2), ago(1), "c"),
    ]


def test_cron_makes_up_for_a_run_that_failed(collector, server, proxy):
    source = server.load(
        server.create({"@timestamp": DATE}), [event("a", "login", 50), event("a", "logout", 49)]
    )
    proxy.rule = first(
        1, lambda request: f"{collector.records}/_bulk" in request.path, engine_error(403, "no")
    )
    collector.write_profile(SESSIONS).collect("-i", source, code=1, url=proxy.url)
    assert "left off before this window" in collector.collect("-i", source, "--after", "1h").err
    assert collector.lifetimes() == [(ago(50), ago(49))]
    assert "read 0 events" in collector.collect("-i", source, "--after", "1h").err


def test_cron_makes_up_for_runs_that_were_missed(collector, server):
    source = server.load(server.create({"@timestamp": DATE}), [event("a", "login", 50)])
    collector.write_profile(SESSIONS).collect("-i", source)
    notes = server.documents(collector.notes)
    server.load(collector.notes, {id: note | {"collected_until": ago(24)} for id, note in notes.items()})
    server.load(source, {1: event("a", "logout", 24.5)})
    assert "read 1 event:" in collector.collect("-i", source, "--after", "1h").err
    assert collector.lifetimes() == [(ago(50), ago(24.5))]


@pytest.mark.parametrize(("after", "end"), [("2h", ago(3)), (stamp(ago(2)), None)], ids=["length", "instant"])
def test_an_event_may_be_as_late_as_the_window_is_long_however_seldom_cron_runs(
    collector, server, after, end
):
    source = server.load(server.create({"@timestamp": DATE}), [event("a", "login", 50)])
    collector.write_profile(SESSIONS).collect("-i", source)
    notes = server.documents(collector.notes)
    server.load(collector.notes, {id: note | {"collected_until": ago(1.5)} for id, note in notes.items()})
    server.load(source, {1: event("a", "logout", 3)})
    assert not collector.collect("-i", source, "--after", after, "-q").err
    assert collector.lifetimes() == [(ago(50), end)]


def test_the_notes_of_a_deleted_index_are_forgotten(collector, server):
    collector.write_profile(SESSIONS).load([event("a", "logout", 1), event("b", "login", 1)])
    server.call("DELETE", f"/{collector.records}")
    for _ in range(2):
        collector.load([event("a", "login", 2)])
    assert collector.lifetimes() == [(ago(2), None)]


@pytest.mark.parametrize(
    ("mapping", "settings", "document"),
    [
        (
            {"a": {"type": "date", "format": "epoch_second"}, "b": {"type": "date_nanos"}},
            'start = "a"\nend = "b"',
            lambda start, end: {"a": start, "b": stamp(end)},
        ),
        (
            {"a": DATE, "b": DATE},
            'start = "a"\nend = "b"\ntimezone = "-08:00"',
            lambda start, end: {"a": stamp(start) + "Z", "b": stamp(end - 8 * HOUR)},
        ),
        (
            {"period": {"type": "date_range"}},
            'start = "period.gte"\nend = "period.lte"',
            lambda start, end: {"period": {"gte": stamp(start) + "Z", "lte": stamp(end) + "Z"}},
        ),
        (
            {},
            'start = "wait + a"\nduration = "run"\ntime_unit = "ms"',
            lambda start, end: {"a": start // 7200 * 7200_000, "wait": start % 7200, "run": end - start},
        ),
        (
            {"b": DATE},
            'end = "b"\nduration = "run"',
            lambda start, end: {"b": stamp(end), "run": end - start},
        ),
    ],
    ids=["dates", "local", "range", "sum", "backwards"],
)
def test_a_window_reads_only_the_lifetimes_in_it(collector, server, mapping, settings, document):
    lives = [(ago(500), ago(0.5)), (ago(300), ago(299)), (ago(0.7), ago(0.6))]
    source = server.load(server.create(mapping), [document(*life) for life in lives])
    result = collector.write_profile(lifetimes(settings)).collect("-i", source, "--after", "1h")
    assert result.err.endswith("read 2 documents: 2 used\n")
    assert collector.lifetimes() == [lives[0], lives[2]]


def test_an_open_record_is_read_again_however_early_it_turns_out_to_have_ended(collector, server):
    source = server.load(server.create({"a": DATE, "b": DATE}), [{"a": stamp(ago(100))}])
    collector.write_profile(lifetimes('start = "a"\nend = "b"')).collect("-i", source, "--after", "1h")
    assert collector.lifetimes() == [(ago(100), None)]
    server.load(source, [{"a": stamp(ago(100)), "b": stamp(ago(90))}])
    collector.collect("-i", source, "--after", "1h")
    assert collector.lifetimes() == [(ago(100), ago(90))]


def test_times_as_text_are_read_whole_with_a_warning(collector, server):
    source = server.load(
        server.create({"a": {"type": "keyword"}}), [{"a": f"{stamp(ago(hours))}Z"} for hours in (9, 1)]
    )
    result = collector.write_profile(lifetimes('start = "a"\nduration = "1h"')).collect(
        "-i", source, "--after", "2h"
    )
    assert '"a" is mapped as keyword' in result.err
    assert collector.lifetimes() == [(ago(1), ago(0))]
    assert not collector.collect("-i", source, "--after", "2h", "-q").err


def test_seconds_that_the_index_took_for_milliseconds(collector, server):
    source = server.load(server.create({"a": DATE}), [{"a": ago(9)}, {"a": ago(1)}])
    collector.write_profile(lifetimes('start = "a"\nduration = "1h"\ntime_unit = "s"'))
    collector.collect("-i", source, "--after", "2h")
    assert collector.lifetimes() == [(ago(1), ago(0))]


def test_fields_that_only_the_mapping_has(collector, server):
    mapping = {"at": DATE, "who": {"type": "keyword"}}
    mapping |= {"a": {"type": "alias", "path": "at"}, "user": {"type": "alias", "path": "who"}}
    source = server.load(server.create(mapping), [{"at": stamp(ago(2)), "who": "ann"}])
    profile = lifetimes('start = "a"\nduration = "1h"').replace("[]", '["user"]')
    collector.write_profile(profile).collect("-i", source)
    assert collector.lifetimes("user") == [(ago(2), ago(1), "ann")]


def test_a_pattern_that_would_take_in_the_records_is_refused(collector):
    assert (
        "would take in"
        in collector.write_profile(SESSIONS).collect("-i", f"{collector.records[:-2]}*", code=2).err
    )


@pytest.mark.parametrize("fault", [Reply(404), RESET], ids=["serverless", "lost page"])
def test_every_document_is_read_once_when_the_scroll_fails(collector, server, proxy, fault):
    source = server.load(server.create({"a": DATE}, shards=2), [{"a": stamp(ago(2))}] * 5200)
    proxy.rule = first(99 if fault.status else 1, lambda request: "/_search/scroll" in request.path, fault)
    collector.write_profile(lifetimes('start = "a"\nduration = "1h"'))
    result = collector.collect("-i", source, "--dry-run", url=proxy.url)
    assert proxy.rule.hits
    assert result.err.endswith("read 5,200 documents: 5,200 used\n")
    assert len({row["_id"] for row in result.rows}) == 5200
