"""Profiles of the user's own, against the mappings that they meet."""

import pytest

from tests.support.command import occupancy
from tests.support.glideins import HOUR, T0, Job, glidein
from tests.support.oracle import stamp

PROFILE = """
start = "started_at"
end = "ended_at"
group_by = ["queue__name", "uid", "urgent"]
id = ["queue__name", "kind"]
filter = "NOT state:test"
[metrics]
"claimed.Cpus" = "cpus"
"idle.Cpus" = ["cpus", "idle_fraction"]
[split.kind]
field = "gpus"
positive = "GPU"
otherwise = "CPU"
[split.idles]
field = "idle_fraction"
positive = "yes"
otherwise = "no"
"""
RUN = {"started_at": stamp(T0), "ended_at": stamp(T0 + 600), "queue__name": "main", "uid": 7, "urgent": True}
JOBS = [
    RUN | {"cpus": 8, "idle_fraction": 0.25, "gpus": 0},
    RUN | {"cpus": 2, "gpus": 1},
    RUN | {"cpus": 100, "gpus": 1, "state": "test"},
]


def run(job, profile, *flags, **expectations):
    return job.run("--profile=/dev/stdin", *flags, stdin=profile, **expectations)


def test_products_splits_filter_and_keys_of_any_type(server):
    job = Job.over(server, JOBS, {})
    run(job, PROFILE)
    names = ["uid", "urgent", "idles", "claimed.Cpus", "idle.Cpus"]
    assert {id: [row[name] for name in names] for id, row in job.stored().items()} == {
        "2026-03-01T10:00:00.main.CPU": ["7", "true", "yes", 4.0, 1.0],
        "2026-03-01T10:00:00.main.GPU": ["7", "true", "no", 1.0, 0.0],
    }
    assert "differences=0" in run(job, PROFILE, command="verify").err


def test_a_metric_that_is_added_later_reaches_the_stored_rows(server):
    job = Job.over(server, JOBS, {})
    run(job, PROFILE)
    run(job, PROFILE.replace("[metrics]", '[metrics]\ngpus = "gpus"'))
    assert sorted(row["gpus"] for row in job.stored().values()) == [0.0, 0.5]


def test_a_profile_with_no_output_of_its_own_never_uses_the_glideins(server, proxy):
    job = Job.over(server, JOBS, {})
    without_output = ["--profile=/dev/stdin", "-i", f"{proxy.url}/{job.source}"]
    without_output += ["--after", stamp(job.after), "--before", stamp(job.before)]
    for command in ("summarize", "summarize --plan", "summarize --force", "verify", "doctor"):
        assert "names no output" in occupancy(*command.split(), *without_output, stdin=PROFILE, code=2).err
    assert proxy.requests == []
    assert len(occupancy("summarize", *without_output, "-y", stdin=PROFILE).rows) == 2
    occupancy("summarize", *without_output, stdin=f'output = "{job.output}"{PROFILE}')
    assert len(job.stored()) == 2


def test_dates_in_a_format_of_their_own(server):
    records = [JOBS[0] | {"started_at": T0, "ended_at": T0 + 600}]
    seconds = {"type": "date", "format": "epoch_second"}
    job = Job.over(server, records, {"started_at": seconds, "ended_at": seconds})
    run(job, PROFILE)
    assert [row["claimed.Cpus"] for row in job.stored().values()] == [4.0]
    run(job, PROFILE, command="verify")


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ('"uid", ', '"UID", ', 2, 'no field "UID" to group by. Did you mean "uid"?'),
        (
            '"started_at"',
            '"start_at"',
            2,
            'no date field "start_at" (found: nothing). Did you mean "started_at"?',
        ),
        ('"ended_at"', '"state"', 1, 'no date field "state" (found: text'),
        ('= "cpus"', '= "state"', 1, 'no numeric field "state"'),
        ('"uid", ', '"idle_fraction", ', 1, 'cannot be grouped by "idle_fraction" (found: float)'),
        ("NOT state:test", "state:(", 2, "Correct `filter`"),
        ('= "cpus"', '= "cups"', 0, 'warning: {source} has no field "cups", so it counts as 0'),
    ],
)
def test_a_profile_that_does_not_fit_the_index_is_explained(server, old, new, code, message):
    job = Job.over(server, JOBS, {})
    result = run(job, PROFILE.replace(old, new), "-y", code=code)
    assert message.format(source=job.source) in result.err
    assert bool(result.out) == (code == 0)


def test_indices_that_disagree_on_a_key_are_named(server):
    job = Job.over(server, [glidein(T0, T0 + HOUR)])
    dynamic = server.load(server.create(), [glidein(T0, T0 + HOUR)])
    job.source += f",{dynamic}"
    message = job.run("-y", code=1).err
    assert 'cannot be grouped by "site"' in message
    assert f"text in {dynamic}" in message


def test_a_keyword_sub_field_of_any_name_serves(server):
    mapping = {"site": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}
    job = Job.over(server, [glidein(T0, T0 + 60, "Two Words")], mapping)
    assert [row["site"] for row in job.run("-y").rows] == ["Two Words"]


def test_an_amount_that_overflows_is_refused(server):
    job = Job.over(server, [glidein(T0, T0 + 600, TotalDisk=1e308)])
    assert "too large" in job.run(code=1).err
    assert job.stored() == {}


def test_a_filter_on_the_command_line_adds_to_the_profiles(server):
    job = Job.over(server, JOBS, {})
    (row,) = run(job, PROFILE, "-y", "--filter=gpus:1").rows
    assert row["claimed.Cpus"] == 1.0
    assert "--filter" in run(job, PROFILE, "-y", "--filter=(gpus", code=2).err


def test_a_dry_run_with_no_output_names_none(server):
    job = Job.over(server, JOBS, {})
    window = ["--after", stamp(job.after), "--before", stamp(job.before)]
    source = server.target(job.source)
    result = occupancy("summarize", "-y", "--profile=/dev/stdin", "-i", source, *window, stdin=PROFILE)
    assert "glidein_resources" not in result.err + result.out
    assert [row["_index"] for row in result.rows] == [None, None]


@pytest.mark.parametrize(
    ("mapping", "unit", "message"),
    [
        ("long", "", 'time_unit = "s"'),
        ("long", 'time_unit = "ms"', "January 1970"),
        ("date", "", "January 1970"),
    ],
)
def test_epoch_seconds_with_no_unit_or_the_wrong_one(server, mapping, unit, message):
    times = {"started_at": T0, "ended_at": T0 + 600}
    job = Job.over(server, [JOBS[0] | times], {name: {"type": mapping} for name in times})
    result = run(job, unit + PROFILE, code=None)
    assert result.code in (1, 2)
    assert message in result.err


def test_every_kind_of_metric_is_stored_verified_protected_and_reported(server):
    kinds = """
    start = "started_at"
    duration = "seconds"
    group_by = []
    totals = {traffic = "bytes"}
    at_start = {begun = 1}
    at_end = {ended = 1}
    peaks = {busiest = "cpus"}
    """
    records = [{"started_at": stamp(T0 + 600 * n), "seconds": 1500, "bytes": 30, "cpus": 2} for n in range(4)]
    job = Job.over(server, records, {})
    run(job, kinds)
    run(job, kinds, command="verify")
    report = occupancy("report", "-i", server.target(job.output), "--during=2026-03", "--format=json")
    (line,) = report.rows
    assert [line[name] for name in ("traffic", "begun", "ended", "busiest")] == pytest.approx([120, 4, 4, 6])

    id, row = min(job.stored().items())
    server.load(job.output, {id: row | {"busiest": 3.0}})
    assert list(run(job, kinds, command="verify", code=3).rows[0]["values"]) == ["busiest"]
    job.replace_source(records[:3])
    assert "removes 30 of traffic, 1 of begun, 1 of ended" in run(job, kinds, code=3).err
