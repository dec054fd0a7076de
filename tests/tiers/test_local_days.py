"""Tiers whose bins are the days of a zone, against the records themselves."""

import random
import statistics
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from tests.report.rows import cpus, steady, store
from tests.support import oracle
from tests.support.cron import CPUS, DAY, HOUR, MIDNIGHT, Cron, jobcomp
from tests.support.manual import Page

CHICAGO, SYDNEY = "America/Chicago", "Australia/Sydney"


def midnight(day, zone):
    """In seconds from MIDNIGHT."""
    return int(datetime.combine(day, time(), ZoneInfo(zone)).timestamp()) - MIDNIGHT


class Site:
    """Jobs run through eight days from `first`, and are summarized by the hour."""

    def __init__(self, server, first, zone, *flags):
        self.zone, self.days = zone, [first + timedelta(number) for number in range(9)]
        self.edges = [midnight(day, zone) for day in self.days]
        self.cron, self.daily = Cron(server, "jobcomp-accounting"), server.name("daily")
        chance, self.lives, documents = random.Random(25), [], {}
        for number in range(60):
            start = chance.choice(
                [chance.randrange(self.edges[0], self.edges[-2]), chance.choice(self.edges[:-1])]
            )
            end, size, wait = (
                start + chance.randrange(60, 20 * HOUR),
                chance.randrange(1, 9),
                chance.randrange(9000),
            )
            user = chance.choice(["ann", "bob"])
            documents[str(number)] = jobcomp(number, start, end, user, size, **{"@queue_wait": wait})
            self.lives.append(oracle.Life(start, end, (user,), {CPUS: size, "wait_seconds": wait}))
        self.cron.add(documents)
        self.cron.tick(self.edges[-1] + 5 * DAY, *flags)

    def hours(self, after, before):
        overlaps = ((min(life.end, before) - max(life.start, after), life) for life in self.lives)
        return float(sum(Fraction(life.amounts[CPUS] * max(0, seconds), HOUR) for seconds, life in overlaps))

    def report(self, *flags, indices=None, **expectations):
        index = ",".join(indices or [self.cron.output, self.daily])
        edges = {"after": self.edges[0], "before": self.edges[-1]}
        zone = [f"--timezone={self.zone}", f"--after={self.days[0]}", f"--before={self.days[-1]}"]
        return self.cron.report(*zone, *flags, index=index, **edges, **expectations)

    def assert_days_are_exact(self, indices=None):
        lines, warnings = self.report("--period=day", "--fill", indices=indices)
        expected = [self.hours(*day) for day in pairwise(self.edges)]
        assert [line[CPUS] for line in lines] == pytest.approx(expected, rel=1e-12)
        assert not any(line["estimated"] for line in lines)
        assert "Nothing is recorded" not in warnings


@pytest.mark.compatibility
@pytest.mark.parametrize(
    ("zone", "first", "odd_day", "flags"),
    [
        (CHICAGO, date(2026, 3, 4), 23, []),
        (CHICAGO, date(2026, 10, 28), 25, []),
        ("Australia/Lord_Howe", date(2026, 4, 1), 24.5, ["--interval=30m"]),
    ],
)
def test_local_days_are_exact_before_and_after_a_prune(server, zone, first, odd_day, flags):
    site = Site(server, first, zone, *flags)
    cron = site.cron
    assert odd_day * HOUR in [end - start for start, end in pairwise(site.edges)]
    cron.coarsen(site.daily, "--timezone", zone)
    rows = [row for row in cron.rows(site.daily) if "timestamp" in row]
    assert {row["timestamp"] for row in rows} <= {oracle.stamp(MIDNIGHT + edge) for edge in site.edges}
    assert {(row["interval"], row["_timezone"]) for row in rows} == {(DAY, zone)}
    assert "written=0" in cron.coarsen(site.daily).err
    site.assert_days_are_exact([site.daily])
    site.assert_days_are_exact()
    cron.command("prune", "-i", cron.output, "--kept-in", site.daily, f"--before={site.days[6]}")
    assert min(row["timestamp"] for row in cron.rows()) == oracle.stamp(MIDNIGHT + site.edges[6])
    cron.tick(cron.now + HOUR, *flags)
    assert "written=0" in cron.coarsen(site.daily).err
    site.assert_days_are_exact()


def test_the_levels_of_local_days_are_over_their_true_lengths(server):
    site = Site(server, date(2026, 10, 28), CHICAGO)
    site.cron.coarsen(site.daily, "--timezone", CHICAGO)
    site.cron.prune(site.daily, site.edges[6])
    means = [site.hours(start, end) * HOUR / (end - start) for start, end in pairwise(site.edges)]
    days, _ = site.report("--period=day", "--stat=mean,max,end", "--distinct=user", indices=[site.daily])
    for name in ("mean", "max", "end"):
        assert [line[f"{name}.{CPUS}"] for line in days] == pytest.approx(means, rel=1e-12)
    assert [line["distinct.user"] for line in days] == [
        len({life.key for life in site.lives if life.start < end and life.end > start})
        for start, end in pairwise(site.edges)
    ]
    (whole,), _ = site.report("--stat=median,max")
    assert whole[f"median.{CPUS}"] == pytest.approx(statistics.median(means), rel=1e-12)
    assert whole[f"when.max.{CPUS}"].startswith(f"{site.days[means.index(max(means))]}T00:00")


def test_percentiles_of_waits_are_those_of_the_records_through_a_tier_too(server):
    site = Site(server, date(2026, 3, 4), CHICAGO)
    ranks = {"min": 0, "median": 50, "p95": 95, "max": 100}
    flags = ["--by=user", "--period=day", f"--stat={','.join(ranks)}", "--only=wait_seconds"]
    lines, _ = site.report(*flags, indices=[site.cron.output])
    edges = dict(zip(map(str, site.days), pairwise(site.edges), strict=False))
    for line in lines:
        own = [life for life in site.lives if life.key == (line["user"],)]
        waits = oracle.distributed(own, "wait_seconds", *edges[line["period"]])
        assert line["count.wait_seconds"] == len(waits)
        for name, rank in ranks.items():
            expected = pytest.approx(oracle.nearest_rank(waits, rank), rel=0.05) if waits else None
            assert line[f"{name}.wait_seconds"] == expected
    assert sum(line["count.wait_seconds"] for line in lines) == len(site.lives)
    utc_days = server.name("utc")
    site.cron.coarsen(utc_days)
    assert site.report(*flags, indices=[utc_days])[0][0]["estimated"]
    site.cron.coarsen(site.daily, "--timezone", CHICAGO, "--drop=account")
    site.cron.prune(site.daily, site.edges[6])
    assert site.report(*flags)[0] == lines
    assert "Add --stat" in site.report("--only=wait_seconds", code=2)[1]


def test_the_history_rules_hold_a_day_of_25_hours(server):
    site = Site(server, date(2026, 10, 28), CHICAGO)
    cron = site.cron
    cron.coarsen(site.daily, "--timezone", CHICAGO)
    day = [oracle.stamp(MIDNIGHT + edge) for edge in site.edges[4:6]]
    stored = server.documents(cron.output)
    server.remove(cron.output, [id for id, row in stored.items() if day[0] <= row["timestamp"] < day[1]][:5])
    held = cron.coarsen(site.daily, code=3).err
    assert f"{day[0]} to {day[1]}" in held
    site.assert_days_are_exact([site.daily])
    cron.follow(held, "--force")
    assert cron.hours(index=site.daily) == pytest.approx(cron.hours())
    assert cron.hours() < site.hours(site.edges[0], site.edges[-1])


def test_a_day_is_open_until_its_own_end_and_local_days_make_local_weeks(server):
    site = Site(server, date(2026, 10, 28), CHICAGO)
    cron, later, weekly = site.cron, site.cron.now, server.name("weekly")
    cron.now = site.edges[4] + DAY + 60
    cron.coarsen(site.daily, "--timezone", CHICAGO)
    open_days = {row["timestamp"] for row in cron.rows(site.daily) if not row["complete"]}
    assert open_days == {oracle.stamp(MIDNIGHT + site.edges[4])}
    cron.now = later + 7 * DAY
    cron.coarsen(site.daily, "--after=1d", "--catch-up")
    site.assert_days_are_exact([site.daily])
    cron.coarsen(weekly, "--interval=7d", source=site.daily)
    assert cron.hours(index=weekly) == pytest.approx(cron.hours())
    assert (
        "do not add up to those of UTC"
        in cron.coarsen(server.name("x"), "--timezone=UTC", source=site.daily, code=2).err
    )


def test_the_manuals_command_makes_local_days(server, tmp_path):
    page = Page("years.md", server, tmp_path)
    page.indices["glidein_resources"] = store(server, steady(cpus(6), interval=HOUR))
    daily = page.index("glidein_chicago")
    page.run("Local days")
    levels = {row["timestamp"]: row["offered.Cpus"] for row in server.documents(daily).values()}
    assert levels == {"2026-02-28T06:00:00": 1.5, "2026-03-01T06:00:00": 4.5}


def test_what_cannot_be_exact_is_refused(server):
    site = Site(server, date(2026, 1, 5), CHICAGO)
    cron = site.cron
    assert "--interval 30m" in cron.coarsen(site.daily, "--timezone=Asia/Kolkata", code=2).err
    # Its midnight is on the hour in January, and on the half hour from April.
    assert "--interval 30m" in cron.coarsen(site.daily, "--timezone=Australia/Lord_Howe", code=2).err
    assert "not whole days" in cron.coarsen(site.daily, "--timezone", CHICAGO, "--interval=6h", code=2).err
    assert not server.exists(site.daily)
    cron.coarsen(site.daily)
    before = cron.rows(site.daily)
    assert "Name a new index" in cron.coarsen(site.daily, "--timezone", CHICAGO, "--force", code=1).err
    assert cron.rows(site.daily) == before


@pytest.mark.parametrize("zone", [CHICAGO, SYDNEY])
def test_local_days_carry_on_from_a_tier_of_utc_days(server, zone):
    site = Site(server, date(2026, 3, 4), zone)
    cron, earlier = site.cron, server.name("earlier")
    cron.coarsen(earlier)
    cron.prune(earlier, int(datetime(2026, 3, 6, tzinfo=UTC).timestamp()) - MIDNIGHT)
    cron.coarsen(site.daily, "--timezone", zone)
    prune = ["prune", "-i", cron.output, "--kept-in", site.daily]
    cron.command(*prune, "--before=2026-03-09", "--allow-new-tier")
    cron.command(*prune, "--before=2026-03-10")
    every_index = [cron.output, earlier, site.daily]
    lines, _ = site.report("--period=day", indices=every_index)
    expected = [site.hours(*day) for day in pairwise(site.edges)]
    assert [line[CPUS] for line in lines[3:]] == pytest.approx(expected[3:], rel=1e-12)
    assert [bool(line["estimated"]) for line in lines[3:]] == [False] * 5
    (whole,), _ = cron.report(index=",".join(every_index), after=site.edges[0] - 3 * DAY)
    assert whole[CPUS] == pytest.approx(sum(expected), rel=1e-12)
    assert "Also name the finer index" in site.report(indices=every_index[1:], code=2)[1]


@pytest.mark.parametrize(
    ("zone", "has_tier", "stored"),
    [(CHICAGO, False, CHICAGO), (CHICAGO, True, None), ("Asia/Kolkata", False, None)],
)
def test_the_new_tiers_of_a_site_follow_its_zone_where_they_can(server, tmp_path, zone, has_tier, stored):
    site = Site(server, date(2026, 3, 4), zone)
    cron, file = site.cron, tmp_path / "site.toml"
    if has_tier:
        cron.coarsen(site.daily)
    file.write_text(
        f'timezone = "{zone}"\n[summaries.usage]\nprofile = "{cron.profile}"\nafter = "30d"\n'
        f'input_index = "{cron.source}"\noutput_index = "{cron.output}"\n'
        f'tiers = [{{ output_index = "{site.daily}", prune_before = "8d" }}]\n'
    )
    messages = cron.command("run", "--config", str(file)).err
    assert {row.get("_timezone") for row in cron.rows(site.daily)} == {stored}
    assert ("are estimates" in messages) == (stored is None)
    if stored:
        site.assert_days_are_exact()
