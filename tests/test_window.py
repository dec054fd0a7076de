import pytest

from etl.errors import UsageError
from etl.window import Window, join_bins, resolve_window

NOW = 1772359200 + 1500.5
"""2026-03-01T10:25:00.5"""


@pytest.mark.parametrize(
    ("after", "before", "expected"),
    [
        ("2d", "0d", "2026-02-27T10:20:00 to 2026-03-01T10:40:00"),
        ("2026-03-01 08:19:59", "2026-03-01 09:39", "2026-03-01T08:00:00 to 2026-03-01T09:20:00"),
        ("1h", "19m", "2026-03-01T09:20:00 to 2026-03-01T10:20:00"),
        ("1h", "20m", "2026-03-01T09:20:00 to 2026-03-01T10:00:00"),
        ("1h", "2030-01-01", "2026-03-01T09:20:00 to 2026-03-01T10:40:00"),
        ("now", "now", "2026-03-01T10:20:00 to 2026-03-01T10:40:00"),
        ("1900-01-01", "1970-01-02", "1970-01-01T00:00:00 to 1970-01-02T00:00:00"),
    ],
)
def test_snapping(after, before, expected):
    assert str(resolve_window(after, before, "20m", NOW)) == expected


@pytest.mark.parametrize(
    ("after", "before", "interval", "cause"),
    [
        ("1d", "2d", "20m", "empty"),
        ("1m", "2m", "20m", "empty"),
        ("2026-03-01 08:01", "2026-03-01 08:19", "20m", "empty"),
        ("2030-01-01", "2031-01-01", "20m", "future"),
        ("200d", "0d", "1s", "10,000,000"),
        ("2d", "0d", "0s", "whole number"),
        ("2d", "0d", "1.5s", "whole number"),
        ("2d", "0d", "20", "no unit"),
        ("2d", "0d", "2026-03-01", "not a duration"),
    ],
)
def test_refusals(after, before, interval, cause):
    with pytest.raises(UsageError, match=cause):
        resolve_window(after, before, interval, NOW)


def test_adjacent_bins_are_joined():
    assert join_bins([40, 0, 10], 10) == [Window(0, 20, 10), Window(40, 50, 10)]
