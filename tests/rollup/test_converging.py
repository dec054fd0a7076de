"""A run makes the output agree with the source, and never at the cost of history."""

import re
import shlex
import time

import pytest

from tests.support import oracle
from tests.support.command import occupancy, suggested_command
from tests.support.glideins import HOUR, T0, Job, figures, glidein, random_pool, relabelled
from tests.support.oracle import stamp


@pytest.fixture
def job(server):
    """Already summarized once."""
    records = [glidein(T0, T0 + 3 * HOUR + 1), glidein(T0, T0 + 2000, "B"), glidein(T0 + 50, T0 + 700, "B")]
    job = Job.over(server, records)
    job.run()
    return job


def test_a_rerun_writes_nothing_even_after_a_merge(server):
    job = Job.over(server, random_pool(1, size=300), shards=2)
    job.run()
    versions = server.versions(job.output)
    server.load(job.source, dict(list(enumerate(job.records))[::-2]))
    server.call("POST", f"/{job.source}/_forcemerge?max_num_segments=1")
    rerun = figures(job.run())
    assert (rerun["written"], rerun["unchanged"], rerun["deleted"]) == (0, len(versions), 0)
    assert server.versions(job.output) == versions
    job.assert_matches_oracle()


def test_a_late_claim_rewrites_only_its_rows(server, job):
    job.replace_source([*job.records[:2], job.records[2] | {"occupancy.total.Cpus": 1e-7}])
    assert figures(job.run())["written"] == 1
    rewritten = [id for id, version in server.versions(job.output).items() if version > 1]
    assert rewritten == ["2026-03-01T10:00:00.B-CE.B.CPU"]
    job.assert_matches_oracle()


def test_a_relabelled_site_loses_its_old_rows(job):
    job.replace_source(relabelled(job.records, "B", "C"))
    counts = figures(job.run())
    assert (counts["written"], counts["deleted"], counts["held"]) == (2, 2, 0)
    job.assert_matches_oracle()


def test_rows_outside_the_window_are_left_alone(job):
    stored = job.stored()
    job.replace_source(relabelled(job.records, "B", "C"))
    job.after = T0 + HOUR
    job.run("--force", "--allow-empty")
    assert job.stored() == stored


def test_a_row_that_was_deleted_or_edited_is_restored(server, job):
    first, second, *_ = job.stored()
    server.remove(job.output, [first])
    assert figures(job.run())["written"] == 1
    server.call("POST", f"/{job.output}/_update/{second}", {"doc": {"offered.Cpus": 1.0}})
    job.run("--rewrite")
    job.assert_matches_oracle()


def test_bins_that_retention_thinned_are_held_while_the_others_proceed(job):
    before = job.stored()
    job.replace_source([job.records[0] | {"TotalCpus": 8.0}])
    result = job.run(code=3)
    assert "held 2026-03-01T10:00:00 to 2026-03-01T10:40:00 (2 bins): the source has fewer" in result.err
    assert figures(result)["held"] == 2
    after = job.stored()
    assert {id for id in before if after[id] == before[id]} == {id for id in before if ".B-CE." in id}
    occupancy(*suggested_command(result.err))
    job.assert_matches_oracle()


def test_history_is_held_in_an_index_that_does_not_map_the_count(server):
    job = Job.over(server, [glidein(T0, T0 + 60)] * 2)
    mappings = {"dynamic": False, "properties": {"timestamp": {"type": "date"}}}
    server.call("PUT", f"/{job.output}", {"mappings": mappings})
    job.run()
    assert figures(job.run())["written"] == 0
    job.replace_source(job.records[:1])
    assert figures(job.run(code=3))["held"] == 1


def test_emptied_bins_need_both_flags(job):
    stored = job.stored()
    job.replace_source([])
    assert "no records" in job.run(code=3).err
    result = job.run("--force", code=3)
    job.run("--allow-empty", code=2)
    assert job.stored() == stored
    occupancy(*suggested_command(result.err))
    assert job.stored() == {}


def test_plan_reports_by_range_and_writes_nothing(server, job):
    versions = server.versions(job.output)
    job.replace_source(relabelled(job.records[:2], "A", "C"))
    result = job.run("--plan", code=3)
    assert [(line["after"], line["bins"], line["action"]) for line in result.rows] == [
        ("2026-03-01T10:00:00", 1, "hold"),
        ("2026-03-01T10:20:00", 9, "update"),
    ]
    assert (result.rows[0]["override"], result.rows[1]["write"], result.rows[1]["delete"]) == (
        "--force",
        9,
        9,
    )
    assert server.versions(job.output) == versions
    assert figures(job.run(code=3)) | {"seconds": 0} == figures(result) | {"seconds": 0}


def test_plan_does_not_create_the_output(server):
    job = Job.over(server, [glidein(T0, T0 + 60)])
    assert job.run("--plan").rows[0]["write"] == 1
    assert not server.exists(job.output)


def test_another_origin_is_refused_even_by_force_until_it_is_named(server, job):
    stored, old_name = job.stored(), job.source
    job.source = Job.over(server, job.records).source
    assert f"--origin {old_name}" in job.run("--force", code=1).err
    assert job.stored() == stored
    assert figures(job.run("--origin", old_name))["written"] == 0


def test_the_suggested_origin_can_be_pasted_into_a_shell(server):
    job = Job.over(server, [glidein(T0, T0 + 60)])
    job.run("--origin", "the lab's $pool")
    flags = shlex.split(re.search(" pass (.*)", job.run(code=1).err)[1])
    assert flags == ["--origin", "the lab's $pool"]
    assert figures(job.run(*flags))["written"] == 0


@pytest.mark.parametrize("interval", [600, 3600])
def test_another_interval_is_refused_until_forced(job, interval):
    stored, job.interval = job.stored(), interval
    assert "another interval" in job.run("--chunk-bins=1", code=1).err
    assert job.stored() == stored
    job.run("--force")
    job.assert_matches_oracle()


def test_force_never_replaces_half_a_row(job):
    stored, job.interval, job.before = job.stored(), 600, T0 + 1800
    assert "reach across 2026-03-01T10:30:00" in job.run("--force", code=1).err
    assert job.stored() == stored


def test_rows_with_no_interval_must_lie_on_the_grid(server):
    job = Job.over(server, [glidein(T0, T0 + 4 * HOUR)])
    old = {"late": {"timestamp": stamp(T0 + 3 * HOUR + 600), "count": 1}}
    server.load(job.output, old)
    assert "13:10:00 is not a multiple of 20m" in job.run("--chunk-bins=1", code=1).err
    assert job.stored() == old
    job.run("--force")
    job.assert_matches_oracle()


def test_an_alias_serves_only_while_it_names_one_index(server, job):
    alias, index = server.name("alias"), job.output
    server.call("PUT", f"/{index}/_alias/{alias}")
    job.output = alias
    assert figures(job.run())["written"] == 0
    server.call("PUT", f"/{server.create()}/_alias/{alias}", {"is_write_index": True})
    assert "alias over 2 indices" in job.run(code=1).err


@pytest.mark.parametrize("exists", [True, False], ids=["existing", "only its template"])
def test_a_data_stream_is_refused(server, exists):
    job = Job.over(server, [glidein(T0, T0 + 60)])
    server.call("PUT", f"/_index_template/{job.output}", {"index_patterns": [job.output], "data_stream": {}})
    try:
        if exists:
            server.call("PUT", f"/_data_stream/{job.output}")
        assert "data stream" in job.run(code=1).err
        assert job.stored() == {}
    finally:
        server.call("DELETE", f"/_data_stream/{job.output}", ok=(200, 404))
        server.call("DELETE", f"/_index_template/{job.output}")


def test_the_input_is_refused_as_the_output(job):
    job.output = job.source
    assert "the input itself" in job.run(code=1).err
    assert len(job.stored()) == len(job.records)


@pytest.fixture
def after_an_outage(server):
    edge = int(time.time()) // 1200 * 1200
    job = Job.over(
        server, [glidein(edge - 12 * HOUR, edge - HOUR)], after=edge - 12 * HOUR, before=edge - 9 * HOUR
    )
    job.run()
    job.before = edge
    return job


def cron(job, *flags, code=0):
    return occupancy(
        "summarize", "-i", job.server.target(job.source), "-o", job.output, "--after=3h", *flags, code=code
    )


def test_a_hole_is_reported_with_the_command_that_fills_it(after_an_outage):
    result = cron(after_an_outage, code=3)
    assert "hole" in result.err
    occupancy(*suggested_command(result.err))
    after_an_outage.assert_matches_oracle()
    cron(after_an_outage)


def test_catch_up_fills_the_hole(after_an_outage):
    cron(after_an_outage, "--catch-up")
    after_an_outage.assert_matches_oracle()


def test_an_idle_pool_is_no_hole(server):
    edge = int(time.time()) // 1200 * 1200 - 12 * HOUR
    job = Job.over(server, [glidein(edge, edge + 60)], after=edge, before=edge + HOUR)
    job.run()
    assert figures(cron(job))["rows"] == 0


def test_truncated_fractions_are_written_and_named(server):
    records = [glidein(T0, T0 + 1200, **{"occupancy.total.Cpus": share}) for share in (0, 0.9)]
    job = Job.over(server, records, {})
    result = job.run(code=3)
    assert "occupancy.total.Cpus" in result.err
    assert "Reindex" in result.err
    job.records[1]["occupancy.total.Cpus"] = 0
    oracle.assert_equal(job.stored().values(), job.expected())
