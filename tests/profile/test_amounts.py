"""A draft uses an amount rightly, or says why it leaves it out."""

from itertools import pairwise

import pytest

from tests.profile.feeders import LIVES, iso
from tests.profile.support import Drafted, in_file, in_index
from tests.support.glideins import HOUR, T0

# Every other record has the first value, and the two add up to the third.
TOTALS = {
    "energy": ("12 kWh", "0.5kWh", 12.5),
    "delivered": ("7 kWh", "0", 7),
    "cost": ("$5.00", "$0.25", 5.25),
    "fee": ("3 €", "1.5 €", 4.5),
    "fare": ("AED 9", "AED 1", 10),
    "distance": ("800 m", "200 m", 1000),
    "amount paid": (2, 3, 5),
    "monthly cost": (2, 4, 6),
}
LEFT_OUT = {
    "bytes": ("3 MB", "2 GB", "different units"),
    "charge": ("$3", "€4", "different units"),
    "miles": ("1.200 mi", "850 mi", "decimals or for thousands"),
    "kwh": ("1,5 kWh", "2 kWh", '"1,5 kWh" is no plain number'),
    "idle time": ("00:10:00", "00:20:00", "is no plain number"),
}
LEVELS = {"cpu cores": ("500m", "500m", 0.5), "number of guests": (2, 2, 2)}


@pytest.mark.parametrize("is_file", [True, False], ids=["file", "index"])
def test_an_amount_with_a_unit_is_used_or_named(server, tmp_path, is_file):
    documents = [
        {"start": iso(life.start), "end": iso(life.end), "cost, net": 1}
        | {name: values[life.n % 2] for name, values in (TOTALS | LEFT_OUT | LEVELS).items()}
        for life in LIVES
    ]
    source = in_file(tmp_path / "sessions.csv", documents) if is_file else in_index(server, documents)
    draft = Drafted(server, tmp_path, source)
    totals = draft.totals(T0 - HOUR, T0 + 4 * HOUR)
    expected = {name: both * len(LIVES) / 2 for name, (_, _, both) in TOTALS.items()}
    expected |= {"claimed.Cpus": totals["concurrent"] / 2, "number of guests": totals["concurrent"] * 2}
    assert {name: totals[name] for name in expected} == pytest.approx(expected)

    reasons = draft.text.replace("\n# ", " ").split(" is left out: ")
    said = {one.split('"')[-2]: reason for one, reason in pairwise(reasons)}
    assert said.keys() == LEFT_OUT.keys() | ({"cost, net"} if is_file else set())
    for name, (_, _, reason) in LEFT_OUT.items():
        assert reason in said[name]
        assert name not in totals
