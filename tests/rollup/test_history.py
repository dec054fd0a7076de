"""Nothing is lost in silence, and no ordinary event needs a person. docs/history.md lists both kinds."""

import re
import shlex
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import occupancy, suggested_command
from tests.support.glideins import HOUR, MAPPING, T0, Job, figures, glidein, relabelled
from tests.support.oracle import stamp
from tests.support.proxy import always, assert_fired, first

pytestmark = pytest.mark.compatibility

DAY = 24 * HOUR
CLAIM = "occupancy.total.Cpus"
JOBS = """
start = "start"
end = "end"
group_by = ["user", "state"]
changing_keys = ["state"]
running = "2d"
[metrics]
cpus = "cpus"
"""
JOB_MAPPING = {
    **{name: {"type": "date"} for name in ("start", "end")},
    **{name: {"type": "keyword"} for name in ("user", "state", "queue")},
    **{name: {"type": "double"} for name in ("cpus", "gpus")},
}


def summarized(server, records, mapping=MAPPING, *flags, **window):
    job = Job.over(server, records, mapping, **window)
    job.run(*flags)
    return job


def batch_job(start, end, user="ann", **fields):
    times = {"start": stamp(start)} | ({"end": stamp(end)} if end else {})
    return {**times, "user": user, "state": "done", "queue": "main", "cpus": 4.0, "gpus": 1.0, **fields}


@pytest.fixture
def profile(tmp_path):
    def option(text=JOBS):
        (tmp_path / "jobs.toml").write_text(text)
        return f"--profile={tmp_path / 'jobs.toml'}"

    return option


def hours(job, metric="offered.Cpus"):
    return sum(row[metric] * row["interval"] for row in job.stored().values()) / HOUR


def untouched(job, *flags, code, **given):
    """The messages of a run that must leave every stored row as it is."""
    stored = job.stored()
    result = job.run(*flags, code=code, **given)
    assert job.stored() == stored
    return result.err


def never_lowered(job, *flags, code, **given):
    """The messages of a run that may add to the stored rows, and must take nothing from any."""
    stored = job.stored()
    messages = job.run(*flags, code=code, **given).err
    assert_not_lowered(job, stored)
    return messages


def assert_not_lowered(job, stored):
    rows = job.stored()
    assert all(rows[id]["offered.Cpus"] >= row["offered.Cpus"] for id, row in stored.items())


def moved_to(job, records, mapping=MAPPING):
    """The same name now leads to another index, as when an alias is moved. Returns the flag for that."""
    origin = f"--origin={job.source}"
    job.source, job.records = Job.over(job.server, records, mapping).source, records
    return origin


def this_hour():
    return int(time.time()) // HOUR * HOUR


def cron(job, *flags, after="3h", url=None, **expectations):
    indices = ["-i", f"{url or job.server.url}/{job.source}", "-o", job.output]
    window = [f"--after={after}", f"--interval={job.interval}s"]
    return occupancy("summarize", *indices, *window, *flags, **expectations)


class TestWhatNeedsNoPerson:
    def test_records_arrive_late_and_claims_rise_and_fall(self, server):
        rising, falling = glidein(T0, T0 + HOUR, **{CLAIM: 0.2}), glidein(T0, T0 + HOUR, "B", **{CLAIM: 0.9})
        job = summarized(server, [rising, falling])
        longer = {"LastHeardFrom": stamp(T0 + 2 * HOUR)}
        job.replace_source([rising | {CLAIM: 0.8}, falling | longer | {CLAIM: 0.0}, glidein(T0 + 5, T0 + 99)])
        job.run()
        job.assert_matches_oracle()

    def test_records_are_relabelled_while_claims_change_and_others_arrive(self, server):
        records = [glidein(T0 + n, T0 + HOUR, site, **{CLAIM: 0.5}) for n, site in enumerate("AABC")]
        del records[0]["country"]
        job = summarized(server, records)
        changed = [record | {CLAIM: 0.1} for record in relabelled(records, "A", "B")]
        job.replace_source([*changed, glidein(T0 + 9, T0 + 600, "C")])
        job.run()
        job.assert_matches_oracle()

    def test_a_running_job_gets_its_outcome_and_turns_out_shorter(self, server, profile):
        start = this_hour() - 25 * HOUR
        others = [batch_job(start - HOUR, start + 20 * HOUR, user) for user in ("ann", "bob")]
        window = {"after": start - HOUR, "before": this_hour() + HOUR, "interval": HOUR}
        running = batch_job(start, None, "cy", state="running")
        job = summarized(server, [*others, running], JOB_MAPPING, profile(), **window)
        assert hours(job, "cpus") >= 4 * (2 * 21 + 25)
        job.replace_source([*others, batch_job(start, start + HOUR, "cy")])
        job.run(profile())
        assert hours(job, "cpus") == 4 * (2 * 21 + 1)

    def test_a_runaway_slurm_job_is_cut_from_25_hours_to_one(self, server):
        header = "JobID|Cluster|Account|State|Start|End|Elapsed|NCPUS\n"
        other = "1|lab|chemistry|COMPLETED|2026-03-01T09:00:00|2026-03-02T12:00:00|1-03:00:00|2\n"
        job = Job(server, [], server.name("spans"), server.name("output"), T0 - HOUR, T0 + 27 * HOUR)
        for runaway, total in [
            ("2|lab|physics|RUNNING|2026-03-01T10:00:00|Unknown|1-01:00:00|4\n", 54 + 100),
            ("2|lab|physics|FAILED|2026-03-01T10:00:00|2026-03-01T11:00:00|01:00:00|4\n", 54 + 4),
        ]:
            text = header + other + runaway
            occupancy("collect", "slurm", "--file=-", "-o", server.target(job.source), stdin=text)
            job.run("--profile=spans")
            assert hours(job, "claimed.total.Cpus") == pytest.approx(total)

    def test_a_finished_record_is_restated_with_less(self, server):
        job = summarized(server, [glidein(T0, T0 + HOUR), glidein(T0 + 1, T0 + HOUR)])
        job.replace_source([job.records[0] | {"TotalCpus": 1.0}, job.records[1]])
        job.run()
        job.assert_matches_oracle()

    def test_a_profile_gains_a_metric_and_a_key(self, server, profile):
        records = [batch_job(T0, T0 + HOUR), batch_job(T0 + 1, T0 + HOUR + 1, queue="fast")]
        job = summarized(server, records, JOB_MAPPING, profile())
        job.run(profile(JOBS.replace('"state"]\nchanging', '"state", "queue"]\nchanging') + 'gpus = "gpus"'))
        assert {row["queue"] for row in job.stored().values()} == {"main", "fast"}
        assert (hours(job, "cpus"), hours(job, "gpus")) == pytest.approx((8, 2))

    def test_the_same_records_are_served_from_another_address(self, server, proxy):
        job = summarized(server, [glidein(T0, T0 + HOUR)])
        assert figures(job.run(url=proxy.url))["written"] == 0

    def test_retention_before_the_window_is_no_event(self, server):
        job = summarized(server, [glidein(T0 + HOUR, T0 + 3 * HOUR), glidein(T0, T0 + 600, "old")])
        job.replace_source(job.records[:1])
        job.after = T0 + 1200
        untouched(job, code=0)


class TestWhatIsHeldOrRefused:
    @pytest.mark.parametrize("cpus", [1.0, 5000.0], ids=["small", "large"])
    @pytest.mark.parametrize("arrivals", [2, 5])
    def test_one_group_expires_while_another_gains_as_many_or_more(self, server, arrivals, cpus):
        job = summarized(server, [glidein(T0 + n, T0 + HOUR + n, "big", TotalCpus=1000.0) for n in range(2)])
        job.replace_source(
            [glidein(T0 + 9 + n, T0 + HOUR + n, "new", TotalCpus=cpus) for n in range(arrivals)]
        )
        messages = never_lowered(job, code=3)
        assert hours(job) == pytest.approx(2000 + arrivals * cpus * (1 - 9 / HOUR))
        assert "removes 2,000 resource-hours of offered.Cpus" in messages
        occupancy(*suggested_command(messages))
        job.assert_matches_oracle()

    def test_a_groups_records_are_replaced_by_as_many_smaller_ones(self, server):
        job = summarized(server, [glidein(T0, T0 + 600, TotalCpus=1000.0)])
        job.replace_source([glidein(T0 + 1, T0 + 600)])
        messages = never_lowered(job, code=3)
        assert "held" in messages
        occupancy(*suggested_command(messages))
        job.assert_matches_oracle()

    def test_one_groups_index_is_closed_while_another_gains(self, server):
        edge = this_hour() - 2 * HOUR
        old, new = (Job.over(server, [glidein(edge - HOUR - n, edge + 600, "AB"[n])]) for n in (0, 1))
        job = Job(server, [], server.pattern("source"), server.name("output"), edge - 2 * HOUR)
        job.before = edge + HOUR
        job.run()
        server.call("POST", f"/{old.source}/_close")
        new.replace_source([*new.records, glidein(edge - HOUR + 1, edge + 600, "B")])
        stored = job.stored()
        assert "fewer records" in cron(job, code=3).err
        assert_not_lowered(job, stored)

    def test_another_pools_index_of_the_same_name(self, server):
        job = summarized(server, [glidein(T0, T0 + HOUR, site) for site in "AB"])
        origin = moved_to(job, [glidein(T0 + 7, T0 + HOUR, site, TotalCpus=64.0) for site in "XYZ"])
        assert "held" in never_lowered(job, origin, code=3)

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ('cpus = "cpus"', 'cores = "cpus"', "have cpus, which this profile lacks"),
            ('cpus = "cpus"', 'cpus = "gpus"', "another definition of cpus"),
            ("[metrics]", "[totals]", "another definition"),
            ('"user", "state"', '"state"', "have user, which this profile lacks"),
            ('start = "start"', 'start = ["end", "start"]', "another definition of the lifetime"),
        ],
    )
    def test_an_edit_that_drops_or_redefines(self, server, profile, old, new, message):
        job = summarized(server, [batch_job(T0, T0 + 600)], JOB_MAPPING, profile())
        edited = profile(JOBS.replace(old, new))
        assert message in untouched(job, edited, "--force", "--allow-empty", code=1)
        job.run(edited, "--redefine")
        job.run(edited, command="verify")

    def test_another_profile_and_the_hours_at_stake(self, server, profile):
        job = summarized(server, [glidein(T0, T0 + 3 * HOUR, TotalCpus=100.0) | batch_job(T0, T0 + 60)])
        assert "300 resource-hours of offered.Cpus" in untouched(job, profile(), code=1)

    @pytest.mark.parametrize("field", ["TotalCpus", CLAIM, "site"])
    def test_a_field_is_gone_or_misspelt(self, server, field):
        records = [glidein(T0 + n, T0 + HOUR, site, **{CLAIM: 0.5}) for n, site in enumerate("AB")]
        job = summarized(server, records)
        poor = [{name + "x" * (name == field): value for name, value in r.items()} for r in records]
        origin = moved_to(job, poor, {name: kind for name, kind in MAPPING.items() if name != field})
        messages = untouched(job, origin, "--force", "--allow-empty", code=3)
        assert "lack an amount or a key" in messages
        occupancy(*suggested_command(messages))
        job.assert_matches_oracle()

    def test_a_fraction_is_now_mapped_as_an_integer(self, server):
        job = summarized(
            server, [glidein(T0, T0 + HOUR, **{CLAIM: 0.9}), glidein(T0, T0 + HOUR, **{CLAIM: 1})]
        )
        origin = moved_to(job, job.records, MAPPING | {CLAIM: {"type": "long"}})
        messages = untouched(job, origin, "--force", code=3)
        assert "removes 3.6 resource-hours of claimed.total.Cpus" in messages
        occupancy(*suggested_command(messages), code=3)
        assert hours(job, "claimed.total.Cpus") == pytest.approx(4)

    @pytest.mark.parametrize("interval", [DAY, 30 * DAY])
    def test_records_expire_inside_a_bin_that_is_open(self, server, interval):
        edge = int(time.time()) // interval * interval
        records = [glidein(edge - 60, edge + 1), glidein(edge - 50, edge + 1)]
        job = summarized(server, records, after=edge, before=edge + interval, interval=interval)
        assert [row["complete"] for row in job.stored().values()] == [False]
        job.replace_source(records[:1])
        assert "fewer records" in untouched(job, code=3)

    def test_a_pattern_takes_in_a_copy_of_an_index(self, server):
        job = Job.over(server, [glidein(T0 + n, T0 + HOUR) for n in range(30)], {})
        original, job.source = job.source, job.source + "*"
        job.run()
        server.load(server.name_as(f"{original}-shrunk"), job.records)
        assert "the same records twice" in untouched(job, code=1)
        server.call("DELETE", f"/{original}")
        assert figures(job.run())["written"] == 0

    def test_a_pattern_hides_a_closed_index_from_a_backfill(self, server):
        job = Job.over(server, [glidein(T0, T0 + HOUR)])
        closed = server.load(server.name_as(f"{job.source}-old"), [glidein(T0 + 1, T0 + HOUR)])
        server.call("POST", f"/{closed}/_close")
        job.source += "*"
        messages = untouched(job, code=1)
        assert f"{closed}, which is closed" in messages
        job.run(*shlex.split(re.search(" pass (.*)", messages)[1]))
        job.assert_matches_oracle()

    def test_frozen_indices_are_asked_for(self, server, proxy):
        Job.over(server, [glidein(T0, T0 + HOUR)]).run(url=proxy.url)
        searches = [request.path for request in proxy.requests if "/_search?" in request.path]
        assert searches
        assert all("ignore_throttled=false" in path for path in searches)

    @pytest.mark.parametrize(
        ("mapping", "fields", "message"),
        [
            (
                {"occupancy": {"type": "nested"}},
                {"occupancy": {"total": {"Cpus": 0.5}}},
                'inside "occupancy"',
            ),
            ({"site": {"type": "nested"}}, {"site": {"name": "A"}}, '"site"'),
            ({}, {"site": {"name": "A"}}, 'cannot be grouped by "site"'),
            ({}, {"TotalCpus": {"value": 4.0}}, 'no numeric field "TotalCpus"'),
        ],
    )
    def test_a_field_is_nested_or_an_object_in_one_index(self, server, mapping, fields, message):
        job = Job.over(server, [glidein(T0, T0 + HOUR)], {})
        job.source += "," + Job.over(server, [glidein(T0 + 1, T0 + HOUR) | fields], mapping).source
        assert message in untouched(job, code=1)
        assert message in job.run(command="doctor", code=3).out

    def test_a_change_of_interval_over_a_source_that_has_partly_expired(self, server):
        big = glidein(T0, T0 + 2 * HOUR, TotalCpus=1000.0)
        job = summarized(server, [glidein(T0, T0 + 2 * HOUR), big])
        job.replace_source(job.records[:1])
        job.interval = HOUR
        messages = untouched(job, "--force", "--allow-empty", code=3)
        assert "removes 2,000 resource-hours of offered.Cpus" in messages
        occupancy(*suggested_command(messages))
        job.assert_matches_oracle()

    def test_a_filter_on_an_unknown_field_and_a_list_of_amounts_draw_warnings(self, server):
        job = Job.over(server, [glidein(T0, T0 + 60, TotalCpus=[1.0, 2.0])])
        messages = job.run("--filter=NOT sight:test").err
        assert 'the filter names "sight"' in messages
        assert 'several values of "TotalCpus"' in messages


class TestTheStatusTellsTheTruth:
    @pytest.fixture
    def outage(self, server):
        """The last run was nine hours ago."""
        edge = this_hour()
        life = glidein(edge - 12 * HOUR, edge - HOUR)
        job = summarized(server, [life], after=edge - 12 * HOUR, before=edge - 9 * HOUR)
        job.before = edge
        return job

    def test_a_catch_up_that_loses_an_early_batch_is_finished_by_the_next_run(self, outage, proxy):
        def lose_the_first_half(request):
            early = set(range(len(request.bulk_actions()) // 2))
            return request.forward_except(early, 400, "mapper_parsing_exception")

        proxy.rule = first(
            1, lambda request: b"offered.Cpus" in request.body and request.is_bulk, lose_the_first_half
        )
        cron(outage, "--catch-up", after="30m", url=proxy.url, code=1)
        assert_fired(proxy.rule)
        assert "leaves a hole" in cron(outage, after="30m", code=3).err
        cron(outage, "--catch-up", after="30m")
        outage.assert_matches_oracle()
        cron(outage, after="30m")

    def test_a_row_in_the_future_does_not_hide_a_hole(self, server, outage):
        row = next(iter(outage.stored().values()))
        server.load(outage.output, {"future": row | {"timestamp": stamp(this_hour() + 400 * DAY)}})
        assert "leaves a hole" in cron(outage, code=3).err

    def test_a_catch_up_past_the_retention_names_the_doubtful_bins(self, server):
        edge = this_hour()
        expired = glidein(edge - 12 * HOUR, edge - 7 * HOUR, TotalCpus=1000.0)
        records = [
            glidein(edge - 12 * HOUR, edge - 5 * HOUR, TotalCpus=1.0),
            glidein(edge - HOUR, edge),
            expired,
        ]
        job = summarized(server, records, after=edge - 12 * HOUR, before=edge - 9 * HOUR)
        job.replace_source(records[:2])
        assert "possibly incomplete" in cron(job, "--catch-up", code=3).err
        complete = {row["timestamp"]: row["complete"] for row in job.stored().values()}
        assert [complete[stamp(edge - back * HOUR)] for back in (10, 8, 1)] == [True, False, True]
        cron(job, "--catch-up")

    @pytest.mark.parametrize(("old", "new"), [(HOUR, 1200), (1200, HOUR), (1800, 1200)])
    def test_a_forced_interval_conserves_hours_where_a_bin_begins_empty(self, server, old, new):
        job = summarized(server, [glidein(T0 + 1500, T0 + 3000), glidein(T0 + 6000, T0 + 7000)], interval=old)
        before, job.interval = hours(job), new
        job.run("--force", "--chunk-bins=1")
        job.assert_matches_oracle()
        assert hours(job) == pytest.approx(before)

    def test_a_half_done_bin_is_named_by_report_and_doctor(self, server, proxy):
        job = summarized(server, [glidein(T0, T0 + 600)])
        job.replace_source(relabelled(job.records, "A", "B"))
        refuse = lambda request: request.forward_except({0}, 400, "refused")  # noqa: E731
        proxy.rule = always(lambda request: b'{"delete"' in request.body, refuse)
        job.run(url=proxy.url, code=1)
        assert len(job.stored()) == 2
        report = occupancy("report", "-i", server.target(job.output), "--during=2026-03")
        assert "may count twice" in report.err
        findings = job.run(command="doctor", code=3).out
        assert "counted twice" in findings
        occupancy(*suggested_command(findings))
        job.assert_matches_oracle()

    def test_a_group_keeps_its_row_until_its_copy_under_a_new_id_is_stored(self, server, proxy):
        job = summarized(server, [glidein(T0, T0 + 600, country="CH")])
        job.replace_source([*job.records, glidein(T0 + 1, T0 + 600, country="DE")])

        def refuse_the_copy(request):
            places = {n for n, action in enumerate(request.bulk_actions()) if b"~" in action}
            return request.forward_except(places, 429, "es_rejected_execution_exception")

        proxy.rule = always(lambda request: request.is_bulk and b"~" in request.body, refuse_the_copy)
        job.run("--retry-for=0s", url=proxy.url, code=1)
        assert_fired(proxy.rule)
        assert [row["country"] for row in job.stored().values()] == ["CH"]
        job.run()
        job.assert_matches_oracle()

    def test_a_dead_feeder_is_an_alarm_and_a_metric(self, server, tmp_path):
        last = this_hour() - 3 * DAY
        job, path = Job.over(server, [glidein(last - 60, last)]), tmp_path / "run.prom"
        cron(job)
        assert "the source is silent" in cron(job, "--max-silence=2h", "--metrics-file", path, code=3).err
        assert metrics(path)["occupancy_newest_record_timestamp_seconds"] == last
        job.replace_source([*job.records, glidein(this_hour() - 60, this_hour())])
        cron(job, "--max-silence=2h")

    @pytest.mark.parametrize("flag", ["--profile=missing.toml", "--token-file=missing"])
    def test_a_run_that_fails_before_it_starts_writes_its_metrics(self, server, tmp_path, flag):
        job, path = Job.over(server, [glidein(T0, T0 + 60)]), tmp_path / "run.prom"
        job.run("--metrics-file", path)
        success = metrics(path)["occupancy_last_success_timestamp_seconds"]
        job.run(flag, "--metrics-file", path, code=2)
        assert metrics(path)["occupancy_last_run_exit_code"] == 2
        assert metrics(path)["occupancy_last_success_timestamp_seconds"] == success


class TestJobsThatArriveWhenTheyEnd:
    @pytest.fixture
    def job(self, server, profile):
        """Ten days of short jobs are stored, and now one arrives that ran throughout."""
        edge = this_hour()
        short = [batch_job(edge - day * DAY - HOUR, edge - day * DAY - 1800, "bob") for day in range(11)]
        window = {"after": edge - 11 * DAY, "before": edge, "interval": HOUR}
        job = summarized(server, short, JOB_MAPPING, profile(), **window)
        job.replace_source([*short, batch_job(edge - 10 * DAY, edge, cpus=100.0)])
        return job

    def test_catch_up_reaches_back_to_their_start(self, job, profile):
        cron(job, profile(), "--catch-up", after="2d")
        assert hours(job, "cpus") == pytest.approx(11 * 2 + 100 * 240)

    @pytest.mark.parametrize("flags", [[], ["--force", "--allow-empty"]])
    def test_bins_out_there_that_retention_thinned_are_added_to_without_an_alarm(
        self, server, job, profile, flags
    ):
        server.remove(job.source, range(6, 11))
        assert figures(cron(job, profile(), "--catch-up", *flags, after="2d"))["held"] == 0
        assert hours(job, "cpus") == pytest.approx(11 * 2 + 100 * 240)


def metrics(path):
    return {
        family.name: family.samples[0].value for family in text_string_to_metric_families(path.read_text())
    }
