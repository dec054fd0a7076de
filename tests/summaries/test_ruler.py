from datetime import UTC, datetime
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest

from etl.window import Ruler

DAY, STEP = 86400, 900
# The clocks change at midnight, by half an hour and by two, and Samoa had no 30 December 2011.
ZONES = ["America/Chicago", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll"]


@pytest.mark.parametrize("name", [*ZONES, "Pacific/Apia", "Asia/Kathmandu", "Pacific/Kiritimati"])
def test_a_local_day_is_the_instants_that_have_its_date(name):
    zone, first = ZoneInfo(name), int(datetime(2011, 2, 1, tzinfo=UTC).timestamp())
    instants = range(first, first + 365 * DAY, STEP)
    days = [list(own) for _, own in groupby(instants, lambda at: datetime.fromtimestamp(at, zone).date())][
        1:-1
    ]
    ruler = Ruler(DAY, zone)
    window = ruler.window(days[0][1], days[-1][1])
    assert list(window.starts) == [day[0] for day in days]
    assert window.bins == len(days)
    for day in days:
        end = day[-1] + STEP
        assert {ruler.floor(day[0]), ruler.floor(end - 0.5), ruler.ceil(day[0])} == {day[0]}
        assert {ruler.end_of(day[0]), ruler.ceil(day[0] + 1), window.since(day[1]).head(1).before} == {end}
    lengths = [length for part, length in window.even_parts() for _ in part.starts]
    assert lengths == [len(day) * STEP for day in days]
