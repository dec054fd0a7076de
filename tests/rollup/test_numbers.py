"""The values that the real command gets from the real engine."""

import json
import random
from pathlib import Path

import pytest

from tests.support import oracle
from tests.support.glideins import HOUR, MAPPING, T0, Job, figures, glidein, random_pool
from tests.support.oracle import METRICS, by_place, stamp


def test_worked_example(server):
    example = json.loads((Path(__file__).parent / "worked-example.json").read_text())
    job = Job.over(server, [record["source"] for record in example["records"]], {}, before=T0 + HOUR)
    expected = {place: dict.fromkeys(METRICS, 0) | row for place, row in by_place(example["rows"]).items()}

    result = job.run("--dry-run")

    oracle.assert_equal(result.rows, expected, rel=0)
    oracle.assert_equal(result.rows, job.expected(), rel=0)
    assert list(by_place(result.rows)) == list(expected)
    assert [row["_id"].partition("~")[:2] for row in result.rows[:2]] == [
        ("2026-03-01T10:00:00.DESY-ZN.DESY.CPU", "~"),
        ("2026-03-01T10:00:00.DESY-ZN.DESY.CPU", ""),
    ]
    bookkeeping = {(row["_index"], row["interval"], row["complete"], row["origin"]) for row in result.rows}
    assert bookkeeping == {(job.output, 1200, True, job.source)}
    assert (figures(result)["records"], figures(result)["skipped"]) == (5, 1)
    assert not server.exists(job.output)


@pytest.mark.parametrize(("seed", "interval"), [(1, 1200), (2, 60), (3, 7), (4, 3600), (5, 450)])
def test_random_pools_equal_the_oracle(server, seed, interval):
    after = T0 // interval * interval
    before = after + min(300, 4 * HOUR // interval) * interval
    job = Job.over(server, random_pool(seed), shards=2, after=after, before=before, interval=interval)
    rows = job.run("-y").rows
    oracle.assert_equal(rows, job.expected())
    assert job.run("-y", "--page-size=6").rows == rows


def test_resource_seconds_are_conserved(server):
    job = Job.over(server, random_pool(6, size=200), after=T0 - 2 * HOUR, before=T0 + 14 * HOUR)
    rows = job.run("-y").rows
    lives = [(record, life) for record in job.records if (life := oracle.lifetime(record))]
    for name in METRICS:
        total = sum(oracle.amounts(record).get(name, 0) * (end - start) for record, (start, end) in lives)
        assert sum(row[name] for row in rows) * 1200 == pytest.approx(float(total), rel=1e-12)


def test_no_bit_depends_on_chunks_pages_shards_or_order(server):
    records = random_pool(7, size=400)
    job = Job.over(server, records, interval=300)
    plain = job.run("-y", "--origin=pool")
    oracle.assert_equal(plain.rows, job.expected())
    counted = (figures(plain)["records"], figures(plain)["skipped"])
    assert min(counted) > 0

    shuffled = Job.over(server, random.Random(7).sample(records, len(records)), shards=5, interval=300)
    shuffled.output = job.output
    for other in (
        job.run("-y", "--origin=pool", "--chunk-bins=1"),
        job.run("-y", "--origin=pool", "--chunk-bins=7", "--page-size=3"),
        job.run("-y", "--origin=pool", "--page-size=1"),
        shuffled.run("-y", "--origin=pool", "--chunk-bins=33"),
    ):
        assert other.rows == plain.rows
        assert (figures(other)["records"], figures(other)["skipped"]) == counted

    job.after, job.before = T0 + 1500, T0 + 2 * HOUR
    inside = [row for row in plain.rows if stamp(job.after) <= row["timestamp"] < stamp(job.before)]
    assert job.run("-y", "--origin=pool").rows == inside


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Kathmandu"])
@pytest.mark.parametrize("midnight", [1762041600, 1772928000], ids=["2025-11-02", "2026-03-08"])
def test_the_local_zone_changes_nothing_across_a_clock_change(server, zone, midnight):
    records = random_pool(8, size=30, after=midnight, span=12 * HOUR)
    job = Job.over(server, records, after=midnight, before=midnight + 12 * HOUR, interval=HOUR)
    oracle.assert_equal(job.run("-y", env={"TZ": zone, "LC_ALL": "C"}).rows, job.expected())


def test_a_huge_amount_leaves_no_residue_in_later_bins(server):
    records = [
        glidein(T0 + 7, T0 + HOUR + 11, TotalDisk=1e18 / 3),
        glidein(T0, T0 + 4 * HOUR, TotalMemory=1e-9),
    ]
    job = Job.over(server, records)
    rows = job.run("-y").rows
    oracle.assert_equal(rows, job.expected())
    assert [row["offered.Disk"] for row in rows[4:]] == [0.0] * 8


def test_nanosecond_dates_are_exact(server):
    record = glidein(T0, T0) | {"DaemonStartTime": f"{stamp(T0 + 1199)}.999999001"}
    record["LastHeardFrom"] = f"{stamp(T0 + 1200)}.000000500"
    nanos = dict.fromkeys(["DaemonStartTime", "LastHeardFrom"], {"type": "date_nanos"})  # noqa: RUF024
    job = Job.over(server, [record], MAPPING | nanos)
    job.run()
    job.assert_matches_oracle()
    assert figures(job.run(command="verify"))["rows"] == 2


def test_each_kind_of_broken_lifetime_is_skipped_and_counted_once(server):
    no_start, no_end = glidein(T0, T0 + 5), glidein(T0 + 5, T0)
    del no_start["DaemonStartTime"], no_end["LastHeardFrom"]
    inside = [
        no_start,
        no_end,
        glidein(0, T0 + 9),
        glidein(0, T0 + 9 * HOUR),
        glidein(-9, T0),
        glidein(T0 + 3 * HOUR, T0),
        glidein(T0, 5),
    ]
    outside = [glidein(T0 + 9 * HOUR, T0 - HOUR)]
    job = Job.over(server, [*inside, *outside, glidein(T0, T0 + 4 * HOUR)])
    result = job.run("-y", "--chunk-bins=2")
    oracle.assert_equal(result.rows, job.expected())
    assert (figures(result)["records"], figures(result)["skipped"]) == (1, 7)


def test_nested_fields_mean_the_same_as_dotted_ones(server):
    job = Job.over(server, [glidein(T0, T0 + 600, occupancy={"total": {"Cpus": 0.5}})], {})
    assert job.run("-y").rows[0]["claimed.total.Cpus"] == 1.0


def test_a_pattern_may_have_indices_that_lack_fields(server):
    bare = {"DaemonStartTime": stamp(T0), "LastHeardFrom": stamp(T0 + 900)}
    full = glidein(T0, T0 + 600, TotalGPUs=1, **{"occupancy.total.GPUs": 0.5})
    job = Job.over(server, [bare], {})
    job.source += "," + server.load(server.create(), [full]) + "," + server.create()
    job.records.append(full)
    oracle.assert_equal(job.run("-y").rows, job.expected())


@pytest.mark.parametrize("page_size", [1, 2000])
def test_a_record_with_several_values_of_a_key_counts_once(server, page_size):
    job = Job.over(server, [glidein(T0, T0 + 600) | {"site": ["B", "A"]}, glidein(T0, T0 + 900, "C")])
    result = job.run("-y", f"--page-size={page_size}")
    job.records[0]["site"] = "A"
    oracle.assert_equal(result.rows, job.expected())
    assert result.err.count('several values of "site"') == 1


def test_many_shards_and_full_chunks_stay_under_the_loop_limit(server):
    """40 shards x 256 bins x 256 metrics is 2.6 million steps in the reduce script."""
    records = [{"a": stamp(T0), "b": stamp(T0 + 600), "x": 1}] * 400
    job = Job.over(server, records, {}, shards=40, before=T0 + 256, interval=1)
    profile = 'start = "a"\nend = "b"\ngroup_by = []\n[metrics]\n' + "".join(
        f'm{n} = "x"\n' for n in range(256)
    )
    rows = job.run("-y", "--profile=/dev/stdin", stdin=profile).rows
    assert [(row["count"], row["m0"], row["m255"]) for row in rows] == [(400, 400.0, 400.0)] * 256


def test_odd_keys_are_the_same_at_once_as_in_pages(server, proxy):
    sites = ["", " ", "unknown", "null", "1", "a", "A", "Zürich", "東京", "\U0001f600", "a\nb", "a|b", "%7C"]
    job = Job.over(server, [glidein(T0, T0 + 60 + n, site) for n, site in enumerate(sites)], shards=2)
    job.source += "," + server.load(
        server.create(), [{"DaemonStartTime": stamp(T0), "LastHeardFrom": stamp(T0 + 9)}]
    )
    at_once = job.run("-y", url=proxy.url).rows
    assert [request.is_page for request in proxy.requests if request.is_rollup] == [False]
    assert sorted(row["site"] for row in at_once) == sorted([*sites, "unknown"])
    assert job.run("-y", "--page-size=2").rows == at_once


@pytest.mark.parametrize("indices", [1, 4], ids=["in a shard", "only in all shards together"])
@pytest.mark.parametrize(("page_size", "is_paged"), [(4, False), (3, True)])
def test_too_many_groups_for_one_search_are_paged_from_then_on(server, proxy, indices, page_size, is_paged):
    records = [glidein(T0, T0 + 4 * HOUR, site) for site in "ABCD"]
    names = [server.load(server.create(MAPPING), records[place::indices]) for place in range(indices)]
    job = Job(server, records, ",".join(names), server.name("output"))
    result = job.run("-y", f"--page-size={page_size}", "--chunk-bins=6", url=proxy.url)
    oracle.assert_equal(result.rows, job.expected())
    assert figures(result)["records"] == 4
    searches = [request.is_page for request in proxy.requests if request.is_rollup]
    assert searches.count(False) == (1 if is_paged else 2)
    assert any(searches) == is_paged


def test_many_sparse_groups_share_one_search(server, proxy):
    records = [glidein(T0 + n * 5, T0 + n * 5 + 30, f"S{n}") for n in range(1500)]
    job = Job.over(server, records, interval=60)
    oracle.assert_equal(job.run("-y", url=proxy.url).rows, job.expected())
    assert sum(request.is_rollup for request in proxy.requests) == 1


def test_a_chunk_with_too_many_rows_is_cut(server, proxy):
    records = [glidein(T0 - 60 * 86400, T0 + 86400, f"S{n}") for n in range(250)]
    job = Job.over(server, records, interval=60)
    result = job.run("-y", url=proxy.url)
    assert figures(result)["rows"] == 250 * 240
    assert {row["offered.Cpus"] for row in result.rows} == {4.0}
    assert len({request.part["bins"] for request in proxy.requests if request.is_rollup}) > 1


def test_a_window_that_starts_decades_early_skips_the_empty_years(server, proxy):
    job = Job.over(server, [glidein(T0, T0 + HOUR)], after=1200)
    job.run(url=proxy.url)
    job.assert_matches_oracle()
    assert sum(request.is_rollup for request in proxy.requests) == 1
