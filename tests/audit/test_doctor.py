import pytest

from etl.sandbox.engine import free_port
from tests.support.glideins import MAPPING, T0, Job, glidein
from tests.support.proxy import always, engine_error

RECORD = glidein(T0, T0 + 600)


def faults(job, **given):
    result = job.run(command="doctor", code=3, **given)
    return [line.split(maxsplit=1)[1] for line in result.out.splitlines() if line.startswith("fault")]


def test_a_sound_setup_passes_with_a_warning_for_its_age_and_is_not_changed(server):
    job = Job.over(server, [RECORD])
    report = job.run(command="doctor").out
    assert "warning  freshness    the source has stopped updating" in report
    assert not server.exists(job.output)
    job.run()
    versions = server.versions(job.output)
    assert "may be read and written" in job.run(command="doctor").out
    assert server.versions(job.output) == versions


@pytest.mark.parametrize(
    ("records", "mapping", "fault"),
    [
        ([RECORD], {"LastHeardFrom": {"type": "text"}}, 'no date field "LastHeardFrom"'),
        ([RECORD], {"site": {"type": "text"}}, 'cannot be grouped by "site"'),
        ([RECORD | {"TotalCpus": "4"}], {}, 'no numeric field "TotalCpus"'),
        ([RECORD | {"occupancy.total.Cpus": 0}], {}, "as integers"),
        ([RECORD | {"site": "x" * 300}], {}, 'have a "site" that is not indexed'),
        ([RECORD | {"site": "long"}], {"site": {"type": "keyword", "ignore_above": 3}}, "not indexed"),
        ([RECORD, glidein(T0 + 5, T0)], MAPPING, "1 records are skipped"),
    ],
)
def test_each_fault_of_the_source_is_found(server, records, mapping, fault):
    (found,) = faults(Job.over(server, records, mapping))
    assert fault in found


def test_a_record_in_two_indices_is_found_but_a_reused_id_is_not(server):
    job = Job.over(server, [RECORD])
    job.source += "," + Job.over(server, [glidein(T0 + 1, T0 + 600)]).source
    job.run(command="doctor")
    job.source += "," + Job.over(server, [glidein(T0, T0 + 900)]).source
    (found,) = faults(job)
    assert "1 records are in two indices" in found


def test_an_unreachable_cluster_is_a_fault(server):
    (found,) = faults(Job.over(server, [RECORD]), url=f"http://127.0.0.1:{free_port()}")
    assert "cannot reach" in found


@pytest.mark.parametrize("output_exists", [False, True])
def test_missing_rights_are_a_fault(server, proxy, output_exists):
    job = Job.over(server, [RECORD])
    if output_exists:
        job.run()
    denial = engine_error(403, "security_exception")
    proxy.rule = always(lambda request: request.method == "PUT" or request.is_bulk, denial)
    (found,) = faults(job, url=proxy.url)
    assert "HTTP 403" in found


def test_faults_of_the_output_are_found(server):
    job = Job.over(server, [RECORD])
    job.output = server.create({"offered.Cpus": {"type": "long"}})
    job.run("--origin=other")
    truncating, origin = faults(job)
    assert "offered.Cpus" in truncating
    assert 'origin "other"' in origin
    server.call("PUT", f"/{job.output}/_settings", {"index.blocks.write": True})
    assert "cluster_block_exception" in faults(job)[0]


def test_an_output_that_a_template_would_make_a_data_stream_is_a_fault(server):
    job = Job.over(server, [RECORD])
    server.call("PUT", f"/_index_template/{job.output}", {"index_patterns": [job.output], "data_stream": {}})
    try:
        (found,) = faults(job)
    finally:
        server.call("DELETE", f"/_index_template/{job.output}")
    assert "data stream" in found


def test_an_output_past_the_shard_limit_is_a_fault(server):
    job = Job.over(server, [RECORD])
    template = {"index_patterns": [job.output], "template": {"settings": {"number_of_shards": 1000}}}
    server.call("PUT", f"/_index_template/{job.output}", template)
    try:
        (found,) = faults(job)
    finally:
        server.call("DELETE", f"/_index_template/{job.output}")
    assert "shards open" in found


def test_an_alias_that_may_roll_over_draws_a_warning(server):
    job = Job.over(server, [RECORD])
    alias, job.output = job.output, server.name("rows-000001")
    job.run()
    server.call("PUT", f"/{job.output}/_alias/{alias}")
    job.output = alias
    assert "rolls over" in job.run(command="doctor").out
