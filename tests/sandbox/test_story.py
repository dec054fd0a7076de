from collections import Counter

import pytest

from etl.sandbox import story
from tests.support.oracle import stamp

END = 1772323200


@pytest.fixture(scope="module")
def records():
    return [record for _, record in story.glideins(END)]


def alive(records, instant):
    """Times in one format compare as text."""
    now = stamp(instant)
    return Counter(r["site"] for r in records if r["DaemonStartTime"] <= now < r["LastHeardFrom"])


def test_one_site_is_dark_during_the_outage(records):
    down = story.outage(END)
    everyone = {site.name for site in story.SITES}
    assert set(alive(records, down.start - 1)) == set(alive(records, down.stop + story.HOUR)) == everyone
    assert (
        set(alive(records, down.start))
        == set(alive(records, down.stop - 1))
        == everyone - {story.OUTAGE_SITE}
    )


def test_the_pool_is_larger_by_day(records):
    midnight = END - story.DAY
    assert (
        alive(records, midnight + 15 * story.HOUR).total()
        > 1.3 * alive(records, midnight + 3 * story.HOUR).total()
    )


def test_one_site_evicts_and_no_claim_is_impossible(records):
    evicted, claimed = Counter(), Counter()
    for record in records:
        evicted[record["site"]] += record["occupancy.evicted.Cpus"]
        claimed[record["site"]] += record["occupancy.total.Cpus"]
        assert 0 <= record["occupancy.finished.Cpus"] <= record["occupancy.total.Cpus"] <= 1
    assert [site for site in claimed if evicted[site] > 0.1 * claimed[site]] == [story.EVICTING_SITE]
