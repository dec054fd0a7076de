import random

import pytest

from tests.report.rows import DAY, HOUR, MARCH, cpus, spans_rows, steady
from tests.support import oracle
from tests.support.command import occupancy, start_warm
from tests.support.glideins import Job, figures, glidein, random_pool
from tests.support.oracle import stamp
from tests.support.proxy import STALL
from tests.tiers.support import Tiers, day

DELETING = 2
"""The place of the deletions among a prune's changes: after the note and its refresh."""


@pytest.fixture
def tiers(server):
    """Four days of two sites, coarsened."""
    rows = [row for name in "AB" for row in steady({"site": name, **cpus(24)}, MARCH, 4 * DAY, 2 * HOUR)]
    made = Tiers.of(server, rows)
    made.coarsen()
    return made


def test_only_whole_coarse_bins_go_and_a_plan_changes_nothing(tiers):
    everything, cutoff = tiers.server.documents(tiers.fine), stamp(MARCH + 2 * DAY + 23 * HOUR)
    plan = tiers.prune(cutoff, "--plan").rows
    assert plan == [{"after": day(0), "before": day(2), "bins": 2, "action": "delete", "delete": 48}]
    assert tiers.server.documents(tiers.fine) == everything
    assert figures(tiers.prune(cutoff))["deleted"] == 48
    assert tiers.fine_days() == [2, 3]
    assert figures(tiers.prune(cutoff))["deleted"] == 0
    assert figures(tiers.prune("2020-01-01"))["deleted"] == 0


def test_it_stops_at_the_first_bin_that_has_changed_since_it_was_coarsened(tiers):
    tiers.change_fine(lambda row: (row["timestamp"], row["site"]) == (day(1), "B"), cpus(36))
    for flags in ([], ["--force"]):
        held = tiers.prune(day(4), *flags, code=3)
        assert "offered.Cpus of site=B is 25 by the fine rows, and 24 by the coarse" in held.err
        assert tiers.fine_days() == [1, 2, 3]
    assert [line["action"] for line in tiers.prune(day(4), "--plan", code=3).rows] == ["hold"]
    tiers.coarsen()
    tiers.prune(day(4))
    assert tiers.fine_days() == []
    assert tiers.coarse_values()[1, "B"] == 25


def test_equal_totals_under_other_labels_are_not_enough(tiers):
    tiers.change_fine(lambda row: row["site"] == "A", {"site": "C"})
    assert "no row for site=C" in tiers.prune(day(4), "--force", code=3).err
    assert tiers.fine_days() == [0, 1, 2, 3]


def test_force_keeps_the_coarse_figures_where_fine_rows_were_lost(tiers):
    kept = tiers.coarse_rows()
    tiers.lose_fine(lambda row: row["timestamp"] < stamp(MARCH + 12 * HOUR))
    assert "--force keeps the coarse figures" in tiers.prune(day(2), code=3).err
    tiers.prune(day(2), "--force")
    assert tiers.fine_days() == [2, 3]
    tiers.coarsen()
    assert tiers.coarse_rows() == kept


def test_a_coarse_bin_that_was_left_open_is_not_frozen(tiers):
    opened = {
        id: row | {"complete": False} for id, row in tiers.coarse_rows().items() if row["timestamp"] == day(1)
    }
    tiers.server.load(tiers.coarse, opened)
    assert "still open" in tiers.prune(day(4), code=3).err
    assert tiers.fine_days() == [1, 2, 3]


def test_what_a_kill_left_is_kept_if_the_coarse_tier_has_lost_it_since(tiers):
    rows = tiers.fine_rows()
    tiers.prune(day(1))
    tiers.server.load(tiers.fine, {id: row for id, row in rows.items() if row["timestamp"] == day(0)})
    tiers.server.remove(
        tiers.coarse, [id for id, row in tiers.coarse_rows().items() if row["timestamp"] == day(0)]
    )
    assert "Undo a prune" in tiers.prune(day(1), "--force", "--allow-new-tier", code=3).err
    assert tiers.fine_days() == [0, 1, 2, 3]


def test_a_coarse_tier_that_was_deleted_and_came_back_empty_is_noticed(server, tiers):
    tiers.prune(day(1))
    server.call("DELETE", f"/{tiers.coarse}")
    assert "restore it from a snapshot" in tiers.coarsen().err
    assert "has none from that time" in tiers.prune(day(2), code=1).err
    assert tiers.fine_days() == [1, 2, 3]
    tiers.prune(day(2), "--allow-new-tier")
    tiers.prune(day(3))
    assert tiers.fine_days() == [3]


def test_the_bin_in_which_summarize_stopped_is_kept_for_its_catch_up(tiers):
    last = max(row["timestamp"] for row in tiers.fine_rows().values())
    # The first is a bin that a catch-up could not vouch for, and nothing will ever complete.
    tiers.change_fine(lambda row: row["timestamp"] in (day(1), last), {"complete": False})
    tiers.coarsen()
    assert "summarize stopped there" in tiers.prune(day(9), "--force", code=3).err
    assert tiers.fine_days() == [3]
    tiers.prune(day(9), "--allow-unfinished")
    assert tiers.fine_days() == []


def test_a_tier_whose_keys_and_interval_were_changed_is_compared_as_it_is_in_each_range(tiers):
    # Two-day bins begin on even days since the epoch, and March 1st is an odd one.
    tiers.coarsen("--after", day(1), "--drop", "site", "--interval", "2d", "--redefine", "--force")
    assert tiers.coarse_values() == {(0, "A"): 24, (0, "B"): 24, (1, None): 48, (3, None): 24}
    assert figures(tiers.prune(day(3)))["deleted"] == 72
    assert tiers.fine_days() == [3]


def test_an_index_that_cannot_stand_in_is_refused(server, tiers):
    everything, alias = tiers.fine_rows(), server.name("alias")
    server.call("PUT", f"/{tiers.fine}/_alias/{alias}")
    spans = Tiers.of(server, spans_rows()[:3]).fine
    for fine, coarse, code, cause in [
        (tiers.fine, tiers.fine, 2, "are both the index"),
        (tiers.fine, alias, 2, "are both the index"),
        (tiers.coarse, tiers.fine, 2, "not the other way round"),
        (spans, tiers.coarse, 2, 'lacks "source"'),
        (tiers.fine, server.name("missing"), 1, "has no index"),
    ]:
        assert cause in Tiers(server, fine, coarse).prune(day(9), code=code).err
    assert tiers.fine_rows() == everything
    assert len(tiers.coarse_rows()) == 8


def test_coarsen_cannot_start_while_prune_runs(tiers, proxy):
    proxy.rule = lambda request: STALL if request.is_bulk else None
    pruning = start_warm(*tiers.prune_arguments(day(2), proxy.url))
    try:
        assert proxy.stalled.wait(60)
        occupancy("coarsen", "-i", f"{proxy.url}/{tiers.fine}", "-o", tiers.coarse, code=75)
    finally:
        pruning.kill()
        pruning.communicate()


def test_no_command_takes_the_pruned_range_for_a_loss_or_a_hole(server, proxy):
    job = Job.over(
        server, [glidein(MARCH + HOUR, MARCH + 3 * DAY)], after=MARCH, before=MARCH + 4 * DAY, interval=HOUR
    )
    tiers = Tiers(server, job.output, server.name("coarse"))
    job.run()
    tiers.coarsen()
    kept = tiers.coarse_rows()

    def assert_no_alarm():
        left = tiers.fine_rows()
        assert "were pruned, and are left alone" in job.run("--catch-up").err
        assert job.run(command="verify").rows == []
        tiers.coarsen("--after", day(-5))
        assert (tiers.fine_rows(), tiers.coarse_rows()) == (left, kept)

    kill_prune(tiers, proxy, day(2), DELETING, random.Random(16))
    assert tiers.fine_days() == [0, 1, 2, 3]
    assert_no_alarm()
    tiers.prune(day(2))
    assert tiers.fine_days() == [2, 3]
    assert_no_alarm()
    # With no fine row left, there is no newest one to measure a hole from.
    tiers.prune(day(9))
    cron = ["-i", server.target(job.source), "-o", job.output, "--interval", "1h", "--catch-up"]
    occupancy("summarize", *cron)
    occupancy("coarsen", "-i", server.target(tiers.fine), "-o", tiers.coarse)
    assert (tiers.fine_days(), tiers.coarse_rows()) == ([], kept)


def kill_prune(tiers, proxy, before, step, chance):
    """Kills it at its `step`th change to the index, of which the engine applies none, some or all."""
    changes = []

    def cut_off(request):
        if not ("/_bulk" in request.path or (changes and "/_refresh" in request.path)):
            return None
        changes.append(request)
        if len(changes) <= step:
            return None
        if "/_bulk" in request.path and (
            some := [each for each in request.bulk_actions() if chance.random() < 0.6]
        ):
            request.forward(b"".join(some))
        return STALL

    proxy.stalled.clear()
    proxy.rule = cut_off
    pruning = start_warm(*tiers.prune_arguments(before, proxy.url))
    assert proxy.stalled.wait(60), pruning.communicate()
    pruning.kill()
    pruning.communicate()
    tiers.server.call("POST", f"/{tiers.fine}/_refresh")


def test_every_resource_hour_outlives_the_source_the_fine_rows_and_kills(server, proxy):
    chance, end = random.Random(16), MARCH + 8 * DAY
    records = random_pool(16, size=25, after=MARCH, span=4 * DAY, sites=3)
    job = Job.over(server, records, after=MARCH, before=end, interval=4 * HOUR)
    tiers = Tiers(server, job.output, server.name("coarse"))
    expected = {}
    for (_, site, *_), row in job.expected().items():
        for metric in oracle.METRICS:
            expected[site, metric] = expected.get((site, metric), 0) + float(row[metric] * 4)
    expected = {place: hours for place, hours in expected.items() if hours}

    def assert_every_hour_is_reported():
        both = server.target(f"{tiers.fine},{tiers.coarse}")
        span = ["--after", day(0), "--before", stamp(end)]
        lines = occupancy("report", "-i", both, *span, "--by", "site", "--format", "json").rows
        reported = {(line["site"], metric): line.get(metric) for line in lines for metric in oracle.METRICS}
        assert {place: hours for place, hours in reported.items() if hours} == pytest.approx(
            expected, rel=1e-9
        )

    job.run()
    server.call("DELETE", f"/{job.source}")
    tiers.coarsen()
    assert_every_hour_is_reported()
    # The note, its refresh and the deletions, in a seeded order; each kill builds on what the last one left.
    for days, step in enumerate([*chance.sample(range(4), 4), DELETING], 1):
        kill_prune(tiers, proxy, day(days), step, chance)
        assert_every_hour_is_reported()
        assert figures(tiers.coarsen())["written"] == 0
    assert 4 in tiers.fine_days()
    tiers.prune(day(6))
    assert min(tiers.fine_days()) == 6
    assert_every_hour_is_reported()
