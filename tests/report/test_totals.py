import random
import time
from collections import defaultdict
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from etl.cluster.connection import Connection
from etl.report.asking.options import Question
from etl.report.asking.question import prepare
from etl.report.periods import Period, calendar
from etl.report.totalling import coverage, totals
from etl.summaries.cluster_store import ClusterStore
from tests.report.rows import (
    DAY,
    HOUR,
    MARCH,
    ONE_DAY,
    as_predecessor,
    cpus,
    records,
    report,
    spans_rows,
    steady,
    store,
)
from tests.support import oracle
from tests.support.command import occupancy
from tests.support.oracle import stamp
from tests.support.pools import Pool

NOVEMBER = 1761955200  # 2025-11-01T00:00:00Z


def by_the_minute(rows, after, before, zone, name_of):
    """Resource-hours by period and site: each minute of each bin goes to the period that its clock shows."""
    expected = defaultdict(lambda: defaultdict(float))
    for row in rows:
        start = int(datetime.fromisoformat(row["timestamp"] + "Z").timestamp())
        minutes = defaultdict(int)
        for minute in range(max(start, after), min(start + row["interval"], before), 60):
            minutes[name_of(datetime.fromtimestamp(minute, zone))] += 1
        for period, count in minutes.items():
            for name, level in row.items():
                if isinstance(level, float):
                    expected[period, row["site"]][name] += level * count / 60
    return expected


NAMES = {
    "hour": lambda local: local.replace(minute=0).isoformat(),
    "day": lambda local: f"{local:%Y-%m-%d}",
    "week": lambda local: f"{datetime.fromisocalendar(*local.isocalendar()[:2], 1):%Y-%m-%d}",
    "month": lambda local: f"{local:%Y-%m}-01",
}


def test_summarized_records_give_the_oracles_totals(server):
    glideins = dict(Pool(end=NOVEMBER + 3 * DAY, records=300, resources=6, has_heartbeats=False).glideins())
    # Dynamic mapping would round the fractions to single precision.
    exact = {name: {"type": "double"} for record in glideins.values() for name in record if "." in name}
    source, output = server.load(server.create(exact, shards=2), glideins), server.name("rows")
    after, before = NOVEMBER + DAY, NOVEMBER + 3 * DAY
    window = ("--after", f"{stamp(after)}Z", "--before", f"{stamp(before)}Z")
    occupancy("summarize", "-i", server.target(source), "-o", server.target(output), *window)

    rows = [
        {
            "timestamp": place[0],
            "site": place[1],
            "interval": 1200,
            **{m: float(row[m]) for m in oracle.METRICS},
        }
        for place, row in oracle.expected_rows(glideins.values(), after, before, 1200).items()
    ]
    expected = by_the_minute(rows, after, before, ZoneInfo("Asia/Kathmandu"), NAMES["day"])
    found = records(
        server, output, *window, "--by", "site", "--period", "day", "--timezone", "Asia/Kathmandu"
    )
    assert [(row["period"], row["site"]) for row in found] == sorted(expected)
    for row in found:
        hours = expected[row["period"], row["site"]]
        assert len(hours) == 24
        assert {name: row[name] for name in hours} == pytest.approx(hours, rel=1e-9)


@pytest.mark.parametrize(
    ("zone", "period", "interval"),
    [
        ("America/Chicago", "hour", 1200),
        ("Asia/Kathmandu", "hour", 7 * 60),
        ("America/Chicago", "hour", DAY),
        ("America/St_Johns", "day", 5 * HOUR),
        ("Pacific/Chatham", "week", 3 * DAY),
        ("Europe/Berlin", "month", 1200),
    ],
)
def test_bins_are_shared_out_in_proportion_whatever_the_paging(server, monkeypatch, zone, period, interval):
    rng = random.Random(f"{zone}{interval}")
    first = (NOVEMBER - 2 * DAY) // interval * interval
    rows = [
        row | cpus(rng.uniform(5, 9), rng.random(), rng.random())
        for site in "abc"
        for row in steady({"site": site}, first, 7 * DAY, interval)
        if rng.random() < 0.8
    ]
    index = Connection().open(server.target(store(server, rows, shards=2)), "--index")
    after, before = NOVEMBER - DAY + 60 * rng.randrange(600), NOVEMBER + 3 * DAY + 60 * rng.randrange(600)
    expected = by_the_minute(rows, after, before, ZoneInfo(zone), NAMES[period])

    for sums_per_request, bins_per_request in [(60_000, 5000), (50, 100)]:
        monkeypatch.setattr(totals, "_SUMS_PER_REQUEST", sums_per_request)
        monkeypatch.setattr(coverage, "_BINS_PER_REQUEST", bins_per_request)
        asked = prepare(
            ClusterStore(index),
            Question(None, f"{stamp(after)}Z", f"{stamp(before)}Z", timezone=zone),
            time.time(),
        )
        found = {
            (NAMES[period](datetime.fromtimestamp(part.start, asked.zone)), site): sums.amounts
            for part, (site,), sums in asked.totals(
                calendar(asked.span, Period(period), asked.zone), ["site"]
            )
        }
        assert found == {key: pytest.approx(hours, rel=1e-9) for key, hours in expected.items()}


def test_one_cpu_through_the_day_that_the_clock_goes_back(server):
    index = store(server, steady(cpus(1), NOVEMBER, 4 * DAY))
    day = ("--after", "2025-11-02", "--before", "2025-11-03", "--timezone", "America/Chicago")
    (row,) = records(server, index, *day, "--period", "day", env={"TZ": "Asia/Kathmandu"})
    assert (row["period"], row["offered.Cpus"]) == ("2025-11-02", 25)
    assert (row["period_start"], row["period_end"]) == (
        "2025-11-02T00:00:00-05:00",
        "2025-11-03T00:00:00-06:00",
    )


def test_derived_figures_and_blank_ratios(server):
    levels = {"busy": cpus(10, 6, 2), "idle": cpus(5), "none": cpus(0), "over": cpus(1, 2)}
    index = store(server, [row for site, own in levels.items() for row in steady({"site": site, **own})])
    found = records(server, index, *ONE_DAY, "--by", "site")
    assert [
        [row[name] for name in ("site", "idle.Cpus", "utilisation.Cpus", "goodput.Cpus")] for row in found
    ] == [
        ["busy", 48, 0.8, 0.75],
        ["idle", 120, 0, None],
        ["none", 0, None, None],
        ["over", -24, 2, 1],
    ]
    assert not {"count", "interval", "digest", "complete", "origin"} & set(found[0])


def test_conditions_and_missing_keys(server):
    rows = [
        *steady({"site": "A, B=C", "slot_type": "GPU", **cpus(1)}),
        *steady({"site": "A, B=C", "slot_type": "CPU", **cpus(2)}),
        *steady({"site": "unknown", "slot_type": "GPU", **cpus(4)}),
        *steady({"slot_type": "GPU", **cpus(8)}),
        *steady({"site": "*", "slot_type": "GPU", **cpus(16)}),
    ]
    index = store(server, rows)

    def offered(*options):
        return {row["site"]: row["offered.Cpus"] / 24 for row in records(server, index, *ONE_DAY, *options)}

    either_site = ("--where", "site=A, B=C", "--where", "Site = unknown")
    assert offered("--by", "SITE", *either_site, "--where", "slot_type=GPU") == {"A, B=C": 1, "unknown": 12}
    assert offered("--by", "site.keyword, slot_type", "--where", "site=*") == {"*": 16}


def test_the_predecessors_rows_beside_ours(server):
    old = server.load(server.create(), as_predecessor(steady({"site": "A b", **cpus(2.5)}, interval=HOUR)))
    new = store(server, steady({"site": "A b", **cpus(1)}, MARCH + DAY))
    days = ("--after", "2026-03-01", "--before", "2026-03-03", "--by", "site", "--period", "day")
    result = report(server, f"{old},{new}", *days, "--interval", "1h", "--format", "json")
    assert [(row["site"], row["offered.Cpus"]) for row in result.rows] == [("A b", 60), ("A b", 24)]
    assert result.err == ""


def test_the_predecessors_rows_are_20_minutes_long_by_default(server):
    index = server.load(server.create(), as_predecessor(steady(cpus(3))))
    assert records(server, index, *ONE_DAY)[0]["offered.Cpus"] == 72


def test_sources_are_never_added_together(server):
    found = records(server, store(server, spans_rows()), *ONE_DAY)
    assert [(row["source"], row["offered.Cpus"], row["used.Cpus"]) for row in found] == [
        ("node", 240, 72),
        ("slurm", 240, 48),
    ]


def test_a_profile_of_ones_own(server):
    levels = {
        "claimed.ok.Seats": 2.0,
        "claimed.late.Seats": 1.0,
        "offered.Seats": 4.0,
        "idle.Seats": 0.5,
        "kW": 3.0,
    }
    index = store(server, steady({"room": "blue", **levels}))
    (row,) = records(server, index, *ONE_DAY, "--by", "room")
    assert {name: row[name] for name in levels} == {name: level * 24 for name, level in levels.items()}
    assert row["utilisation.Seats"] == 0.75
    assert "goodput.Seats" not in row
    assert "offered.Seats" not in records(server, index, *ONE_DAY, "--only", "kw")[0]


def test_the_bin_that_holds_now_counts_in_full(server):
    index = Connection().open(server.target(store(server, steady(cpus(1), interval=DAY))), "--index")
    asked = prepare(ClusterStore(index), Question(during="2026-03"), MARCH + 2 * HOUR)
    found = asked.totals(calendar(asked.span, Period.HOUR, asked.zone), [])
    assert [total.sums.amounts["offered.Cpus"] for total in found] == [12, 12]
