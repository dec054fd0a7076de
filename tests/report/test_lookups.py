"""Lookups whose accounts change hands, and reports that go to one owner."""

from fractions import Fraction

import pandas
import pytest

import occupancy
from tests.report.cluster import FEBRUARY, FIRST, LAST, MARCH, at, cents, hours, jobs_of

CLAIMED = "claimed.total.Cpus"
HANDOVER, LEAVING = at("2026-03-10"), at("2026-03-21")
OWNERS = """Account,PI,From,Until
physics,Meitner,10.03.2026,
physics,Curie,,
physics-lab,Curie,,
biology,Mendel,2026-01-01,2026-03-20
"""
EARLY, LATE = (MARCH[0], HANDOVER), (HANDOVER, LAST)


def test_each_owner_has_the_hours_of_their_own_time(ask, saved):
    rates = [{"resource": "Cpus", "pi": "Meitner", "rate": 2}, {"resource": "Cpus", "rate": 1}]
    rows = ask(by="pi", lookup=saved(OWNERS), where=["account=phys*", "account=biology"], rates=rates)
    expected = {
        "Curie": hours(jobs_of("physics"), EARLY) + hours(jobs_of("physics-lab"), MARCH),
        "Meitner": hours(jobs_of("physics"), LATE),
        "Mendel": hours(jobs_of("biology"), (MARCH[0], LEAVING)),
        "unknown": hours(jobs_of("biology"), (LEAVING, LAST)),
    }
    assert {row["pi"]: Fraction(row[CLAIMED]) for row in rows} == pytest.approx(expected)
    assert rows[1]["cost"] == cents(2 * expected["Meitner"]) / 100
    assert "has no line for account biology in some or all of the time" in rows.warnings[0]


def test_where_and_compare_follow_the_dates(ask, saved):
    rows = ask(by="account", lookup=saved(OWNERS), where="pi=Curie", compare=True, only="Cpus")
    assert (rows[0][CLAIMED], rows[0][f"previous.{CLAIMED}"]) == pytest.approx(
        [float(hours(jobs_of("physics"), span)) for span in (EARLY, FEBRUARY)]
    )


def test_a_balance_goes_to_the_new_owner_with_all_that_was_spent(ask, saved):
    grants = [{"account": "physics", "resource": "Cpus", "allocation": 1e6, "from": "2026-01-01"}]
    spent = pytest.approx(float(hours(jobs_of("physics"), (FIRST, LAST))))
    for where, expected in (
        ("account=physics", {"Curie": None, "Meitner": spent}),
        ("pi=Meitner", {"Meitner": spent}),
    ):
        rows = ask(by="pi,account", lookup=saved(OWNERS), allocations=grants, where=where)
        assert ({row["pi"]: row["spent.Cpus"] for row in rows}, rows.warnings) == (expected, [])


def test_one_owners_page_names_nobody_elses_account(ask, saved, tmp_path):
    grants = [
        {"account": name, "resource": "Cpus", "allocation": 5} for name in ("physics", "biology", "zoo")
    ]
    rates = [{"resource": "Cpus", "account": name, "rate": 1} for name in ("physics", "physics-lab", "zoo")]
    page = tmp_path / "curie.txt"
    rows = ask(lookup=saved(OWNERS), where="pi=Curie", allocations=grants, rates=rates, out=page)
    assert "line 4: no row has that account" in rows.warnings[0]
    assert "physics-lab" in page.read_text()
    assert not [name for name in ("biology", "chemistry", "zoo", "Mendel") if name in page.read_text()]


def test_statistics_follow_the_dates(ask, saved):
    question = {"stat": "max,p90,mean", "only": "Cpus"}
    columns = [f"{statistic}.{CLAIMED}" for statistic in ("max", "p90", "mean")]
    levels = [
        float(hours(jobs_of("physics"), (start, start + 3600))) if start >= LATE[0] else 0.0
        for start in range(*MARCH, 3600)
    ]
    (row,) = (own for own in ask(by="pi", lookup=saved(OWNERS), **question) if own["pi"] == "Meitner")
    series = pandas.Series(levels)
    assert [row[name] for name in columns] == pytest.approx(
        [series.max(), series.quantile(0.9), series.mean()]
    )
    assert series.max() > 0


def test_dates_under_another_heading_are_pointed_out(ask, saved):
    rows = ask(by="pi", where="account=physics", lookup=saved("account,pi,End\nphysics,Curie,2026-02-01\n"))
    assert [row["pi"] for row in rows] == ["Curie"]
    assert 'the column "end" is taken as a key. To date lines by it, call it "until"' in rows.warnings[0]


def test_a_column_from_that_holds_no_dates_is_a_key(ask, saved):
    rows = ask(by="from", where="account=physics", lookup=saved("account,from\nphysics,Paris\n"))
    assert [row["from"] for row in rows] == ["Paris"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("physics,Curie,,\nphysics,Meitner,,", "line 3: physics was given other values on an earlier line"),
        ("physics,Curie,,2026-03-10\nphysics,Meitner,2026-03-10,", '"until" includes its day'),
        ("physics,Curie,2026-03,2026-02", "line 2: it ends before it starts"),
        ("physics,Curie,03/04/2026,", "ambiguous"),
    ],
)
def test_unclear_dates_are_refused(ask, saved, lines, message):
    with pytest.raises(occupancy.UsageError, match=message):
        ask(by="pi", lookup=saved(f"account,pi,from,until\n{lines}\n"))
