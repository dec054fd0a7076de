"""A hold keeps what the source lost, and withholds nothing that it gained."""

import pytest

from tests.support.command import occupancy
from tests.support.cron import CPUS, DAY, HOUR, MIDNIGHT, Cron, jobcomp
from tests.support.glideins import figures
from tests.support.oracle import stamp

pytestmark = pytest.mark.compatibility

SESSIONS = """
start = "start"
end = "end"
interval = "1h"
group_by = ["user"]
[metrics]
cpus = "cpus"
[totals]
bytes = "bytes"
[at_end]
ended = 1
"""


def session(start, end, user="ann", **fields):
    times = {"start": stamp(MIDNIGHT + start), "end": stamp(MIDNIGHT + end)}
    return times | {"user": user, "cpus": 1.0, "bytes": 1000} | fields


def span(start, end, cpus, account="physics", status="finished"):
    times = {"start": stamp(MIDNIGHT + start), "end": stamp(MIDNIGHT + end)}
    return times | {"source": "slurm", "account": account, f"claimed.{status}.Cpus": cpus, CPUS: cpus}


@pytest.fixture
def sessions(server, tmp_path):
    (tmp_path / "sessions.toml").write_text(SESSIONS)
    return Cron(server, tmp_path / "sessions.toml")


@pytest.fixture
def cron(server):
    return Cron(server)


class TestAJobThatOutlivesTheRetention:
    def run_forty_days(self, cron, user):
        """A short job runs each day, and is kept for 31 days. The long one's document comes when it ends."""
        cron.add({day: jobcomp(day, day * DAY + HOUR, day * DAY + 3 * HOUR, user) for day in range(30)})
        cron.tick(30 * DAY)
        cron.add({day: jobcomp(day, day * DAY + HOUR, day * DAY + 3 * HOUR, user) for day in range(30, 40)})
        cron.remove(*range(9))
        cron.add({"long": jobcomp(99, 0, 40 * DAY, "long", 100)})
        cron.tick(40 * DAY + HOUR)

    def test_it_is_stored_whole_beside_another_users_expired_jobs(self, cron):
        self.run_forty_days(cron, "bob")
        assert (cron.hours(user="long"), cron.hours(user="bob")) == (96_000, 80)
        assert figures(cron.tick(40 * DAY + 2 * HOUR))["written"] == 0
        assert "short" not in cron.report()[1]

    def test_it_is_stored_whole_beside_its_own_groups_expired_jobs(self, cron):
        self.run_forty_days(cron, "long")
        assert cron.hours() == 96_080
        cron.tick(40 * DAY + 2 * HOUR, "--no-cache")
        assert cron.hours() == 96_080


class TestADeletedJob:
    @pytest.fixture
    def alarm(self, cron):
        old = jobcomp(1, 0, HOUR, "old")
        cron.add({"old": old, "test": jobcomp(2, 3 * DAY, 3 * DAY + 10 * HOUR, "tester")})
        cron.tick(3 * DAY + 11 * HOUR)
        cron.remove("test")
        cron.add({"big": jobcomp(3, 3 * DAY, 3 * DAY + 20 * HOUR, "bob", 100)})
        return cron.tick(3 * DAY + 21 * HOUR, code=3).err

    def test_another_users_hours_are_stored_and_the_alarm_names_only_the_loser(self, cron, alarm):
        assert (cron.hours(user="bob"), cron.hours(user="tester")) == (2000, 10)
        assert "user=tester" in alarm
        assert "bob" not in alarm

    def test_keep_ends_the_alarm_on_every_host_until_more_is_lost(self, cron, alarm, tmp_path):
        cron.follow(alarm, "--keep")
        cron.tick(4 * DAY)
        cron.tick(4 * DAY + HOUR, env={"OCCUPANCY_STATE_DIR": str(tmp_path)})
        assert (cron.hours(user="bob"), cron.hours(user="tester")) == (2000, 10)
        cron.run("verify")

        cron.add({"late": jobcomp(4, 3 * DAY + HOUR, 3 * DAY + 2 * HOUR, "tester", 7)})
        cron.tick(4 * DAY + 2 * HOUR)
        assert cron.hours(user="tester") == 17
        cron.remove("big")
        again = cron.tick(4 * DAY + 3 * HOUR, code=3).err
        assert "user=bob" in again
        assert "tester" not in again

    def test_force_removes_only_that_group(self, cron, alarm):
        cron.follow(alarm, "--force")
        assert (cron.hours(user="bob"), cron.hours(user="tester")) == (2000, 0)
        cron.tick(4 * DAY)

    def test_a_record_that_comes_back_counts_once(self, cron, alarm):
        cron.follow(alarm, "--keep")
        cron.add({"test": jobcomp(2, 3 * DAY, 3 * DAY + 10 * HOUR, "tester")})
        cron.tick(4 * DAY)
        assert cron.hours(user="tester") == 10
        cron.run("verify")


def test_a_gain_that_may_be_the_lost_records_is_withheld_and_reported(cron):
    jobs = {n: jobcomp(n, 3 * DAY + n, 3 * DAY + 2 * HOUR + n, "ann", 10) for n in range(3)}
    cron.add({"old": jobcomp(9, 0, HOUR, "old"), **jobs})
    cron.tick(4 * DAY)
    cron.remove(0)
    cron.add({n: jobs[n] | {"username": "bob"} for n in (1, 2)})
    alarm = cron.tick(4 * DAY + HOUR, code=3).err
    assert cron.hours() == 61
    assert "Not stored, since it may be counted there already: 40 resource-hours" in alarm
    assert "were withheld" in cron.report()[1]
    cron.follow(alarm, "--force")
    assert (cron.hours(user="ann"), cron.hours(user="bob")) == (0, 40)
    cron.tick(4 * DAY + 2 * HOUR)
    assert "were withheld" not in cron.report()[1]


def test_a_gain_that_a_loss_of_its_own_group_hides_stays_flagged_after_keep(cron):
    cron.add({"old": jobcomp(9, 0, HOUR, "old"), 1: jobcomp(1, 3 * DAY, 3 * DAY + 3000, cpus=6)})
    cron.tick(4 * DAY)
    cron.remove(1)
    cron.add({2: jobcomp(2, 3 * DAY + 600, 3 * DAY + 1200, cpus=6)})
    cron.follow(cron.tick(4 * DAY + HOUR, code=3).err, "--keep")
    cron.tick(4 * DAY + 2 * HOUR, "--no-cache")
    assert cron.hours(user="ann") == 5
    assert "were withheld" in cron.report()[1]


def test_a_span_stops_being_provisional_with_time(server):
    cron = Cron(server, "spans", after="2d")
    cron.add({"short": span(HOUR, 11 * HOUR, 100.0), "long": span(0, 25 * HOUR, 1.0)})
    cron.tick(26 * HOUR)
    cron.remove("short")
    cron.now = 32 * DAY
    assert "fewer records" in cron.run("summarize", "--after=40d", code=3).err
    assert cron.hours() == 1025


class TestSpansInIndicesByTheirStart:
    """The oldest span runs on and on, so the source's earliest start says nothing of its retention."""

    @pytest.fixture
    def cron(self, server):
        cron = Cron(server, "spans", after="6d")
        cron.add({"other": span(5 * DAY, 5 * DAY + HOUR, 1.0, "optics")})
        return cron

    def run_on(self, cron, now, account="optics"):
        cron.add({"oldest": span(0, now, 1.0, account, "running")})
        cron.tick(now)

    def test_a_long_span_expires_just_after_it_has_ended(self, cron):
        cron.add({"long": span(DAY, 10 * DAY, 2.0)})
        self.run_on(cron, 10 * DAY + HOUR)
        cron.remove("long")
        self.run_on(cron, 11 * DAY)
        assert cron.hours(account="physics") == 2 * 9 * 24

    def test_a_span_expires_as_another_of_its_group_settles(self, cron):
        cron.add({"long": span(DAY, 12 * DAY, 2.0), "short": span(5 * DAY, 7 * DAY, 10.0)})
        self.run_on(cron, 12 * DAY + HOUR)
        cron.remove("short")
        self.run_on(cron, 15 * DAY)
        cron.tick(15 * DAY, "--no-cache")
        assert cron.hours(account="physics") == 2 * 11 * 24 + 480

    def test_a_span_that_began_before_the_window_expires_beside_an_older_one(self, cron):
        cron.add({"long": span(DAY, 7 * DAY, 2.0)})
        self.run_on(cron, 10 * DAY, "physics")
        cron.remove("long")
        self.run_on(cron, 11 * DAY, "physics")
        self.run_on(cron, 11 * DAY + HOUR, "physics")
        assert cron.hours(account="physics") == 11 * 24 + 1 + 2 * 6 * 24

    def test_a_runaway_span_is_cut_to_before_the_window(self, cron):
        cron.add({"runaway": span(DAY, 10 * DAY, 2.0, status="running")})
        self.run_on(cron, 10 * DAY)
        cron.add({"runaway": span(DAY, DAY + HOUR, 2.0)})
        self.run_on(cron, 11 * DAY)
        assert cron.hours(account="physics") == 2


def test_indices_that_are_named_by_the_start_expire_with_no_alarm(server):
    cron = Cron(server, after="4d")
    for day in range(12):
        # A job's document comes when it ends, and goes into the index of the day on which it began.
        if (began := day - 3) >= 0:
            cron.add({began: jobcomp(began, began * DAY + HOUR, began * DAY + 61 * HOUR)}, label=began)
        if (expired := day - 6) >= 0:
            cron.drop(expired)
        if began >= 0:
            cron.tick(day * DAY + 600)
    assert cron.hours() == 9 * 60


def test_a_job_outlives_a_retention_that_goes_by_the_start(server):
    cron = Cron(server, after="4d")
    cron.add({n: jobcomp(n, DAY - HOUR, DAY + 10 * HOUR) for n in (10, 11)}, label="first day")
    cron.add({"next": jobcomp(2, DAY + HOUR, 3 * DAY), "later": jobcomp(3, 4 * DAY, 5 * DAY, "bob")})
    cron.add({"early": jobcomp(5, DAY, DAY + HOUR, "bob")})
    cron.tick(5 * DAY)
    cron.drop("first day")
    cron.tick(5 * DAY + HOUR)
    cron.add({"long": jobcomp(4, 0, 6 * DAY, "cy")}, label="first day")
    cron.tick(6 * DAY + HOUR)
    assert (cron.hours(user="ann"), cron.hours(user="cy")) == (2 * 11 + 47, 6 * 24)


def test_a_late_span_does_not_take_the_place_of_a_long_one_that_has_just_expired(server):
    cron, last = Cron(server, "spans", after="7d"), 10 * DAY
    cron.add({"long": span(0, last + HOUR, 5.0), "short": span(last + 1800, last + HOUR, 2.0)})
    cron.add({"other": span(4 * DAY, 4 * DAY + HOUR, 1.0, "optics")})
    cron.tick(last + 2 * HOUR)
    cron.remove("long")
    cron.add({"late": span(last + 1300, last + 1700, 6.0)})
    result = cron.tick(last + 2 * DAY, code=None)
    assert (result.code, cron.hours(account="physics")) == (3, 5 * 241 + 1)
    assert "were withheld" in cron.report()[1]


class TestIndicesThatRollOver:
    @pytest.fixture
    def cron(self, server):
        """The second index has a job that came two days late, and so outlasts two that ended after it."""
        cron = Cron(server)
        days = {"first": (1, 4, 5), "second": (3, *range(6, 16))}
        for label, own in days.items():
            cron.add({day: jobcomp(day, day * DAY, day * DAY + 2 * HOUR) for day in own}, label)
        cron.tick(16 * DAY)
        return cron

    def test_the_oldest_goes_with_no_alarm(self, cron):
        cron.drop("first")
        for tick in (1, 2):
            cron.tick(16 * DAY + tick * HOUR, "--no-cache")
        assert cron.hours() == 14 * 2

    def test_a_later_loss_is_still_an_alarm(self, cron):
        cron.drop("first")
        cron.remove(8, label="second")
        assert "held=3" in cron.tick(16 * DAY + HOUR, code=3).err

    def test_so_is_an_early_one_while_nothing_has_expired(self, cron):
        cron.remove(3, label="second")
        assert "held=3" in cron.tick(16 * DAY + HOUR, code=3).err


def test_an_end_is_restated_where_no_span_is_running(server):
    cron = Cron(server, "spans-accounting")
    cron.source, header = server.name("spans"), "JobID|User|State|Start|End|AllocTRES\n"
    for now, end in ((3 * DAY, "08:20"), (5 * DAY, "09:20")):
        job = f"{header}1|ann|COMPLETED|2026-01-01T06:00:00|2026-01-01T{end}:00|cpu=3\n"
        occupancy("collect", "slurm", "--file=-", "-o", server.target(cron.source), stdin=job)
        cron.tick(now)
    assert (cron.hours(), cron.total("ended.jobs")) == (10, 1)


def test_sessions_that_are_updated_in_place_or_late_under_a_drafted_profile(server, tmp_path):
    cron = Cron(server, tmp_path / "drafted.toml")
    known = {f"old{n}": session(n * 900, n * 900 + 3000, "ab"[n % 2], bytes=100 + n) for n in range(20)}
    cron.add(known)
    cron.now = 6 * HOUR
    cron.profile.write_text(cron.command("profile", "draft", "-i", cron.source).out)
    for now in range(6 * HOUR, 10 * HOUR, 1200):
        known["living"] = session(5 * HOUR + 7, now, "a", bytes=5000)
        known[now] = session(now - 3000, now - 1800, "a", bytes=10)
        cron.add(known)
        cron.tick(now + 60)
        stored = sum(value for row in cron.rows() for name, value in row.items() if name == "bytes")
        assert stored == pytest.approx(sum(record["bytes"] for record in known.values()))


@pytest.mark.parametrize("shift", [2 * HOUR, -2 * HOUR])
@pytest.mark.parametrize("neighbour", ["ann", "bob"])
def test_an_end_is_restated(cron, shift, neighbour):
    cron.add({1: jobcomp(1, 600, 5 * HOUR + 600, cpus=4), 2: jobcomp(2, 0, 9 * HOUR, neighbour)})
    cron.tick(DAY)
    cron.add({1: jobcomp(1, 600, 5 * HOUR + 600 + shift, cpus=4)})
    cron.tick(DAY + HOUR)
    assert (cron.hours(), cron.total("ended.runs")) == (9 + 4 * (5 + shift / HOUR), 2)


def test_one_command_removes_an_erased_user_and_the_tier_follows(cron):
    days, tier = range(25), cron.server.name("daily")
    cron.add({f"eve{day}": jobcomp(day, day * DAY + 2 * HOUR, day * DAY + 3 * HOUR, "eve") for day in days})
    cron.add({day: jobcomp(100 + day, day * DAY, day * DAY + 2 * HOUR + 60, cpus=60) for day in days})
    cron.tick(25 * DAY)
    cron.coarsen(tier)
    cron.remove(*(f"eve{day}" for day in days))
    cron.tick(25 * DAY + 600, code=3)
    cron.follow(cron.tick(25 * DAY + HOUR, code=3).err, "--force")
    cron.tick(25 * DAY + 2 * HOUR)
    cron.coarsen(tier)
    for index in (cron.output, tier):
        assert {row["user"] for row in cron.rows(index)} == {"ann"}
        assert cron.hours(index=index) == 25 * 121


def test_the_tier_follows_an_override_in_rows_that_also_count_a_running_span(server):
    cron, tier = Cron(server, "spans"), server.name("daily")
    cron.add({"running": span(0, 6 * DAY, 1.0, status="running"), "test": span(DAY, DAY + 2 * HOUR, 5.0)})
    cron.tick(6 * DAY)
    cron.coarsen(tier)
    cron.remove("test")
    cron.follow(cron.tick(6 * DAY + 600, code=3).err, "--force")
    cron.coarsen(tier)
    assert cron.hours(index=tier) == 6 * 24


def test_one_days_index_that_cuts_fractions_is_found_with_no_hint(sessions):
    sessions.add([session(0, HOUR, cpus=5.1)], label=0)
    sessions.add([session(DAY + n, DAY + HOUR + n, cpus=0.9 if n else 1) for n in range(7)], label=1)
    assert "as integers" in sessions.tick(2 * DAY, code=3).err
    assert "as integers" in sessions.run("doctor", code=3).out


def test_a_record_for_pruned_time_is_told_once_with_its_hours(cron):
    tier = cron.server.name("daily")
    cron.add({day: jobcomp(day, day * DAY, day * DAY + HOUR) for day in range(10)})
    cron.tick(10 * DAY)
    cron.coarsen(tier)
    cron.prune(tier, 5 * DAY)
    cron.tick(10 * DAY + HOUR)
    cron.add({"late": jobcomp(99, 2 * DAY, 2 * DAY + 3 * HOUR, cpus=50)})
    assert f"150 resource-hours of {CPUS} are not stored" in cron.tick(10 * DAY + 2 * HOUR, code=3).err
    cron.tick(10 * DAY + 3 * HOUR)
    assert "were withheld" in cron.report(index=f"{cron.output},{tier}")[1]


def test_each_cluster_of_one_index_is_watched_for_silence(cron):
    cron.add({1: jobcomp(1, 0, HOUR, cluster="east"), 2: jobcomp(2, 10 * DAY, 10 * DAY + HOUR)})
    now = 10 * DAY + 2 * HOUR
    cron.tick(now, "--max-silence=1d")
    alarm = cron.tick(now, "--max-silence=1d", "--silence-by=cluster", code=3).err
    assert "cluster=east is silent" in alarm
    assert "cluster=lab" not in alarm
    cron.tick(now, "--max-silence=1d", "--silence-by=cluster=lab")
    assert "has no records" in cron.tick(now, "--max-silence=1d", "--silence-by=cluster=west", code=3).err


class TestTheSameRecordTwice:
    JOBS = tuple(jobcomp(n, n * 600, n * 600 + HOUR, cpus=n + 1) for n in range(30))

    @pytest.mark.parametrize("label", [0, 1], ids=["in one index", "across a rollover"])
    def test_copies_under_new_ids_count_once(self, cron, label):
        cron.add(self.JOBS)
        cron.tick(DAY)
        cron.add({f"again{n}": job for n, job in enumerate(self.JOBS[:20])}, label)
        assert "20 documents repeat a record" in cron.tick(DAY + HOUR).err
        assert (cron.hours(), cron.total("ended.runs")) == (465, 30)
        cron.run("verify")
        assert "20 documents repeat" in cron.run("doctor").out

    def test_a_copy_under_the_same_id_may_open_the_next_index(self, cron):
        cron.add(self.JOBS)
        cron.add({29: self.JOBS[29]}, label=1)
        assert "Each record counts once" in cron.tick(DAY).err
        assert cron.hours() == 465

    def test_a_requeued_job_and_another_clusters_job_are_no_copies(self, cron):
        runs = [jobcomp(1, 0, HOUR, state="REQUEUED"), jobcomp(1, HOUR, 2 * HOUR)]
        cron.add([*runs, jobcomp(1, 0, HOUR, cluster="east")])
        assert "repeat" not in cron.tick(DAY).err
        assert cron.hours() == 3

    def test_too_many_copies_are_refused(self, cron):
        jobs = [jobcomp(n, n % 50, HOUR) for n in range(10_001)]
        cron.add([*jobs, *jobs])
        assert "occupancy collect records" in cron.tick(DAY, code=1).err

    def test_with_no_identity_verify_finds_every_repeated_id_and_doctor_vouches_for_no_more(self, sessions):
        records = [session(n * 60, n * 60 + HOUR) for n in range(200)]
        sessions.add(records[:100])
        sessions.add(dict(enumerate(records[100:], 100)), label=1)
        sessions.tick(DAY)
        lines = [line for line in sessions.run("doctor").out.splitlines() if "duplicates" in line]
        assert [line.split()[0] for line in lines] == ["unknown"]
        sessions.add({57: records[57]}, label=1)
        sessions.tick(DAY + HOUR, code=None)
        assert "57 in " in sessions.run("verify", code=3).err
