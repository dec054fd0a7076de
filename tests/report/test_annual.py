"""The figures of an annual report against the jobs themselves, from hourly rows and through a daily tier."""

from datetime import UTC, datetime
from functools import partial

import pytest

import occupancy
from etl.cluster.connection import Connection
from etl.errors import UsageError
from etl.report.asking.options import Question
from etl.report.asking.question import prepare
from etl.report.deriving.peaks import highest
from etl.summaries.cluster_store import ClusterStore
from tests.report import cluster
from tests.report.cluster import ACCOUNTS, CHICAGO, DAY, FEBRUARY, HOUR, JOBS, MARCH, at, hours, jobs_of
from tests.report.rows import cpus, report, spans_rows, steady, store
from tests.support.command import occupancy as command
from tests.support.server import Server

CPUS, GPUS = "claimed.total.Cpus", "claimed.total.GPUs"
UTC_MARCH = (at("2026-03-01", UTC), at("2026-04-01", UTC))


@pytest.fixture(scope="module")
def daily(engine_url, quarter):
    server = Server(engine_url)
    tier = server.target(server.name("daily"))
    command("coarsen", "-i", quarter, "-o", tier, "--interval=1d")
    yield tier
    server.clean_up()


@pytest.fixture(params=["hourly", "daily"])
def tier(request, ask):
    """A way to ask about March, with its range and the length of its bins."""
    if request.param == "hourly":
        return ask, MARCH, HOUR
    return partial(occupancy.report, request.getfixturevalue("daily"), during="2026-03"), UTC_MARCH, DAY


def span_of(row):
    return tuple(int(datetime.fromisoformat(row[end]).timestamp()) for end in ("period_start", "period_end"))


def levels(jobs, span, interval):
    return {t: hours(jobs, (t, t + interval)) * HOUR / interval for t in range(*span, interval)}


def accounts_of(jobs, span):
    return len({job.account for job in jobs if job.seconds(*span)})


def test_distinct_values_by_day_and_by_group(tier):
    ask, span, _ = tier
    rows = ask(distinct="Account", only="Cpus", period="day", by="partition", fill=True)
    assert len(rows) == 3 * 31
    for row in rows:
        jobs = jobs_of(*ACCOUNTS, partition=row["partition"])
        assert (row["distinct.account"], row["estimated"]) == (accounts_of(jobs, span_of(row)), False)
    assert [row["distinct.account"] for row in ask(distinct="account")] == [accounts_of(JOBS, span)]


def test_distinct_values_of_one_resource_of_a_lookup_and_of_the_period_before(ask):
    with_gpus = jobs_of(*ACCOUNTS, partition="gpu")
    for row in ask(distinct="account", only="GPUs", period="week"):
        assert row["distinct.account"] == accounts_of(with_gpus, span_of(row))
    owners = [{"account": name, "pi": "Curie" if "physics" in name else name} for name in ACCOUNTS]
    (row,) = rows = ask(distinct="pi", lookup=owners[:-1], compare=True)
    assert (row["distinct.pi"], row["previous.distinct.pi"], row["change.distinct.pi"]) == (3, 3, 0)
    assert "Some work has no pi, and is not counted in distinct.pi." in rows.warnings


def test_capacity_is_no_work_though_a_resource_has_nothing_else(server):
    rows = steady({"site": "A", **cpus(4, 1)}) + steady({"site": "B", **cpus(4, 0), "offered.Licences": 9.0})
    (line,) = occupancy.report(server.target(store(server, rows)), during="2026-03-01", distinct="site")
    assert line["distinct.site"] == 1


def test_a_value_that_only_a_straddling_bin_has_makes_the_count_an_estimate(server):
    rows = steady({"user": "ann", **cpus(0, 1)}, seconds=3 * DAY, interval=DAY)
    rows += steady({"user": "bob", **cpus(0, 1)}, interval=DAY) + steady(
        {"user": "cy", **cpus(0)}, interval=DAY
    )
    ask = partial(occupancy.report, server.target(store(server, rows)), columns="distinct.user,estimated")
    assert ask(distinct="user", after="2026-03-01 12:00", before="2026-03-04") == [
        {"distinct.user": 2, "estimated": True}
    ]
    assert ask(distinct="user", after="2026-03-02", before="2026-03-03 12:00") == [
        {"distinct.user": 1, "estimated": False}
    ]


def test_a_total_and_the_rest_count_each_value_once(quarter):
    flags = [
        "--during=2026-03",
        "--by=account",
        "--top=1",
        "--distinct=partition",
        "--columns=distinct.partition",
    ]
    lines = [line.split() for line in command("report", "-i", quarter, *flags).out.splitlines()]
    assert ["Total", "2"] in lines
    assert ["All", "others", "2"] in lines


def test_the_bin_of_the_highest_level_and_of_a_peak(tier):
    ask, _, interval = tier
    for period in (None, "week", "day"):
        for row in ask(stat="max", by="account,partition", period=period, where={"partition": "cpu"}):
            jobs, own = jobs_of(row["account"], partition="cpu"), span_of(row)
            found = levels(jobs, own, interval)
            if not any(found.values()):
                assert row[f"when.max.{CPUS}"] is row["when.peak.Cpus"] is None
                continue
            assert row[f"max.{CPUS}"] == pytest.approx(float(max(found.values())))
            assert row[f"when.max.{CPUS}"].timestamp() == max(found, key=found.get)
            bins = [(t, t + interval) for t in found if found[t]]
            assert row["when.peak.Cpus"].timestamp() == max(bins, key=partial(cluster.peak, jobs))[0]


def test_a_peak_has_its_bin_in_each_of_many_periods_and_a_lower_bound_has_none(ask):
    where, jobs = {"account": "physics", "partition": "cpu"}, jobs_of("physics", partition="cpu")
    rows = [row for row in ask(period="3h", where=where) if row["peak.Cpus"]]
    assert len(rows) > 60
    for row in rows:
        bins = [(t, t + HOUR) for t, level in levels(jobs, span_of(row), HOUR).items() if level]
        assert row["when.peak.Cpus"].timestamp() == max(bins, key=partial(cluster.peak, jobs))[0]
        assert row["when.peak.Cpus"].tzinfo == CHICAGO
    assert ask()[0]["when.peak.Cpus"] is None


def test_the_level_at_the_end_is_exact_or_says_that_it_moved(tier):
    ask, _, interval = tier
    rows = ask(stat="end", period="day", columns=f"period_start,period_end,end.{CPUS},estimated")
    assert len(rows) == 31
    for row in rows:
        end = span_of(row)[1]
        assert row[f"end.{CPUS}"] == pytest.approx(
            float(levels(JOBS, (end - interval, end), interval)[end - interval])
        )
        alive = sum(job.cpus for job in JOBS if job.start < end <= job.end)
        assert row["estimated"] or row[f"end.{CPUS}"] == pytest.approx(alive, rel=0.02)
    assert interval == DAY or sum(not row["estimated"] for row in rows) > 10


def test_steps_of_the_clock(ask, server):
    rows = ask(period="6h", during="2026-03-08", fill=True)
    assert [row["period"][11:] for row in rows] == [
        "00:00:00-06:00",
        *(f"{h:02}:00:00-05:00" for h in (6, 12, 18)),
    ]
    assert [row[CPUS] for row in rows] == pytest.approx([float(hours(JOBS, span_of(row))) for row in rows])
    assert [row["offered.Cpus"] / cluster.CAPACITY for row in rows] == [5, 6, 6, 6]
    assert any(
        "summarize with --interval 5m" in note for note in ask(period="5m", during="2026-03-08").warnings
    )

    minutes = [row for n in range(10) for row in steady(cpus(0, n), UTC_MARCH[0] + 60 * n, 60, 60)]
    index, when = store(server, minutes), {"after": "2026-03-01", "before": "2026-03-01 00:10"}
    rows = occupancy.report(server.target(index), period="5 min", stat="mean,max", **when)
    assert [(row[f"mean.{CPUS}"], row[f"max.{CPUS}"], row["estimated"]) for row in rows] == [
        (2, 4, False),
        (7, 9, False),
    ]
    assert "2026-03-01 00:05" in report(server, index, "--period=5m", "--during=2026-03-01").out


def test_fiscal_quarters(tier, quarter):
    ask, _, _ = tier
    rows = ask(during="FY2026", fiscal_start="Feb", period="quarter") + ask(
        during="FY2027-Q1", fiscal_start=2, period="quarter"
    )
    assert [row["period"] for row in rows] == ["2025-11-01", "2026-02-01"]
    assert [row[CPUS] for row in rows] == pytest.approx([float(hours(JOBS, span_of(row))) for row in rows])


def test_a_fiscal_year_says_what_it_assumes(ask, quarter):
    assert any("October" in note for note in ask(during="FY26").warnings)
    assert not any("October" in note for note in ask(during="FY26", fiscal_start="October").warnings)
    flags = ["--during=2026-Q1", "--period=fiscal-quarter", "--fiscal-start=3", "--only=Cpus"]
    assert {"FY2026-Q4", "FY2027-Q1"} <= set(command("report", "-i", quarter, *flags).out.split())


def test_capacity_that_changes(tier, saved):
    ask, span, interval = tier
    sheet = saved("Our machines\n\nResource;Capacity;From\nGPU;8;\ngpus;16;2026-03-16\nMemory;1024;\n")
    (row,) = rows = ask(capacity=sheet, stat="min,max")
    change = at("2026-03-16", CHICAGO if interval == HOUR else UTC)
    offered = (8 * (change - span[0]) + 16 * (span[1] - change)) / HOUR
    assert row["offered.GPUs"] == pytest.approx(offered)
    assert row["utilisation.GPUs"] == pytest.approx(float(hours(JOBS, span, GPUS)) / offered)
    assert (row["min.offered.GPUs"], row["max.offered.GPUs"]) == (8, 16)
    assert row["offered.Memory"] == pytest.approx(1024 * 1024 * (span[1] - span[0]) / HOUR)
    assert row["offered.Cpus"] == pytest.approx(cluster.CAPACITY * (span[1] - span[0]) / HOUR)
    assert not any("capacity" in note or "offered" in note for note in rows.warnings)


def test_capacity_by_a_key_takes_the_place_of_the_rows_own(ask):
    sizes = {"cpu": 100, "gpu": 50}
    capacity = [{"resource": "cores", "partition": name, "capacity": size} for name, size in sizes.items()]
    rows = ask(capacity=capacity, by="partition", period="week", compare=True)
    for row in (row for row in rows if row["partition"] != "unknown"):
        span, jobs = span_of(row), jobs_of(*ACCOUNTS, partition=row["partition"])
        expected = float(hours(jobs, span)) * HOUR / sizes[row["partition"]] / (span[1] - span[0])
        assert row["utilisation.Cpus"] == pytest.approx(expected)
    assert sum(row["offered.Cpus"] for row in rows) == pytest.approx(150 * 743)
    assert "the table of capacity takes the place of the rows' own offered.Cpus." in rows.warnings
    (row,) = ask(capacity=capacity, where="partition=gpu", compare=True, columns="offered.Cpus")
    assert (row["offered.Cpus"], row["previous.offered.Cpus"]) == (
        50 * 743,
        50 * (FEBRUARY[1] - FEBRUARY[0]) / HOUR,
    )


def test_claims_that_no_capacity_covers_are_not_passed_over(ask):
    gpus = {"resource": "GPUs", "capacity": 8}
    (late,) = ask(capacity=[gpus | {"from": "2026-03-20"}]).warnings
    assert "no capacity of GPUs for some or all of 2026-03-01 00:00 to 2026-03-20 00:00" in late
    (part,) = ask(capacity=[gpus | {"account": name} for name in ACCOUNTS if name != "physics"]).warnings
    assert "with account physics for" in part
    (row,) = rows = ask(capacity=[gpus], where="account=physics")
    assert row["utilisation.GPUs"] is None
    assert rows.warnings == [
        "the table of capacity does not divide GPUs by account, so --where leaves no capacity."
    ]


def test_capacity_for_a_level_that_is_no_claim_and_for_a_month_without_rows(server):
    index = server.target(store(server, steady({"calls": 3.0})))
    lines = [{"resource": "calls", "capacity": 30}]
    rows = occupancy.report(index, after="2026-02-28", before="2026-03-02", period="day", capacity=lines)
    assert [(row["calls"], row["utilisation.calls"]) for row in rows] == [(0, 0), (72, pytest.approx(0.1))]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"capacity": [{"resource": "GPUs", "capacity": 8, "partition": own} for own in ("gpu", "")]},
            "lines 2 and 3",
        ),
        ({"capacity": [{"resource": "TPUs", "capacity": 8}]}, 'no resource "TPUs"'),
        ({"capacity": [{"resource": "GPUs", "capacity": -1}]}, "zero or more"),
        ({"distinct": "usr"}, '--distinct: the rows have no key "usr"'),
        ({"columns": "distinct.account"}, "Add --distinct account"),
        ({"period": "7m"}, "divides an hour"),
        ({"period": "1s"}, "1,000,000 periods"),
        ({"period": "mnth"}, "month"),
        ({"fiscal_start": "13"}, "not a month"),
        ({"during": "FY2026-Q5"}, "FY2026-Q1"),
        ({"during": "FY2024-26"}, "FY2026-Q1"),
        ({"stat": "end", "period": "hour-of-week"}, "no one end"),
        ({"only": "Cpus", "columns": GPUS}, "Add --only GPUs"),
    ],
)
def test_mistakes_are_named(ask, options, words):
    with pytest.raises(UsageError) as raised:
        ask(**options)
    assert words in f"{raised.value.cause} {raised.value.fix}"


def test_columns_reach_past_only_and_say_what_they_drop(ask):
    (row,) = ask(only="Cpus", columns="claimed,started.jobs,mean wait")
    assert list(row) == ["source", CPUS, "started.jobs", "mean_wait_seconds"]
    assert row["started.jobs"] == sum(MARCH[0] <= job.start < MARCH[1] for job in JOBS)
    (warning,) = ask(stat="median", columns="mean wait").warnings
    assert f"leaves out what --stat median adds. To see it, name a column such as median.{CPUS}" in warning
    assert not ask(stat="median", columns="median").warnings


def test_time_that_was_not_summarized_has_no_level_at_its_end(ask):
    assert ask(during="2026", stat="end")[0][f"end.{CPUS}"] is None


def test_the_highest_bin_of_all_groups_together(quarter, daily):
    for index, interval in ((quarter, HOUR), (daily, DAY)):
        asked = prepare(ClusterStore(Connection().open(index)), Question(during="2026-03"), at("2026-06-01"))
        found = levels(JOBS, UTC_MARCH, interval)
        start = max(found, key=found.get)
        assert highest(asked, (CPUS,))[:2] == (pytest.approx(float(found[start])), (start, start + interval))
        starts = [
            job.start // interval * interval for job in JOBS if UTC_MARCH[0] <= job.start < UTC_MARCH[1]
        ]
        assert highest(asked, ("started.jobs",)).value == max(map(starts.count, starts))
        assert highest(asked, (CPUS,), hourly=True) == (highest(asked, (CPUS,)) if interval == HOUR else None)


def test_capacity_by_the_hour_of_the_week_and_in_every_format(ask, tmp_path):
    capacity = [{"resource": "GPUs", "capacity": 8, "partition": "new"}]
    rows = ask(capacity=capacity, by="partition", period="hour-of-week", distinct="account")
    assert {row["mean.offered.GPUs"] for row in rows if row["partition"] == "new"} == {8}
    for name in ("page.html", "book.xlsx", "table.txt"):
        ask(
            capacity=capacity,
            by="partition",
            top=1,
            stat="max,end",
            distinct="account",
            compare=True,
            out=tmp_path / name,
        )
    assert "5,944" in (tmp_path / "table.txt").read_text()


def test_capacity_belongs_to_one_source(server):
    other = steady({"source": "htcondor", "site": "unknown", "account": "physics", **cpus(5, 1)})
    ask = partial(occupancy.report, server.target(store(server, spans_rows() + other)), during="2026-03-01")
    line = {"resource": "Cpus", "capacity": 20}

    def offered(**options):
        return {row["source"]: row["offered.Cpus"] / 24 for row in ask(**options)}

    with pytest.raises(UsageError, match="capacity of htcondor or of slurm"):
        ask(capacity=[line])
    assert offered(capacity=[line | {"source": "Slurm"}]) == {"htcondor": 5, "node": 10, "slurm": 20}
    assert offered(capacity=[line], where="source!=slurm") == {"htcondor": 20, "node": 10}


def test_a_site_s_file_takes_the_options(quarter, saved):
    saved("resource,capacity\nGPUs,8\n", "capacity.csv")
    address, _, index = quarter.rpartition("/")
    site = f'address = "{address}"\n[summaries.all]\nprofile = "spans"\noutput_index = "{index}"\n[report]\n'
    site += 'capacity = "capacity.csv"\nfiscal_start = 3\ndistinct = "account"\nperiod = "fiscal-quarter"\n'
    (row,) = command(
        "report", "--config", saved(site, "site.toml"), "--during=FY2026-Q4", "--format=json"
    ).rows
    assert (row["period"], row["offered.GPUs"], row["distinct.account"]) == ("2025-12-01", 8 * 24 * 90, 5)


def test_energy_and_carbon_through_a_tier_and_what_was_not_measured(server):
    kinds = {"_kinds": ["total:energy.kWh"], **cpus(0, 4)}
    rows = steady(
        {"user": "ann", "metered.Cpus": 4.0, "energy.kWh": 0.5, **kinds}, seconds=2 * DAY, interval=HOUR
    )
    rows += steady(
        {"user": "bob", "metered.Cpus": 0.0, "energy.kWh": 0.0, **kinds}, seconds=2 * DAY, interval=HOUR
    )
    fine, coarse = server.target(store(server, rows)), server.target(server.name("daily"))
    command("coarsen", "-i", fine, "-o", coarse, "--interval=1d")
    rates = [
        {"resource": "kWh", "rate": rate, "unit": "kg CO2e/kWh", "from": day}
        for rate, day in ((0.4, ""), (0.25, "2026-03-02"))
    ]
    for index in (fine, coarse):
        ann, bob = found = occupancy.report(
            index, after="2026-03-01", before="2026-03-03", by="user", rates=rates
        )
        assert (ann["energy.kWh"], ann["cost"], bob["energy.kWh"]) == (
            24,
            pytest.approx(12 * 0.4 + 12 * 0.25),
            None,
        )
        assert found.warnings == [
            "Energy was measured for only 50% of the CPU-hours. That of the rest is not in energy.kWh."
        ]


def test_the_rest_is_counted_across_a_change_of_hands(ask):
    owners = [{"account": name, "pi": "Curie" if name == "physics" else "Mendel"} for name in ACCOUNTS]
    owners.append({"account": "biology", "pi": "Curie", "from": "2026-03-16"})
    rows = ask(lookup=owners, by="pi", top=1, sort=CPUS, distinct="account", period="week")
    rest = {row["period"]: row["distinct.account"] for row in rows if row["pi"] == "(others)"}
    others = [name for name in ACCOUNTS if name not in ("physics", "biology")]
    assert rest["2026-03-09"] == accounts_of(
        jobs_of(*others, "biology"), (at("2026-03-09"), at("2026-03-16"))
    )
    assert rest["2026-03-16"] == accounts_of(jobs_of(*others), (at("2026-03-16"), at("2026-03-23")))


def test_a_range_that_begins_in_the_daily_tier_and_ends_in_the_hourly_rows(server):
    fine, coarse = store(server, cluster.rows()), server.name("daily")
    command("coarsen", "-i", server.target(fine), "-o", server.target(coarse), "--interval=1d")
    old = {"range": {"timestamp": {"lt": at("2026-03-16", UTC) * 1000, "format": "epoch_millis"}}}
    server.call("POST", f"/{fine}/_delete_by_query?refresh=true", {"query": old})
    options = {"during": "2026-03", "distinct": "account", "capacity": [{"resource": "GPUs", "capacity": 8}]}
    ask = partial(occupancy.report, server.target(f"{fine},{coarse}"), **options)

    (row,), by_day = ask(stat="max"), levels(JOBS, UTC_MARCH, DAY)
    assert (row[f"when.max.{CPUS}"].timestamp(), row["estimated"]) == (max(by_day, key=by_day.get), True)
    for row in ask(stat="end", period="week"):
        start, end = span = span_of(row)
        last_bin = DAY if start < at("2026-03-16", UTC) else HOUR
        assert row[f"end.{CPUS}"] == pytest.approx(
            float(levels(JOBS, (end - last_bin, end), last_bin)[end - last_bin])
        )
        assert row["distinct.account"] == accounts_of(JOBS, span)
        assert row["utilisation.GPUs"] == pytest.approx(
            float(hours(JOBS, span, GPUS)) * HOUR / 8 / (end - start)
        )
