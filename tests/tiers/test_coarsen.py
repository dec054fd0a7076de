import random
import time

import pytest

from tests.report.rows import DAY, HOUR, MARCH, as_predecessor, cpus, spans_rows, steady
from tests.support import oracle
from tests.support.command import occupancy
from tests.support.glideins import Job, figures, glidein, relabelled
from tests.support.oracle import stamp
from tests.tiers.support import Tiers, day

KINDS = {"cpus": "level", "traffic": "total", "started": "at_start", "ended": "at_end", "busiest": "peak"}


def site(name, offered, start=MARCH, seconds=DAY, interval=HOUR, **more):
    return steady({"site": name, **cpus(offered), **more}, start, seconds, interval)


def oracle_rows(lives, interval):
    bins = oracle.expected_bins(lives, KINDS, MARCH, MARCH + 4 * DAY, interval)
    return [
        {"timestamp": stamp(start), "site": key[0], "user": key[1], "interval": interval, "complete": True}
        | {name: value if name == "count" else float(value) for name, value in row.items()}
        for (start, key), row in bins.items()
    ]


@pytest.fixture
def every_kind(server):
    """Lifetimes that often begin and end on the edges of days."""
    chance, lives = random.Random(16), []
    for _ in range(30):
        start = MARCH + chance.choice([chance.randrange(2 * DAY), chance.randrange(3) * DAY])
        end = chance.choice([start + chance.randrange(1, 9 * HOUR), (start // DAY + 1) * DAY])
        key = (chance.choice("AB"), chance.choice("uvw"))
        lives.append(oracle.Life(start, end, key, {name: chance.randrange(1, 99) for name in KINDS}))
    fine = oracle_rows(lives, HOUR)
    tiers = Tiers.of(server, fine)
    stated = [f"{kind}:{name}" for name, kind in KINDS.items() if kind != "level"]
    tiers.change_fine(lambda row: True, {"_kinds": stated})
    return tiers, lives


@pytest.mark.compatibility
def test_every_kind_comes_out_as_if_the_records_had_been_binned_by_day(every_kind):
    tiers, lives = every_kind
    printed = tiers.coarsen("--dry-run").rows
    assert [line["write"] for line in tiers.coarsen("--plan").rows] == [len(printed)]
    assert not tiers.server.exists(tiers.coarse)
    tiers.coarsen()
    stored = tiers.coarse_rows()
    assert {row.pop("_id"): {n: v for n, v in row.items() if n != "_index"} for row in printed} == stored

    def values(rows):
        return {
            (row["timestamp"], row["site"], row["user"], name): row[name] for row in rows for name in KINDS
        }

    assert values(stored.values()) == pytest.approx(values(oracle_rows(lives, DAY)), rel=1e-12)
    for row in stored.values():
        assert "count" not in row
        assert (row["interval"], row["origin"], row["_coarsened_from"]) == (DAY, tiers.fine, [tiers.fine])
        assert "peak:busiest" in row["_kinds"]
    assert figures(tiers.coarsen())["written"] == 0


def test_dropping_a_key_merges_groups_and_leaves_the_peaks_out(every_kind):
    tiers, lives = every_kind
    assert "not known: busiest" in tiers.coarsen("--drop", "User").err
    merged = oracle_rows([life._replace(key=(life.key[0], "")) for life in lives], DAY)
    expected = {(int(row["timestamp"][8:10]) - 1, row["site"]): row["traffic"] for row in merged}
    assert tiers.coarse_values("traffic") == pytest.approx(expected, rel=1e-12)
    assert not any("busiest" in row or "user" in row for row in tiers.coarse_rows().values())
    assert "--redefine" in tiers.coarsen("--drop", "user,site", code=1).err
    assert "does not keep: user, busiest" in tiers.prune(day(9)).err
    assert tiers.fine_rows() == {}


def test_a_tier_of_a_tier_names_both_and_conserves_the_hours(server):
    hourly = Tiers.of(server, site("A", 6, seconds=8 * HOUR, interval=1200))
    hourly.coarsen("--interval", "1h")
    daily = Tiers(server, hourly.coarse, server.name("daily"))
    daily.coarsen()
    (row,) = daily.coarse_rows().values()
    assert (row["offered.Cpus"], row["_count"], row["_coarsened_from"]) == (
        2,
        24,
        [hourly.coarse, hourly.fine],
    )


def test_the_predecessors_rows_are_weighed_by_their_own_interval(server):
    old = as_predecessor(site("A", 12, seconds=12 * HOUR, interval=600))
    fine = server.load(server.name("dynamic"), old + site("A", 48, MARCH + 12 * HOUR, 6 * HOUR))
    tiers = Tiers(server, fine, server.name("coarse"))
    assert "those of 10m bins, not 20m" in tiers.coarsen(code=2).err
    tiers.coarsen("--fine-interval", "10m")
    assert tiers.coarse_values() == {(0, "A"): 18}
    tiers.prune(day(1), "--fine-interval", "10m")
    assert tiers.fine_rows() == {}


@pytest.mark.parametrize(("interval", "code"), [(1200, 0), (HOUR, 2)])
def test_rows_with_no_interval_are_taken_as_20_minutes_only_if_they_look_so(server, interval, code):
    tiers = Tiers.of(server, as_predecessor(site("A", 5, interval=interval)))
    tiers.coarsen(code=code)
    assert tiers.coarse_values() == ({} if code else {(0, "A"): 5})


def test_a_change_of_the_predecessors_interval_is_noticed(server):
    rows = site("A", 5) + site("A", 5, MARCH + DAY, interval=1200)
    tiers = Tiers.of(server, as_predecessor(rows))
    assert "those of 1h bins, not 20m" in tiers.coarsen(code=2).err
    tiers.coarsen("--before", day(1), "--fine-interval", "1h")
    tiers.coarsen("--after", day(1))
    assert tiers.coarse_values() == {(0, "A"): 5, (1, "A"): 5}


def test_a_day_is_incomplete_for_as_long_as_one_of_its_fine_rows_is(server):
    tiers = Tiers.of(server, site("A", 1, seconds=2 * DAY))
    for is_complete in (False, True):
        tiers.change_fine(lambda row: row["timestamp"] == day(1), {"complete": is_complete})
        tiers.coarsen()
        found = {row["timestamp"]: row["complete"] for row in tiers.coarse_rows().values()}
        assert found == {day(0): True, day(1): is_complete}


def test_a_fine_index_that_was_rebuilt_with_more_rows_and_less_in_them_is_held(server):
    tiers = Tiers.of(server, site("A", 100))
    tiers.coarsen()
    tiers.lose_fine(lambda row: True)
    server.load(tiers.fine, site("A", 1, interval=1200))
    assert "2,376 resource-hours of offered.Cpus" in tiers.coarsen(code=3).err
    assert tiers.coarse_values() == {(0, "A"): 100}


def test_after_an_outage_a_short_window_names_the_hole_and_catch_up_fills_it(server):
    today = int(time.time()) // DAY * DAY
    tiers = Tiers.of(server, site("A", 1, today - 9 * DAY, 9 * DAY, 12 * HOUR))
    tiers.coarsen("--before", stamp(today - 7 * DAY))
    assert "leaves a hole" in tiers.coarsen("--after", "2d", "--before", "now", "--plan", code=3).err
    tiers.coarsen("--after", "2d", "--before", "now", "--catch-up")
    assert [row["offered.Cpus"] for row in tiers.coarse_rows().values()] == [1] * 9


def test_a_metric_that_no_fine_row_had_is_not_made_zero(server):
    tiers = Tiers.of(server, site("A", 1) + site("A", 1, MARCH + DAY, **{"used.Cpus": 0.5}))
    tiers.coarsen()
    assert tiers.coarse_values("used.Cpus") == {(0, "A"): None, (1, "A"): 0.5}
    assert figures(tiers.coarsen())["written"] == 0


def test_from_cron_the_open_bin_is_marked_and_then_grows(server):
    today = int(time.time() + 60) // DAY * DAY
    tiers = Tiers.of(server, site("A", 24, today - DAY, DAY + 1200, 1200))
    cron = ["coarsen", "-q", "-i", server.target(tiers.fine), "-o", tiers.coarse]
    # Those that a crontab sets for summarize must not steer it.
    env = {"OCCUPANCY_INTERVAL": "20m", "OCCUPANCY_AFTER": "1h", "OCCUPANCY_OUTPUT_INDEX": tiers.fine}
    assert occupancy(*cron, env=env).err == ""
    found = {row["timestamp"]: (row["offered.Cpus"], row["complete"]) for row in tiers.coarse_rows().values()}
    if time.time() > today + 60:
        assert found == {stamp(today - DAY): (24, True), stamp(today): (pytest.approx(1 / 3), False)}
    assert "m means minutes" in tiers.prune("6m", code=2).err
    tiers.prune("now", "--allow-unfinished")
    assert all(row["timestamp"] >= stamp(today - DAY) for row in tiers.fine_rows().values())
    assert stamp(today) in {row["timestamp"] for row in tiers.fine_rows().values()}
    assert occupancy(*cron).err == ""


def test_a_relabel_that_merges_two_sites_is_followed_without_an_alarm(server):
    records = [glidein(MARCH + HOUR, MARCH + 30 * HOUR, name) for name in "AB"]
    job = Job.over(server, records, after=MARCH, before=MARCH + 2 * DAY, interval=HOUR)
    tiers = Tiers(server, job.output, server.name("coarse"))
    job.run()
    tiers.coarsen()
    job.replace_source(relabelled(records, "A", "B"))
    job.run()
    tiers.coarsen()
    assert tiers.coarse_values() == pytest.approx({(0, "B"): 8 * 23 / 24, (1, "B"): 2})


def test_a_running_job_that_turns_out_shorter_is_followed_without_an_alarm(server):
    tiers = Tiers.of(server, site("A", 1) + site("B", 24, seconds=2 * DAY, _provisional=1))
    tiers.coarsen()
    tiers.lose_fine(lambda row: row["site"] == "B" and row["timestamp"] > day(0))
    tiers.coarsen()
    assert tiers.coarse_values() == {(0, "A"): 1, (0, "B"): 1}


def test_fine_rows_that_were_lost_are_held_and_counted_in_the_metrics(server, tmp_path):
    tiers = Tiers.of(server, site("A", 24, seconds=3 * DAY))
    tiers.coarsen()
    before = tiers.coarse_rows()
    tiers.lose_fine(lambda row: row["timestamp"] < stamp(MARCH + 36 * HOUR))
    held = tiers.coarsen("--metrics-file", tmp_path / "m", code=3)
    assert "288 resource-hours of offered.Cpus" in held.err
    assert "occupancy coarsen " in held.err
    assert tiers.coarse_rows() == before
    assert (
        f'occupancy_last_run_held{{after="",command="coarsen",output="{tiers.coarse}"}} 1.0'
        in (tmp_path / "m").read_text()
    )


def test_a_half_done_fine_bin_holds_up_only_its_own_day(server):
    tiers = Tiers.of(server, site("A", 1, seconds=3 * DAY))
    tiers.change_fine(lambda row: row["timestamp"] == day(1), {"settling_count": 1})
    assert "half done" in tiers.coarsen(code=3).err
    assert tiers.coarse_values() == {(0, "A"): 1, (2, "A"): 1}


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--interval", "50m"], 2, "50m is not a multiple"),
        (["--interval", "10m"], 2, "10m is not a multiple"),
        (["--drop", "source"], 2, "must be kept"),
        (["--drop", "acount"], 2, 'Did you mean "account"'),
        (["--fine-interval", "soon"], 2, "--fine-interval"),
        (["--dry-run", "--plan"], 2, "not both"),
    ],
)
def test_bad_usage_writes_nothing(server, flags, code, cause):
    tiers = Tiers.of(server, spans_rows()[:3])
    assert cause in tiers.coarsen(*flags, code=code).err
    assert not server.exists(tiers.coarse)


def test_an_input_that_cannot_be_coarsened_is_refused(server):
    tiers, other = Tiers.of(server, site("A", 1)), Tiers.of(server, site("A", 1, jobs=2))
    assert "the input itself" in Tiers(server, tiers.fine, tiers.fine).coarsen(code=1).err
    assert (
        "a tier is one index" in Tiers(server, f"{tiers.fine},{other.fine}", tiers.coarse).coarsen(code=2).err
    )
    assert "jobs as an integer" in other.coarsen(code=1).err
    tiers.coarsen()
    assert "not the other way round" in Tiers(server, tiers.coarse, tiers.fine).coarsen(code=2).err
    second = Tiers(server, Tiers.of(server, site("B", 9)).fine, tiers.coarse)
    assert "rows of the origin" in second.coarsen(code=1).err
