"""Each figure, against exact arithmetic on the jobs that the rows were made from."""

from collections import defaultdict
from datetime import datetime
from fractions import Fraction

import pandas
import pytest

import occupancy
from etl.report.deriving import lines, percentiles
from etl.summaries import series
from tests.report import cluster
from tests.report.cluster import ACCOUNTS, CHICAGO, FEBRUARY, FIRST, JOBS, LAST, MARCH, at, hours, jobs_of
from tests.report.rows import DAY, HOUR, cpus, steady, store
from tests.report.rows import MARCH as UTC_MARCH

CLAIMED = "claimed.total.Cpus"


def near(value):
    return pytest.approx(float(value), rel=1e-9, abs=1e-9)


def by(rows, key="account"):
    return {row[key]: row for row in rows}


def p(levels, rank):
    return near(pandas.Series(levels).quantile(rank / 100))


def test_levels_totals_and_events(ask):
    rows = ask(by="account")
    assert rows.warnings == []
    for account in ACCOUNTS:
        row, jobs = by(rows)[account], jobs_of(account)
        started = [job.start - job.submitted for job in jobs if MARCH[0] <= job.start < MARCH[1]]
        waiting = [job._replace(start=job.submitted, end=job.start) for job in jobs]
        assert row[CLAIMED] == near(hours(jobs, MARCH))
        assert row["traffic"] == near(sum(Fraction(1000 * j.seconds(*MARCH), j.end - j.start) for j in jobs))
        assert row["started.jobs"] == len(started)
        assert row["mean_wait_seconds"] == near(Fraction(sum(started), len(started)))
        assert row["backlog.Cpus"] == near(hours(waiting, MARCH) / (31 * 24 - 1))
        assert row["estimated"] is False
    assert by(rows)["unknown"]["mean_wait_seconds"] is None


@pytest.mark.parametrize(
    ("period", "edges"),
    [("month", [FIRST, *FEBRUARY, LAST]), ("quarter", [FIRST, LAST]), ("year", [FIRST, LAST])],
)
def test_longer_periods(ask, period, edges):
    found = [row[CLAIMED] for row in ask(during="2026-Q1", period=period)]
    assert found == [near(hours(JOBS, span)) for span in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


def test_efficiency_counts_only_measured_runs(ask):
    rows = by(ask(by="account", stat="p95"))
    for account in ("physics", "biology"):
        measured = [job for job in jobs_of(account) if job.used is not None]
        used, claimed = hours(measured, MARCH, "used.Cpus"), hours(measured, MARCH)
        assert claimed < hours(jobs_of(account), MARCH)
        assert rows[account]["efficiency.Cpus"] == near(used / claimed)
        assert rows[account]["waste.Cpus"] == near(claimed - used)
    unknown = ("used", "p95.used", "efficiency", "waste")
    assert [rows["chemistry"][f"{name}.Cpus"] for name in unknown] == [None] * 4


def test_rows_from_before_a_key_or_metric_was_added(server):
    old = steady({**cpus(0, 10), "used.Cpus": 9.0}, interval=HOUR)
    new = steady(
        {"user": "ada", **cpus(0, 10), "used.Cpus": 2.0, "measured.Cpus": 8.0}, UTC_MARCH + DAY, DAY, HOUR
    )
    index = server.target(store(server, old + new))
    (row,) = occupancy.report(index, after="2026-03-01", before="2026-03-03")
    assert (row["used.Cpus"], row["efficiency.Cpus"], row["waste.Cpus"]) == (11 * 24, 0.25, 6 * 24)
    stretch = "not recorded for some or all of 2026-03-01 00:00 to 2026-03-02 00:00."
    for options in ({"by": "user"}, {"where": "user=ada"}):
        assert occupancy.report(index, after="2026-03-01", before="2026-03-03", **options).warnings == [
            f'user was {stretch} That work is under "unknown".',
            f"measured.Cpus was {stretch} The figures leave that out.",
        ]
    assert occupancy.report(index, during="2026-03-02", by="user").warnings == []
    compared = occupancy.report(index, during="2026-03-02", by="user", compare=True)
    assert compared.warnings[0] == f'In the period before: user was {stretch} That work is under "unknown".'


def test_rows_that_never_say_what_was_measured_give_no_efficiency(server):
    index = server.target(store(server, steady({**cpus(0, 10), "used.Cpus": 0.0}, interval=HOUR)))
    assert "efficiency.Cpus" not in occupancy.report(index, during="2026-03-01")[0]
    with pytest.raises(occupancy.UsageError, match="spans-by-user"):
        occupancy.report(index, during="2026-03-01", columns="efficiency")


def test_a_peak_is_exact_only_at_its_own_grouping(ask):
    for row in ask(by=["account", "partition"], where="account!=unknown"):
        exact = cluster.peak(jobs_of(row["account"], partition=row["partition"]), MARCH)
        assert row["peak.Cpus"] == row["at_least.peak.Cpus"] == exact
    (whole,) = ask()
    assert whole["peak.Cpus"] is None
    assert 64 <= whole["at_least.peak.Cpus"] <= cluster.peak(JOBS, MARCH)
    (narrowed,) = ask(where=["account=physics", "partition=gpu"])
    assert narrowed["peak.Cpus"] == cluster.peak(jobs_of("physics", partition="gpu"), MARCH)


def test_rows_that_hold_no_peak_do_not_spoil_one(server):
    def kind(slot_type, gpus, cpus):
        peaks = {"peak.GPUs": gpus, "peak.Cpus": cpus, "_kinds": ["peak:peak.GPUs", "peak:peak.Cpus"]}
        return steady({"slot_type": slot_type, **peaks}, interval=HOUR)

    index = server.target(store(server, kind("GPU", 2.0, 8.0) + kind("CPU", 0.0, 16.0)))
    (row,) = occupancy.report(index, during="2026-03-01")
    assert (row["peak.GPUs"], row["peak.Cpus"], row["at_least.peak.Cpus"]) == (2, None, 16)


def test_peaks_of_two_pools_with_the_same_keys_are_not_exact(server):
    row = {"site": "a", "busiest": 5.0, "_kinds": ["peak:busiest"]}
    one, same_day, next_day = (store(server, steady(row, UTC_MARCH + n * DAY, DAY, HOUR)) for n in (0, 0, 1))
    assert (
        occupancy.report(server.target(f"{one},{same_day}"), during="2026-03", by="site")[0]["busiest"]
        is None
    )
    assert (
        occupancy.report(server.target(f"{one},{next_day}"), during="2026-03", by="site")[0]["busiest"] == 5
    )


@pytest.mark.parametrize("is_cramped", [False, True])
def test_statistics_sum_the_groups_first_and_count_empty_bins(ask, monkeypatch, is_cramped):
    if is_cramped:
        monkeypatch.setattr(percentiles, "_LEVELS_HELD", 1500)
        monkeypatch.setattr(series, "_MOST_NUMBERS", 400)
    rows = by(ask(by="account", stat="mean,median,p95,P99.5,max,min", columns=f"*.{CLAIMED}"))
    for account in ACCOUNTS:
        levels = cluster.hourly_levels(jobs_of(account), MARCH)
        assert rows[account][f"mean.{CLAIMED}"] == near(sum(levels) / len(levels))
        for name, rank in {"min": 0, "median": 50, "p95": 95, "p99.5": 99.5, "max": 100}.items():
            assert rows[account][f"{name}.{CLAIMED}"] == p(levels, rank)
    assert rows["007"][f"median.{CLAIMED}"] == 0 < rows["007"][f"max.{CLAIMED}"]


def test_statistics_by_period_and_of_the_rest(ask):
    rows = ask(
        during=None,
        after="2026-02-01",
        before="2026-04-01",
        period="month",
        by="account",
        top=1,
        stat="p95",
        only="Cpus",
    )
    both = (FEBRUARY[0], LAST)
    first = max(ACCOUNTS, key=lambda account: hours(jobs_of(account), both))
    rest = [job for job in JOBS if job.account != first]
    assert [(row["account"], row[CLAIMED], row[f"p95.{CLAIMED}"]) for row in rows] == [
        (name, near(hours(jobs, month)), p(cluster.hourly_levels(jobs, month), 95))
        for month in (FEBRUARY, MARCH)
        for name, jobs in ((first, jobs_of(first)), ("(others)", rest))
    ]


def test_hour_of_week_follows_the_zones_clock(ask):
    expected = defaultdict(list)
    for start, level in zip(range(*MARCH, HOUR), cluster.hourly_levels(JOBS, MARCH), strict=True):
        expected[f"{datetime.fromtimestamp(start, CHICAGO):%a %H}:00"].append(level)
    rows = ask(period="hour-of-week", stat="mean,max", only="Cpus")
    assert (len(rows), rows[0]["period"], rows[-1]["period"]) == (168, "Mon 00:00", "Sun 23:00")
    for row in rows:
        levels = expected[row["period"]]
        assert (row[f"mean.{CLAIMED}"], row[f"max.{CLAIMED}"]) == (
            near(sum(levels) / len(levels)),
            near(max(levels)),
        )


def test_fill_gives_every_period_a_line(ask):
    assert len(ask(by="account", where="account=007", period="day")) < 31
    rows = ask(by="account", where="account=007", period="day", fill=True)
    days = [at(f"2026-03-{day:02}") for day in range(1, 32)] + [LAST]
    assert [row[CLAIMED] for row in rows] == [near(hours(jobs_of("007"), days[n : n + 2])) for n in range(31)]


def test_compare_with_the_month_before(ask):
    for account, row in by(ask(by="account", compare=True, where="account!=unknown")).items():
        now, before = (hours(jobs_of(account), month) for month in (MARCH, FEBRUARY))
        assert row[f"previous.{CLAIMED}"] == near(before)
        assert row[f"change.{CLAIMED}"] == near(now - before)
        assert row[f"growth.{CLAIMED}"] == near((now - before) / before)


@pytest.mark.parametrize("options", [{}, {"period": "month"}])
def test_compare_percentiles_of_a_top_and_of_the_rest(ask, options):
    rows = ask(by="account", top=1, compare=True, stat="p95", columns=f"{CLAIMED},p95.{CLAIMED}", **options)
    first = jobs_of(rows[0]["account"])
    for row, jobs in zip(rows, (first, [job for job in JOBS if job not in first]), strict=True):
        assert row[f"p95.{CLAIMED}"] == p(cluster.hourly_levels(jobs, MARCH), 95)
        assert row[f"previous.p95.{CLAIMED}"] == p(cluster.hourly_levels(jobs, FEBRUARY), 95)
        assert row[f"change.p95.{CLAIMED}"] == row[f"p95.{CLAIMED}"] - row[f"previous.p95.{CLAIMED}"]


def test_compare_peaks_only_where_both_are_exact(ask):
    (row,) = ask(where=["account=physics", "partition=gpu"], compare=True)
    assert row["previous.peak.Cpus"] == cluster.peak(jobs_of("physics", partition="gpu"), FEBRUARY)
    (whole,) = ask(compare=True)
    assert whole["previous.peak.Cpus"] is whole["change.peak.Cpus"] is None


def test_compare_each_period_and_tell_unknown_from_zero(ask, monkeypatch):
    monkeypatch.setattr(lines, "_FIRST_PERIODS", 2)
    rows = ask(during="2026-Q1", period="month", compare=True)
    assert [row[f"previous.{CLAIMED}"] for row in rows] == [None, *(row[CLAIMED] for row in rows[:2])]
    assert rows.warnings == ["There are no rows to compare with from 2025-12-01 00:00 to 2026-01-01 00:00."]


def test_a_group_that_has_gone_is_still_compared(server):
    rows = steady({"site": "gone", **cpus(1, 1)}, interval=DAY) + steady(
        {"site": "new", **cpus(2, 2)}, UTC_MARCH + DAY, DAY, DAY
    )
    found = occupancy.report(server.target(store(server, rows)), during="2026-03-02", by="site", compare=True)
    assert [
        [row[name] for name in ("site", CLAIMED, f"previous.{CLAIMED}", f"growth.{CLAIMED}")] for row in found
    ] == [
        ["gone", 0, 24, -1],
        ["new", 48, 0, None],
    ]


def test_what_is_not_marked_as_an_estimate_is_within_a_hundredth(server):
    index = server.target(store(server, cluster.rows(DAY)))
    options = {"during": "2026-03", "period": "week", "by": "account", "where": "account!=unknown"}
    assert not any(row["estimated"] for row in occupancy.report(index, **options))
    rows = occupancy.report(
        index,
        timezone="America/Chicago",
        columns=[CLAIMED, "period_start", "period_end", "estimated"],
        **options,
    )
    for row in rows:
        span = [int(datetime.fromisoformat(row[f"period_{end}"]).timestamp()) for end in ("start", "end")]
        assert row["estimated"] or row[CLAIMED] == pytest.approx(
            float(hours(jobs_of(row["account"]), span)), rel=0.01
        )
    assert {row["estimated"] for row in rows} == {True, False}
    unmarked = occupancy.report(index, timezone="America/Chicago", columns=CLAIMED, **options)
    assert any("are estimates" in warning for warning in unmarked.warnings)


@pytest.mark.parametrize(
    ("where", "accounts"),
    [
        (["account=phys*"], {"physics", "physics-lab"}),
        (["account=phys*", "account != physics-lab", "account=0?7"], {"physics", "007"}),
        (["account!=*i*", "account!=unknown"], {"007"}),
        ({"account": ["biology", "007"]}, {"biology", "007"}),
    ],
)
def test_negation_and_wildcards(ask, where, accounts):
    rows = ask(by="account", where=where)
    assert (set(by(rows)), rows.warnings) == (accounts, [])


def test_a_condition_that_matches_nothing_is_named(ask):
    assert 'Did you mean "biology"?' in ask(where="account!=biolgy").warnings[0]
    rows = ask(where="account=[x*")
    assert (rows, rows.warnings[0][:45]) == ([], 'No row in the range has account like "[x*". T')


def test_sorting_and_columns(ask):
    def waste(account):
        return hours(jobs_of(account), MARCH, "measured.Cpus") - hours(jobs_of(account), MARCH, "used.Cpus")

    measured = sorted(set(ACCOUNTS) - {"chemistry"}, key=waste)
    rows = ask(by="account", sort="waste:asc", columns="efficiency,CLAIMED.total.cpus")
    assert [row["account"] for row in rows] == [*measured, "chemistry", "unknown"]
    assert list(rows[0]) == ["source", "account", "efficiency.Cpus", CLAIMED]
    assert [row["account"] for row in ask(by="account", sort="waste", top=2)] == [
        *measured[:-3:-1],
        "(others)",
    ]
    assert [row["account"] for row in ask(by="account", sort="account:desc")] == [
        "unknown",
        *sorted(ACCOUNTS)[::-1],
    ]


def test_a_top_by_a_figure_that_nobody_has(ask):
    assert ask(by="partition", where="account=chemistry", sort="waste", top=1).warnings == [
        "waste.Cpus is blank for every group, so --sort could not rank them. No job's use was measured."
    ]


def test_a_lookup_adds_keys(ask, saved):
    pis = saved("Account,PI\nPhysics,Curie\nphysics-lab,Curie\nbiology,Franklin\n7,Bond\n", "pis.csv")
    schools = saved("pi;school\nCurie;Science\nFranklin;Science\n", "schools.csv")
    rows = ask(lookup=pis, by="pi", stat="p95")
    curie = jobs_of("physics", "physics-lab")
    assert by(rows, "pi")["Curie"][CLAIMED] == near(hours(curie, MARCH))
    assert by(rows, "pi")["Curie"][f"p95.{CLAIMED}"] == p(cluster.hourly_levels(curie, MARCH), 95)
    assert by(rows, "pi")["Bond"][CLAIMED] == near(hours(jobs_of("007"), MARCH))
    assert by(rows, "pi")["unknown"][CLAIMED] == near(hours(jobs_of("chemistry"), MARCH))
    assert rows.warnings == [f'--lookup {pis} has no line for account chemistry, so their pi is "unknown".']
    (row,) = ask(lookup=[pis, schools], where=["school=Sci*", "pi!=Curie"], stat="max")
    assert row[CLAIMED] == near(hours(jobs_of("biology"), MARCH))
    assert row[f"max.{CLAIMED}"] == near(max(cluster.hourly_levels(jobs_of("biology"), MARCH)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after": "3d"}, "--during sets both ends"),
        ({"stat": "p101"}, "is not a statistic"),
        ({"top": 3}, "Add --by"),
        ({"by": "account", "top": 0}, "from 1 to"),
        ({"columns": "cost"}, "Add --rates"),
        ({"sort": "p95"}, "Add --stat p95"),
        ({"columns": "goodput.Cpu"}, 'Did you mean "goodput.Cpus"'),
        ({"period": "fortnight"}, "hour-of-week"),
        ({"period": "hour-of-week", "compare": True}, "cannot be used with"),
        ({"by": "user"}, "spans-by-user"),
    ],
)
def test_a_bad_question(ask, options, message):
    with pytest.raises(occupancy.UsageError, match=message):
        ask(**options)


def test_the_mean_wait_leaves_out_jobs_whose_wait_is_not_known(server):
    events = {"started.jobs": 5.0, "started.unknown_waits": 3.0, "started.wait_seconds": 600.0}
    rows = steady({**events, "_kinds": [f"at_start:{name}" for name in events]})
    (line,) = occupancy.report(server.target(store(server, rows)), during="2026-03-01")
    assert line["mean_wait_seconds"] == 300
