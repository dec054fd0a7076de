"""Tables, pages and dashboards use a profile's labels and units, and say what to do when they are empty."""

import json

import pytest

from etl.report.readable import count, fitting_unit, hours_of
from tests.dashboard.grafana import panels
from tests.report import calls
from tests.report.rows import ONE_DAY, cpus, records, report, steady, store
from tests.support.command import occupancy


def lines_of(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_labels_reach_reports_tiers_and_dashboards_and_change_no_row(server, saved):
    source, fine, daily = calls.load(server), server.name("fine"), server.name("daily")
    calls.summarize(server, source, fine, saved(calls.PROFILE, "calls.toml"))
    rows, figures = server.documents(fine), records(server, fine, *calls.TEN_DAYS)
    assert "concurrent-hours" in lines_of(report(server, fine, *calls.TEN_DAYS))

    calls.summarize(server, source, fine, saved(calls.PROFILE + calls.LABELS, "calls.toml"))
    assert (server.documents(fine), records(server, fine, *calls.TEN_DAYS)) == (rows, figures)
    occupancy("coarsen", "-i", server.target(fine), "-o", daily, "--interval", "1d", *calls.TEN_DAYS)
    for index in (fine, daily, f"{fine},{daily}"):
        lines = lines_of(report(server, index, *calls.TEN_DAYS))
        assert {"Calls in progress, call-hours", "Data sent calls Most at once (calls)"} < set(lines)
    drawn = panels(json.loads(occupancy("dashboard", "-i", server.target(daily)).out))
    assert "Calls in progress: call-hours in the range" in drawn
    assert drawn["Most at once: highest of one group"]["fieldConfig"]["defaults"]["unit"] == "suffix: calls"

    calls.summarize(server, source, fine, saved(calls.PROFILE, "calls.toml"))
    assert "concurrent-hours" in lines_of(report(server, fine, *calls.TEN_DAYS))


def test_a_label_for_no_metric_is_refused(saved):
    profile = saved(calls.PROFILE + 'labels.concurent = "Calls"\n', "calls.toml")
    assert '"concurent", which is not a metric' in occupancy("profile", "show", profile, code=2).err


def test_a_title_names_the_units_of_hours_and_of_peaks(server):
    index = store(
        server, steady({"site": "A", **cpus(10, 4), "peak.Cpus": 7.0, "_kinds": ["peak:peak.Cpus"]})
    )
    for columns, title in [
        ("claimed", "CPU-hours"),
        ("peak.Cpus", "CPUs"),
        ("claimed,peak.Cpus", "CPU-hours, and levels in CPUs"),
    ]:
        assert lines_of(report(server, index, *ONE_DAY, "--columns", columns))[2] == title


@pytest.mark.parametrize(
    ("interval", "step", "when"),
    [(86400, "day", "2026-03-02"), (21600, "6h bin", "2026-03-01 06:00 to 12:00")],
)
def test_a_page_tells_times_no_finer_than_its_bins(server, interval, step, when):
    rows = steady({"site": "A", **cpus(10, 4)}, seconds=3 * 86400, interval=interval)
    rows[1] |= cpus(10, 8)
    page = report(server, store(server, rows), *calls.TEN_DAYS, "--format", "html").out
    assert f"the mean level in each {step}<" in page
    assert f"Highest mean claimed: <em>8 CPUs</em>, <time>{when}</time>" in page
    assert "Busiest hour" not in page


def test_a_pools_page_leads_with_its_hours_and_an_empty_one_gives_its_dates_once(server):
    index = store(server, steady({"site": "A", **cpus(10, 4), "runs": 1.0, "_kinds": ["at_end:runs"]}))
    page = report(server, index, *ONE_DAY, "--distinct", "site", "--format", "html").out
    assert page.index("<h3>CPU-hours</h3>") < page.index("<h3>Totals</h3>") < page.index("<span>sites</span>")
    empty = report(server, index, "--during", "2025", "--format", "html").out
    assert empty.count("2026-03-01") == 1


def test_an_empty_table_says_which_dates_have_data_and_what_to_do(server):
    def said(index, *arguments):
        return " ".join(report(server, index, *arguments).out.split())

    index = store(server, [*steady({"site": "A", **cpus(0)}), *steady({"site": "B", **cpus(1)}, 1775001600)])
    elsewhere = said(index, "--during", "2026-01")
    assert "from 2026-03-01 through 2026-04-01, but none in this range" in elsewhere
    assert "--during 2026-04" in elsewhere
    assert "where site = B on 2026-04-01, but none in" in said(index, *ONE_DAY, "--where", "site=B")
    assert "but none where site = C. Change" in said(index, *ONE_DAY, "--where", "site=C")
    assert "is zero in this range" in said(index, *ONE_DAY)
    empty = server.create({"timestamp": {"type": "date"}, "calls": {"type": "double"}})
    assert "is empty. Fill it with occupancy summarize" in said(empty, *ONE_DAY)


@pytest.mark.parametrize(
    ("unit", "hours"),
    [
        ("calls", "call-hours"),
        ("GPUs", "GPU-hours"),
        ("kW", "kW-hours"),
        ("Mbps", "Mbps-hours"),
        ("ms", "ms-hours"),
    ],
)
def test_a_unit_gives_its_hours_a_name(unit, hours):
    assert hours_of(unit) == hours


def test_counts_are_whole_and_bytes_take_a_prefix():
    assert [count(value) for value in (17.0, 16.999999999999996, 2.5, 1234.0, 0)] == [
        "17",
        "17",
        "2.5",
        "1,234",
        "0",
    ]
    assert [fitting_unit("B", size)[0] for size in (0, 999, 1000, 1.5e9)] == ["bytes", "bytes", "kB", "GB"]
    assert fitting_unit("calls", 1.5e9) == ("calls", 1)
