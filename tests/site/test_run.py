"""`occupancy run` and `occupancy init`, over saved jobs and a replayed Slurm."""

import json
import time
import tomllib

import pytest
from prometheus_client.parser import text_string_to_metric_families

import occupancy as library
from etl.cli.lock import job_lock
from tests.sources.htcondor.support import CAPTURES
from tests.sources.slurm.support import DAY, HOUR, Replay, event, job
from tests.support.command import occupancy
from tests.support.manual import DOCS
from tests.support.oracle import stamp

TODAY = int(time.time()) // DAY * DAY


class Site:
    """Slurm's saved jobs, hourly and daily, of which what is over five days old is pruned."""

    def __init__(self, server, folder):
        self.server, self.folder, self.path = server, folder, folder / "site.toml"
        self.spans, self.usage, self.daily = map(server.name, ("spans", "usage", "daily"))
        self.text = f"""\
address = "{server.url}"
metrics_file = "site.prom"

[[collect]]
kind = "slurm"
file = "jobs-*.txt"
output_index = "{self.spans}"

[summaries.usage]
profile = "spans-accounting"
input_index = "{self.spans}"
output_index = "{self.usage}"
after = "10d"
tiers = [{{ output_index = "{self.daily}", prune_before = "5d" }}]

[report]
rates = "rates.csv"
"""
        self.path.write_text(self.text)
        (folder / "rates.csv").write_text("resource,rate\nCpus,0.5\n")
        self.save_job(1, days_ago=8, cpus=4)
        self.save_job(2, days_ago=3, cpus=2)

    def save_job(self, id, days_ago, cpus):
        row = job(id, TODAY - days_ago * DAY, 2 * HOUR, cpus=cpus)
        (self.folder / f"jobs-{id}.txt").write_text(f"{'|'.join(row)}\n{'|'.join(map(str, row.values()))}\n")

    def run(self, *flags, **expected):
        return occupancy("run", "--config", self.path, *flags, **expected)

    def states(self):
        return [step.state for step in library.run(self.path)]

    def hours(self, index, length):
        return sum(row["claimed.total.Cpus"] for row in self.server.documents(index).values()) * length

    def metric(self, name):
        families = text_string_to_metric_families((self.folder / "site.prom").read_text())
        (family,) = (family for family in families if family.name == f"occupancy_{name}")
        return {one.labels.get("step", "run").split()[0]: one.value for one in family.samples}


@pytest.fixture
def site(server, tmp_path):
    return Site(server, tmp_path)


def test_one_line_keeps_a_site_and_the_other_commands_know_it(site, server):
    plan = site.run("--plan").rows
    assert [line["action"] for line in plan] == ["collect", "follow", "follow", "follow"]
    assert not server.exists(site.spans)
    assert not (site.folder / "site.prom").exists()

    assert site.run("-q").err == ""
    assert (site.hours(site.usage, 1), site.hours(site.daily, 24)) == pytest.approx((4, 12))
    assert site.metric("last_run_exit_code") == dict.fromkeys(
        ("run", "collect", "summarize", "coarsen", "prune"), 0
    )
    pruned_at = site.metric("last_success_timestamp_seconds")["prune"]

    versions = [server.versions(index) for index in (site.spans, site.usage, site.daily)]
    assert "not_due=2" in site.run().err
    assert [server.versions(index) for index in (site.spans, site.usage, site.daily)] == versions
    assert site.metric("last_success_timestamp_seconds")["prune"] == pruned_at

    env = {"OCCUPANCY_CONFIG": str(site.path)}
    (line,) = occupancy("report", "--after=20d", "--format=json", env=env).rows
    assert (line["claimed.total.Cpus"], line["cost"]) == pytest.approx((12, 6))
    (line,) = occupancy("report", "--after=20d", "--format=json", "-i", site.usage, env=env).rows
    assert line["cost"] == pytest.approx(2)
    assert "differences=0" in occupancy("verify", "--summaries=usage", env=env).err
    assert site.spans in occupancy("doctor", "--config", site.path).err
    assert site.usage in json.dumps(json.loads(occupancy("dashboard", env=env).out))
    assert "Give --config too" in occupancy("report", "-a", server.url, "--summaries=usage", code=2).err


def test_a_sheet_of_the_file_that_does_not_fit_a_question_is_left_out(site):
    (site.folder / "grants.csv").write_text("account,resource,allocation\nphysics,cost,100\n")
    site.path.write_text(f'{site.text}allocations = "grants.csv"\n')
    site.run()

    def line(*flags):
        return occupancy("report", "--config", site.path, "--after=20d", "--format=json", *flags).rows[0]

    assert line("--by=account")["remaining.cost"] == pytest.approx(94)
    assert (line("--by=user")["cost"], line("--allocations=")["cost"]) == pytest.approx((6, 6))
    assert "cost" not in line("--period=hour-of-week")
    assert "cost" not in line("--rates=")
    typed = ("--after=20d", "--by=user", "--allocations", site.folder / "grants.csv")
    assert "allocates by account" in occupancy("report", "--config", site.path, *typed, code=2).err


def test_a_tier_follows_a_late_job_at_once_and_new_settings_too(site, server):
    assert site.states() == ["done"] * 4
    site.save_job(3, days_ago=4, cpus=10)
    assert site.states() == ["done", "done", "done", "not due"]
    assert site.hours(site.daily, 24) == pytest.approx(32)
    site.path.write_text(site.text.replace('"5d"', '"3d"'))
    assert site.states() == ["done"] * 4
    assert (site.hours(site.usage, 1), site.hours(site.daily, 24)) == pytest.approx((4, 32))


def test_a_job_that_comes_later_than_the_window_is_summarized(site):
    site.path.write_text(site.text.replace('"5d"', '"60d"'))
    site.save_job(3, days_ago=40, cpus=1)
    site.run("--after=45d")
    site.save_job(4, days_ago=20, cpus=10)
    site.save_job(5, days_ago=55, cpus=100)
    assert site.run("-q").err == ""
    # The site's past begins where it was first summarized.
    assert (site.hours(site.usage, 1), site.hours(site.daily, 24)) == pytest.approx((34, 34))


def test_after_a_failure_the_daily_work_is_due_again(site):
    site.run()
    site.path.write_text(site.text.replace("jobs-*", "gone-*"))
    site.run(code=1)
    site.path.write_text(site.text)
    assert site.states() == ["done"] * 4


def test_a_failure_stops_only_what_depends_on_it(site, server):
    others, rows = server.name("others"), server.name("rows")
    site.path.write_text(
        f"""{site.text}
[[collect]]
kind = "htcondor"
file = "{CAPTURES / "history.json"}"
output_index = "{others}"

[summaries.pool]
profile = "spans"
input_index = "{others}"
output_index = "{rows}"
after = 2026-12-25
before = 2026-12-26
"""
    )
    for path in site.folder.glob("jobs-*"):
        path.unlink()
    result = site.run(code=1)
    assert "summarize usage is skipped, because it needs collect slurm." in result.err
    assert server.documents(rows)
    assert site.metric("last_run_exit_code")["run"] == site.metric("last_run_exit_code")["prune"] == 1

    # One scheduler's failure does not hold up the other's hours in the same index.
    site.path.write_text(site.path.read_text().replace(site.spans, others))
    with pytest.raises(library.OccupancyError, match=r"collect slurm: .*jobs-") as failed:
        library.run(site.path)
    assert [step.name for step in failed.value.steps if step.has_failed] == ["collect slurm"]


def test_held_bins_need_a_person_on_every_run(site, server):
    site.run()
    (site.folder / "jobs-2.txt").unlink()
    server.remove(site.spans, [id for id, span in server.documents(site.spans).items() if span["job"] == "2"])
    assert "occupancy summarize" in site.run("-q", code=3).err
    assert site.metric("last_run_held")["summarize"] == 3
    with pytest.raises(library.NeedsAttentionError) as held:
        library.run(site.path)
    assert held.value.summary.held == 3
    assert site.hours(site.daily, 24) == pytest.approx(12)


def test_a_mistake_is_refused_before_anything_runs(site, server):
    site.path.write_text(site.text.replace('"5d"', '"five"'))
    assert "is wrong on line 14" in site.run(code=2).err
    assert not server.exists(site.spans)
    assert site.metric("last_run_exit_code") == {"run": 2}


def test_one_lock_and_one_deadline(site, tmp_path):
    with job_lock(str(site.path), "", ""):
        assert "already running" in site.run(code=75).err
    slurm = Replay(tmp_path / "bin")
    slurm.replace("sacctmgr", "import time; time.sleep(3)")
    site.path.write_text(site.text.replace('file = "jobs-*.txt"', ""))
    result = site.run("--deadline=1s", code=1, env=slurm.env)
    assert "deadline of 1s has passed" in result.err
    assert set(site.metric("last_run_exit_code").values()) == {1}


def test_init_prints_a_file_that_runs_as_it_is(server, tmp_path):
    prefix = f"{server.name('site')}-"
    for name in ("spans", "usage", "jobs_usage"):
        server.name_as(prefix + name)
    started = TODAY - DAY
    document = json.loads((DOCS.parent / "tests/manual/captures/jobcomp.json").read_text())
    for month in ("2026.01", "2026.02"):
        times = {"jobid": int(month[-1]), "@start": stamp(started), "@end": stamp(started + HOUR)}
        server.load(server.name_as(f"{prefix}jobs-{month}"), [document | times])
    slurm = Replay(tmp_path / "bin")
    slurm.set(sacct=[job(1, started, HOUR, cpus=3)], events=[event(started - DAY)])
    env = slurm.env | {"TZ": "Europe/Berlin", "CONDOR_CONFIG": "ONLY_ENV"}

    printed = occupancy("init", "-a", server.url, "--prefix", prefix, env=env).out
    settings = tomllib.loads(printed)
    assert (settings["timezone"], [one["kind"] for one in settings["collect"]]) == (
        "Europe/Berlin",
        ["slurm"],
    )
    assert settings["summaries"]["jobs_usage"]["input_index"] == f"{prefix}jobs-*"
    assert not server.exists(f"{prefix}spans")

    (path := tmp_path / "site.toml").write_text(printed.replace("\nmetrics_file", "\n# metrics_file"))
    occupancy("run", "--config", path, env=env)
    for name, hours in (("usage", 3), ("jobs_usage", 4)):
        (line,) = occupancy("report", "--config", path, "--summaries", name, "--format=json").rows
        assert line["claimed.total.Cpus"] == pytest.approx(hours)
    path.write_text(path.read_text().replace("# tiers", "tiers"))
    occupancy("run", "--config", path, "--plan", env=env)
    (line,) = occupancy("report", "--config", path, "--format=json").rows
    assert line["claimed.total.Cpus"] == pytest.approx(3), "a tier that is not made yet is no error"


def test_init_leaves_out_secrets_and_a_scheduler_that_does_not_answer(server, tmp_path):
    slurm = Replay(tmp_path / "bin")
    slurm.replace("sacctmgr", "raise SystemExit('Problem talking to the database')")
    env = slurm.env | {"OCCUPANCY_API_KEY": "czNjcmV0OmtleQ==", "CONDOR_CONFIG": "ONLY_ENV"}
    result = occupancy("init", "-a", server.url, "--prefix", server.name("nothing"), env=env)
    assert "czNjcmV0" not in result.out + result.err
    assert "Check that slurmdbd is running" in result.err
    assert "no records of a known kind" in result.err
    assert not tomllib.loads(result.out).keys() & {"collect", "summaries", "api_key"}


def test_records_of_any_kind_are_collected_by_a_profile_beside_the_file(server, tmp_path):
    records, rows = server.name("trips"), server.name("rows")
    server.name_as(f"{records}_notes")
    (tmp_path / "trips.csv").write_text(f"began,ended\n{stamp(TODAY - DAY)},{stamp(TODAY - DAY + 5400)}\n")
    (tmp_path / "trips.toml").write_text(
        f'input = "{records}"\noutput = "{rows}"\ngroup_by = []\nmetrics.trips = 1\n'
        'collect = { start = "began", end = "ended", timezone = "UTC" }'
    )
    (path := tmp_path / "site.toml").write_text(
        'collect = [{ kind = "records", profile = "trips.toml", file = "trips.csv" }]\n'
        'summaries.trips.profile = "trips.toml"'
    )
    collected, summarized = library.run(path, address=server.url, after="5d")
    assert (collected.output, collected.figures["written"], summarized.state) == (records, 1, "done")
    (line,) = occupancy(
        "report", "--config", path, "--format=json", env={"OCCUPANCY_ADDRESS": server.url}
    ).rows
    assert line["trips"] == pytest.approx(1.5)
