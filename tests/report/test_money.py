"""Costs and allocations, against exact arithmetic on the jobs."""

from datetime import date, datetime
from fractions import Fraction

import pandas
import pytest

import occupancy
from tests.report.cluster import ACCOUNTS, CHICAGO, FIRST, LAST, MARCH, at, cents, hours, jobs_of
from tests.report.rows import DAY, HOUR, cpus, steady, store

RATES = """resource,partition,account,from,rate
Cpus,,,,0.013
Cpus,,,2026-03-10,0.017
Cpus,gpu,,,0.03
Cpus,gpu,007,,0
GPUs,,,,1.1
Memory,,,,0.0007
"""
CHANGE = at("2026-03-10")


def expected_cents(account, span):
    """For each resource."""
    plain, gpu = (jobs_of(account, partition=name) for name in ("cpu", "gpu"))
    on_cpus = hours(plain, (span[0], min(CHANGE, span[1]))) * Fraction("0.013")
    on_cpus += hours(plain, (max(CHANGE, span[0]), span[1])) * Fraction("0.017")
    on_cpus += hours(gpu, span) * (0 if account == "007" else Fraction("0.03"))
    on_gpus = hours(gpu, span, "claimed.total.GPUs") * Fraction("1.1")
    on_memory = hours(plain + gpu, span, "claimed.total.Memory") / 1024 * Fraction("0.0007")
    return [cents(on_cpus), cents(on_gpus), cents(on_memory)]


def test_rates_differ_by_key_and_change_on_a_date(ask, saved):
    rows = ask(by="account", where="account!=unknown", rates=saved(RATES))
    assert (len(rows), rows.warnings) == (len(ACCOUNTS), [])
    for row in rows:
        expected = expected_cents(row["account"], MARCH)
        assert [row[f"cost.{name}"] for name in ("Cpus", "GPUs", "Memory")] == [
            each / 100 for each in expected
        ]
        assert row["cost"] == sum(expected) / 100


def test_the_rest_is_the_sum_of_the_lines_that_it_replaces(ask, saved):
    totals = sorted((sum(expected_cents(account, MARCH)) for account in ACCOUNTS), reverse=True)
    rows = ask(by="account", rates=saved(RATES), top=2)
    assert [row["cost"] for row in rows] == [totals[0] / 100, totals[1] / 100, sum(totals[2:]) / 100]


def test_a_tables_lines_add_up_to_its_totals(server, saved, tmp_path):
    # Each day costs 1.005, which binary floating point has a hair below the half.
    rows = [
        row for site in "abc" for row in steady({"site": site, **cpus(0, 1)}, seconds=2 * DAY, interval=HOUR)
    ]
    index, rates = server.target(store(server, rows)), saved("resource,rate\nCpus,0.041875\n")
    days = {"after": "2026-03-01", "before": "2026-03-03", "period": "day"}
    occupancy.report(index, by="site", rates=rates, columns="cost", out=tmp_path / "t.txt", **days)
    lines = (tmp_path / "t.txt").read_text().splitlines()
    assert [line.split()[-1] for line in lines if "." in line] == [*["2.02", "1.01", "1.01"] * 3, "6.06"]


def test_a_key_with_no_rate_is_named_and_not_priced(ask, saved, tmp_path):
    rates = saved("resource,partition,rate\nCpus,cpu,0.01\nGPUs,,0\n")
    rows = ask(by="partition", rates=rates)
    found = {row["partition"]: (row["cost"], row["unpriced.Cpus"]) for row in rows}
    plain, gpu = (hours(jobs_of(*ACCOUNTS, partition=name), MARCH) for name in ("cpu", "gpu"))
    assert found == {
        "cpu": (cents(plain / 100) / 100, 0),
        "gpu": (None, pytest.approx(float(gpu))),
        "unknown": (0, 0),
    }
    assert "has no rate for Cpus with partition gpu," in rows.warnings[0]
    (whole,) = ask(rates=rates, out=tmp_path / "t.txt")
    assert (whole["cost"], whole["at_least.cost"]) == (None, found["cpu"][0])
    assert f"≥{found['cpu'][0]:,.2f}" in (tmp_path / "t.txt").read_text()


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("resource,rate\nCpus,1\n", "has no line for GPUs, so the cost leaves out"),
        (
            "resource,partion,rate\nCpus,gpu,1\nGPUs,,1\n",
            'the column "partion" is ignored. Did you mean "partition"?',
        ),
        (
            "resource,partition,rate\nCpus,gpus,2\nCpus,,1\nGPUs,,1\n",
            "names partition gpus, which no row has",
        ),
        (
            "resource,from,rate\nCpus,2026-03-05,1\nGPUs,,1\n",
            "has no rate for Cpus, in some or all of the time",
        ),
    ],
)
def test_a_slip_in_the_rates_draws_a_warning(ask, saved, text, warning):
    (found,) = ask(rates=saved(text)).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resource,rate\nCpus,1\nCpus,2\n", "lines 2 and 3 are about the same Cpus"),
        (
            "resource,account,partition,rate\nCpus,physics,,1\nCpus,,gpu,2\n",
            "lines 2 and 3 give different rates",
        ),
        ("resource,rate\nTPUs,1\n", 'line 2: the rows have no resource "TPUs"'),
        ("resource,from,until,rate\nCpus,2026-03,2026-02,1\n", "ends before it starts"),
        ("resource,cost\nCpus,1\n", 'It needs the columns "resource" and "rate"'),
    ],
)
def test_unclear_rates_are_refused(ask, saved, text, message):
    with pytest.raises(occupancy.UsageError, match=message):
        ask(rates=saved(text))


def test_a_cost_that_only_narrows_says_so(ask, saved):
    rates = saved(RATES)
    assert ask(rates=rates, only="Cpus").warnings == ["Because of --only, the cost leaves out GPUs, Memory."]
    with pytest.raises(occupancy.UsageError, match="which GPUs also draws on"):
        ask(rates=rates, only="Cpus", allocations=saved("account,resource,budget\nphysics,cost,5\n", "b.csv"))


def test_allocations_count_from_their_own_start(ask, saved):
    since, jobs = (at("2026-01-15"), LAST), jobs_of("physics")
    spent, small = hours(jobs, since), int(hours(jobs_of("biology"), (FIRST, LAST)) / 2)
    allocations = saved(
        "account,resource,allocation,from,until\n"
        f'physics,CPU-hours,"100,000",2026-01-15,2027-12-31\nbiology,Cpus,{small},2026-01-01,\nnewcomer,Cpus,500,2026,2026\n'
    )
    found = ask(allocations=allocations)
    rows = {row["account"]: row for row in found}
    seconds_left = (100_000 - spent) / hours(jobs, MARCH) * (MARCH[1] - MARCH[0])
    assert rows["physics"]["spent.Cpus"] == pytest.approx(float(spent), rel=1e-9)
    assert rows["physics"]["remaining.Cpus"] == pytest.approx(float(100_000 - spent), rel=1e-9)
    assert rows["physics"]["share_spent.Cpus"] == pytest.approx(float(spent / 100_000), rel=1e-9)
    assert (
        rows["physics"]["runs_out.Cpus"] == datetime.fromtimestamp(float(LAST + seconds_left), CHICAGO).date()
    )
    assert (rows["physics"]["starts.Cpus"], rows["physics"]["ends.Cpus"]) == (
        date(2026, 1, 15),
        date(2027, 12, 31),
    )

    crossed = next(
        t for t in range(FIRST, LAST, HOUR) if hours(jobs_of("biology"), (FIRST, t + HOUR)) >= small
    )
    assert rows["biology"]["ran_out.Cpus"] == datetime.fromtimestamp(crossed, CHICAGO).date()
    assert rows["biology"]["runs_out.Cpus"] is rows["physics"]["ran_out.Cpus"] is None
    assert [rows["newcomer"][f"{name}.Cpus"] for name in ("spent", "share_spent", "runs_out")] == [0, 0, None]
    assert rows["chemistry"]["allocation.Cpus"] is rows["chemistry"]["share_spent.Cpus"] is None
    misspelt, left_out = found.warnings
    assert "names account newcomer, which no row has" in misspelt
    assert "has no allocation for account 007, chemistry, physics-lab in this range" in left_out


def test_an_allocation_that_outlasts_its_end_does_not_run_out(ask):
    grant = {"account": "physics", "resource": "Cpus", "allocation": 100_000, "from": "2026-01-15"}
    (row,) = ask(where="account=physics", allocations=[grant | {"until": "2026-04-30"}])
    assert row["remaining.Cpus"] > 0
    assert row["runs_out.Cpus"] is row["ran_out.Cpus"] is None


def two_schedulers(server):
    """Slurm claims 16 CPU-hours and HTCondor 20, on machines that the node agent sees too."""
    claims = {"slurm": 16, "htcondor": 20, "node": 0}
    rows = [
        row
        for source, claimed in claims.items()
        for row in steady({"source": source, "account": "physics", **cpus(64, claimed)}, seconds=HOUR)
    ]
    return server.target(store(server, rows))


@pytest.mark.parametrize(
    ("options", "remaining"),
    [
        ({}, {"htcondor": -6, "node": None, "slurm": -6}),
        ({"inside": {"HTCondor": "slurm"}}, {"htcondor": None, "node": None, "slurm": 14}),
    ],
)
def test_sources_draw_on_one_allocation(server, options, remaining):
    grants = [{"account": "physics", "resource": "Cpus", "allocation": 30}]
    rows = occupancy.report(two_schedulers(server), during="2026-03", allocations=grants, **options)
    assert {row["source"]: row["remaining.Cpus"] for row in rows} == pytest.approx(remaining)


def test_each_sources_table_has_the_shared_balance(server, tmp_path):
    grants, out = [{"account": "physics", "resource": "Cpus", "allocation": 30}], tmp_path / "report.txt"
    asked = {"during": "2026-03", "allocations": grants, "columns": "remaining.Cpus"}
    occupancy.report(two_schedulers(server), format="table", out=out, **asked)
    balances = [line.split()[1] for line in out.read_text().splitlines() if line.startswith("physics")]
    assert list(map(float, balances)) == [-6, -6]


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ("condor=slurm", 'no source "condor"'),
        ("htcondor", "is not INNER=OUTER"),
        ("slurm=htcondor,htcondor=slurm", "htcondor cannot run inside slurm"),
        ("slurm=node", "slurm cannot run inside node"),
    ],
)
def test_an_unclear_nesting_is_refused(ask, inside, message):
    with pytest.raises(occupancy.UsageError, match=message):
        ask(inside=inside)


def test_rows_of_dicts_stand_for_a_file(ask, saved):
    rates = [
        {"Resource": "Cpus", "account": 7.0, "from": date(2026, 1, 1), "rate": 1.125},
        {"Resource": "Cpus", "account": float("nan"), "from": None, "rate": 1e-05},
        {"Resource": "GPUs", "rate": 2},
    ]
    owners = [{"account": "007", "pi": 'Bond, "J"'}]
    given = ask(by="pi", rates=rates, lookup=owners)
    files = {
        "rates": saved("resource,account,from,rate\nCpus,007,2026-01-01,1.125\nCpus,,,0.00001\nGPUs,,,2\n"),
        "lookup": saved('account,pi\n007,"Bond, ""J"""\n', "owners.csv"),
    }
    assert given == ask(by="pi", **files) == ask(by="pi", rates=iter(rates), lookup=[owners])
    assert given[0]["pi"] == 'Bond, "J"'
    assert given[0]["cost.Cpus"] == cents(hours(jobs_of("007"), MARCH) * Fraction("1.125")) / 100


def test_a_frames_records_stand_for_its_file(ask, saved):
    rates = saved(RATES)
    frame = pandas.read_csv(rates, parse_dates=["from"])
    assert ask(by="account", rates=frame.to_dict("records")) == ask(by="account", rates=rates)


@pytest.mark.parametrize("option", ["rates", "allocations", "lookup"])
@pytest.mark.parametrize(
    "given",
    [
        pandas.DataFrame({"resource": ["Cpus"], "rate": [1]}),
        {"Cpus": 1},
        5,
        [["resource", "rate"]],
        b"rates.csv",
    ],
)
def test_what_is_neither_a_path_nor_rows_is_refused(ask, option, given):
    with pytest.raises(occupancy.UsageError, match=f"{option} takes the path of a file, or a list of dicts"):
        ask(**{option: given})


def test_a_sheet_of_too_many_lines_is_refused(ask, saved):
    with pytest.raises(occupancy.UsageError, match="more than 100,000 lines"):
        ask(rates=saved("resource,account,rate\n" + "Cpus,a,1\n" * 2_000_000))


def test_a_budget_by_month_with_a_renewal(ask, saved):
    budget = saved(
        "account,resource,budget,from\nphysics,cost,$900,2026-01-01\nphysics,cost,$500,2026-03-01\n", "b.csv"
    )
    rows = ask(
        during="2026-Q1", period="month", where="account=physics", rates=saved(RATES), allocations=budget
    )
    spans = [(FIRST, at("2026-02-01")), (FIRST, MARCH[0]), MARCH]
    assert [(row["allocation.cost"], row["spent.cost"]) for row in rows] == [
        (given, sum(expected_cents("physics", span)) / 100)
        for given, span in zip((900, 900, 500), spans, strict=True)
    ]


def test_an_allocation_that_began_before_the_data_says_so(ask, saved):
    rows = ask(allocations=saved("account,resource,allocation,from\nphysics,Cpus,1e6,2025-12-01\n"))
    assert rows.warnings[0].startswith(
        "Since the allocations began: Source slurm: Nothing is recorded for 31d"
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("physics,Cpus,5", {"by": "partition"}, "allocates by account"),
        ("physics,cost,5", {}, "Add --rates"),
        (",Cpus,5", {}, "line 2: it names no account"),
        ("physics,Cpus,5", {"during": None}, "does not say when each allocation begins"),
    ],
)
def test_unclear_allocations_are_refused(ask, saved, text, options, message):
    with pytest.raises(occupancy.UsageError, match=message):
        ask(allocations=saved(f"account,resource,allocation\n{text}\n"), **options)
