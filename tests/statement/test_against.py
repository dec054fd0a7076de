"""What has changed since a month was issued is carried onto a later statement, once."""

import shutil
from pathlib import Path

import pytest

from etl.ranges import Range
from etl.statement.ledger import OPEN_FOR, Issue, Ledger, Month, read_ledger
from etl.statement.lines import Item, Line
from tests.statement.centre import OWNERS, RATES, job
from tests.support.command import occupancy

ADJUSTMENT = ("pi", "period", "quantity", "rate", "amount")


def test_a_late_job_is_carried_once(own_centre):
    centre = own_centre
    march = centre.issue("2026-03")
    assert "Nothing has changed" in centre.run("statement", "--against", march.folder).out
    centre.add(job(5, "physics", "2026-03-20", 23, 1000))
    changes = centre.run("statement", "--against", march.folder).out.splitlines()
    assert changes[3].split() == [
        "Curie",
        "/",
        "physics",
        "2026-03",
        "CPU-hours",
        "+23,000.00",
        "0.02",
        "+460.00",
    ]

    april = centre.issue("2026-04", "--against", march.folder)
    assert april.lines(*ADJUSTMENT, kind="adjustment") == [("Curie", "2026-03", "23000.0", "0.02", "460.00")]
    assert april.amounts() == {"Curie": "461.00", "Mendel": "3.60"}
    assert "physics CPU-hours March 2026 23,000.00 0.02 USD 460.00" in april.page("Curie")
    assert "Adjustments" not in april.page("Mendel")

    for name, earlier in (("a", [april.folder]), ("b", [march.folder, april.folder])):
        may = centre.issue("2026-05", *(f"--against={own}" for own in earlier), name=f"../{name}/may")
        assert may.table("lines") == []
    skipping = centre.issue("2026-05", "--against", march.folder, code=2)
    assert "has no statements for 2026-04-01 00:00 to 2026-05-01 00:00" in skipping.err

    centre.add(job(6, "biology", "2026-03-05", 1, 50))
    may = centre.issue("2026-05", "--against", march.folder.parent)
    assert may.lines(*ADJUSTMENT) == [("Mendel", "2026-03", "50.0", "0.02", "1.00")]
    shutil.rmtree(march.folder)
    assert centre.issue("2026-06", "--against", may.folder).table("lines") == []


def test_statements_that_were_left_out_of_against_do_not_bill_twice(centre):
    march = centre.issue("2026-03")
    centre.save("rates", RATES.replace("0.5", "0.6"))
    corrected = centre.issue("2026-03", "--against", march.folder, name="corrected")
    assert corrected.amounts() == {"Curie": "10.00"}
    assert "--against leaves out corrected" in centre.issue("2026-04", "--against", march.folder, code=2).err
    april = centre.issue("2026-04", "--against", corrected.folder)
    assert (april.lines(kind="adjustment"), "warning" in april.err) == ([], False)
    again = centre.issue("2026-04", "--against", corrected.folder, name="again", code=2)
    assert "--against leaves out 2026-04" in again.err
    assert "also has 2026-03, 2026-04, corrected, which --against" in centre.issue("2026-05").err
    assert "--against" not in centre.issue("2026-03", "--by=account", name="accounts").err


def test_a_job_that_is_taken_back_is_credited(own_centre):
    centre = own_centre
    march = centre.issue("2026-03")
    centre.server.remove(centre.spans, [2])
    centre.summarize(force=True, allow_empty=True)
    again = centre.issue("2026-03", "--against", march.folder, name="again")
    assert again.amounts() == {"Curie": "-56.00"}
    assert "Total, to your credit USD -56.00" in again.page("Curie")
    assert "2026-03 now has less than was billed for physics" in again.err


def prune_early_march(centre, *coarsening):
    fine, daily = centre.server.target(centre.summaries), centre.server.name("daily")
    window = ("--interval=1d", "--after=2026-02-28", "--before=2026-07-01")
    occupancy("coarsen", "-i", fine, "-o", daily, *window, *coarsening)
    occupancy("prune", "-i", fine, "--kept-in", centre.server.target(daily), "--before=2026-03-10")
    return daily


@pytest.mark.parametrize("fate", ["rebuilt", "pruned"])
def test_a_month_that_is_gone_is_not_credited(own_centre, fate):
    centre = own_centre
    march = centre.issue("2026-03")
    if fate == "rebuilt":
        centre.summaries = centre.server.name("rebuilt")
        centre.summarize(after="2026-03-10")
    else:
        prune_early_march(centre)
    april = centre.issue("2026-04", "--against", march.folder)
    assert april.lines("amount", kind="adjustment") == []
    assert "no longer has all of 2026-03" in april.err
    assert "Nothing could be compared" in april.out


@pytest.mark.parametrize(
    ("zone", "coarsening", "adjustments"),
    [("UTC", [], [("1.00",)]), ("America/Chicago", [], []), ("UTC", ["--drop=partition"], [])],
)
def test_a_coarser_tier_is_compared_where_it_is_exact(own_centre, zone, coarsening, adjustments):
    centre = own_centre
    centre.add(job(5, "physics", "2026-03-01", 3, 1))
    march = centre.issue("2026-03", "--timezone", zone)
    centre.add(job(6, "physics", "2026-03-25", 1, 50))
    centre.summaries += "," + prune_early_march(centre, *coarsening)
    april = centre.issue("2026-04", "--timezone", zone, "--against", march.folder)
    assert april.lines("amount", kind="adjustment") == adjustments
    assert ("2026-03 is not compared" in april.err) == (not adjustments)


def test_a_month_that_only_a_tier_of_local_days_holds(own_centre):
    """In Chicago, March begins at 06:00 UTC and ends at 05:00, and its 8th has 23 hours."""
    centre, zone = own_centre, "--timezone=America/Chicago"
    centre.save("rates", "resource,from,rate\nCpus,,0.02\nCpus,2026-03-09,0.05\nGPUs,,0.5\n")
    centre.save(
        "lookup", "account,pi,from\nphysics,Curie,\nbiology,Mendel,\noptics,Curie,\noptics,Abbe,2026-03-08\n"
    )
    centre.add(job(5, "optics", "2026-03-01", 9 * 24, 1))
    hourly = centre.issue("2026-03", zone)
    # Curie has 1,000 + 7 x 24 hours at 0.02, 200 at 0.05 and 100 at 0.5. Abbe has 23 at 0.02 and 19 at 0.05.
    assert hourly.amounts() == {"Abbe": "1.41", "Curie": "83.36", "Mendel": "13.50"}

    centre.add(job(6, "biology", "2026-04-01 04:00", 2, 100))
    fine, daily = centre.server.target(centre.summaries), centre.server.name("daily")
    occupancy("coarsen", "-i", fine, "-o", daily, zone, "--before=2026-07-01")
    occupancy("prune", "-i", fine, "--kept-in", centre.server.target(daily), "--before=2026-04-05")
    assert min(row["timestamp"] for row in centre.server.documents(centre.summaries).values()) > "2026-04-05"
    centre.summaries += f",{daily}"

    anew = centre.issue("2026-03", zone, name="../anew/march")
    assert anew.amounts() == hourly.amounts() | {"Mendel": "18.50"}
    assert set(anew.lines("estimated")) == {("false",)}
    april = centre.issue("2026-04", zone, "--against", hourly.folder)
    assert april.lines(*ADJUSTMENT, kind="adjustment") == [
        ("Mendel", "2026-03-09 to 2026-03-31", "100.0", "0.05", "5.00")
    ]
    assert april.amounts(column="charges") == {"Abbe": "2.50", "Mendel": "6.50"}
    assert "Nothing has changed" in centre.run("statement", zone, "--against", april.folder).out


@pytest.mark.parametrize(
    ("option", "text", "adjustments"),
    [
        ("rates", RATES.replace("0.5", "0.4"), {"Curie": "-10.00", "Mendel": "0.00"}),
        ("lookup", OWNERS.replace("biology,Mendel", "biology,Curie"), {"Curie": "2.40", "Mendel": "-2.40"}),
    ],
)
def test_a_sheet_that_rewrites_the_past_says_so(centre, option, text, adjustments):
    march = centre.issue("2026-03")
    centre.save(option, text)
    april = centre.issue("2026-04", "--against", march.folder)
    assert april.amounts(column="adjustments") == adjustments
    assert 'give the new one a "from"' in april.err


def test_a_sheet_that_says_the_same_of_the_past_changes_nothing(centre):
    march = centre.issue("2026-03")
    rates = "Cpus,main,,0.02\nCpus,gpu,,0.03\nGPUs,,,0.5\nGPUs,,2026-03-13,0.5\nCpus,main,2026-04,9\n"
    centre.save("rates", f"resource,partition,from,rate\n{rates}")
    assert centre.issue("2026-04", "--against", march.folder).lines("amount", kind="adjustment") == []


@pytest.mark.parametrize(("since", "adjustments"), [("2026-04", []), ("", [("12.00",), ("1.20",)])])
def test_a_resource_that_was_free_is_charged_from_its_date(centre, since, adjustments):
    march = centre.issue("2026-03")
    rates = f"Cpus,,,0.02\nCpus,gpu,,0.03\nGPUs,,,0.5\nclaimed.total.Cpus,,{since},0.01\n"
    centre.save("rates", f"resource,partition,from,rate\n{rates}")
    april = centre.issue("2026-04", "--against", march.folder)
    assert april.lines("amount", kind="adjustment") == adjustments
    assert ("billed anew" in april.err, "no rate" in april.err) == (not since, False)


def test_hours_that_get_a_rate_later_are_charged_then(centre):
    centre.save("rates", RATES.replace("GPUs,,0.5,USD\n", ""))
    march = centre.issue("2026-03")
    centre.save("rates", RATES)
    april = centre.issue("2026-04", "--against", march.folder)
    assert april.amounts(column="adjustments") == {"Curie": "50.00", "Mendel": "0.00"}
    assert "incomplete" not in april.page("Curie")
    assert "billed anew" not in april.err


def test_statements_that_cannot_be_compared_are_refused(centre):
    march = centre.issue("2026-03")

    def refusal(*arguments):
        return centre.issue("2026-04", "--against", march.folder.parent, *arguments, code=2).err

    assert 'issued with --by "pi", and these with --by "account"' in refusal("--by=account")
    assert "with no --where" in refusal("--where=pi=Curie")
    assert "--timezone" in refusal("--timezone=Europe/Paris")
    assert 'with no --inside, and these with --inside "htcondor=slurm"' in refusal("--inside=htcondor=slurm")
    draft = centre.issue("2026-03", name="draft")
    assert "bill the same time twice" in refusal()
    (draft.folder / "issued.json").write_text('{"basis": {}, "issues": [[')
    assert "is damaged" in refusal()


def test_closed_months_leave_the_ledger():
    def issue(span):
        line = Line(Item(("Curie",), (), "Cpus", span, 1.0), 1.0, 100)
        return Issue(str(span), "", 0, [Month(span, [span], 3600, ["Cpus"])], [line])

    ledger = Ledger({}, [issue(Range(0, 10)), issue(Range(10, 20))])
    ledger = ledger.with_issue(issue(Range(20, OPEN_FOR + 15)), {})
    assert [len(own.lines) for own in ledger.issues] == [0, 1, 1]
    assert ledger.billed == [Range(0, OPEN_FOR + 15)]
    # A month without its lines would be billed again in full, so an earlier period must not open it.
    assert ledger.open_since(5) == 10


def test_a_ledger_of_format_1_opens(centre):
    stored = Path(__file__).parent / "format-1"
    assert [line.cents for line in read_ledger([stored]).issues[0].lines] == [2000, 600, 5000, 240]
    assert "Nothing has changed" in centre.run("statement", "--against", stored).out
