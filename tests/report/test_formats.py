import csv
import io
import random
import re
from datetime import datetime

import openpyxl
import pytest
from rich.cells import cell_len

from etl.cluster.connection import Connection
from etl.report.asking.options import Question
from etl.report.asking.question import prepare
from etl.report.readable import amount, percent
from etl.report.rendering.layout import sparkline
from etl.report.rendering.records import write_csv, write_json
from etl.summaries.cluster_store import ClusterStore
from tests.report.rows import DAY, HOUR, MARCH, ONE_DAY, cpus, records, report, spans_rows, steady, store

AT_80 = {"COLUMNS": "80"}


def line_of(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def numbers(line):
    return re.findall(r"[\d,.]+%?", line)


def test_csv_has_the_json_columns_and_no_formula(server, tmp_path):
    names = ["=1+1", "+1", "-1", " @SUM(A1)", "\t=1", "a;=1", 'Zürich, "Süd"\nLab']
    index = store(
        server, [row for name in names for row in steady({"site": name, **cpus(2, 3)}, seconds=HOUR)]
    )
    report(server, index, *ONE_DAY, "--by", "site", "--out", tmp_path / "usage.CSV")
    text = (tmp_path / "usage.CSV").read_bytes().decode()
    assert text.startswith("\ufeffsite,period,")
    table = list(csv.DictReader(io.StringIO(text[1:], newline="")))
    objects = records(server, index, *ONE_DAY, "--by", "site")
    assert list(table[0]) == list(objects[0])
    assert [row["site"] for row in objects] == sorted(names)
    inert = {"'=1+1", "'+1", "'-1", "' @SUM(A1)", "'\t'=1", "a;'=1", names[-1]}
    assert {row["site"] for row in table} == inert
    assert {(row["offered.Cpus"], row["idle.Cpus"]) for row in table} == {("2.0", "-1.0")}


def test_csv_leaves_a_ratio_of_nothing_blank(server):
    out = report(server, store(server, steady(cpus(0))), *ONE_DAY, "--format", "csv").out
    (row,) = csv.DictReader(out.splitlines())
    assert (row["utilisation.Cpus"], row["goodput.Cpus"]) == ("", "")


def test_the_table_is_ranked_and_totalled(server):
    memory = {"offered.Memory": 10240.0, "claimed.total.Memory": 5120.0}
    rows = steady({"site": "Avalon", **cpus(100, 10), **memory})
    rows += steady({"site": "Utopia", **cpus(100, 60, 20)}, seconds=12 * HOUR)
    out = report(server, store(server, rows), *ONE_DAY, "--by", "site", env=AT_80).out
    assert re.findall(r"^(?:Avalon|Utopia|Total)", out, re.M)[:3] == ["Utopia", "Avalon", "Total"]
    assert numbers(line_of(out, "Total")) == ["3,600", "1,200", "2,400", "33%"]
    assert line_of(out, "Utopia").endswith("80%  ▆▆▆▆▆▆▆▆")
    assert re.search(r"^Utopia +720 +240 +━+·+ +75%$", out, re.M)
    assert numbers(line_of(out.partition("Memory, GiB-hours")[2], "Total")) == ["240", "120", "120", "50%"]


@pytest.mark.parametrize("width", [50, 80, 160])
def test_the_table_fits_and_keeps_every_figure(server, width):
    names = ["A-very-long-name-" * 6, "東京大学の計算機", "\x1b[2J[bold]x\nyz"]
    levels = cpus(3e8, 2e8, 5e7) | {"used.Cpus": 1e8, "claimed.running.Cpus": 1e6, "claimed.failed.Cpus": 2e6}
    index = store(server, [row for name in names for row in steady({"site": name, **levels}, interval=HOUR)])
    out = report(server, index, *ONE_DAY, "--by", "site", env={"COLUMNS": str(width)}).out
    assert max(map(cell_len, out.splitlines())) <= width
    assert "\x1b" not in out
    assert r"\x1b[2J[bold]x\nyz" in out
    assert "CPU-hours, in millions" in out
    totals = [number for line in out.splitlines() if line.startswith("Total") for number in numbers(line)]
    assert totals == ["21,600", "18,000", "7,200", "3,600", "83%", "14,400", "72.0", "3,600", "144", "80%"]


def test_the_table_lists_periods_under_each_group(server):
    index = store(server, steady({"site": "Avalon", **cpus(1)}, seconds=DAY + 6 * HOUR))
    days = ("--after", "2026-03-01", "--before", "2026-03-03", "--period", "day")
    out = report(server, index, *days, "--by", "site", env=AT_80).out
    assert re.findall(r"^(Avalon|  2026-\S+) +([\d.]+)", out, re.M)[:3] == [
        ("Avalon", "30.0"),
        ("  2026-03-01", "24.0"),
        ("  2026-03-02", "6.0"),
    ]


def test_accounts_have_no_utilisation_of_their_own(server):
    result = report(server, store(server, spans_rows()), *ONE_DAY, "--by", "account", env=AT_80)
    node, slurm = result.out.split("CPU-hours, source slurm")
    assert "%" not in line_of(slurm, "unknown") + line_of(slurm, "physics")
    assert numbers(line_of(slurm, "Total")) == ["240", "120", "48.0", "120", "50%"]
    assert numbers(line_of(node, "Total")) == ["240", "72.0"]
    assert "Capacity is not recorded by account" in result.err


def test_a_page_of_rows_with_no_site_goes_by_a_key_that_has_capacity(server):
    rows = [row | {"pool": "lab"} for row in spans_rows()]
    page = report(server, store(server, rows), *ONE_DAY, "--format", "html").out
    assert re.findall("<h2>(By .*)</h2>", page) == ["By pool", "By pool"]


def test_a_years_page_is_small_however_many_sites_there_are(server, tmp_path):
    rng, first = random.Random(1), (MARCH - 365 * DAY) // (30 * DAY) * 30 * DAY
    resources = ("Cpus", "GPUs", "Memory", "Disk")
    kinds = ("offered", *(f"claimed.{s}" for s in ("finished", "evicted", "failed", "removed", "total")))
    rows = [
        row | {f"{kind}.{resource}": rng.uniform(1, 1e4) for kind in kinds for resource in resources}
        for site in range(550)
        for row in steady({"site": f"Site {site}"}, first, (400 if site < 50 else 1) * DAY, 30 * DAY)
    ]
    year = ("--after", "2025-03-01", "--before", "2026-03-01", "--period", "hour")
    result = report(server, store(server, rows), *year, "--out", tmp_path / "year.html")
    page = (tmp_path / "year.html").read_bytes()
    assert len(page) < 5_000_000
    assert b"the largest 50 of 550" in page
    assert re.search(rb">\d+ more</th>", page)
    assert "The charts go by day" in result.err


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, ""), (0, "0"), (0.001, "<0.01"), (0.25, "0.25"), (99.96, "100"), (-1234567.8, "-1,234,568")],
)
def test_amounts(value, text):
    assert amount(value) == text


def test_a_small_share_is_not_shown_as_nothing():
    assert [percent(share) for share in (None, 0, 0.001, 0.5, 1.2)] == ["", "0%", "<1%", "50%", "120%"]


def test_a_sparkline_tells_zero_from_absent():
    assert sparkline([0, None, 7, 3]) == "▁ ▆▃"


def test_a_workbook_has_typed_cells(server, saved, tmp_path):
    names = ["007", "=1+1", "1e3", "2026-03-01", "<r><t>x</t></r>", "http://example.org", "Zürich"]
    index = store(
        server, [row for name in names for row in steady({"site": name, **cpus(4, 1)}, interval=HOUR)]
    )
    files = ["--rates", saved("resource,rate\nCpus,0.5\n"), "--out", tmp_path / "usage.xlsx"]
    report(server, index, "--during", "2026-03", "--period", "day", "--by", "site", *files)
    book = openpyxl.load_workbook(tmp_path / "usage.xlsx")
    header, *lines = book["Report"].rows
    cells = [dict(zip([cell.value for cell in header], line, strict=True)) for line in lines]
    assert [(row["site"].value, row["site"].data_type) for row in cells] == [(n, "s") for n in sorted(names)]
    first = {name: cell.value for name, cell in cells[0].items()}
    assert [first[name] for name in ("offered.Cpus", "utilisation.Cpus", "cost", "estimated")] == [
        96,
        0.25,
        12,
        False,
    ]
    assert [first[name].isoformat() for name in ("period", "period_end")] == [
        "2026-03-01T00:00:00",
        "2026-03-02T00:00:00",
    ]
    assert cells[0]["utilisation.Cpus"].number_format == "0.0%"
    assert any(label == "Warning" and "Nothing is recorded" in text for label, text in book["About"].values)


@pytest.mark.parametrize("write", [write_csv, write_json])
def test_a_terminal_gets_no_escape_codes(server, write):
    index = Connection().open(
        server.target(store(server, steady({"site": "\x1b[2J\x9b1m", **cpus(1)}, interval=DAY)))
    )
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    write(prepare(ClusterStore(index), Question(during="2026-03-01", by=["site"]), MARCH + DAY), terminal)
    assert "[2J" in terminal.getvalue()
    assert not {"\x1b", "\x9b"} & set(terminal.getvalue())


def test_a_table_marks_estimates_and_leaves_unmeasured_use_blank(server):
    index = store(
        server, [row | {"interval": DAY} for row in spans_rows() if row["timestamp"].endswith("T00:00:00")]
    )
    hours = ("--after", "2026-03-01", "--before", "2026-03-01 06:00", "--where", "source=slurm")
    out = report(server, index, *hours, "--by", "account", "--columns", "claimed,used").out
    assert line_of(out, "physics").split() == ["physics", "~24.0", "~12.0"]
    assert line_of(out, "biology").split() == ["biology", "~6.0"]
    assert "~ is an estimate" in out


def test_the_time_of_a_peak_is_a_time_in_every_format(server, tmp_path):
    rows = steady({"site": "A", **cpus(10, 1)})
    rows[45] |= cpus(10, 9)
    index, book = store(server, rows), tmp_path / "peak.xlsx"
    asked = (
        *ONE_DAY,
        "--timezone",
        "Europe/Paris",
        "--stat",
        "max",
        "--columns",
        "when.max.claimed.total.Cpus",
    )
    for form in ("csv", "json"):
        assert "2026-03-01T16:00:00+01:00" in report(server, index, *asked, "--format", form).out
    usual = report(server, index, *asked[:-2], "--format", "csv").out.splitlines()[0].split(",")
    assert {name.partition(".")[0] for name in usual[usual.index("estimated") + 1 :]} == {"when"}
    report(server, index, *asked, "--out", book)
    assert (
        datetime.fromisoformat("2026-03-01T16:00") in list(openpyxl.load_workbook(book)["Report"].values)[1]
    )
