"""The records behind a line add up to it, or say what is missing."""

import csv
import random
from decimal import Decimal

import openpyxl
import pytest

from tests.statement.centre import Centre, job
from tests.support.command import occupancy
from tests.support.proxy import Proxy

MARCH = ("--during", "2026-03")


def listed(centre, *arguments):
    result = centre.run("itemize", *MARCH, "--format=json", *arguments)
    return result.rows, result.err


def test_the_records_behind_an_account(centre):
    rows, err = listed(centre, "--where=account=physics")
    columns = ("job", "user", "start", "end", "state", "hours", "quantity.Cpus", "quantity.GPUs", "cost")
    assert [tuple(map(row.get, columns)) for row in rows] == [
        ("1", "ann", "2026-03-02T00:00:00+00:00", "2026-03-06T04:00:00+00:00", "finished", 100, 1000, 0, 20),
        ("2", "bob", "2026-03-12T00:00:00+00:00", "2026-03-14T02:00:00+00:00", "failed", 50, 200, 100, 56),
    ]
    assert "more than" not in err


def test_only_the_hours_in_the_period_and_of_the_owner_count(centre):
    (row,), _ = listed(centre, "--where=pi=Mendel")
    assert (row["job"], row["hours"], row["cost"]) == ("3", 4, 2.4)
    centre.save("lookup", "account,pi,from\nphysics,Curie,\nphysics,Meitner,2026-03-04\n")
    (row,), err = listed(centre, "--where=pi=Curie")
    assert (row["job"], row["hours"], row["cost"], "more than" in err) == ("1", 48, 9.6, False)


def test_the_warnings_for_an_idle_account_name_no_other(centre):
    rows, err = listed(centre, "--where=account=optics")
    assert (rows, 'has account = "optics".' in err, "biology" in err) == ([], True, False)
    assert 'Did you mean "physics"' in listed(centre, "--where=account=fysics")[1]


def test_one_resource_and_no_rates(centre):
    (row,), _ = listed(centre, "--only=GPUs")
    assert (row["job"], row["cost"]) == ("2", 50)
    del centre.sheets["rates"]
    centre.run("itemize", *MARCH, "--out", centre.folder / "jobs.xlsx")
    header, *rows = openpyxl.load_workbook(centre.folder / "jobs.xlsx").worksheets[0].values
    assert [row[header.index("quantity.Cpus")] for row in rows] == [1000, 200, 120]
    assert "cost" not in header


def test_many_small_costs_add_up_to_the_cent(server, tmp_path):
    rng = random.Random(24)
    jobs = [
        job(id, "physics", f"2026-03-{rng.randint(1, 3):02} 10:{rng.randrange(60):02}", rng.random() * 9, 1)
        for id in range(300)
    ]
    centre = Centre(server, tmp_path, jobs)
    centre.save("rates", "resource,from,rate\nCpus,,0.0013\nCpus,2026-03-02 13:00,0.0007\n")
    rows = list(csv.DictReader(centre.run("itemize", *MARCH, "--format=csv").out.splitlines()))
    assert len(rows) == 300
    assert sum(Decimal(row["cost"]) for row in rows) == Decimal(centre.issue("2026-03").amounts()["Curie"])
    assert {row["cost"] for row in rows} <= {"0.00", "0.01", "0.02"}


def test_it_says_what_has_expired_and_what_is_not_summarized(own_centre):
    centre = own_centre
    centre.server.remove(centre.spans, [1])
    centre.server.load(centre.spans, {"late": job(9, "optics", "2026-03-20", 10, 5)})
    result = centre.run("itemize", *MARCH, "--where=account=physics", "--where=account=optics")
    assert [line.split()[-3:] for line in result.out.splitlines() if line.startswith(("(", "Total"))] == [
        ["1,000.00", "0.00", "20.00"],
        ["-50.00", "0.00", "-1.00"],
        ["1,200.00", "100.00", "76.00"],
    ]
    assert "The summaries have 1,000.00 CPU-hours, worth 20.00 more than these records" in result.err
    assert "These records have 50.00 CPU-hours, worth 1.00 more than the summaries" in result.err


def test_the_cost_of_a_small_job_that_expired_goes_to_no_other(server, tmp_path):
    jobs = [job(1, "physics", "2026-03-02", 500, 20_000), job(2, "physics", "2026-03-03", 5, 1)]
    centre = Centre(server, tmp_path, jobs)
    server.remove(centre.spans, [2])
    (row,), err = listed(centre)
    assert (row["cost"], "have 5.00 CPU-hours, worth 0.10 more" in err) == (200_000, True)


@pytest.mark.parametrize("names_the_records", [True, False])
def test_a_site_whose_summaries_are_on_another_cluster(centre, proxy, names_the_records):
    (config := centre.folder / "site.toml").parent.joinpath("own.toml").write_text(
        f'extends = "spans-by-user"\ninput = "{centre.spans}"'
    )
    with Proxy(centre.server.url) as archive:
        config.write_text(f"""
            address = "{proxy.url}"
            token = "for-records"
            [summaries.usage]
            profile = "own.toml"
            {f'input_index = "{centre.spans}"' * names_the_records}
            output_index = "{centre.summaries}"
            output_address = "{archive.url}"
            output_token = "for-summaries"
            [report]
            rates = "rates.csv"
        """)
        rows = occupancy("itemize", "--config", config, *MARCH, "--format=json").rows
    assert [row["cost"] for row in rows] == [20, 56, 2.4]
    for cluster, token, other in (
        (proxy, "for-records", centre.summaries),
        (archive, "for-summaries", centre.spans),
    ):
        assert {request.headers["authorization"] for request in cluster.requests} == {f"Bearer {token}"}
        assert not any(other in request.path for request in cluster.requests)


def test_records_of_a_profile_of_ones_own(server, tmp_path):
    times = {"begin": "2026-02-28T23:00:00Z", "finish": "2026-03-01T01:00:00Z"}
    calls = {"a": {**times, "team": "Sales", "bytes": 100}, "b": {**times, "team": "Help", "bytes": 7}}
    records, summaries = server.target(server.load(server.create(), calls)), server.name("summaries")
    (profile := tmp_path / "calls.toml").write_text(
        'start = "begin"\nend = "finish"\ngroup_by = ["team"]\n[totals]\ntraffic = "bytes"\n'
    )
    window = ("--after=2026-02-28", "--before=2026-03-02")
    occupancy("summarize", "--profile", profile, "-i", records, "-o", summaries, *window)
    asked = ("itemize", "-i", server.target(summaries), *MARCH, "--where=team=Sales", "--format=json")
    assert "Add the --profile" in occupancy(*asked, code=2).err
    assert "and the profile does not" in occupancy(*asked, "--profile=spans", code=2).err
    (row,) = occupancy(*asked, "--profile", profile).rows
    assert (row["job"], row["hours"], row["quantity.traffic"]) == ("a", 1, pytest.approx(50))
