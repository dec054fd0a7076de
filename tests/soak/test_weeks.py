"""A small seeded part of `make soak`."""

import pytest

from etl.profile.files import built_in_names
from tests.soak.feeders import FEEDERS
from tests.soak.year import live_through


def test_every_built_in_profile_has_a_feeder():
    assert set(FEEDERS) == {*built_in_names(), "drafted"}


@pytest.mark.parametrize(("profile", "seed"), [("glidein", 4), ("jobcomp", 4), ("drafted", 1)])
def test_three_weeks_of_cron(engine_url, profile, seed):
    year = live_through(engine_url, profile, seed, days=21, eventfulness=3)
    assert year.findings == []
    assert year.tally["figures compared"] > 100
