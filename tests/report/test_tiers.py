"""A list of indices in which one is a coarser tier of another."""

import pytest

import occupancy
from etl.cluster.connection import Connection
from etl.summaries.cluster_store import ClusterStore
from etl.summaries.coverage import Coverage, Pruned
from tests.report.rows import DAY, HOUR, MARCH, cpus, steady, store

OFFERED = "offered.Cpus"
FOUR_DAYS = {"after": "2026-03-01", "before": "2026-03-05", "period": "day"}


def mornings(first_hour=0, days=4):
    """Two CPUs until noon of each day, and no rows after it."""
    hours = [hour for hour in range(first_hour, days * 24) if hour % 24 < 12]
    return [row for hour in hours for row in steady(cpus(2), MARCH + hour * HOUR, HOUR, HOUR)]


def tier(server, sources, days=3, level=1, interval=DAY):
    return store(server, steady({**cpus(level), "_coarsened_from": sources}, MARCH, days * DAY, interval))


def offered(server, *names, **options):
    rows = occupancy.report(server.target(",".join(names)), **(options or FOUR_DAYS))
    assert not any("twice" in warning for warning in rows.warnings)
    return [row[OFFERED] for row in rows]


@pytest.mark.parametrize("first_hour", [0, 24, 30])
def test_each_moment_counts_once_wherever_the_fine_rows_begin(server, first_hour):
    fine = store(server, mornings(first_hour))
    assert offered(server, tier(server, [fine]), fine) == [24, 24, 24, 24]


def test_the_finest_tier_answers_even_for_its_idle_hours(server):
    fine = store(server, mornings(24))
    both = (fine, tier(server, [fine], level=5))
    assert offered(server, *both) == [120, 24, 24, 24]
    assert offered(server, *both, after="2026-03-02 18:00", before="2026-03-03 01:00") == [2]
    assert offered(server, *both, after="2026-03-02 18:00", before="2026-03-02 20:00") == []


def test_a_prune_that_was_cut_short(server):
    rows = mornings()
    fine = store(server, rows[:1] + rows[5:13] + rows[20:])
    pruned = Coverage(pruned=Pruned(MARCH + 3 * DAY))
    ClusterStore(Connection().open(server.target(fine))).change_coverage(lambda _: pruned)
    server.call("POST", f"/{fine}/_refresh")
    assert offered(server, fine, tier(server, [fine])) == [24, 24, 24, 24]


def test_three_tiers_named_through_a_pattern(server):
    fine = store(server, mornings(48))
    middle = store(
        server, steady({**cpus(1), "_coarsened_from": [f"{fine}*"]}, MARCH + DAY, 2 * DAY, 6 * HOUR)
    )
    coarse = tier(server, [middle, f"{fine}*", "an-index-that-is-gone"], days=2)
    # The middle tier has the third afternoon, for which the fine one has no row.
    assert offered(server, fine, middle, coarse) == [24, 24, 36, 24]
    assert offered(server, fine, coarse) == [24, 24, 24, 24]


def test_another_pool_is_added_to_the_tiers(server):
    fine, other = store(server, mornings(24)), store(server, mornings())
    rows = occupancy.report(server.target(f"{fine},{tier(server, [fine])},{other}"), **FOUR_DAYS)
    assert [row[OFFERED] for row in rows] == [48, 48, 48, 48]


def test_percentiles_across_tiers_use_the_longest_bins(server):
    fine = store(server, mornings(24))
    index = server.target(f"{fine},{tier(server, [fine])}")
    rows = occupancy.report(index, after="2026-03-01", before="2026-03-05", stat="max")
    assert rows[0][f"max.{OFFERED}"] == pytest.approx(1)
    assert "percentiles are of means over 1d" in rows.warnings[-1]
    assert (
        occupancy.report(index, after="2026-03-02", before="2026-03-05", stat="max")[0][f"max.{OFFERED}"] == 2
    )
