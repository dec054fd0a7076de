"""Times, durations and numbers as files and feeders write them."""

from zoneinfo import ZoneInfo

import pytest

from etl.sheets import AmbiguousError
from etl.sources.records.spelling import SECOND, Spelling

# 2026-03-14 15:30:00 UTC
WHEN = 1773502200 * SECOND
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "value",
    [
        *("2026-03-14T15:30:00Z", "2026-03-14 16:30", "2026-03-14 09:30:00.000-06:00", "2026/3/14 16:30"),
        *("14.03.2026 16:30", "14.3.26, 16:30:00", "3/14/2026 4:30 PM", "3/14/26 16:30", "14/03/2026 16:30"),
        *("14-Mar-26 16:30", "Mar 14, 2026 @ 16:30:00.000", "14/Mar/2026:15:30:00 +0000"),
        *("Sat, 14 Mar 2026 15:30:00 GMT", "Sat Mar 14 16:30:00 CET 2026", "2026-03-14 15:30:00 +0000 UTC"),
        *("2026-03-14 15:30:00 UTC", "20260314163000", "20260314T153000Z", "46095.6875", 46095.6875),
    ],
)
def test_a_time_however_it_is_written(value):
    assert Spelling(BERLIN).time(value) == WHEN


@pytest.mark.parametrize(
    ("value", "unit"), [(1773502200.000123, "s"), ("1773502200000.123", "ms"), (1773502200000123000, "ns")]
)
def test_a_number_is_a_time_in_its_unit(value, unit):
    assert Spelling(time_unit=unit).time(value) == WHEN + 123


@pytest.mark.parametrize("value", ["", "NULL", r"\N", "n/a", "0000-00-00 00:00:00", 0, "0"])
def test_what_stands_for_no_time(value):
    assert Spelling().time(value) is None


@pytest.mark.parametrize(
    "value", ["0001-01-01T00:00:00Z", "1970-01-01 00:00:00", "12/31/1969 18:00", "1899-12-30", "1900-01-01"]
)
def test_the_zero_of_a_clock_is_no_time(value):
    assert Spelling(BERLIN).time(value) is None


@pytest.mark.parametrize(
    ("value", "unit", "reason"),
    [
        (1773502200000, None, 'needs time_unit = "ms"'),
        (1773502200000, "s", 'looks like a time in "ms"'),
        ("2026-02-30 10:00", None, "day is out of range|must be in range"),
        ("10:00", None, "four-digit year"),
        ("2026-03-14 10:00 EST", None, "EST"),
        ("soon", None, "is not a time"),
    ],
)
def test_what_is_no_time_says_why(value, unit, reason):
    with pytest.raises(ValueError, match=reason):
        Spelling(time_unit=unit).time(value)


def test_other_dates_settle_the_order_of_day_and_month():
    spelling = Spelling()
    with pytest.raises(AmbiguousError):
        spelling.time("04/03/2026 15:30")
    spelling.time("14/03/2026 15:30")
    spelling.settle()
    assert spelling.time("04/03/2026 15:30") == WHEN - 10 * 86400 * SECOND


@pytest.mark.parametrize(
    "value",
    ["01:30:00", "1:30:00.0", "0-01:30:00", "0 days 01:30:00", "PT1H30M", "PT5400S", "1h30m", "5400000"],
)
def test_a_duration_however_it_is_written(value):
    assert Spelling(duration_unit="ms").duration(value) == 5400 * SECOND


@pytest.mark.parametrize("value", ["1:30", "P1M", "long"])
def test_an_unclear_duration_is_refused(value):
    with pytest.raises(ValueError, match=r"HH:MM:SS|not a duration"):
        Spelling().duration(value)


def test_a_number_follows_its_file():
    spelling = Spelling(separator=";")
    assert [spelling.number(cell) for cell in ("1.234,5 €", "-0,125", "yes", "NA")] == [
        1234.5,
        -0.125,
        1,
        None,
    ]
    with pytest.raises(AmbiguousError):
        spelling.number("1.500")
    spelling.settle()
    assert spelling.number("1.500") == 1500
