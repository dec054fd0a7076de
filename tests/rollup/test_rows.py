"""Ids, the mapping, and indices that were stored earlier."""

import time

import pytest

from tests.support import oracle
from tests.support.command import occupancy
from tests.support.glideins import T0, Job, figures, glidein, random_pool


def predecessors_index(server, job):
    """As it stores rows: under dynamic mapping, with inexact values and no bookkeeping."""
    rows = {}
    for (timestamp, *keys), values in job.expected().items():
        row = dict(zip(oracle.KEYS, keys, strict=True)) | {"timestamp": timestamp, "count": values["count"]}
        row |= {name: float(values[name]) * 0.9 for name in oracle.METRICS}
        rows[".".join(row[key] for key in ("timestamp", "resource", "site", "slot_type"))] = row
    server.load(job.output, rows)
    return rows


def test_colliding_ids_get_a_suffix_and_the_last_in_key_order_keeps_its_own(server):
    records = [glidein(T0, T0 + 1500, "c", resource="a.b"), glidein(T0, T0 + 2500, "b.c", resource="a")]
    job = Job.over(server, records)
    job.run()
    job.assert_matches_oracle()
    plain = {id: row["site"] for id, row in job.stored().items() if "~" not in id}
    assert plain == {
        f"2026-03-01T10:{minute}:00.a.b.c.CPU": site
        for minute, site in [("00", "c"), ("20", "c"), ("40", "b.c")]
    }


def test_any_text_is_a_key_and_ids_stay_within_512_bytes(server):
    sites = ["☃" * 400 + "a", "☃" * 400 + "b", 'x"}\n{"delete":{}}', "", "a__b", "'; return 1 //"]
    job = Job.over(server, [glidein(T0, T0 + 60, site) for site in sites])
    job.run()
    job.assert_matches_oracle()
    assert max(len(id.encode()) for id in job.stored()) <= 512


def test_a_new_index_has_doubles_and_keys_that_answer_both_ways(server):
    job = Job.over(server, [glidein(T0, T0 + 60, "Two Words")])
    job.run()
    fields = server.call("GET", f"/{job.output}/_field_caps?fields=*")["fields"]
    assert {kind for name in oracle.METRICS for kind in fields[name]} == {"double"}
    terms = {name: {"terms": {"field": name}} for name in ("site", "site.keyword")}
    found = server.call("POST", f"/{job.output}/_search", {"aggs": terms})["aggregations"]
    assert [found[name]["buckets"][0]["key"] for name in terms] == ["Two Words"] * 2


def test_the_predecessors_rows_are_overwritten_in_place(server):
    job = Job.over(
        server, [glidein(T0 + 100 * n, T0 + 900 * n, f"S{n % 3}", TotalGPUs=n % 2) for n in range(12)]
    )
    old = predecessors_index(server, job)
    job.run()
    assert job.stored().keys() == old.keys()
    job.assert_matches_oracle()
    assert figures(job.run())["written"] == 0
    job.run(command="verify")
    job.run("--origin=other", code=1)


def test_a_predecessors_row_is_deleted_only_by_force(server):
    job = Job.over(server, [glidein(T0, T0 + 600, "old")])
    old = predecessors_index(server, job)
    job.replace_source([glidein(T0, T0 + 600, "new")])
    assert "no origin" in job.run(code=3).err
    assert job.stored() == old
    job.run("--force")
    job.assert_matches_oracle()


def test_the_open_bin_is_incomplete_until_it_has_ended(server):
    now = int(time.time())
    source = Job.over(server, [glidein(now - 20, now + 500)]).source
    output = server.name()
    flags = ["summarize", "-i", server.target(source), "-o", output, "--after=10m", "--interval=1s"]
    occupancy(*flags)
    rows = sorted(server.documents(output).items())
    assert [row["complete"] for _, row in rows] == [True] * (len(rows) - 1) + [False]
    assert rows[-1][1]["timestamp"] <= oracle.stamp(time.time())
    time.sleep(1)
    occupancy(*flags)
    assert server.documents(output)[rows[-1][0]]["complete"] is True


def test_a_dry_run_prints_what_a_run_stores(server):
    job = Job.over(server, random_pool(1))
    printed = job.run("-y").rows
    job.run()
    assert {row.pop("_id"): row for row in printed if row.pop("_index")} == job.stored()


@pytest.mark.parametrize(("setting", "codec"), [("", "default"), ("fractions = []", "best_compression")])
def test_a_new_index_is_compressed_unless_its_rows_are_rewritten_all_the_time(
    server, tmp_path, setting, codec
):
    (tmp_path / "own.toml").write_text(f'extends = "glidein"\n{setting}')
    job = Job.over(server, [glidein(T0, T0 + 60)])
    job.run("--profile", tmp_path / "own.toml")
    assert server.call("GET", f"/{job.output}/_settings")[job.output]["settings"]["index"]["codec"] == codec
