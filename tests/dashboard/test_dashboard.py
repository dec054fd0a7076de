"""The searches that Grafana would send, replayed against the engine. Grafana itself is not run."""

import json
import math
import random
import time
from datetime import datetime
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from tests.dashboard.grafana import DAY, HOUR, View, panels
from tests.report.rows import MARCH, ONE_DAY, as_predecessor, cpus, spans_rows, steady, store
from tests.support import oracle
from tests.support.command import occupancy
from tests.support.glideins import MAPPING, glidein
from tests.support.server import Server

BIN, YEAR = 1200, 365 * DAY
CHART, TOP = "Cpus: offered and claimed", "Cpus: claimed, top"
HOURS, TABLE = "Cpus: hours in the range", "Cpus: hours by"
END = MARCH + 437
"""Like a real "now", it is on no edge."""


def board_of(server, index, *arguments):
    return json.loads(occupancy("dashboard", "-i", server.target(index), *arguments).out)


def view(server, index, after=MARCH, before=MARCH + DAY, **chosen):
    return View(server, index, board_of(server, index), after, before, **chosen)


def pool():
    """Sites that come and go over ten years, ever more often towards the end."""
    chance, records = random.Random(16), []
    for age in [HOUR, 5 * HOUR, DAY, 4 * DAY, 20 * DAY, YEAR, 10 * YEAR] * 6:
        start = END - chance.randrange(age)
        finished, evicted = chance.randrange(5) / 8, chance.randrange(3) / 8
        claims = {"finished": finished, "evicted": evicted, "total": finished + evicted}
        fields = {f"occupancy.{status}.Cpus": share for status, share in claims.items()}
        site, size = chance.choice(["A", "B", 'C "x" (y):z']), float(chance.randrange(1, 99))
        records.append(glidein(start, start + chance.randrange(5 * HOUR), site, TotalCpus=size, **fields))
    return records


def true_seconds(records, metric, after, before, site=None):
    """Resource-seconds in the bins that start in the range."""
    after, before = -(-after // BIN) * BIN, -(-before // BIN) * BIN
    total = Fraction(0)
    for record in records:
        start, end = oracle.lifetime(record)
        if site in (None, record["site"]) and start < before and end > after:
            total += oracle.amounts(record).get(metric, 0) * max(0, min(end, before) - max(start, after))
    return total, before - after


def true_means(records, metric, after, before, width, site=None):
    means = {}
    touched = {edge // width * width for record in records for edge in bins_of(record)}
    for start in touched:
        total, seconds = true_seconds(records, metric, max(start, after), min(start + width, before), site)
        if total and seconds > 0:
            means[start] = pytest.approx(float(total / seconds), rel=1e-9)
    return means


def bins_of(record):
    start, end = oracle.lifetime(record)
    return range(int(start) // BIN * BIN, int(end) + 1, BIN)


def visible(points):
    return {time: value for time, value in points.items() if value}


@pytest.fixture(scope="module")
def decade(engine_url):
    """The oracle's own rows, since summarizing ten years of empty bins would only take time."""
    server, records = Server(engine_url), pool()
    rows = [
        {"timestamp": stamp, **dict(zip(oracle.KEYS, key, strict=True)), "interval": BIN, "complete": True}
        | {name: float(value) for name, value in row.items() if name.endswith("Cpus")}
        for (stamp, *key), row in oracle.expected_rows(records, 0, END + DAY, BIN).items()
    ]
    index = store(server, rows)
    yield server, index, board_of(server, index), records
    server.clean_up()


@pytest.mark.parametrize(
    ("span", "width"),
    [(HOUR, BIN), (4 * DAY, 1800), (30 * DAY, 3 * HOUR), (YEAR, DAY), (10 * YEAR, 7 * DAY)],
)
def test_every_panel_agrees_with_the_oracle_at_every_zoom(decade, span, width):
    server, index, board, records = decade
    after, sites = END - span, {record["site"] for record in records}
    seen = View(server, index, board, after, END)
    assert seen.width(CHART) == width

    def means(metric, site=None):
        return true_means(records, metric, after, END, width, site)

    def hours(metric, site=None):
        return pytest.approx(float(true_seconds(records, metric, after, END, site)[0] / HOUR), rel=1e-9)

    offered, claimed = means("offered.Cpus"), means("claimed.total.Cpus")
    statuses = {status: means(f"claimed.{status}.Cpus") for status in oracle.STATUSES if status != "total"}
    assert offered
    assert {name: visible(points) for name, points in seen.series(CHART).items()} == {
        "offered": offered,
        "claimed": claimed,
        **statuses,
    }
    top = seen.series(TOP)
    assert visible(top.pop("all")) == claimed
    for site in sites:
        assert visible(top.get(site, {})) == means("claimed.total.Cpus", site)
    shares = {time: pytest.approx(mean.expected / offered[time].expected) for time, mean in claimed.items()}
    assert visible(seen.series("Cpus: utilisation")["utilisation"]) == shares
    assert seen.figures(HOURS) == {"offered": hours("offered.Cpus"), "claimed": hours("claimed.total.Cpus")}
    share = hours("claimed.total.Cpus").expected / hours("offered.Cpus").expected
    assert seen.figures("Cpus: utilisation in") == {"utilisation": pytest.approx(share)}
    for site, figures in seen.table(TABLE).items():
        assert figures["offered"] == hours("offered.Cpus", site)
        assert figures["claimed.evicted"] == hours("claimed.evicted.Cpus", site)


def test_a_variable_offers_the_keys_values_and_narrows_the_panels(decade):
    server, index, board, records = decade
    odd = 'C "x" (y):z'
    seen = View(server, index, board, END - YEAR, END, key_site=[odd], group_by="resource")
    assert seen.choices("key_site") == ["A", "B", odd]
    assert visible(seen.series(CHART)["offered"]) == true_means(
        records, "offered.Cpus", END - YEAR, END, DAY, odd
    )
    assert set(seen.series(TOP)) == {"all", f"{odd}-CE"}


@pytest.mark.compatibility
def test_a_constant_is_flat_up_to_the_bin_that_summarize_left_open(server):
    now = int(time.time())
    # It lives on past any edge that the clock may cross during this test.
    source = server.load(server.create(MAPPING), [glidein(now - 5 * DAY, now + 60, TotalCpus=100.0)])
    index = server.name("rows")
    occupancy("summarize", "-i", server.target(source), "-o", index, "--after", "5d")
    board = board_of(server, index)
    for span, before in [(HOUR, now), (4 * DAY, now), (DAY, now + 400 * DAY)]:
        points = View(server, index, board, now - span, before).series(CHART)["offered"]
        assert points
        assert list(points.values()) == pytest.approx([100] * len(points), rel=1e-9)


def test_time_that_summarize_has_not_reached_does_not_lower_the_last_bar(server):
    rows = steady({"site": "A", **cpus(100)}, seconds=8 * HOUR)
    rows[-1] |= {"complete": False, **cpus(3)}
    # One that an outage left open, and nothing has summarized again.
    rows[4] |= {"complete": False, **cpus(50)}
    seen = view(server, store(server, rows), before=MARCH + 60 * DAY)
    assert seen.series(CHART)["offered"] == {MARCH: pytest.approx(100), MARCH + 6 * HOUR: pytest.approx(100)}
    assert seen.figures(HOURS)["offered"] == pytest.approx((22 * 100 + 53) / 3)


def test_several_incomplete_bins_are_drawn_with_what_they_have(server):
    rows = steady({"site": "A", **cpus(100)}, seconds=12 * HOUR)
    for row in rows[3:9] + rows[18:]:
        row |= {"complete": False, **cpus(40)}
    seen = view(server, store(server, rows), before=MARCH + 60 * DAY)
    assert seen.series(CHART)["offered"] == pytest.approx({MARCH: 80, MARCH + 6 * HOUR: 40})
    assert seen.figures("Rows in") == {
        "first bin": MARCH * 1000,
        "last bin": (MARCH + 12 * HOUR - BIN) * 1000,
    }


def test_the_predecessors_rows_are_not_weighed_by_the_interval_of_later_ones(server):
    old = as_predecessor(steady({"site": "A", **cpus(1)}))
    index = store(server, old + steady({"site": "A", **cpus(2)}, MARCH + DAY, interval=HOUR))
    for interval, hours in [("20m", 24), ("1h", 48)]:
        seen = View(server, index, board_of(server, index, "--interval", interval), MARCH, MARCH + 2 * DAY)
        assert seen.figures(HOURS)["offered"] == pytest.approx(hours)


def test_the_predecessors_rows_are_drawn_without_their_open_bin(server):
    now = time.time()
    start = int(now // 600 * 600) - 5 * HOUR
    rows = as_predecessor(steady({"site": "A", **cpus(100)}, start, 5 * HOUR + 600, 600))
    rows[-1] |= cpus(1 if now % 600 < 570 else 100)
    index = server.load(server.name("dynamic"), rows)
    seen = View(server, index, board_of(server, index, "--interval", "10m"), start, now)
    assert set(seen.series(CHART)["offered"].values()) == {100}
    assert set(seen.series(TOP)) == {"all", "A"}
    assert "those of 10m bins" in occupancy("dashboard", "-i", server.target(index), code=2).err


def test_sources_are_never_added_together(server):
    index = store(server, spans_rows())
    seen = view(server, index)
    assert seen.choices("source") == ["node", "slurm"]
    assert not seen.variables["source"]["multi"]
    assert not seen.variables["source"]["includeAll"]
    assert seen.figures(HOURS) == pytest.approx({"offered": 240, "claimed": 120, "used": 48})
    assert view(server, index, source="node").figures(HOURS) == pytest.approx(
        {"offered": 240, "claimed": 0, "used": 72}
    )


def test_a_data_source_over_two_tiers_counts_each_moment_once(server):
    fine = store(server, steady({"site": "A", **cpus(10)}))
    daily = store(server, steady({"site": "A", **cpus(10)}, interval=DAY))
    for index in (fine, daily):
        seen = View(server, f"{fine},{daily}", board_of(server, index), MARCH, MARCH + DAY)
        assert seen.figures(HOURS)["offered"] == pytest.approx(240)
        assert set(seen.series(CHART)["offered"].values()) == {10}
    refused = occupancy("dashboard", "-i", server.target(f"{fine},{daily}"), code=2)
    assert "rows of 20m and 1d" in refused.err
    assert "no 1h rows" in occupancy("dashboard", "-i", server.target(fine), "--interval", "1h", code=2).err


def test_all_takes_in_the_rows_from_before_a_key_was_added(server):
    old, new = steady(cpus(10, 1), seconds=HOUR), steady({"user id": "u", **cpus(10, 2)}, MARCH + HOUR, HOUR)
    seen = view(server, store(server, old + new))
    assert seen.figures(HOURS)["offered"] == pytest.approx(20)
    assert {user: row["claimed.total"] for user, row in seen.table(TABLE).items()} == pytest.approx(
        {"u": 2, "unknown": 1}
    )


@pytest.fixture
def queue(server):
    kinds = ["at_end:started.jobs", "at_end:started.wait_seconds", "total:traffic", "peak:peak.Cpus"]

    def rows(user, size):
        started = {"started.jobs": size, "started.wait_seconds": size * size * 60}
        return steady({"user": user, "waiting.Cpus": size, **started, "traffic": size, "peak.Cpus": size * 2})

    both = [spans_rows()[0] | row for row in rows("a", 1.0) + rows("b", 3.0)]
    # Listed in one row, which is enough to tell the kinds.
    return server.load(store(server, both), [both[0] | {"_kinds": kinds}])


def test_backlog_totals_and_peaks_do_not_depend_on_the_zoom(server, queue):
    seen = view(server, queue, before=MARCH + 4 * DAY, group_by="user")
    assert seen.width("Backlog") == 1800

    def levels(title):
        return {
            name: {round(value, 9) for value in visible(points).values()}
            for name, points in seen.series(title).items()
        }

    assert levels("Backlog: Cpus") == {"all": {4}, "a": {1}, "b": {3}}
    assert levels("traffic per hour") == {"all": {12}, "a": {3}, "b": {9}}
    assert levels("Mean wait") == {"wait": {150}}
    assert levels("peak.Cpus") == {"peak.Cpus": {6}}
    assert seen.figures("Totals")["traffic"] == 4 * 72
    assert seen.figures("Highest peak") == {"peak.Cpus": 6}


def test_the_mean_wait_leaves_out_the_waits_that_are_not_known(server):
    started = {"started.jobs": 5.0, "started.unknown_waits": 3.0, "started.wait_seconds": 120.0}
    rows = steady({"user": "a", **started, "_kinds": [f"at_start:{name}" for name in started]})
    rows[0] |= {"started.unknown_waits": 5.0, "started.wait_seconds": 0.0}
    waits = view(server, store(server, rows)).series("Mean wait")["wait"]
    assert waits == dict.fromkeys(range(MARCH + BIN, MARCH + DAY, BIN), 60)


def test_efficiency_leaves_out_the_rows_that_do_not_say_what_was_measured(server):
    claim = {"claimed.total.Cpus": 4.0, "used.Cpus": 1.0}
    rows = steady({"user": "a", **claim, "measured.Cpus": 4.0}) + steady({"user": "b", **claim})
    assert set(view(server, store(server, rows)).series("Cpus: efficiency")["efficiency"].values()) == {0.25}


def test_memory_and_disk_are_in_gib(server):
    levels = {"claimed.total.Memory": 2048.0, "claimed.total.Disk": 3.0 * 2**20, "waiting.Memory": 512.0}
    rows = steady({"user": "a", **levels, "peak.Memory": 4096.0, "_kinds": ["peak:peak.Memory"]})
    seen = view(server, store(server, rows))
    assert seen.figures("Memory: GiB-hours in") == {"claimed": pytest.approx(48)}
    assert seen.table("Disk: GiB-hours by") == {"a": {"claimed.total": pytest.approx(72)}}
    assert seen.figures("Highest peak") == {"peak.Memory (GiB)": 4}
    for title, name, level in [
        ("Memory: claimed", "claimed", 2),
        ("Backlog", "a", 0.5),
        ("peak.M", "peak.Memory", 4),
    ]:
        assert set(seen.series(title)[name].values()) == {level}
        assert seen.panel(title)["fieldConfig"]["defaults"]["unit"] == "gbytes"


def test_the_time_zone_is_one_that_grafana_knows(server, queue):
    assert board_of(server, queue)["timezone"] == "utc"
    for typed, name in [
        ("america/chicago", "America/Chicago"),
        ("+02:00", "Etc/GMT-2"),
        ("UTC-5", "Etc/GMT+5"),
    ]:
        assert board_of(server, queue, "--timezone", typed)["timezone"] == name
    drawn = occupancy("dashboard", "-i", server.target(queue), "--timezone", "+05:45")
    assert (json.loads(drawn.out)["timezone"], "the dashboard is in UTC" in drawn.err) == ("utc", True)
    assert (
        "America/Chicago?"
        in occupancy("dashboard", "-i", server.target(queue), "--timezone", "Chicago", code=2).err
    )


@pytest.mark.compatibility
def test_percentiles_are_within_five_percent_and_blank_where_they_cannot_be_told(server, tmp_path):
    chance = random.Random(25)
    waits = {hour: [0.0] * 3 * hour + [chance.lognormvariate(6, 2) for _ in range(10)] for hour in range(6)}
    source = server.create({"start": {"type": "date"}, "wait": {"type": "double"}})
    index, profile = server.name("rows"), tmp_path / "waits.toml"
    profile.write_text(
        'start = "start"\nduration = 60\ngroup_by = []\nmetrics.jobs = 1\ndistributions.wait_seconds = "wait"'
    )

    def summarize(waits):
        started = {
            f"{hour}-{n}": {"start": oracle.stamp(MARCH + hour * HOUR), "wait": wait}
            for hour in waits
            for n, wait in enumerate(waits[hour])
        }
        occupancy(
            "summarize",
            "--profile",
            profile,
            "-i",
            server.target(server.load(source, started)),
            "-o",
            index,
            *ONE_DAY,
        )

    def near(amounts, rank):
        return pytest.approx(sorted(amounts)[math.ceil(len(amounts) * rank / 100) - 1], rel=0.05)

    summarize(waits)
    seen, everything = view(server, index), [wait for own in waits.values() for wait in own]
    assert seen.figures("wait_seconds in") == {"p95": near(everything, 95), "median": near(everything, 50)}
    summarize({8: [1e9] * 3, 9: [600.0] * 9 + [1e9]})
    bars = seen.series("wait_seconds: p95")
    for label, rank in [("p95", 95), ("median", 50)]:
        later = {MARCH + 9 * HOUR: near([600], 50)} if label == "median" else {}
        assert bars[label] == {MARCH + hour * HOUR: near(own, rank) for hour, own in waits.items()} | later


@pytest.mark.parametrize("name", ["America/Chicago", "Europe/Berlin"])
def test_a_tier_of_local_days_is_drawn_on_its_own_days(server, name):
    zone, daily = ZoneInfo(name), server.name("daily")
    fine = store(server, steady({"site": "A", **cpus(10)}, MARCH - DAY, 36 * DAY, HOUR))
    days = ("--after", "2026-03-01", "--before", "2026-04-03")
    occupancy(
        "coarsen", "-i", server.target(fine), "-o", daily, "--interval", "1d", "--timezone", name, *days
    )
    board = board_of(server, daily)
    assert board["timezone"] == name
    after, before = (datetime(2026, *day, tzinfo=zone).timestamp() for day in [(3, 2), (4, 2)])
    seen = View(server, daily, board, after, before)
    assert seen.figures(HOURS)["offered"] == pytest.approx(10 * (31 * 24 - 1))
    bars = seen.series(CHART)["offered"]
    assert [datetime.fromtimestamp(start + HOUR, zone).day for start in sorted(bars)] == [*range(2, 32), 1]
    assert sorted(bars.values()) == pytest.approx([10 * 23 / 24] + [10] * 30)
    weeks = View(server, daily, board, after, after + 5 * YEAR).series(CHART)["offered"]
    assert [level for _, level in sorted(weeks.items())][:-1] == pytest.approx(
        [10] * (len(weeks) - 1), rel=0.02
    )


def unknown_to(understood, ours, path=""):
    """The paths of our settings that did not come through."""
    if isinstance(ours, dict) and isinstance(understood, dict):
        return [p for name in ours for p in unknown_to(understood.get(name), ours[name], f"{path}.{name}")]
    if isinstance(ours, list) and isinstance(understood, list) and len(ours) == len(understood):
        return [p for pair in zip(understood, ours, strict=True) for p in unknown_to(*pair, f"{path}[]")]
    return [] if ours == understood else [path]


def test_grafanas_sdk_knows_every_setting(server, queue):
    board = board_of(server, queue)
    register_default_plugins()
    parsed = Dashboard.from_json(board)
    # For a plugin that it does not know, the SDK would keep the JSON unread.
    for panel in [each for top in parsed.panels for each in getattr(top, "panels", [top])]:
        assert type(panel.options).__module__.endswith(panel.type_val)
        assert {type(target).__module__.rpartition(".")[2] for target in panel.targets} == {"elasticsearch"}
    assert set(unknown_to(json.loads(JSONEncoder().encode(parsed)), board)) == set()
    assert {panel["type"] for panel in panels(board).values()} == {"timeseries", "stat", "table"}


def test_the_opensearch_dashboard_differs_only_in_the_type_of_its_data_source(server, queue):
    plain = json.dumps(board_of(server, queue)).replace('"elasticsearch"', '"grafana-opensearch-datasource"')
    assert board_of(server, queue, "--datasource", "OpenSearch") == json.loads(plain)


def test_an_index_that_cannot_be_drawn_is_explained(server):
    assert (
        "holds no summaries"
        in occupancy("dashboard", "-i", server.target(server.create(MAPPING)), code=1).err
    )
    empty = server.create({"timestamp": {"type": "date"}, "calls": {"type": "long"}}, shards=2)
    assert "no rows yet" in occupancy("dashboard", "-i", server.target(empty), code=2).err
    drawn = occupancy("dashboard", "-i", server.target(empty), "--interval", "5m")
    assert "without its fractions" in drawn.err
    assert "2 shards" in drawn.err
    assert "calls: total" in panels(json.loads(drawn.out))
