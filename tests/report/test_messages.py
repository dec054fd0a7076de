import pytest

from etl.sandbox.engine import free_port
from tests.report.rows import DAY, HOUR, MARCH, ONE_DAY, as_predecessor, cpus, report, steady, store
from tests.support.command import occupancy

SITE = {"site": "Atlantis", **cpus(1)}


def test_holes_and_open_bins_are_pointed_out(server):
    rows = steady(SITE, seconds=10 * HOUR) + steady(SITE, MARCH + 12 * HOUR, 12 * HOUR)
    rows[-1]["complete"] = False
    result = report(server, store(server, rows), *ONE_DAY, "--format", "json")
    assert "Nothing is recorded for 2h: 2026-03-01 10:00 to 2026-03-01 12:00." in result.err
    assert "Not final yet: 2026-03-01 23:40 to 2026-03-02 00:00." in result.err
    assert result.rows[0]["offered.Cpus"] == 22


def test_a_site_that_was_down_is_no_hole(server):
    index = store(server, steady(SITE, seconds=HOUR) + steady(SITE | {"site": "Avalon"}))
    assert report(server, index, *ONE_DAY, "--where", "site=Atlantis").err == ""


def test_nothing_found_says_what_there_is(server):
    index = store(server, steady(SITE))
    result = report(server, index, "--after", "1970-01-01", "--before", "2026-01-01", "--format", "json")
    assert result.out == ""
    assert "Its bins start from 2026-03-01 00:00 to 2026-03-01 23:40" in result.err
    result = report(server, index, *ONE_DAY, "--where", "site=atlantis")
    assert "Nothing to report" in result.out
    assert 'Did you mean "Atlantis"?' in result.err


def test_a_wrong_interval_for_the_predecessors_rows(server):
    finer = server.load(server.create(), as_predecessor(steady(SITE, interval=600)))
    assert "it looks like 10m" in report(server, finer, *ONE_DAY, code=2).err
    coarser = server.load(server.create(), as_predecessor(steady(SITE, interval=HOUR)))
    assert "--interval 1h" in report(server, coarser, *ONE_DAY).err


def test_two_resolutions_of_the_same_time(server):
    both = f"{store(server, steady(SITE))},{store(server, steady(SITE, interval=DAY))}"
    assert "count twice" in report(server, both, *ONE_DAY).err


def test_metrics_that_are_mapped_as_integers(server):
    index = server.load(server.create(), steady({"offered.Cpus": 0}))
    assert "maps offered.Cpus as integers" in report(server, index, *ONE_DAY).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "stie"], 'Did you mean "site"? The keys: origin, site.'),
        (["--by", "day"], "Use --period"),
        (["--where", "site"], "is not KEY=VALUE"),
        (["--where", "site>=Atlantis"], "is not KEY=VALUE"),
        (["--only", "Disk"], "The resources: Cpus."),
        (["--before", "2026-03-01"], "--before is not included"),
        (["--after", "2999-01-01"], "in the future"),
        (["--after", "03/04/2026"], "ambiguous"),
    ],
)
def test_bad_usage(server, arguments, message):
    result = report(server, store(server, steady(SITE, seconds=HOUR)), *ONE_DAY, *arguments, code=2)
    assert message in result.err
    assert result.out == ""


def test_an_index_that_holds_no_summaries(server):
    assert "has no index" in report(server, server.name(), code=1).err
    source = server.load(server.create(), [{"DaemonStartTime": "2026-03-01T00:00:00", "TotalCpus": 1}])
    assert "`occupancy summarize` writes" in report(server, source, code=1).err


def test_a_failed_report_leaves_the_earlier_file(tmp_path):
    earlier = tmp_path / "usage.csv"
    earlier.write_text("last month")
    nowhere = f"http://127.0.0.1:{free_port()}/rows"
    assert "cannot reach" in occupancy("report", "-i", nowhere, "--out", earlier, code=1).err
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(earlier, "last month")]
    assert "cannot write" in occupancy("report", "-i", nowhere, "--out", tmp_path / "no/x.csv", code=1).err


def test_a_bin_that_was_left_half_done(server):
    rows = steady(SITE)
    rows[3]["settling_count"] = 2
    err = report(server, store(server, rows), *ONE_DAY).err
    assert "An update was left half done for 2026-03-01 01:00 to 2026-03-01 01:20" in err


def test_during_overrules_the_variables_but_not_the_flags(server):
    index = store(server, steady(SITE))
    result = report(
        server, index, "--during", "2026-03-01", "--format", "json", env={"OCCUPANCY_AFTER": "1h"}
    )
    assert result.rows[0]["offered.Cpus"] == 24
    assert "sets both ends" in report(server, index, "--during", "2026-03-01", "--after", "1h", code=2).err


def test_a_suffix_does_not_mislead(server, tmp_path):
    index = store(server, steady(SITE))
    assert "cannot be written as .xls" in report(server, index, "--out", tmp_path / "a.XLS", code=2).err
    assert list(tmp_path.iterdir()) == []
    assert "holds a text table" in report(server, index, *ONE_DAY, "--out", tmp_path / "a.rpt").err
    assert "holds csv" in report(server, index, *ONE_DAY, "--format", "csv", "--out", tmp_path / "a.xlsx").err
