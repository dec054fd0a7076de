from collections import Counter
from datetime import datetime

from etl.sandbox import story

END = 1772323200
RECORDS = [record for _, record in story.glideins(END)]


def lifetime(record):
    return [
        datetime.fromisoformat(record[name] + "Z").timestamp()
        for name in ("DaemonStartTime", "LastHeardFrom")
    ]


def alive(instant):
    return Counter(r["site"] for r in RECORDS if lifetime(r)[0] <= instant < lifetime(r)[1])


def test_one_site_is_dark_during_the_outage():
    down = story.outage(END)
    everyone = {site.name for site in story.SITES}
    assert set(alive(down.start - 1)) == set(alive(down.stop + story.HOUR)) == everyone
    assert set(alive(down.start)) == set(alive(down.stop - 1)) == everyone - {story.OUTAGE_SITE}


def test_the_pool_is_larger_by_day():
    midnight = END - story.DAY
    assert alive(midnight + 15 * story.HOUR).total() > 1.3 * alive(midnight + 3 * story.HOUR).total()


def test_one_site_evicts_and_no_claim_is_impossible():
    evicted, claimed = Counter(), Counter()
    for record in RECORDS:
        evicted[record["site"]] += record["occupancy.evicted.Cpus"]
        claimed[record["site"]] += record["occupancy.total.Cpus"]
        assert 0 <= record["occupancy.finished.Cpus"] <= record["occupancy.total.Cpus"] <= 1
    assert [site for site in claimed if evicted[site] > 0.1 * claimed[site]] == [story.EVICTING_SITE]
