import pytest

from etl.errors import UsageError
from etl.report.asking.when import resolve_when
from etl.report.periods import describe_range
from tests.report.cluster import CHICAGO, at

NOW = at("2026-03-31 22:00")  # a Tuesday, and already April in UTC


def described(during=None, after=None, before=None):
    found = resolve_when(after, before, during, NOW, CHICAGO)
    return [describe_range(span, CHICAGO).replace(" 00:00", "") for span in (found.span, found.before)]


@pytest.mark.parametrize(
    ("spellings", "span", "before"),
    [
        (
            ["2026-02", "2026/2", "Feb 2026", "02.2026", "last month", " Last-Month "],
            "2026-02-01 to 2026-03-01",
            "2026-01-01 to 2026-02-01",
        ),
        (
            ["2025-Q4", "2025q4", "Q4 2025", "last quarter"],
            "2025-10-01 to 2026-01-01",
            "2025-07-01 to 2025-10-01",
        ),
        (["2025", "previous year"], "2025-01-01 to 2026-01-01", "2024-01-01 to 2025-01-01"),
        (["last week", "2026-W13"], "2026-03-23 to 2026-03-30", "2026-03-16 to 2026-03-23"),
        (
            ["yesterday", "2026-03-30", "30 March 2026"],
            "2026-03-30 to 2026-03-31",
            "2026-03-29 to 2026-03-30",
        ),
        (["this month", "2026-03"], "2026-03-01 to 2026-03-31 22:00", "2026-02-01 to 2026-03-01"),
        (["this week"], "2026-03-30 to 2026-03-31 22:00", "2026-03-23 to 2026-03-24 22:00"),
    ],
)
def test_a_period_and_the_one_before(spellings, span, before):
    assert [described(text) for text in spellings] == [[span, before]] * len(spellings)


@pytest.mark.parametrize(
    ("after", "before", "expected"),
    [
        ("2026-01-01", "2026-03-01", "2025-11-01 to 2026-01-01"),
        ("2026-03-10", "2026-03-20", "2026-02-28 to 2026-03-10"),
        ("2h", None, "2026-03-31 18:00 to 2026-03-31 20:00"),
    ],
)
def test_the_range_before_any_other(after, before, expected):
    assert described(None, after, before)[1] == expected


@pytest.mark.parametrize(
    "text", ["2026-13", "2026-Q5", "2026-Q0", "March", "30d", "", "0001", "2026-04", "03/04/2026", "9999"]
)
def test_what_is_no_past_period_is_refused(text):
    with pytest.raises(UsageError, match="--during"):
        described(text)


@pytest.mark.parametrize(
    ("spellings", "first_month", "expected"),
    [
        (
            ["FY2025", "fy 25", "FY2024-25", "FY 2024/2025", "Fiscal Year 2025", "last FY"],
            10,
            "2024-10-01 to 2025-10-01",
        ),
        (["FY2025", "last fiscal year"], 1, "2025-01-01 to 2026-01-01"),
        (["FY2026-Q2", "Q2 FY26", "fy26q2", "last fiscal quarter"], 8, "2025-11-01 to 2026-02-01"),
        (["FY2026", "this fiscal year"], 7, "2025-07-01 to 2026-03-31 22:00"),
    ],
)
def test_a_fiscal_year_is_named_for_its_end(spellings, first_month, expected):
    for during in spellings:
        span = resolve_when(None, None, during, NOW, CHICAGO, first_month).span
        assert describe_range(span, CHICAGO).replace(" 00:00", "") == expected, during
