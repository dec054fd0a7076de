from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from etl.errors import UsageError
from etl.timetext import format_duration, parse_duration, parse_time

NOW = 1_800_000_000.0


def instant(text):
    return datetime.fromisoformat(text + "+00:00").timestamp()


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (
            172800,
            ["2d", "2D", "2 days", " 2 Days ", "48h", "2 days ago", "-2d", "now-2d", "2880m", "2880 min"],
        ),
        (5400, ["1h30m", "1.5h", "1,5h", "90m", "1h 30m", "1 hour, 30 minutes", "1 hr and 30 min", "5400s"]),
        (1200, ["20m", "20min", "20 MIN", "20\N{NO-BREAK SPACE}min"]),
        (604800, ["1w", "1 week"]),
        (0, ["now", "NOW", "0d", "0"]),
        (360, ["0.1h", ".1h"]),
    ],
)
def test_durations_before_now(seconds, spellings):
    assert {text: NOW - parse_time(text, "--after", NOW) for text in spellings} == dict.fromkeys(
        spellings, seconds
    )


@pytest.mark.parametrize(
    ("utc", "spellings"),
    [
        (
            "2026-03-01T00:00:00",
            "2026-03-01|2026/03/01|2026.03.01|2026-3-1|20260301|1 Mar 2026|1 MAR 2026|01-Mar-2026|"
            "01/Mar/2026|"
            "March 1, 2026|1st March 2026|1. March 2026|1Mar2026|2026 Mar 1|2026-03-01Z|2026-03-01 UTC|"
            "2026-02-28 24:00|2026-03-01 12:00 AM",
        ),
        (
            "2026-03-01T10:00:00",
            "2026-03-01 10:00|2026-03-01T10:00:00|2026-03-01t10:00:00z|2026-03-01T10|20260301T100000Z|"
            "2026-03-01T10:00:00.000Z|2026-03-01T12:00:00+02:00|2026-03-01 12:00 +0200|"
            "2026-03-01 13:00 UTC+3|"
            "2026-03-01 04:00 GMT-06:00|2026-03-01T15:45+05:45|March 1, 2026 10:00|March 1, 2026 at 10 am|"
            "Sun Mar  1 10:00:00 UTC 2026|Sun, 01 Mar 2026 10:00:00 GMT|1 Mar 2026 13:00 UTC+3|"
            "2026-03-01_10:00",
        ),
        ("2026-03-04T22:30:00", "2026-03-04 10:30 pm|2026/03/04 22:30"),
        ("2026-12-25T00:00:00", "25/12/2026|12/25/2026|25.12.2026"),
    ],
)
def test_instants(utc, spellings):
    texts = spellings.split("|")
    assert {text: parse_time(text, "--after", NOW) for text in texts} == dict.fromkeys(texts, instant(utc))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2026", "day or the month"),
        ("03.04.2026", "day or the month"),
        ("20", "no unit"),
        ("2026", "no unit"),
        ("1772359200", "no unit"),
        ("1M", "minutes or months"),
        ("1month", "vary in length"),
        ("1y", "vary in length"),
        ("10ms", 'unit "ms"'),
        ("2dx", 'unit "dx"'),
        ("2026-03-01 10:00 CST", 'zone "CST"'),
        ("2026-03-01 10:00 cest", 'zone "cest"'),
        ("1 Mar 2026 10:00 IST", 'zone "IST"'),
        ("2026-03-01 10:00 Europe/Berlin", "Europe/Berlin"),
        ("2026-03-01 20m", '"m" is not part'),
        ("1 Mar 2026 20m", '"m" is not part'),
        ("2026-13-01", "month"),
        ("2026-02-30", "day"),
        ("2026-03-01 25:00", "hour"),
        ("2026-03-01 10:00+25:00", "offset"),
        ("March 2026", "a year, a month and a day"),
        ("2026-03", "a year, a month and a day"),
        ("March 1", "four-digit year"),
        ("1/3/26", "four-digit year"),
        ("10:00", "four-digit year"),
        ("yesterday", "yesterday"),
        ("", "neither"),
        ("9" * 200 + "d", "longer than"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(UsageError, match="--after") as refusal:
        parse_time(text, "--after", NOW)
    assert cause in refusal.value.cause


def test_a_zone_applies_only_where_no_offset_is_given():
    chicago = ZoneInfo("America/Chicago")
    assert parse_time("2026-03-01", "--after", NOW, chicago) == instant("2026-03-01T06:00:00")
    assert parse_time("2026-03-01T00:00Z", "--after", NOW, chicago) == instant("2026-03-01T00:00:00")


@pytest.mark.parametrize("text", ["0s", "1s", "20m", "1h30m", "2d1s"])
def test_durations_round_trip(text):
    assert format_duration(parse_duration(text, "--interval")) == text
