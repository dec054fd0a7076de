"""One period's statements: the pages, the tables for finance, and the folder."""

import re
import time
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pytest

import occupancy as api
from etl.errors import OccupancyError
from etl.statement import folder
from tests.report.rows import DAY, HOUR, MARCH, cpus, steady, store
from tests.statement.centre import OWNERS, Centre, Issued, job
from tests.support.command import occupancy

GRANTS = """account,resource,allocation,from,until
physics,Cpus,1000,2026-03-01,2026-12-31
biology,cost,10,2026-03,
"""


def test_a_month_by_pi(centre):
    centre.save("allocations", GRANTS)
    march = centre.issue("2026-03", "--issuer", "Research Computing")
    assert march.amounts() == {"Curie": "76.00", "Mendel": "2.40"}
    assert march.amounts(column="overdrawn") == {"Curie": "true", "Mendel": "false"}
    assert "2 statements for USD 78.40" in march.err
    curie, mendel = march.page("Curie"), march.page("Mendel")
    for words in (
        "Research Computing",
        "PI Curie Period March 2026",
        "physics CPU-hours 1,000.00 0.02 USD 20.00",
        "physics CPU-hours Partition: gpu 200.00 0.03 USD 6.00",
        "physics GPU-hours 100.00 0.50 USD 50.00",
        "Total USD 76.00",
        "1,000.00 1,200.00 -200.00 Overdrawn by 200.00",
    ):
        assert words in curie
    assert "biology USD from 1 March 2026 10.00 2.40 7.60" in mendel
    assert not re.search("biology|Mendel", curie)
    assert not re.search("physics|Curie|Overdrawn", mendel)
    assert not re.search(r"--|\brows?\b|\bbins?\b|summar|index", curie + mendel)
    header, *rows = openpyxl.load_workbook(march.folder / "summary.xlsx")["Summary"].values
    assert [row[header.index("amount")] for row in rows] == [76, 2.4]


def test_the_total_is_the_same_however_it_is_grouped(centre):
    centre.save("rates", "resource,from,rate\nCpus,,0.000125\nCpus,2026-03-13,0.000047\nGPUs,,0.00005\n")

    def total(during, by):
        issued = centre.issue(during, "--by", by, name=f"{during}-{by}")
        amounts = sum(map(Decimal, issued.amounts(by).values()))
        assert amounts == sum(Decimal(amount) for (amount,) in issued.lines("amount"))
        return amounts

    # physics: 0.137 and 0.0049 for its CPUs, and 0.005 for its GPUs. biology: 0.0056.
    assert [total("2026-03", by) for by in ("pi", "department", "account")] == [Decimal("0.16")] * 3
    assert total("2026", "pi") == Decimal("0.16") + total("2026-04", "pi")


def test_money_is_spent_as_it_is_billed(centre):
    centre.save("rates", "resource,partition,rate\nCpus,,0.000005\nCpus,gpu,0.000025\nGPUs,,0\n")
    centre.save("allocations", "pi,resource,allocation,from\nCurie,cost,1,2026-03-01\n")
    page = centre.issue("2026-03", "--currency=eur").page("Curie")
    assert "Total EUR 0.02" in page
    assert "1.00 0.02 0.98" in page


def test_hours_without_a_rate_are_shown_and_not_charged(centre):
    centre.save("rates", "resource,partition,rate\nCpus,main,$0.02\n")
    march = centre.issue("2026-03")
    assert march.amounts() == {"Curie": "20.00", "Mendel": "2.40"}
    lacking = "200.00 CPU-hours and 100.00 GPU-hours"
    assert march.amounts(column="unpriced") == {"Curie": lacking, "Mendel": ""}
    assert "GPU-hours 100.00 no rate not included" in march.page("Curie")
    assert f"Total, incomplete $ 20.00 This total does not include {lacking}" in march.page("Curie")
    assert "rate has" not in march.page("Mendel")
    assert f"The totals of Curie lack {lacking}" in march.err


def test_an_account_that_changes_hands(centre):
    centre.save("lookup", "account,pi,from\nphysics,Curie,\nphysics,Meitner,2026-03-04\n")
    centre.save("allocations", GRANTS)
    march = centre.issue("2026-03")
    assert march.amounts() == {"Curie": "9.60", "Meitner": "66.40", "unknown": "2.40"}
    assert "physics CPU-hours 1 to 3 March 2026 480.00" in march.page("Curie")
    assert "Allocation" not in march.page("Curie")
    assert "Overdrawn by 200.00" in march.page("Meitner")
    assert "has no line for account biology" in march.err


def test_a_balance_counts_what_where_leaves_out(centre):
    centre.save("allocations", GRANTS)
    march = centre.issue("2026-03", "--where=partition=gpu", "--where=pi=Curie")
    assert march.amounts() == {"Curie": "56.00"}
    assert "Overdrawn by 200.00" in march.page("Curie")


def test_names_are_text(centre):
    names = ["../x", "<script>alert(1)</script>", "=1+1"]
    accounts = ["physics", "biology", "optics"]
    centre.save("lookup", "account,pi\n" + "".join(map("{},{}\n".format, accounts, names)))
    issued = centre.issue("2026")
    files = issued.amounts(column="file")
    assert sorted(files) == ["'=1+1", "../x", "<script>alert(1)</script>"]
    assert [path.name for path in issued.folder.parent.iterdir()] == ["2026"]
    assert all("<script" not in (issued.folder / file).read_text() for file in files.values())
    assert "PI <script>alert(1)</script>" in issued.page("script-alert-1-script")


def test_one_name_in_two_spellings_gets_a_warning(centre):
    centre.save("lookup", OWNERS.replace("Mendel", "curie"))
    march = centre.issue("2026-03")
    assert march.amounts() == {"Curie": "76.00", "curie": "2.40"}
    assert "Curie, curie differ only in spelling" in march.err


def test_a_locale_without_the_names_letters(centre):
    centre.save("lookup", "account,pi\nphysics,李\n")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    march = centre.issue("2026-03", env=ascii_only)
    assert march.amounts()["李"] == "76.00"
    assert "Nothing has changed" in centre.run("statement", "--against", march.folder, env=ascii_only).out
    assert "李" in centre.run("statement", "--during=2026-03", env=ascii_only).out


def test_no_two_payers_share_a_file():
    names = [
        "Curie",
        "curie",
        "Curie.",
        "Zoë",
        "Zoe\u0308",
        "..",
        "",
        "CON",
        "x" * 999,
        "x" * 998,
        "李",
        "Ng",
    ]
    files = folder.file_names([(name,) for name in names])
    assert len({file.casefold() for file in files.values()}) == len(names)
    assert all(re.fullmatch(r"[\w-]{1,70}\.html", file) for file in files.values())
    assert (files["Ng",], files["李",]) == ("Ng.html", "李.html")
    assert files["CON",] != "CON.html"


def test_what_was_issued_is_never_overwritten(centre):
    (centre.folder / "bills" / "2026-03").mkdir(parents=True)
    march = centre.issue("2026-03")
    before = {path: path.read_bytes() for path in march.folder.iterdir()}
    assert "never overwritten" in centre.issue("2026-04", name="2026-03", code=2).err
    assert before == {path: path.read_bytes() for path in march.folder.iterdir()}


def test_a_failure_leaves_no_folder(tmp_path):
    with pytest.raises(OccupancyError, match="No space"), folder._appearing_as(tmp_path / "march") as draft:
        (draft / "Curie.html").write_text("half")
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_without_out_nothing_is_issued(centre):
    result = centre.run("statement", "--during=2026-03")
    assert result.out.splitlines()[-1].split() == ["Total", "78.40", "0.00", "78.40"]
    assert {path.name for path in centre.folder.iterdir()} == {"lookup.csv", "rates.csv"}


@pytest.mark.parametrize(
    ("month", "arguments", "code", "message"),
    [
        ("2026-03", ["--by=p"], 2, 'no key "p"'),
        ("2026-03", ["--where=pi=Cury"], 2, 'Did you mean "Curie"'),
        ("2026-03", ["--currency=EUR"], 2, "--currency is in EUR, and --rates"),
        ("2026-03", ["--against=nowhere"], 2, "is not a folder"),
        ("2026-03", ["--by=period", "--lookup=PERIODS"], 2, 'the key "period" is also a column'),
        ("2025-03", [], 1, "has no data from 2025-03-01"),
    ],
)
def test_a_bad_request_issues_nothing(centre, month, arguments, code, message):
    (periods := centre.folder / "periods.csv").write_text("pi,period\nCurie,1900\n")
    arguments = [word.replace("PERIODS", str(periods)) for word in arguments]
    assert message in centre.issue(month, *arguments, code=code).err
    assert not (centre.folder / "bills").exists()


def test_sources_are_billed_together_unless_one_is_inside_another(server, tmp_path):
    jobs = [job(1, "physics", "2026-03-02", 1, 16), job(2, "physics", "2026-03-02", 1, 20, source="htcondor")]
    centre = Centre(server, tmp_path, jobs)
    centre.save("allocations", "account,resource,allocation\nphysics,Cpus,30\n")
    both, outer = centre.issue("2026-03"), centre.issue("2026-03", "--inside=htcondor=slurm", name="outer")
    assert (both.amounts(), outer.amounts()) == ({"Curie": "0.72"}, {"Curie": "0.32"})
    assert "30.00 36.00 -6.00 Overdrawn by 6.00" in both.page("Curie")
    assert "30.00 16.00 14.00" in outer.page("Curie")


def statement_of(server, tmp_path, rows, during, *arguments, rates="resource,rate\nCpus,1\n"):
    (tmp_path / "rates.csv").write_text(rates)
    (tmp_path / "owners.csv").write_text(OWNERS)
    files = [
        "--rates",
        tmp_path / "rates.csv",
        "--lookup",
        tmp_path / "owners.csv",
        "--out",
        tmp_path / "out",
    ]
    index = server.target(store(server, rows))
    return Issued(
        tmp_path / "out", occupancy("statement", "-i", index, "--during", during, *files, *arguments)
    )


@pytest.mark.parametrize(
    ("days_ago", "running", "arguments", "warns"),
    [(1, 0.0, [], True), (1, 1.0, [], False), (9, 0.0, [], False), (9, 0.0, ["--longest-job=14d"], True)],
)
def test_jobs_that_may_still_run(server, tmp_path, days_ago, running, arguments, warns):
    start = int(time.time()) // DAY * DAY - days_ago * DAY
    levels = {"account": "physics", "claimed.total.Cpus": 2.0, "claimed.running.Cpus": running}
    day = f"{datetime.fromtimestamp(start, UTC):%F}"
    issued = statement_of(server, tmp_path, steady(levels, start, interval=HOUR), day, *arguments)
    assert ("may lack jobs that are still running" in issued.err) == warns
    assert ("may not have been reported yet" in issued.page("Curie")) == warns


def test_a_collector_that_stopped_before_the_periods_end(server, tmp_path):
    start = int(time.time()) // DAY * DAY - DAY
    levels = {"account": "physics", "claimed.total.Cpus": 2.0, "claimed.running.Cpus": 2.0}
    rows = steady(levels, start, 20 * HOUR, HOUR)
    issued = statement_of(server, tmp_path, rows, f"{datetime.fromtimestamp(start, UTC):%F}")
    assert "may lack jobs that are still running" in issued.err


def test_billing_units_stand_for_the_cpus_where_they_are_known(server, tmp_path):
    rows = [
        row
        for account, units in (("physics", 8.0), ("biology", 0.0))
        for row in steady({"account": account, "claimed.total.Billing": units, **cpus(0, 2)}, interval=HOUR)
    ]
    issued = statement_of(server, tmp_path, rows, "2026-03-01", rates="resource,rate\nBilling,1\n")
    assert issued.amounts() == {"Curie": "192.00", "Mendel": "0.00"}
    assert issued.amounts(column="unpriced") == {"Curie": "", "Mendel": "48.00 CPU-hours"}


def test_jobs_that_have_no_billing_units_are_not_free(server, tmp_path):
    rows = steady({"account": "physics", "claimed.total.Billing": 8.0, "unweighted.Cpus": 1.0, **cpus(0, 3)})
    issued = statement_of(server, tmp_path, rows, "2026-03-01", rates="resource,rate\nBilling,1\nCpus,0\n")
    assert issued.amounts(column="unpriced") == {"Curie": "24.00 CPU-hours, unweighted"}
    (warning,) = api.report(
        server.target(server.pattern("summaries")), during="2026-03-01", rates=tmp_path / "rates.csv"
    ).warnings
    assert "has no line for unweighted.Cpus, so the cost leaves out 24.0" in warning


def test_a_share_of_a_long_bin_is_marked(server, tmp_path):
    rows = steady({"account": "physics", **cpus(0, 1)}, MARCH, 3 * DAY, DAY)
    issued = statement_of(server, tmp_path, rows, "2026-03-01", "--timezone=America/Chicago")
    assert "about 24.00" in issued.page("Curie")
    assert issued.lines("estimated") == [("true",)]
