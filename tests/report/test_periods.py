from datetime import datetime

import pytest

from etl.errors import UsageError
from etl.ranges import Range
from etl.report.periods import Period, calendar, period_name
from etl.zones import parse_zone


def periods(zone_name, after, before, period):
    zone = parse_zone(zone_name)
    start, end = (int(datetime.fromisoformat(t).replace(tzinfo=zone).timestamp()) for t in (after, before))
    found = list(calendar(Range(start, end), period, zone))
    assert sum(part.seconds for part in found) == end - start
    return [(period_name(part.start, period, zone), part.seconds / 3600) for part in found]


@pytest.mark.parametrize(
    ("zone", "day", "next_day", "hours"),
    [
        ("America/Chicago", "2025-11-02", "2025-11-03", 25),
        ("America/Chicago", "2026-03-08", "2026-03-09", 23),
        ("Australia/Lord_Howe", "2025-04-06", "2025-04-07", 24.5),
        ("America/Havana", "2025-11-02", "2025-11-03", 25),  # midnight comes twice
        ("America/Santiago", "2025-09-07", "2025-09-08", 23),  # midnight never comes
        ("Pacific/Apia", "2011-12-29", "2011-12-31", 24),  # the day between was skipped
    ],
)
def test_a_day_is_as_long_as_the_clock_makes_it(zone, day, next_day, hours):
    assert periods(zone, day, next_day, Period.DAY) == [(day, hours)]


def test_a_repeated_hour_has_two_names():
    assert periods("America/Chicago", "2025-11-02 01:00", "2025-11-02 02:00", Period.HOUR) == [
        ("2025-11-02T01:00:00-05:00", 1),
        ("2025-11-02T01:00:00-06:00", 1),
    ]


def test_weeks_start_on_monday_and_are_cut_to_the_range():
    assert periods("UTC", "2026-01-01", "2026-01-13", Period.WEEK) == [
        ("2025-12-29", 96),
        ("2026-01-05", 168),
        ("2026-01-12", 24),
    ]


def test_months():
    assert periods("Europe/Berlin", "2024-01-31", "2024-04-01", Period.MONTH) == [
        ("2024-01-01", 24),
        ("2024-02-01", 29 * 24),
        ("2024-03-01", 31 * 24 - 1),
    ]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" america/new york ", "America/New_York"),
        ("utc", "UTC"),
        ("+05:45", "UTC+05:45"),
        ("UTC-6", "UTC-06:00"),
    ],
)
def test_zones_as_typed(typed, name):
    assert str(parse_zone(typed)) == name


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("Berlin", "Europe/Berlin"),
        ("Europe/Berlni", "Europe/Berlin"),
        ("EST", "a region and a city"),
        ("../../etc/passwd", "a region and a city"),
        ("", "a region and a city"),
    ],
)
def test_an_unclear_zone_is_refused(typed, advice):
    with pytest.raises(UsageError, match=advice):
        parse_zone(typed)
