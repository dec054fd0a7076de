"""The commands of the how-to pages, as they stand there, on a few jobs of last month."""

import csv
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.command import occupancy
from tests.support.glideins import HOUR, Job, glidein
from tests.support.manual import Page, line_of
from tests.support.oracle import stamp

DAY = 24 * HOUR
THIS_MONTH = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
LAST_MONTH = (THIS_MONTH - timedelta(days=1)).replace(day=1)
START = int(LAST_MONTH.timestamp()) + 10 * DAY


def sacct_line(id, user, account, partition, waited, hours, cpus, used_hours, gpus=0):
    times = "|".join(map(stamp, (START - waited, START, START + hours * HOUR)))
    tres = f"cpu={cpus},mem=1G,gres/gpu={gpus}"
    return f"{id}|lab|{user}|{account}|{partition}|COMPLETED|{times}|{used_hours}:00:00|{tres}\n"


SACCT = (
    "JobID|Cluster|User|Account|Partition|State|Submit|Start|End|TotalCPU|AllocTRES\n"
    + sacct_line(1, "ann", "physics", "main", HOUR, 100, 10, 900)
    + sacct_line(2, "bob", "physics", "gpu", 3 * HOUR, 50, 4, 50, gpus=2)
    + sacct_line(3, "cy", "biology", "main", 3 * HOUR, 10, 30, 150)
)


@pytest.fixture
def page_over_spans(server, tmp_path):
    def prepare(name, profile, output):
        page = Page(name, server, tmp_path)
        page.save_files()
        spans = server.target(page.index("occupancy_spans"))
        occupancy("collect", "slurm", "--waiting", "--file=-", "-o", spans, stdin=SACCT)
        window = ["--after", stamp(START), "--interval=1h"]
        occupancy("summarize", f"--profile={profile}", "-i", spans, "-o", page.index(output), *window)
        return page

    return prepare


def test_plan_capacity(page_over_spans, tmp_path):
    page = page_over_spans("plan-capacity.md", "spans", "occupancy_summaries")
    page.index("occupancy_peaks"), page.index("occupancy_queue_summaries")
    whole, by_account, _, peak = page.run("How full does it get")
    assert line_of(whole, "Total")[4:6] == ["14.0", "44.0"]
    assert line_of(by_account, "biology")[4:6] == ["0", "30.0"]
    assert float(line_of(peak, "lab")[-1]) == 44

    (week,) = page.run("When is it busy")
    assert all(day in week.out for day in ("Mon", "Sun"))
    page.run("Is demand growing")
    lines = list(csv.DictReader((tmp_path / "demand.csv").read_text("utf-8-sig").splitlines()))
    assert len(lines) >= 2 * 12
    assert sum(float(line["claimed.total.Cpus"]) for line in lines) == pytest.approx(1500)

    _, waits = page.run("How long do jobs wait")
    assert re.search(r"^main +2(\.0)? ?h", waits.out, re.M), waits.out


def test_keep_years(server, tmp_path):
    page = Page("years.md", server, tmp_path)
    old = START - 120 * DAY
    records = [glidein(old, old + DAY, TotalCpus=10.0), glidein(START, START + DAY, TotalCpus=10.0)]
    job = Job.over(server, records, after=old, before=START + 2 * DAY, interval=4 * HOUR)
    job.output, _ = page.index("glidein_resources"), page.index("glidein_daily")
    job.run()
    page.run("Make a daily tier")
    page.run("Delete the old fine rows")
    assert min(row["timestamp"] for row in job.stored().values()) == stamp(START)
    (report,) = page.run("Report across the tiers")
    assert line_of(report, "Total")[-1] == "480"
