import time

import pytest

from etl.audit.verify import Verifier
from etl.rollup.job import define_job
from etl.rollup.options import Subject, SummarizeOptions
from tests.support import oracle
from tests.support.command import occupancy, suggested_command
from tests.support.glideins import HOUR, MAPPING, T0, Job, figures, glidein, random_pool
from tests.support.oracle import stamp


@pytest.fixture
def job(server):
    job = Job.over(server, random_pool(1))
    job.run()
    return job


def verify(job, *flags, code=0):
    return job.run(*flags, command="verify", code=code)


def test_right_rows_pass_without_any_script(job, proxy):
    result = job.run(command="verify", url=proxy.url)
    assert figures(result) == {"bins": 12, "rows": len(job.expected()), "differences": 0, "drift": 0}
    assert not any(b"script" in request.body for request in proxy.requests)


def test_each_kind_of_difference_is_found(server, job):
    (edited, row), (missing, _), (_, doubled), *_ = sorted(job.stored().items())
    value = row["offered.Memory"]
    server.remove(job.output, [missing])
    extra = {"copy": doubled, "stray": doubled | {"site": "stray"}}
    server.load(job.output, {edited: row | {"offered.Memory": value * (1 + 1e-8)}, **extra})

    findings = {finding["problem"]: finding for finding in verify(job, code=3).rows}

    assert findings.keys() == {"values differ", "not stored", "stored twice", "not in the source"}
    assert list(findings["values differ"]["values"]) == ["offered.Memory"]
    assert findings["values differ"]["values"]["offered.Memory"]["source"] == pytest.approx(value, rel=1e-12)
    job.run("--rewrite", "--force")
    verify(job)


def test_float_mappings_and_loose_json_are_allowed_for(server):
    records = [
        glidein(T0, T0 + 700, TotalCpus=0.1, occupancy={"total": {"Cpus": 0.3}}),
        glidein(T0, T0 + 900, TotalCpus="2.5") | {"site": ["Z", "B"], "country": None},
        glidein(T0, T0 + 900, TotalCpus=[3, 2]) | {"LastHeardFrom": "2026-03-01T12:30:00+02:00", "site": 5},
        glidein(T0, T0 + 900) | {"LastHeardFrom": (T0 + 50) * 1000},
    ]
    job = Job.over(server, records, {})
    job.run()
    assert figures(verify(job))["rows"] == 4


def test_truncated_fractions_show_as_differences(server):
    job = Job.over(
        server, [glidein(T0, T0 + 600, **{"occupancy.total.Cpus": share}) for share in (0, 0.5)], {}
    )
    job.run(code=3)
    result = verify(job, code=3)
    assert result.rows[0]["values"] == {"claimed.total.Cpus": {"stored": 0.0, "source": 1.0}}
    assert "as integers" in result.err


def test_a_sample_checks_that_many_bins(server, job):
    server.remove(job.output, list(job.stored()))
    result = verify(job, "--sample=3", "--seed=1", code=3)
    assert figures(result)["bins"] == len({finding["timestamp"] for finding in result.rows}) == 3
    assert verify(job, "--sample=3", "--seed=1", code=3).out == result.out


def test_bins_of_a_running_record_drift_and_others_differ(server):
    now = int(time.time())
    edge = now // HOUR * HOUR - 6 * HOUR
    running, ended = glidein(edge + 2 * HOUR, now), glidein(edge, edge + 60)
    job = Job.over(server, [running, ended], after=edge, before=edge + 4 * HOUR)
    job.run()
    claim = {"occupancy.total.Cpus": 0.5}
    job.replace_source([running | claim, ended])
    assert [finding["kind"] for finding in verify(job).rows] == ["drift"] * 6
    job.replace_source([running | claim, ended | claim])
    assert figures(verify(job, code=3))["differences"] == 1


def test_a_missing_output_is_an_error(server):
    assert "does not exist" in verify(Job.over(server, [glidein(T0, T0)]), code=1).err


@pytest.mark.parametrize("fault", ["empty", "halved", "another group's"])
def test_a_living_record_excuses_no_wrong_output(server, fault):
    now = int(time.time())
    edge = now // HOUR * HOUR - 6 * HOUR
    records = [glidein(edge, now), glidein(edge, edge + 3 * HOUR, "B")]
    job = Job.over(server, records, after=edge, before=edge + 4 * HOUR)
    job.run()
    rows = job.stored()
    if fault == "empty":
        server.remove(job.output, list(rows))
    else:
        site = "A" if fault == "halved" else "B"
        server.load(
            job.output, {id: row | {"offered.Cpus": 2.0} for id, row in rows.items() if row["site"] == site}
        )
    occupancy(*suggested_command(verify(job, code=3).err))
    # Nothing after the window's last bin shows that the living record had left it.
    job.before -= 1200
    oracle.assert_equal(
        [row for row in job.stored().values() if row["timestamp"] < stamp(job.before)], job.expected()
    )


def test_decades_cost_a_few_searches(job, proxy):
    job.after = 0
    job.run()
    job.run(command="verify", url=proxy.url)
    assert len(proxy.requests) < 30


def test_reading_in_small_parts_finds_the_same(server, job):
    server.remove(job.output, list(job.stored())[::3])
    subject = Subject(stamp(job.after), stamp(job.before), None, server.target(job.source), job.output)
    asked = define_job(SummarizeOptions(subject))
    whole, in_parts = (list(Verifier(asked, at_once).findings(asked.window)) for at_once in (None, 5))
    assert whole == in_parts != []


@pytest.mark.parametrize(
    ("mapping", "sent", "key"),
    [
        ({"type": "keyword", "normalizer": "lowercase"}, "DESY", "desy"),
        ({"type": "ip"}, "2001:0DB8:0:0:0:0:0:1", "2001:db8::1"),
    ],
)
def test_keys_are_read_as_the_mapping_spells_them(server, mapping, sent, key):
    job = Job.over(server, [glidein(T0, T0 + 60) | {"site": sent}], MAPPING | {"site": mapping})
    job.run()
    assert [row["site"] for row in job.stored().values()] == [key]
    verify(job)
