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
